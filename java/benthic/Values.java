package benthic;

import java.util.List;

/** What stands behind the public interfaces. A public record could never gain a component. */
final class Values {
  record Facts(String architecture, long parameters, int contextSize, int trainedContextSize, int vocabularySize,
      int hiddenSize, int inputEmbeddingSize, int layers, boolean hasChatTemplate, boolean seesImages, String device)
      implements benthic.Facts {}

  record Progress(int total, int reused, int done, double seconds) implements benthic.Progress {}

  record ToolCall(String id, String name, String arguments) implements benthic.ToolCall {}

  record ToolResult(String callId, String name, String text, boolean isError, double seconds, int images)
      implements benthic.ToolResult {}

  record Message(String text, String reasoning, List<benthic.ToolCall> calls) implements benthic.Message {}

  record Result(String finish, String text, benthic.Message message, int reused, int computed, int generated,
      int rounds, int calls, int invalidCalls, double seconds) implements benthic.Result {}

  private Values() {}
}
