package benthic;

import java.util.List;

/** What the assistant wrote. */
public sealed interface Message permits Values.Message {
  String text();

  String reasoning();

  List<ToolCall> calls();
}
