#include "cli/line_editor.h"

#include <histedit.h>
#include <langinfo.h>

#include <clocale>
#include <cstdio>
#include <new>
#include <string_view>
#include <utility>

#include "base/console.h"

namespace benthic {
namespace {

constexpr int kHistorySize = 1000;
// A line that follows another sooner than this was pasted.
constexpr int kPasteMilliseconds = 20;

// In any other locale, libedit silently drops what is not ASCII.
void use_utf8_locale() {
  std::setlocale(LC_CTYPE, "");
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
}

}  // namespace

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(nullptr, el_end) {
  use_utf8_locale();
  editor_.reset(el_init("benthic", stdin, stderr, stderr));
  if (!history_ || !editor_) throw std::bad_alloc();
  HistEvent event;
  ::history(history_.get(), &event, H_SETSIZE, kHistorySize);
  el_set(editor_.get(), EL_HIST, ::history, history_.get());
  el_set(editor_.get(), EL_CLIENTDATA, this);
  el_set(editor_.get(), EL_PROMPT, prompt_for);
  el_set(editor_.get(), EL_EDITOR, "emacs");
  // Restores the terminal when the process is suspended or killed.
  el_set(editor_.get(), EL_SIGNAL, 1);
  el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
  // While editing, Ctrl-C is a key: a signal that came between two reads would go unnoticed until the next key.
  el_set(editor_.get(), EL_SETTY, "-d", "intr=", nullptr);
  el_set(editor_.get(), EL_ADDFN, "discard", "Discard the message", discard);
  el_set(editor_.get(), EL_BIND, "^C", "discard", nullptr);
  el_source(editor_.get(), nullptr);
}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read_message() {
  const InterruptScope scope(InterruptScope::Mode::breaks_reads);
  std::string message;
  for (continues_ = false; !ended_; continues_ = true) {
    int size = 0;
    const char* line = el_gets(editor_.get(), &size);
    if (line == nullptr) {
      std::fputc('\n', stderr);
      if (std::exchange(discarded_, false) || scope.interrupted()) return "";
      ended_ = true;
      break;
    }
    message += line;
    if (message.ends_with("\\\n")) {
      message.erase(message.size() - 2, 1);
    } else if (!input_is_ready(kPasteMilliseconds)) {
      break;
    }
  }
  while (message.ends_with('\n')) message.pop_back();
  if (ended_ && message.empty()) return std::nullopt;
  HistEvent event;
  if (!message.empty()) ::history(history_.get(), &event, H_ENTER, message.c_str());
  return message;
}

LineEditor& LineEditor::owner_of(editline* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

const char* LineEditor::prompt_for(editline* editor) { return owner_of(editor).continues_ ? ". " : "> "; }

unsigned char LineEditor::discard(editline* editor, int) {
  owner_of(editor).discarded_ = true;
  return CC_EOF;
}

}  // namespace benthic
