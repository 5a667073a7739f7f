// An agent with one tool, which prints every event. From the top of the checkout:
//
//     javac -cp /usr/share/java/jna.jar -d classes java/benthic/*.java examples/Letters.java
//     java -cp /usr/share/java/jna.jar:classes Letters MODEL "How many letters are in the word benthic?"

import benthic.*;

public final class Letters implements Listener {
  private static final String PARAMETERS = """
      {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}""";

  /** A real program would read the arguments with its JSON library. */
  private static String countLetters(String arguments) { return String.valueOf(arguments.split("\"")[3].length()); }

  private static void print(String format, Object... values) { System.out.println(format.formatted(values)); }

  @Override
  public void onProgress(Progress at) { print("progress: %s of %s, %s reused", at.done(), at.total(), at.reused()); }

  @Override
  public void onReasoning(String piece) { print("reasoning: %s", piece); }

  @Override
  public void onText(String piece) { print("text: %s", piece); }

  @Override
  public void onMessage(Result reply) { print("message: %s (%s calls)", reply.text(), reply.message().calls().size()); }

  @Override
  public void onToolCall(ToolCall call) { print("tool call: %s %s", call.name(), call.arguments()); }

  @Override
  public void onInvalidCall(ToolCall call, String problem) { print("invalid call: %s: %s", call.name(), problem); }

  @Override
  public void onToolResult(ToolResult result) { print("tool result: %s gave %s", result.name(), result.text()); }

  @Override
  public void onDone(Result result) { print("done: %s after %s rounds", result.finish(), result.rounds()); }

  public static void main(String[] arguments) {
    if (arguments.length != 2) {
      System.err.println("usage: Letters MODEL TASK");
      System.exit(2);
    }
    try (Model model = new Model(arguments[0]);
        Agent agent = Agent.builder(model)
            .option("temperature", 0)
            .option("max_tokens", 200)
            .tool("count_letters", "Counts the letters in a word.", PARAMETERS, Letters::countLetters)
            .listener(new Letters())
            .build()) {
      agent.run(arguments[1]);
    } catch (BenthicException error) {
      System.err.println(error.kind() + ": " + error.getMessage());
      System.exit(1);
    }
  }
}
