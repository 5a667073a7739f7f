package benthic;

/** Hears of an agent's work, on the thread that runs it. An exception from a method cancels the task. */
public interface Listener {
  default void onProgress(Progress progress) {}

  default void onReasoning(String piece) {}

  default void onText(String piece) {}

  default void onMessage(Result reply) {}

  /** The call does not start until this returns. */
  default void onToolCall(ToolCall call) {}

  default void onInvalidCall(ToolCall call, String problem) {}

  default void onToolResult(ToolResult result) {}

  default void onDone(Result result) {}
}
