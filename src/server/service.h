#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_formats.h"
#include "formats/metadata.h"
#include "server/generation.h"
#include "server/http/exchange.h"
#include "server/job.h"
#include "text/tokenizer.h"

namespace benthic {

class Activity;
class Engine;
struct Package;

enum class Pooling { last, mean };

struct ServedModel {
  Tokenizer tokenizer;
  // The first is the model's id, and the rest are aliases. A request may name any model at all.
  std::vector<std::string> names;
  std::vector<Token> stop_tokens;
  std::optional<ChatFormats> formats;
  std::string chat_template;  // their source; empty if there is none
  std::string tool_template;  // empty if it is the same
  Metadata metadata;          // with GGUF's keys
  int embedding_width = 0;
  int trained_context = 0;
  Pooling pooling = Pooling::last;
  bool embeds_with_eos = false;  // a text to embed ends with the end-of-sequence token
  std::time_t created = std::time(nullptr);
};

// All but the names, the formats and the sizes.
ServedModel served_model(const Package& package);

struct ServiceOptions {
  // What a request leaves unsaid.
  ReplyOptions reply;
  bool fixed_seed = false;  // use the seed in `reply`, and not a new one each time
  Conversation opening;     // its messages go before those of a conversation that has no system message

  std::string reasoning_field = "reasoning_content";  // its name in Chat Completions
  int parallel = 256;                                 // the engine's max_sequences
  int queue = 256;                                    // replies that may wait beyond those
  double keep_alive_seconds = 10;
  double stuck_seconds = 300;  // a step that takes longer fails the health check

  // Of images at http and https URLs. The limits are for all of a request's together.
  struct Fetching {
    bool is_allowed = false;
    uint64_t bytes = 0;
    double seconds = 0;
  };
  Fetching fetching;
};

struct EmbeddingJob {
  std::vector<std::vector<Token>> inputs;
  std::optional<Pooling> pooling;  // by default, the model's
  std::string cache_salt;
};

// One model, as every protocol sees it. It steps the engine on a thread of its own. Any thread may use it.
class Service {
 public:
  // The engine must outlive the service.
  Service(Engine& engine, ServedModel model, ServiceOptions options);
  ~Service();

  const ServedModel& model() const;
  const std::string& name() const { return model().names.front(); }
  const Tokenizer& tokenizer() const { return model().tokenizer; }
  const ServiceOptions& options() const;
  // Each request's limit in tokens, for its prompt and reply together.
  int context() const;
  bool sees_images() const { return model().formats && model().formats->takes_images(); }
  // Whether a prompt beyond the context is cut instead of being refused.
  bool shifts_context() const { return options().reply.request.context_shift; }
  // Each throws an overflow, whatever shifts_context() says. The first is quick, and passes all but a huge text.
  void check_bytes(std::string_view text) const;
  void check_tokens(size_t count) const;

  // Empty, with the server's settings for thinking and template arguments.
  Conversation new_conversation() const;
  // The prompt as text, with one placeholder for each image. Like chat_job(), it does not wait for the model, chooses
  // the date, and throws if there is no template or if that refuses.
  std::string render_text(const Conversation& conversation, Ending ending = Ending::reply) const;

  Job chat_job(Conversation conversation, Ending ending = Ending::reply) const;
  // For a prompt that is continued as it is. Adds the model's stop tokens.
  Job text_job(std::vector<Token> tokens) const;

  // Throws, before anything is sent, whatever can be known beforehand: an invalid option or grammar, an overflow (see
  // HttpError::overflow), or a full queue. The output limit is clamped to the context, and to the server's own.
  Generation start(Job job, Exchange& exchange);
  Generation start(std::vector<Job> jobs, Exchange& exchange);

  // Control tokens in the text count as such. BOS and EOS are added as the model asks.
  std::vector<Token> embedding_tokens(std::string_view text) const;
  // A vector for each input, not normalised. It waits, throws and keeps the exchange alive as a Generation does.
  std::vector<std::vector<float>> embed(EmbeddingJob job, Exchange& exchange);

  const Engine& engine() const;
  const Activity& activity() const;
  // Whether there is work, and no step has ended for ServiceOptions::stuck_seconds.
  bool is_stuck();
  // Ends the work under way with status 503, and refuses more.
  void abort();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace benthic
