#include "measure/needle.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "chat/chat_format.h"
#include "cli/model_flags.h"
#include "cli/progress_bar.h"
#include "measure/number_list.h"
#include "models/settings.h"
#include "text/text_file.h"

namespace benthic {
namespace {

// More than any vocabulary makes of one token of the filler, on average.
constexpr size_t kBytesInToken = 8;

struct NeedleFlags {
  std::vector<int> depths{1024, 2048, 4096};
  std::vector<int> places{0, 25, 50, 75, 100};
  std::string code_word = "ZX-4718-QQ";
  std::filesystem::path text;
  int reply_tokens = 32;
};

NeedleFlags parse_flags(CommandLine& line) {
  NeedleFlags flags;
  const auto set_depths = [&](const std::string& text) { flags.depths = parse_number_list(text, 1, kLongestContext); };
  line.option("-d,--n-depth", "LIST", set_depths, "Lengths of the prompt in tokens (default: 1024-4096*2)");
  const auto set_places = [&](const std::string& text) { flags.places = parse_number_list(text, 0, 100); };
  line.option("--places", "LIST", set_places, "Where the code word goes, in percent of the text (default: 0-100+25)");
  line.option("--code", flags.code_word, "The code word (default: ZX-4718-QQ)");
  line.option("-f,--file", flags.text, "The text to bury it in (default: generated prose)");
  line.option("-n,--n-predict", flags.reply_tokens, "The longest reply (default: 32)").range(1, kLongestContext);
  line.parse();
  return flags;
}

}  // namespace

int needle_command(CommandLine& line) {
  ModelFlags model(line);
  const NeedleFlags flags = parse_flags(line);
  const int deepest = std::ranges::max(flags.depths);
  int& context = model.options.engine.context;
  if (context == 0) context = deepest + flags.reply_tokens;
  if (context < deepest + flags.reply_tokens) {
    fail(ErrorKind::context_overflow, "depth {} and a reply of {} tokens do not fit in -c {}; raise it or leave it out",
         deepest, flags.reply_tokens, context);
  }
  const Package package = model.open();
  // A depth beyond memory is refused before text is made for it.
  {
    Backends backends(model.options.devices, 1);
    plan_runtime(package.checkpoint, backends, model.options);
  }

  const ChatFormat format(package.tokenizer, package.chat_template, package.stop_tokens);
  const auto render = [&format](const std::string& message) {
    return format.render({.messages = {{.text = message}}, .thinking = false}).tokens;
  };
  const bool generated = flags.text.empty();
  const Haystack haystack(generated ? filler_text(deepest * kBytesInToken) : read_text_file(flags.text),
                          generated ? "the generated text" : flags.text.string(), flags.code_word, package.tokenizer,
                          render);
  // So are a text too short for the deepest prompt, and a depth too short for the question.
  haystack.prompt(deepest, 0);
  haystack.prompt(std::ranges::min(flags.depths), 0);

  const std::unique_ptr<Runtime> runtime = model.load(package);
  std::vector<NeedleTrial> trials;
  for (const int depth : flags.depths) {
    for (const int percent : flags.places) {
      ProgressBar bar(fmt::format("depth {}, at {}%", depth, percent), ProgressUnit::tokens);
      Request request{.prompt = haystack.prompt(depth, percent),
                      .sampling = {.temperature = 0},
                      .stop_tokens = format.stop_tokens(),
                      .max_tokens = flags.reply_tokens};
      request.on_progress = [&bar](const Progress& progress) {
        bar.update(progress.done, progress.total);
        return true;
      };
      const Result result = runtime->engine().generate(std::move(request));
      bar.finish();
      const std::string reply = package.tokenizer.decode(result.tokens);
      notice("{} tokens, at {}%: {}", result.prompt_tokens, percent, reply);
      trials.push_back({depth, percent, reply.find(flags.code_word) != std::string::npos});
    }
  }
  fmt::print("{}", needle_grid(trials, flags.places.size()));
  return 0;
}

}  // namespace benthic
