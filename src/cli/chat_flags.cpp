#include "cli/chat_flags.h"

#include "base/error.h"
#include "chat/variables.h"
#include "text/text_file.h"
#include "text/utf8.h"

namespace benthic {

ChatFlags::ChatFlags(CommandLine& line) {
  line.section("Conversation");
  const auto set_system = [this](const std::string& text) {
    if (!opening_.messages.empty()) fail(ErrorKind::invalid_argument, "--system-prompt is given too; choose one");
    opening_.messages.push_back({Role::system, checked_utf8(text, "the system prompt")});
  };
  line.option("-sys,--system-prompt", "TEXT", set_system, "Instructions that go before the conversation");
  const auto read_system = [set_system](const std::string& path) { set_system(read_text_file(path)); };
  line.option("-sysf,--system-prompt-file", "FILE", read_system, "The same, from a file");

  const auto read_template = [this](const std::string& path) {
    template_source_ = read_text_file(path);
    template_path_ = path;
  };
  line.option("--chat-template-file", "FILE", read_template, "A Jinja template to use in place of the model's");
  const auto set_arguments = [this](const std::string& text) {
    parse_json_object(text, "the template arguments");
    opening_.template_arguments = text;
  };
  line.option("--chat-template-kwargs", "JSON", set_arguments, "Variables for the template, as a JSON object");
  const auto set_thinking = [this](const std::string& text) {
    if (text != "auto") opening_.thinking = text == "on";
  };
  line.option("-rea,--reasoning", "", set_thinking, "Whether a model that can think first does (default: auto)")
      .choices({"on", "off", "auto"});
  line.section("Options");
}

bool ChatFlags::any_given() const {
  return !opening_.messages.empty() || opening_.thinking || !opening_.template_arguments.empty() ||
         !template_path_.empty();
}

std::optional<ChatFormats> ChatFlags::formats_for(const Package& package) const {
  std::optional<ChatFormats> formats;
  if (!template_path_.empty()) {
    formats.emplace(ChatFormat(package.tokenizer, template_source_, package.stop_tokens, template_path_));
  } else if (!package.chat_template.empty()) {
    try {
      formats.emplace(package.tokenizer, package.chat_template, package.tool_template, package.stop_tokens);
    } catch (const Error& error) {
      fail(error.kind(), "{}; give another with --chat-template-file", error.what());
    }
  }
  if (formats) formats->set_image_sizing(package.image_sizing);
  return formats;
}

const std::string& checked_utf8(const std::string& text, std::string_view what) {
  if (const size_t valid = valid_utf8_prefix(text); valid < text.size()) {
    fail(ErrorKind::invalid_argument, "{} is not UTF-8 at byte {}; convert it with iconv", what, valid);
  }
  return text;
}

}  // namespace benthic
