#include "cli/agent_printer.h"

#include <utility>

#include "agent/json_forms.h"
#include "agent/result_text.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/terminal.h"

namespace benthic {
namespace {

constexpr size_t kShownArgumentBytes = 400;
constexpr size_t kShownResultBytes = 100;
constexpr size_t kShownErrorBytes = 400;

void put(std::FILE* file, std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size() || std::fflush(file) != 0) {
    fail_with_errno("write", file == stdout ? "the standard output" : "the standard error");
  }
}

std::string shortened(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  return fmt::format("{}... ({})", start_of(text, bytes), format_bytes(text.size()));
}

std::string counted(int count, const char* noun) { return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s"); }

const char* remark_on(AgentFinish finish) {
  switch (finish) {
    case AgentFinish::answered:
      return "";
    case AgentFinish::round_limit:
      return " | stopped by --max-rounds";
    case AgentFinish::repeating:
      return " | stopped for repeating itself";
    case AgentFinish::max_tokens:
      return " | cut off by -n";
    case AgentFinish::context_full:
      return " | context full; raise -c";
    case AgentFinish::cancelled:
      break;
  }
  return " | interrupted";
}

}  // namespace

AgentPrinter::AgentPrinter(bool as_json) : as_json_(as_json), streams_text_(is_terminal(stdout)) {}

AgentPrinter::~AgentPrinter() {
  if (open_line_ != nullptr) std::fputc('\n', open_line_);
}

void AgentPrinter::show(const AgentEvent& event) {
  if (as_json_) return put(stdout, to_json(event, true) + "\n");
  if (!std::holds_alternative<ProgressEvent>(event.detail)) bar_.reset();
  std::visit([this](const auto& detail) { show(detail); }, event.detail);
}

void AgentPrinter::show(const ProgressEvent& event) {
  if (!bar_) bar_.emplace("reading the prompt", ProgressUnit::tokens);
  bar_->update(event.progress.done, event.progress.total);
  if (event.progress.done == event.progress.total) bar_->finish();
}

void AgentPrinter::show(const ReasoningEvent& event) { stream(stderr, event.text); }

void AgentPrinter::show(const TextEvent& event) {
  if (streams_text_) stream(stdout, event.text);
}

void AgentPrinter::show(const MessageEvent& event) {
  if (!streams_text_ && !event.message.tool_calls.empty()) stream(stderr, event.message.text);
  end_line();
}

void AgentPrinter::show(const ToolCallEvent& event) {
  log(fmt::format("-> {} {}", event.call.name, shortened(event.call.arguments, kShownArgumentBytes)));
}

void AgentPrinter::show(const InvalidCallEvent& event) {
  log(fmt::format("-x {} {}: {}", event.call.name, shortened(event.call.arguments, kShownArgumentBytes),
                  event.problem));
}

void AgentPrinter::show(const ToolResultEvent& event) {
  const std::string images =
      event.images.empty() ? "" : " [" + counted(static_cast<int>(event.images.size()), "image") + "]";
  log(fmt::format("<- {}: {}{}", event.name,
                  shortened(event.text, event.is_error ? kShownErrorBytes : kShownResultBytes), images));
}

void AgentPrinter::show(const DoneEvent& event) {
  const AgentResult& result = event.result;
  end_line();
  if (!streams_text_ && !result.text.empty()) put(stdout, result.text + "\n");
  log(fmt::format("[{}, {} | tokens: {} reused, {} computed, {} generated | {:.1f} s{}]",
                  counted(result.rounds, "round"), counted(result.calls, "call"), result.reused, result.computed,
                  result.generated, result.seconds, remark_on(result.finish)));
}

void AgentPrinter::stream(std::FILE* file, std::string_view text) {
  if (text.empty()) return;
  if (open_line_ != file) end_line();
  put(file, harmless(text));
  open_line_ = text.ends_with('\n') ? nullptr : file;
}

void AgentPrinter::end_line() {
  if (open_line_ != nullptr) put(std::exchange(open_line_, nullptr), "\n");
}

void AgentPrinter::log(std::string_view line) {
  end_line();
  put(stderr, one_line(line) + "\n");
}

}  // namespace benthic
