package benthic;

import static benthic.Library.C;

import com.sun.jna.Pointer;
import java.util.Map;

/** A loaded model, which any number of agents may share. */
public final class Model implements AutoCloseable {
  private Pointer handle;
  private final Facts facts;

  /** Loads a GGUF file, a safetensors folder or owner/repo[:QUANT]. */
  public Model(String name) { this(name, Map.of()); }

  public Model(String name, Map<String, ?> options) {
    String[] list = Library.options(options);
    handle = Library.make(out -> C.benthic_model_load(Library.terminated(name), list, null, null, out));
    facts = new Library.Facts(C.benthic_model_facts(handle)).copy();
  }

  public Facts facts() { return facts; }

  /** The memory is freed once the model's agents are closed too. */
  @Override
  public synchronized void close() {
    C.benthic_model_free(handle);
    handle = null;
  }

  synchronized Pointer createAgent(Pointer conversation, String[] options) {
    if (handle == null) throw new IllegalStateException("the model is closed");
    return Library.make(out -> C.benthic_agent_create(handle, conversation, options, out));
  }
}
