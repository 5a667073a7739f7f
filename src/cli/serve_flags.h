#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/chat_flags.h"
#include "cli/command_line.h"
#include "cli/reply_flags.h"
#include "engine/engine.h"
#include "server/http/http_server.h"
#include "server/service.h"

namespace benthic {

struct ModelFacts;

// The flags of `serve`, apart from those that load the model. Its methods are for use after parse(), in this order.
class ServeFlags {
 public:
  // -np sets the engine's options.
  ServeFlags(CommandLine& line, EngineOptions& engine);
  ServeFlags(const ServeFlags&) = delete;
  ServeFlags& operator=(const ServeFlags&) = delete;

  // Warns if other machines can use the server without a key.
  std::unique_ptr<HttpServer> listen() const;
  // Refuses whatever can be refused without the weights. `given` is MODEL, which names the model if no alias does.
  ServedModel describe(const Package& package, const std::string& given);
  // Until a signal.
  void serve(HttpServer& http, Engine& engine, const ModelFacts& facts, ServedModel model) const;

 private:
  void declare_server(CommandLine& line);
  void declare_access(CommandLine& line);
  void declare_limits(CommandLine& line, EngineOptions& engine);

  HttpOptions http_;
  ServiceOptions service_;
  std::vector<std::string> aliases_;
  std::optional<Pooling> pooling_;
  double drain_seconds_ = 25;
  // Declared after the server's own flags, which lead in --help.
  std::optional<ChatFlags> chat_flags_;
  std::optional<ReplyFlags> reply_flags_;
};

// Accepts, with a notice, the flags of llama-server that mean nothing here.
void declare_needless_flags(CommandLine& line);

}  // namespace benthic
