package benthic;

/** The answer to a call. */
public sealed interface ToolResult permits Values.ToolResult {
  String callId();

  String name();

  /** What the model reads. */
  String text();

  boolean isError();

  double seconds();

  /** How many the model sees. */
  int images();
}
