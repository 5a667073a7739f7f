package benthic;

/** Of a task, or of one reply in it. */
public sealed interface Result permits Values.Result {
  /** Such as "answered", "max_tokens" or "cancelled". */
  String finish();

  String text();

  /** The last reply. */
  Message message();

  /** Prompt tokens that came from the cache. */
  int reused();

  /** Prompt tokens that went through the model. */
  int computed();

  int generated();

  int rounds();

  int calls();

  int invalidCalls();

  double seconds();
}
