package benthic;

/** A call that the model wrote. */
public sealed interface ToolCall permits Values.ToolCall {
  String id();

  String name();

  /** A JSON object; in an invalid call, as much as was written. */
  String arguments();
}
