#include "cli/serve_flags.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "hub/name.h"
#include "models/model.h"
#include "server/http/text.h"
#include "server/server.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr int kLargestCount = 1 << 16;
constexpr double kShortestSeconds = 0.01;

// Without the blanks around them. Empty ones are left out.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view part = trim_blanks(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

// An unset variable in a script must not leave the server open, so an empty list is an error.
void add_list(std::vector<std::string>& list, const std::vector<std::string>& added) {
  if (added.empty()) fail(ErrorKind::invalid_argument, "it is empty; give a value, or leave the option out");
  list.insert(list.end(), added.begin(), added.end());
}

CommandLine::Handler list_reader(std::vector<std::string>& list) {
  return [&list](const std::string& text) { add_list(list, split(text, ',')); };
}

std::vector<std::string> keys_from_environment() {
  for (const char* name : {"BENTHIC_API_KEY", "LLAMA_API_KEY"}) {
    const std::optional<std::string> text = environment(name);
    if (!text) continue;
    std::vector<std::string> keys = split(*text, ',');
    if (keys.empty()) fail(ErrorKind::invalid_argument, "{} holds no key; give one, or unset it", name);
    return keys;
  }
  return {};
}

// It leaves out the folders, which differ between replicas and are none of a client's business.
std::string default_name(const std::string& given) {
  std::error_code ignored;
  if (const auto name = parse_model_name(given); name && !std::filesystem::exists(given, ignored)) return name->text();
  std::filesystem::path path = std::filesystem::absolute(given).lexically_normal();
  for (const std::filesystem::path& part : path) {
    const std::optional<std::string> repository = repository_of_folder(part.string());
    if (repository && path.extension() != ".gguf") return *repository;
  }
  if (!path.has_filename() || path.extension() == ".safetensors") path = path.parent_path();
  return (path.extension() == ".gguf" ? path.stem() : path.filename()).string();
}

}  // namespace

ServeFlags::ServeFlags(CommandLine& line, EngineOptions& engine) {
  line.section("Server");
  declare_server(line);
  line.section("Access");
  declare_access(line);
  line.section("Limits");
  declare_limits(line, engine);
  chat_flags_.emplace(line);
  reply_flags_.emplace(line);
  declare_needless_flags(line);
  line.footer("The flags for conversations and replies set what a request leaves unsaid. -n caps every reply too.");
}

void ServeFlags::declare_server(CommandLine& line) {
  line.option("--host", http_.host, "The address to listen on (default: 127.0.0.1, this machine only)");
  line.option("--port", http_.port, "The port; 0 takes a free one (default: 8080)").range(0, 65535);
  line.option("-a,--alias", "NAME", list_reader(aliases_), "The model's name for clients; repeatable").repeatable();
  const auto set_pooling = [this](const std::string& text) {
    pooling_ = text == "mean" ? Pooling::mean : Pooling::last;
  };
  line.option("--pooling", "", set_pooling, "What an embedding is made of (default: the model's, or last)")
      .choices({"last", "mean"});
  line.option("--reasoning-field", service_.reasoning_field,
              "Its name in Chat Completions (default: reasoning_content)")
      .choices({"reasoning_content", "reasoning"});
}

void ServeFlags::declare_access(CommandLine& line) {
  line.option("--api-key", "KEY", list_reader(http_.api_keys), "Require a key; repeatable (default: $BENTHIC_API_KEY)")
      .repeatable();
  const auto read_keys = [this](const std::string& path) {
    std::vector<std::string> keys = split(read_text_file(path), '\n');
    std::erase_if(keys, [](const std::string& key) { return key.starts_with('#'); });
    add_list(http_.api_keys, keys);
  };
  line.option("--api-key-file", "FILE", read_keys, "The same, with one key on each line");
  line.option("--allow-host", "NAME", list_reader(http_.allowed_hosts), "Also answer to this host name; repeatable")
      .repeatable();
  line.option("--allow-origin", "ORIGIN", list_reader(http_.allowed_origins),
              "Admit pages from here, such as http://localhost:3000; repeatable")
      .repeatable();
  line.flag("--allow-image-urls", service_.fetching.is_allowed, "Fetch images from any http or https URL in a request");
}

