package benthic;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.Structure.FieldOrder;
import com.sun.jna.ptr.LongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;

/** The part of benthic.h that this package uses. benthic runs on 64-bit systems only, so a size_t is a long. */
final class Library {
  interface Functions extends com.sun.jna.Library {
    String benthic_status_name(int status);
    String benthic_last_error();
    void benthic_free(Pointer memory);

    int benthic_model_load(String name, String[] options, Pointer listener, Pointer userData, PointerByReference model);
    Pointer benthic_model_facts(Pointer model);
    void benthic_model_free(Pointer model);

    int benthic_conversation_from_json(byte[] json, long size, PointerByReference conversation);
    int benthic_conversation_add_text(Pointer conversation, String role, byte[] text, long size);
    int benthic_conversation_to_json(Pointer conversation, PointerByReference json, LongByReference size);
    void benthic_conversation_free(Pointer conversation);

    int benthic_agent_create(Pointer model, Pointer conversation, String[] options, PointerByReference agent);
    int benthic_agent_add_tool(Pointer agent, String name, String description, String parameters, String[] options);
    int benthic_agent_run_parts(Pointer agent, Pointer parts, long count, String[] options, PointerByReference job);
    int benthic_agent_conversation(Pointer agent, PointerByReference conversation);
    void benthic_agent_free(Pointer agent);

    int benthic_job_next(Pointer job, int milliseconds, PointerByReference event);
    int benthic_job_answer(Pointer job, long ticket, byte[] text, long size, int isError);
    int benthic_job_answer_parts(Pointer job, long ticket, Pointer parts, long count);
    void benthic_job_cancel(Pointer job);
    void benthic_job_free(Pointer job);
  }

  static final Functions C =
      Native.load("benthic", Functions.class, Map.of(com.sun.jna.Library.OPTION_STRING_ENCODING, "UTF-8"));

  static final int PROGRESS = 1, REASONING = 2, TEXT = 3, MESSAGE = 4, TOOL_CALL = 5, INVALID_CALL = 6,
      TOOL_RESULT = 7, DONE = 8, RUN_TOOL = 9, STOP_TOOL = 10;
  static final int PART_TEXT = 1, PART_IMAGE = 2;

  @FieldOrder({"data", "size"})
  public static final class Text extends Structure {
    public Pointer data;
    public long size;

    String copy() { return new String(data.getByteArray(0, Math.toIntExact(size)), StandardCharsets.UTF_8); }
  }

  @FieldOrder({"architecture", "parameters", "contextSize", "trainedContextSize", "vocabularySize", "hiddenSize",
      "inputEmbeddingSize", "layers", "hasChatTemplate", "seesImages", "device"})
  public static final class Facts extends Structure {
    public Pointer architecture;
    public long parameters;
    public int contextSize, trainedContextSize, vocabularySize, hiddenSize, inputEmbeddingSize, layers;
    public int hasChatTemplate, seesImages;
    public Pointer device;

    Facts(Pointer pointer) { super(pointer); read(); }

    Values.Facts copy() {
      return new Values.Facts(architecture.getString(0), parameters, contextSize, trainedContextSize, vocabularySize,
          hiddenSize, inputEmbeddingSize, layers, hasChatTemplate != 0, seesImages != 0, device.getString(0));
    }
  }

  @FieldOrder({"total", "reused", "done", "seconds"})
  public static final class Progress extends Structure {
    public int total, reused, done;
    public double seconds;

    Progress(Pointer pointer) { super(pointer); read(); }

    Values.Progress copy() { return new Values.Progress(total, reused, done, seconds); }
  }

  @FieldOrder({"id", "name", "arguments"})
  public static final class Call extends Structure {
    public Text id, name, arguments;

    Call(Pointer pointer) { super(pointer); read(); }

    Values.ToolCall copy() { return new Values.ToolCall(id.copy(), name.copy(), arguments.copy()); }
  }

  @FieldOrder({"text", "reasoning", "calls", "callCount"})
  public static final class Message extends Structure {
    public Text text, reasoning;
    public Pointer calls;
    public long callCount;

    Message(Pointer pointer) { super(pointer); read(); }

    Values.Message copy() {
      List<ToolCall> copies = new ArrayList<>();
      for (long index = 0; index < callCount; index++) {
        copies.add(new Call(calls.getPointer(index * Native.POINTER_SIZE)).copy());
      }
      return new Values.Message(text.copy(), reasoning.copy(), List.copyOf(copies));
    }
  }

  @FieldOrder({"finish", "text", "message", "tokens", "tokenCount", "logits", "logitCount", "state", "stateSize",
      "reused", "computed", "generated", "rounds", "calls", "invalidCalls", "seconds"})
  public static final class Result extends Structure {
    public Text text;
    public Pointer finish, message, tokens, logits, state;
    public long tokenCount, logitCount, stateSize;
    public int reused, computed, generated, rounds, calls, invalidCalls;
    public double seconds;

    Result(Pointer pointer) { super(pointer); read(); }

    Values.Result copy() {
      return new Values.Result(finish.getString(0), text.copy(), new Message(message).copy(), reused, computed,
          generated, rounds, calls, invalidCalls, seconds);
    }
  }

  @FieldOrder({"type", "round", "text", "progress", "call", "result", "ticket", "seconds", "isError", "images"})
  public static final class Event extends Structure {
    public int type, round, isError, images;
    public Text text;
    public Pointer progress, call, result;
    public long ticket;
    public double seconds;

    Event(Pointer pointer) { super(pointer); read(); }
  }

  static void check(int status) {
    if (status != 0) throw new BenthicException(C.benthic_status_name(status), C.benthic_last_error());
  }

  /** Calls a function that gives a pointer through its last argument. */
  static Pointer make(ToIntFunction<PointerByReference> function) {
    PointerByReference made = new PointerByReference();
    check(function.applyAsInt(made));
    return made.getValue();
  }

  static byte[] utf8(String text) { return text.getBytes(StandardCharsets.UTF_8); }

  /** For arguments that C would silently cut short. */
  static String terminated(String text) {
    if (text.indexOf('\0') < 0) return text;
    throw new BenthicException("invalid_argument", "a name or an option has a zero character");
  }

  /** Names and values by turns are an array of benthic_option, which JNA ends with NULL. A list repeats its name. */
  static String[] options(Map<String, ?> options) {
    List<String> texts = new ArrayList<>();
    options.forEach((name, given) -> {
      for (Object value : given instanceof List<?> values ? values : List.of(given)) {
        texts.add(terminated(name));
        texts.add(terminated(value.toString()));
      }
    });
    return texts.toArray(String[]::new);
  }

  private Library() {}
}
