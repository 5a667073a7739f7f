package benthic;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.List;

/** Text and images in order, as in {@code new Content().image(bytes).text("What is it?")}. */
public final class Content {
  private record Part(int type, byte[] bytes) {}

  /** Of a benthic_part: a type, a pointer and a size, at 8 bytes each. */
  private static final long PART_BYTES = 24;

  private final List<Part> parts = new ArrayList<>();

  public Content text(String text) {
    parts.add(new Part(Library.PART_TEXT, Library.utf8(text)));
    return this;
  }

  /** The bytes of a JPEG, PNG or WebP file. They are checked where they are used. */
  public Content image(byte[] file) {
    parts.add(new Part(Library.PART_IMAGE, file.clone()));
    return this;
  }

  int count() { return parts.size(); }

  /** The array of benthic_part, followed by the bytes that it points to. */
  Memory pack() {
    long offset = PART_BYTES * parts.size();
    Memory memory = new Memory(offset + parts.stream().mapToLong(part -> part.bytes.length).sum() + 1);
    for (int index = 0; index < parts.size(); index++) {
      Part part = parts.get(index);
      memory.write(offset, part.bytes, 0, part.bytes.length);
      memory.setInt(index * PART_BYTES, part.type);
      memory.setLong(index * PART_BYTES + 8, Pointer.nativeValue(memory) + offset);
      memory.setLong(index * PART_BYTES + 16, part.bytes.length);
      offset += part.bytes.length;
    }
    return memory;
  }
}