void ServeFlags::declare_limits(CommandLine& line, EngineOptions& engine) {
  const auto set_parallel = [this, &engine](const std::string& text) {
    int count = 0;
    parse_value(text, count);
    if (count > 0) engine.max_sequences = service_.parallel = count;
  };
  line.option("-np,--parallel", "N", set_parallel, "Replies that run at once, each with all of -c (default: 256)")
      .range(-1, kLargestCount);
  line.option("--max-queue", service_.queue, "Replies that may wait beyond those (default: 256)")
      .range(0, kLargestCount);
  line.option("--max-connections", http_.connections, "Open connections (default: 1024)").range(1, kLargestCount);
  const auto set_body = [this](const std::string& text) {
    http_.body_bytes = parse_size(text);
    if (http_.body_bytes == 0) fail(ErrorKind::invalid_argument, "it must be above 0");
  };
  line.option("--max-body", "SIZE", set_body, "The largest request (default: 32M)");
  line.option("-to,--timeout", http_.timeout_seconds, "Seconds that a client may stall a transfer (default: 30)")
      .at_least(kShortestSeconds);
  line.option("--ping-interval", service_.keep_alive_seconds, "Seconds between a reply's keep-alives (default: 10)")
      .at_least(kShortestSeconds);
  line.option("--stuck-timeout", service_.stuck_seconds, "Seconds in one step before /health fails (default: 300)")
      .at_least(kShortestSeconds);
  line.option("--drain-timeout", drain_seconds_, "Seconds for requests to finish after SIGTERM (default: 25)")
      .at_least(0);
}

std::unique_ptr<HttpServer> ServeFlags::listen() const {
  HttpOptions options = http_;
  if (options.api_keys.empty()) options.api_keys = keys_from_environment();
  const bool is_open = options.api_keys.empty();
  raise_open_file_limit();
  auto http = std::make_unique<HttpServer>(std::move(options));
  notice("listening at {}", http->address());
  if (is_open && !http->is_loopback()) {
    notice("warning: anyone who can reach this machine can use the server; require a key with --api-key");
  }
  if (is_open && std::ranges::count(http_.allowed_origins, "*") + std::ranges::count(http_.allowed_hosts, "*") > 0) {
    notice("warning: with * allowed, any web site that you visit can use the server; require a key with --api-key");
  }
  return http;
}

ServedModel ServeFlags::describe(const Package& package, const std::string& given) {
  service_.reply = reply_flags_->options_for(package);
  service_.fixed_seed = reply_flags_->has_seed();
  service_.opening = chat_flags_->opening();
  service_.fetching.bytes = http_.body_bytes;
  service_.fetching.seconds = http_.timeout_seconds;

  ServedModel model = served_model(package);
  model.names = {aliases_.empty() ? default_name(given) : aliases_.front()};
  for (const std::string& alias : aliases_) {
    if (std::ranges::find(model.names, alias) == model.names.end()) model.names.push_back(alias);
  }
  model.pooling = pooling_.value_or(model.pooling);
  model.formats = chat_flags_->formats_for(package);
  if (!model.formats) notice("the model has no chat template, so chat is refused; --chat-template-file gives one");
  if (!chat_flags_->template_source().empty()) {
    model.chat_template = chat_flags_->template_source();
    model.tool_template.clear();
  }
  return model;
}

void ServeFlags::serve(HttpServer& http, Engine& engine, const ModelFacts& facts, ServedModel model) const {
  model.embedding_width = facts.hidden_size;
  model.trained_context = facts.trained_context;
  Service service(engine, std::move(model), service_);
  serve_until_stopped(http, service, drain_seconds_);
}

}  // namespace benthic
