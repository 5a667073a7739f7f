package benthic;

/** What is known of a loaded model. */
public sealed interface Facts permits Values.Facts {
  String architecture();

  long parameters();

  /** The tokens that a sequence can really have, given the options and the memory. */
  int contextSize();

  int trainedContextSize();

  int vocabularySize();

  int hiddenSize();

  /** The width of a row of input embeddings, which need not be {@link #hiddenSize}. */
  int inputEmbeddingSize();

  int layers();

  boolean hasChatTemplate();

  boolean seesImages();

  /** For people: what the model runs on. */
  String device();
}
