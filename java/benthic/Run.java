package benthic;

import static benthic.Library.C;

import com.sun.jna.Pointer;
import java.util.HashMap;
import java.util.Map;

/** One task's job, and the threads of the calls that it asks for. */
final class Run implements AutoCloseable {
  /** How often an interrupt is looked for. */
  private static final int POLL_MILLISECONDS = 50;

  private Pointer job;
  private final Map<String, Agent.ContentTool> tools;
  private final Listener listener;
  private final Map<Long, Thread> calls = new HashMap<>();

  Run(Pointer job, Map<String, Agent.ContentTool> tools, Listener listener) {
    this.job = job;
    this.tools = tools;
    this.listener = listener;
  }

  Result follow() {
    while (true) {
      if (Thread.currentThread().isInterrupted()) cancel();
      Pointer next = Library.make(out -> C.benthic_job_next(job, POLL_MILLISECONDS, out));
      if (next == null) continue;
      Library.Event event = new Library.Event(next);
      handle(event);
      if (event.type == Library.DONE) return new Library.Result(event.result).copy();
    }
  }

  synchronized void cancel() { C.benthic_job_cancel(job); }

  @Override
  public synchronized void close() {
    calls.values().forEach(Thread::interrupt);
    C.benthic_job_free(job);
    job = null;
  }

  private void handle(Library.Event event) {
    ToolCall call = event.call == null ? null : new Library.Call(event.call).copy();
    String text = event.text.copy();
    switch (event.type) {
      case Library.PROGRESS -> listener.onProgress(new Library.Progress(event.progress).copy());
      case Library.REASONING -> listener.onReasoning(text);
      case Library.TEXT -> listener.onText(text);
      case Library.MESSAGE -> listener.onMessage(new Library.Result(event.result).copy());
      case Library.TOOL_CALL -> listener.onToolCall(call);
      case Library.INVALID_CALL -> listener.onInvalidCall(call, text);
      case Library.TOOL_RESULT -> listener.onToolResult(
          new Values.ToolResult(call.id(), call.name(), text, event.isError != 0, event.seconds, event.images));
      case Library.DONE -> listener.onDone(new Library.Result(event.result).copy());
      case Library.RUN_TOOL -> start(event.ticket, call);
      case Library.STOP_TOOL -> calls.get(event.ticket).interrupt();
      default -> {}
    }
  }

  /** On a daemon thread, so that a call which never returns does not keep the virtual machine from ending. */
  private void start(long ticket, ToolCall call) {
    Thread thread = new Thread(() -> {
      try {
        answer(ticket, tools.get(call.name()).call(call.arguments()));
      } catch (Throwable error) {
        answerWithError(ticket, error.toString());
      }
    }, "tool " + call.name());
    thread.setDaemon(true);
    calls.put(ticket, thread);
    thread.start();
  }

  private synchronized void answer(long ticket, Content result) {
    if (job != null) C.benthic_job_answer_parts(job, ticket, result.pack(), result.count());
  }

  private synchronized void answerWithError(long ticket, String text) {
    byte[] bytes = Library.utf8(text);
    if (job != null) C.benthic_job_answer(job, ticket, bytes, bytes.length, 1);
  }
}
