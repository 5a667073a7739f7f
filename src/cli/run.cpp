#include <algorithm>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/error.h"
#include "base/log.h"
#include "cli/chat_flags.h"
#include "cli/chat_session.h"
#include "cli/model_flags.h"
#include "cli/piped_text.h"
#include "cli/reply_flags.h"
#include "cli/reply_printer.h"
#include "cli/shape_flags.h"
#include "text/text_file.h"

namespace benthic {
namespace {

struct RunFlags {
  std::optional<std::string> question;
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> images;
  bool chat = false;
  bool raw = false;
  bool json = false;
};

void declare_run_flags(CommandLine& line, RunFlags& flags) {
  line.option("PROMPT,-p,--prompt", flags.question, "The question; with no prompt of any kind, a chat starts");
  line.option("-f,--file", flags.files, "A prompt, or a document to go before the question; repeatable");
  line.option("--image", flags.images, "A JPEG, PNG or WebP file to go before the text; repeatable");
  line.flag("-i,--interactive", flags.chat, "Chat after the first reply; from a pipe, each line is a turn");
  line.flag("--raw,-no-cnv,--no-conversation", flags.raw, "Continue the prompt as it is, with no chat template");
  line.flag("--json", flags.json, "Print each reply as a line of JSON, with token ids and counts");
  line.footer("Text from a pipe goes first, then each file, then the question. Only the reply goes to stdout.");
}

bool names_input(const std::filesystem::path& file) { return file == "-" || file == "/dev/stdin"; }

void append_part(std::string& text, const std::string& part, bool raw) {
  if (raw) {
    text += part;
  } else {
    append_paragraph(text, part);
  }
}

std::string gather_documents(const RunFlags& flags) {
  std::string documents;
  if (!flags.chat && !input_is_terminal() && std::ranges::none_of(flags.files, names_input)) {
    documents = read_piped_text(flags.question || !flags.files.empty() || !flags.images.empty());
  }
  for (const std::filesystem::path& file : flags.files) {
    const std::string document = names_input(file) ? read_piped_text(false) : read_text_file(file);
    if (document.empty()) notice("{} is empty", names_input(file) ? "the standard input" : file.string());
    append_part(documents, document, flags.raw);
  }
  return documents;
}

Prompt single_prompt(const Package& package, const std::optional<ChatFormats>& format, Conversation conversation,
                     const Message& message, bool raw) {
  if (format) {
    conversation.messages.push_back(message);
    return format->render(conversation);
  }
  return raw_prompt(package.tokenizer, message.text, package.stop_tokens,
                    raw ? ControlTokens::parsed : ControlTokens::literal);
}

// A window or recurrent state resumes only at a boundary, so another question about the same documents needs one.
void mark_end_of_documents(Prompt& prompt, const Prompt& without_question) {
  const auto end = std::ranges::mismatch(prompt.tokens, without_question.tokens).in1;
  prompt.boundaries.push_back(static_cast<int>(end - prompt.tokens.begin()));
}

}  // namespace

int run_command(CommandLine& line) {
  ModelFlags model_flags(line);
  declare_disk_cache(line, model_flags.options.disk_cache);
  declare_images(line, model_flags.images);
  RunFlags flags;
  declare_run_flags(line, flags);
  ChatFlags chat_flags(line);
  ShapeFlags shape_flags(line);
  ReplyFlags reply_flags(line);
  line.parse();
  const bool needs_template = chat_flags.any_given() || !flags.images.empty();
  if (flags.raw && (flags.chat || needs_template)) {
    fail(ErrorKind::invalid_argument,
         "--raw has no conversation; leave out -i, images, the system prompt and template options");
  }

  Message documents;
  for (const std::filesystem::path& path : flags.images) documents.add_image(Image::open(path));
  documents.text = gather_documents(flags);
  Message message = documents;
  if (flags.question) append_part(message.text, checked_utf8(*flags.question, "the prompt"), flags.raw);
  const bool chats = flags.chat || (!flags.raw && !flags.question && flags.files.empty() && input_is_terminal());
  if (!chats && message.text.empty() && message.images.empty()) {
    fail(ErrorKind::invalid_argument, "the prompt is empty; give one as an argument, with -f or through a pipe");
  }

  // Whatever can be refused without the weights is refused before they load.
  const Package package = model_flags.open();
  ReplyOptions options = reply_flags.options_for(package);
  shape_flags.apply(package.tokenizer, options);
  const ReplyOutput output = flags.json ? ReplyOutput::json : ReplyOutput::text;
  const std::optional<ChatFormats> format = flags.raw ? std::nullopt : chat_flags.formats_for(package);
  if (!format && (chats || needs_template)) {
    fail(ErrorKind::invalid_argument,
         "the model has no chat template; give one with --chat-template-file, or continue a prompt with --raw");
  }

  if (chats) {
    if (!message.images.empty()) format->render({{message}});
    const std::unique_ptr<Runtime> runtime = model_flags.load(package);
    ChatSession session(runtime->engine(), package.tokenizer, format->plain(), chat_flags.opening(), options, output);
    return session.talk({message.text, message.images});
  }
  if (!format && !flags.raw) notice("the model has no chat template, so it continues the prompt as plain text");
  const Conversation& opening = chat_flags.opening();
  Prompt prompt = single_prompt(package, format, opening, message, flags.raw);
  if (flags.question && !documents.text.empty()) {
    mark_end_of_documents(prompt, single_prompt(package, format, opening, documents, flags.raw));
  }
  const std::unique_ptr<Runtime> runtime = model_flags.load(package);
  const InterruptScope interrupt(InterruptScope::Mode::once);
  print_reply(runtime->engine(), Replier(package.tokenizer), prompt, options, output, interrupt);
  return interrupt.interrupted() ? kInterrupted : 0;
}

}  // namespace benthic
