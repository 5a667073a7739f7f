// Run by tests/e2e/test_examples.py, on three models and an image. The first calls `work`, then says "Done." and then
// "Again.". The second calls `work` and then `check`. The third sees, and has random weights.

import benthic.*;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

public final class AgentTest {
  private static void expect(Object found, Object expected) {
    if (!expected.equals(found)) throw new AssertionError("expected " + expected + ", but found " + found);
  }

  private static RuntimeException thrownBy(Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      return error;
    }
    throw new AssertionError("nothing was thrown");
  }

  private static final class Results implements Listener {
    final List<ToolResult> heard = new ArrayList<>();

    @Override
    public void onToolResult(ToolResult result) { heard.add(result); }
  }

  /** Sleeps until it is interrupted. */
  private static final class Sleeper implements Agent.Tool {
    private final CountDownLatch woken = new CountDownLatch(1);
    Runnable onStart = () -> {};

    @Override
    public String call(String arguments) {
      try {
        onStart.run();
        Thread.sleep(600_000);
      } catch (InterruptedException error) {
        woken.countDown();
      }
      return "late";
    }

    boolean isInterrupted() throws InterruptedException { return woken.await(60, TimeUnit.SECONDS); }
  }

  private static void anExceptionGoesToTheModelAndTheConversationCanBeResumed(Model model) {
    Results results = new Results();
    Agent.Tool broken = arguments -> { throw new IllegalStateException("cassé 🐙"); };
    Agent.Builder builder = Agent.builder(model).system("Be brief.").tool("work", "", "", broken).listener(results);
    try (Agent agent = builder.build()) {
      expect(agent.run("Go.").text(), "Done.");
      expect(results.heard.get(0).isError(), true);
      expect(results.heard.get(0).text().endsWith("IllegalStateException: cassé 🐙"), true);
      expect(agent.toJson().contains("Be brief."), true);
      try (Agent resumed = Agent.builder(model).resume(agent.toJson()).option("stop", List.of("q", "in")).build()) {
        expect(resumed.run("More.").text(), "Aga");
      }
    }
  }

  private static void aTimeOutInterruptsTheCall(Model model) {
    Sleeper sleeper = new Sleeper();
    Results results = new Results();
    try (Agent agent = Agent.builder(model)
        .tool("work", "", "", Map.of("timeout_seconds", 0.5), sleeper)
        .tool("check", "", "", arguments -> String.valueOf(sleeper.isInterrupted()))
        .listener(results)
        .build()) {
      expect(agent.run("Go.").finish(), "answered");
      expect(results.heard.get(1).text(), "true");
    }
  }

  private static void cancelAndInterruptEndTheRun(Model model) throws InterruptedException {
    for (boolean byInterrupt : List.of(false, true)) {
      Sleeper sleeper = new Sleeper();
      try (Agent agent = Agent.builder(model).tool("work", "", "", sleeper).build()) {
        sleeper.onStart = byInterrupt ? Thread.currentThread()::interrupt : agent::cancel;
        expect(agent.run("Go.").finish(), "cancelled");
        expect(Thread.interrupted(), byInterrupt);
        expect(sleeper.isInterrupted(), true);
        expect(agent.run("").text(), "Done.");
      }
    }
  }

  private static void misuseIsRefused(Model model) {
    BenthicException error = (BenthicException) thrownBy(() -> Agent.builder(model).option("heat", 1).build());
    expect(error.kind(), "invalid_argument");
    expect(error.getMessage().startsWith("'heat' is not an option"), true);
    Agent agent = Agent.builder(model).build();
    agent.close();
    agent.close();
    expect(thrownBy(() -> agent.run("Go.")).getMessage(), "the agent is closed");
  }

  private static void imagesGoInTasksAndResults(Model model, byte[] image) {
    Results results = new Results();
    String none = "{\"type\": \"object\", \"additionalProperties\": false}";
    try (Agent agent = Agent.builder(model)
        .option("tool_choice", "required").option("parallel_calls", false).option("max_rounds", 1)
        .option("max_tokens", 100).option("temperature", 0)
        .contentTool("look", "", none, Map.of(), arguments -> new Content().text("é").image(image))
        .listener(results)
        .build()) {
      agent.run(new Content().image(image).text("Go."));
      expect(List.of(results.heard.get(0).text(), results.heard.get(0).images()), List.of("é", 1));
      expect(agent.toJson().replace(Base64.getEncoder().encodeToString(image), "IMAGE").split("IMAGE").length, 3);
    }
  }

  public static void main(String[] arguments) throws InterruptedException, IOException {
    try (Model model = new Model(arguments[0], Map.of("threads", 1, "context_size", 2048))) {
      Facts facts = model.facts();
      expect(List.of(facts.architecture(), facts.contextSize(), facts.hiddenSize(), facts.inputEmbeddingSize(),
          facts.layers(), facts.hasChatTemplate()), List.of("llama", 2048, 64, 64, 1, true));
      anExceptionGoesToTheModelAndTheConversationCanBeResumed(model);
      cancelAndInterruptEndTheRun(model);
      misuseIsRefused(model);
    }
    try (Model model = new Model(arguments[1], Map.of("threads", 1, "device", "cpu", "gpu_layers", 0))) {
      expect(model.facts().device().startsWith("CPU ("), true);
      aTimeOutInterruptsTheCall(model);
    }
    try (Model model = new Model(arguments[2], Map.of("threads", 1, "image_max_tokens", 10))) {
      expect(List.of(model.facts().seesImages(), model.facts().inputEmbeddingSize()), List.of(true, 192));
      imagesGoInTasksAndResults(model, Files.readAllBytes(Path.of(arguments[3])));
    }
    System.out.println("passed");
  }
}
