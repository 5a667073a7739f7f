package benthic;

/** How far the model is through a prompt, in tokens. */
public sealed interface Progress permits Values.Progress {
  int total();

  /** From the cache. */
  int reused();

  /** Reused or computed. */
  int done();

  double seconds();
}
