#pragma once

#include <memory>
#include <optional>
#include <string>

struct editline;
struct history;

namespace benthic {

// Reads messages from the terminal, with editing and history. It draws on stderr.
class LineEditor {
 public:
  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // A message goes on after a line that ends in a backslash, and pasted lines stay together. Ctrl-C gives an empty
  // message, and the end of the input gives none.
  std::optional<std::string> read_message();

 private:
  static LineEditor& owner_of(editline* editor);
  static const char* prompt_for(editline* editor);
  static unsigned char discard(editline* editor, int key);

  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  bool continues_ = false;
  bool discarded_ = false;
  bool ended_ = false;
};

}  // namespace benthic
