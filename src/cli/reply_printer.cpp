#include "cli/reply_printer.h"

#include <cstdio>

#include "base/file.h"
#include "base/log.h"
#include "cli/progress_bar.h"
#include "cli/terminal.h"
#include "engine/engine.h"
#include "text/jinja/print.h"

namespace benthic {
namespace {

// Streams a model's text. On a terminal, control characters are spelt out so that the text cannot steer it.
class TextStream {
 public:
  TextStream(std::FILE* file, const char* name) : file_(file), name_(name), is_terminal_(is_terminal(file)) {}

  void write(std::string_view text) {
    put(is_terminal_ ? harmless(text) : text);
    is_open_ = true;
  }

  void end_line() {
    if (std::exchange(is_open_, false)) put("\n");
  }

 private:
  static std::string harmless(std::string_view text) {
    std::string shown;
    for (size_t layout = 0; (layout = text.find_first_of("\n\t")) != text.npos; text.remove_prefix(layout + 1)) {
      shown += one_line(text.substr(0, layout)) + text[layout];
    }
    return shown + one_line(text);
  }

  void put(std::string_view bytes) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size() || std::fflush(file_) != 0) {
      fail_with_errno("write", name_);
    }
  }

  std::FILE* file_;
  const char* name_;
  bool is_terminal_;
  bool is_open_ = false;
};

const char* name_of(FinishReason reason) {
  switch (reason) {
    case FinishReason::stop_token:
      return "stop_token";
    case FinishReason::stopped:
      return "stop_string";
    case FinishReason::max_tokens:
      return "max_tokens";
    case FinishReason::context_full:
      return "context_full";
    case FinishReason::cancelled:
      return "cancelled";
    case FinishReason::error:
      break;
  }
  return "error";
}

std::string json_of(const Prompt& prompt, const Reply& reply) {
  using jinja::List;
  using jinja::Value;
  const Result& result = reply.result;
  const jinja::Map object{{"text", reply.message.text},
                          {"reasoning", reply.message.reasoning},
                          {"finish", name_of(result.reason)},
                          {"prompt_ids", List(prompt.tokens.begin(), prompt.tokens.end())},
                          {"ids", List(result.tokens.begin(), result.tokens.end())},
                          {"reused", result.reused},
                          {"computed", result.computed},
                          {"diverged_at", result.diverged_at ? Value(*result.diverged_at) : Value(nullptr)},
                          {"truncated", result.truncated},
                          {"drafted", result.drafted},
                          {"drafts_accepted", result.drafts_accepted},
                          {"images_encoded", result.images_encoded},
                          {"image_seconds", result.image_seconds},
                          {"prefill_seconds", result.prefill_seconds},
                          {"decode_seconds", result.decode_seconds}};
  return jinja::to_json(object, {.ensure_ascii = true}).bytes();
}

std::string speed(int64_t tokens, double seconds) {
  return tokens > 0 && seconds > 0 ? fmt::format(" at {:.1f}/s", static_cast<double>(tokens) / seconds) : "";
}

// Counts and speeds, and anything unusual about how the reply went.
std::string closing_line(const Result& result) {
  std::string line =
      fmt::format("[prompt: {} tokens, {} reused, {} computed{}", result.prompt_tokens, result.reused, result.computed,
                  speed(result.computed, result.prefill_seconds - result.image_seconds));
  if (const int images = result.images_encoded) {
    line += fmt::format(", {} image{} encoded in {:.1f} s", images, images == 1 ? "" : "s", result.image_seconds);
  }
  if (result.diverged_at) line += fmt::format(", diverged from the cache at token {}", *result.diverged_at);
  // The first token comes from the prompt's last step, and a stop token takes a step like any other.
  const int64_t decoded = std::ssize(result.tokens) + (result.stop_token ? 1 : 0) - 1;
  line += fmt::format(" | reply: {} tokens{}", result.tokens.size(), speed(decoded, result.decode_seconds));
  if (result.drafted > 0) line += fmt::format(", {} of {} drafted accepted", result.drafts_accepted, result.drafted);
  if (result.truncated) line += " | truncated by a context shift";
  if (result.reason == FinishReason::max_tokens) line += " | cut off by -n";
  if (result.reason == FinishReason::context_full) line += " | context full";
  if (result.reason == FinishReason::cancelled) line += " | interrupted";
  return line + "]";
}

}  // namespace

Reply print_reply(Engine& engine, const Replier& replier, const Prompt& prompt, const ReplyOptions& options,
                  ReplyOutput output, const InterruptScope& interrupt) {
  ProgressBar bar("reading the prompt", ProgressUnit::tokens);
  TextStream answer(stdout, "the standard output");
  TextStream reasoning(stderr, "the standard error");
  ReplyListener listener;
  listener.is_cancelled = [&] { return interrupt.interrupted(); };
  listener.on_progress = [&](const Progress& progress) {
    bar.update(progress.done, progress.total);
    if (progress.done == progress.total) bar.finish();
  };
  if (output == ReplyOutput::text) {
    listener.on_reasoning = [&](std::string_view text) { reasoning.write(text); };
    listener.on_text = [&](std::string_view text) {
      reasoning.end_line();
      answer.write(text);
    };
  }

  Reply reply = replier.generate(engine, prompt, options, std::move(listener));
  bar.finish();
  if (output == ReplyOutput::json) answer.write(json_of(prompt, reply));
  reasoning.end_line();
  answer.end_line();
  if (reply.result.reason == FinishReason::context_full) {
    notice("the context of {} tokens is full; raise -c, or add --context-shift", engine.context());
  }
  std::fputs((closing_line(reply.result) + "\n").c_str(), stderr);
  return reply;
}

}  // namespace benthic
