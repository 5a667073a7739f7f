package benthic;

/** A refusal or a failure. */
public final class BenthicException extends RuntimeException {
  private static final long serialVersionUID = 1;
  private final String kind;

  BenthicException(String kind, String message) {
    super(message);
    this.kind = kind;
  }

  /** Such as "not_found", "malformed" or "context_overflow". */
  public String kind() { return kind; }
}
