package benthic;

import static benthic.Library.C;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.LongByReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A conversation in which the model calls tools until it has an answer. It runs one task at a time. */
public final class Agent implements AutoCloseable {
  /**
   * From a JSON object to the text that the model reads. What it throws reaches the model as an error. Each call has a
   * thread of its own, which is interrupted if the call times out or is cancelled.
   */
  @FunctionalInterface
  public interface Tool {
    String call(String arguments) throws Exception;
  }

  /** The same, for a result that may have images. */
  @FunctionalInterface
  public interface ContentTool {
    Content call(String arguments) throws Exception;
  }

  public static final class Builder {
    private record Definition(String name, String description, String parameters, String[] options, ContentTool tool) {}

    private final Model model;
    private final Map<String, Object> options = new LinkedHashMap<>();
    private final List<Definition> tools = new ArrayList<>();
    private String saved = "[]";
    private String system;
    private Listener listener = new Listener() {};

    private Builder(Model model) { this.model = model; }

    public Builder system(String text) {
      system = text;
      return this;
    }

    /** Goes on from what {@link Agent#toJson} gave. */
    public Builder resume(String json) {
      saved = json;
      return this;
    }

    /** Such as {@code option("temperature", 0)} or {@code option("stop", List.of("END"))}. */
    public Builder option(String name, Object value) {
      options.put(name, Objects.requireNonNull(value, name));
      return this;
    }

    /** {@code parameters} is a JSON Schema, or empty for none. */
    public Builder tool(String name, String description, String parameters, Tool tool) {
      return tool(name, description, parameters, Map.of(), tool);
    }

    /** The options are "strict" and "timeout_seconds". */
    public Builder tool(String name, String description, String parameters, Map<String, ?> toolOptions, Tool tool) {
      Objects.requireNonNull(tool);
      return contentTool(name, description, parameters, toolOptions,
          arguments -> new Content().text(String.valueOf(tool.call(arguments))));
    }

    public Builder contentTool(
        String name, String description, String parameters, Map<String, ?> toolOptions, ContentTool tool) {
      tools.add(new Definition(Library.terminated(name), Library.terminated(description),
          Library.terminated(parameters), Library.options(toolOptions), Objects.requireNonNull(tool)));
      return this;
    }

    public Builder listener(Listener given) {
      listener = Objects.requireNonNull(given);
      return this;
    }

    public Agent build() {
      Agent agent = new Agent(create(), listener);
      try {
        for (Definition one : tools) {
          Library.check(C.benthic_agent_add_tool(agent.handle, one.name, one.description, one.parameters, one.options));
          agent.tools.put(one.name, one.tool);
        }
        return agent;
      } catch (BenthicException error) {
        agent.close();
        throw error;
      }
    }

    private Pointer create() {
      byte[] json = Library.utf8(saved);
      Pointer conversation = Library.make(out -> C.benthic_conversation_from_json(json, json.length, out));
      try {
        if (system != null) {
          byte[] text = Library.utf8(system);
          Library.check(C.benthic_conversation_add_text(conversation, "system", text, text.length));
        }
        return model.createAgent(conversation, Library.options(options));
      } finally {
        C.benthic_conversation_free(conversation);
      }
    }
  }

  private Pointer handle;
  private Run latest;
  private final Listener listener;
  private final Map<String, ContentTool> tools = new HashMap<>();

  private Agent(Pointer handle, Listener listener) {
    this.handle = handle;
    this.listener = listener;
  }

  public static Builder builder(Model model) { return new Builder(model); }

  /**
   * Adds the task as the user's message, and runs rounds. An interrupt cancels it: the result's finish is then
   * "cancelled", and the thread stays interrupted.
   */
  public Result run(String task) { return run(new Content().text(task)); }

  public Result run(Content task) {
    try (Run run = start(task)) {
      return run.follow();
    }
  }

  /** Asks the task that is running, if any, to end. Any thread may call it. */
  public synchronized void cancel() {
    if (latest != null) latest.cancel();
  }

  /** The conversation, in the form that {@code benthic agent} saves and resumes. */
  public synchronized String toJson() {
    Pointer conversation = Library.make(out -> C.benthic_agent_conversation(open(), out));
    try {
      Pointer json = Library.make(out -> C.benthic_conversation_to_json(conversation, out, new LongByReference()));
      String text = json.getString(0, "UTF-8");
      C.benthic_free(json);
      return text;
    } finally {
      C.benthic_conversation_free(conversation);
    }
  }

  @Override
  public synchronized void close() {
    cancel();
    C.benthic_agent_free(handle);
    handle = null;
  }

  private synchronized Run start(Content task) {
    Pointer job = Library.make(out -> C.benthic_agent_run_parts(open(), task.pack(), task.count(), null, out));
    latest = new Run(job, tools, listener);
    return latest;
  }

  private Pointer open() {
    if (handle == null) throw new IllegalStateException("the agent is closed");
    return handle;
  }
}
