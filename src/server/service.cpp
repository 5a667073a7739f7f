#include "server/service.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "base/error.h"
#include "engine/engine.h"
#include "package/package.h"
#include "server/conversation_dates.h"
#include "server/generation_state.h"
#include "server/http/http_error.h"
#include "server/token_count.h"
#include "server/token_floor.h"

namespace benthic {
namespace {

// A long list of inputs goes to the engine in parts, so that other requests get their turn.
constexpr int kInputsAtOnce = 32;
// GGUF's pooling_type.
constexpr int kMeanPooling = 1;
// A smaller prompt is always tokenised, so that its refusal has the exact count, by which agents trim their history.
constexpr size_t kHugeBytes = 1 << 20;

using Queueing = Generation::State::Queueing;

// Roughly what a template is given.
size_t bytes_of(const Conversation& conversation) {
  constexpr size_t kFrame = 32;  // around a message, a call or a tool
  size_t bytes = conversation.template_arguments.size();
  for (const Message& message : conversation.messages) {
    bytes += kFrame + message.text.size() + message.reasoning.size();
    for (const ToolCall& call : message.tool_calls) bytes += kFrame + call.name.size() + call.arguments.size();
  }
  for (const Tool& tool : conversation.tools) {
    bytes += kFrame + tool.name.size() + tool.description.size() + tool.parameters.size();
  }
  return bytes;
}

// Beyond the one that stands for each in the text.
size_t tokens_added_by_images(const ChatFormat& format, const Conversation& conversation) {
  Message gallery;
  for (const Message& message : conversation.messages) {
    for (const PlacedImage& placed : message.images) gallery.images.push_back({0, placed.image});
  }
  if (gallery.images.empty()) return 0;
  size_t tokens = 0;
  for (const auto& [start, insert] : format.render({.messages = {gallery}}).inserts) tokens += insert.tokens - 1;
  return tokens;
}

// Adds up the hidden rows that the pooling covers.
void pool_into(std::vector<float>& sum, Pooling pooling, Job& job) {
  Request& request = job.options.request;
  request.max_tokens = 0;
  request.hidden_from = pooling == Pooling::last ? static_cast<int>(job.prompt.tokens.size()) - 1 : 0;
  // A mean needs every row, which the cache does not keep.
  request.use_cache = pooling == Pooling::last;
  request.on_hidden = [&sum](int, std::span<const float> row) {
    sum.resize(row.size());
    std::ranges::transform(sum, row, sum.begin(), std::plus());
  };
}

}  // namespace

ServedModel served_model(const Package& package) {
  const Metadata metadata = gguf_checkpoint(package).metadata;
  const int64_t pooling = metadata.integer(metadata.text("general.architecture", "") + ".pooling_type", 0);
  return {.tokenizer = package.tokenizer,
          .stop_tokens = package.stop_tokens,
          .chat_template = package.chat_template,
          .tool_template = package.tool_template == package.chat_template ? "" : package.tool_template,
          .metadata = metadata,
          .pooling = pooling == kMeanPooling ? Pooling::mean : Pooling::last,
          .embeds_with_eos = metadata.flag("tokenizer.ggml.add_eos_token", false)};
}

class Service::Implementation {
 public:
  Implementation(Engine& engine, ServedModel served, ServiceOptions given)
      : model(std::move(served)),
        options(std::move(given)),
        token_floor(model.tokenizer),
        generations{engine, Replier(model.tokenizer), options.parallel + options.queue, options.keep_alive_seconds},
        stepper([&engine](const std::stop_token& stop) { engine.serve(stop); }) {
    if (model.formats) generations.next_turns.emplace(engine, *model.formats);
  }

  const ChatFormats& formats() const {
    if (model.formats) return *model.formats;
    fail(ErrorKind::unsupported,
         "the model has no chat template; start the server with --chat-template-file, or use /v1/completions");
  }

  // Adds what the server decides.
  Conversation completed(Conversation conversation) {
    std::vector<Message>& messages = conversation.messages;
    if (messages.empty() || messages.front().role != Role::system) {
      messages.insert(messages.begin(), options.opening.messages.begin(), options.opening.messages.end());
    }
    conversation.date = dates.date_for(conversation, std::time(nullptr));
    return conversation;
  }

  Job job_for(Prompt prompt) const {
    Job job{std::move(prompt), options.reply};
    if (!options.fixed_seed) job.options.request.sampling.seed = random_seed();
    return job;
  }

  // The engine would accept a prompt that leaves no room for a reply.
  void check_length(size_t tokens, bool has_reply) const {
    const int context = generations.engine.context();
    if (tokens + (has_reply ? 1 : 0) > static_cast<size_t>(context)) {
      throw HttpError(HttpError::Overflow{static_cast<int>(tokens), context});
    }
  }

  // As TokenFloor::beyond.
  size_t least_tokens(std::string_view text) const {
    return text.size() < kHugeBytes ? 0 : token_floor.beyond(generations.engine.context(), text);
  }

  [[noreturn]] void refuse_oversize(size_t least) const {
    throw HttpError(HttpError::Overflow{static_cast<int>(least), generations.engine.context(), true});
  }

  const ServedModel model;
  const ServiceOptions options;
  const TokenFloor token_floor;
  ConversationDates dates;
  GenerationContext generations;
  std::jthread stepper;
};

Service::Service(Engine& engine, ServedModel model, ServiceOptions options)
    : implementation_(std::make_unique<Implementation>(engine, std::move(model), std::move(options))) {}
Service::~Service() = default;

const ServedModel& Service::model() const { return implementation_->model; }
const ServiceOptions& Service::options() const { return implementation_->options; }
const Engine& Service::engine() const { return implementation_->generations.engine; }
const Activity& Service::activity() const { return implementation_->generations.activity; }
int Service::context() const { return engine().context(); }

void Service::check_bytes(std::string_view text) const {
  if (const size_t least = implementation_->least_tokens(text)) implementation_->refuse_oversize(least);
}

void Service::check_tokens(size_t count) const { implementation_->check_length(count, false); }

Conversation Service::new_conversation() const {
  return {.thinking = options().opening.thinking, .template_arguments = options().opening.template_arguments};
}

std::string Service::render_text(const Conversation& conversation, Ending ending) const {
  const ChatTemplate& chat_template = implementation_->formats().of(conversation).chat_template();
  return std::string(chat_template.render(implementation_->completed(conversation), ending).bytes());
}

Job Service::chat_job(Conversation conversation, Ending ending) const {
  conversation = implementation_->completed(std::move(conversation));
  const ChatFormat& format = implementation_->formats().of(conversation);
  if (!shifts_context() && bytes_of(conversation) >= kHugeBytes) {
    // Only the rendered text counts, for a template may leave much out, such as earlier reasoning.
    jinja::MarkedText text = format.chat_template().render(conversation, ending);
    if (const size_t least = implementation_->least_tokens(text.bytes())) {
      const size_t of_images = tokens_added_by_images(format, conversation);
      Job job = implementation_->job_for({.tools = std::move(conversation.tools)});
      job.oversize = {least, [this, of_images, whole = std::move(text)] {
                        return count_tokens_in_slices(tokenizer(), whole) + of_images;
                      }};
      return job;
    }
  }
  Job job = implementation_->job_for(format.render(conversation, ending));
  if (ending == Ending::reply) job.conversation = std::move(conversation);
  return job;
}

Job Service::text_job(std::vector<Token> tokens) const {
  return implementation_->job_for({.tokens = std::move(tokens), .stop_tokens = model().stop_tokens});
}

Generation Service::start(Job job, Exchange& exchange) {
  std::vector<Job> jobs;
  jobs.push_back(std::move(job));
  return start(std::move(jobs), exchange);
}

Generation Service::start(std::vector<Job> jobs, Exchange& exchange) {
  GenerationContext& generations = implementation_->generations;
  int64_t choices = 0;
  for (Job& job : jobs) {
    if (job.oversize) implementation_->refuse_oversize(job.oversize->least_tokens);
    Request& request = job.options.request;
    request.max_tokens = std::min(request.max_tokens, options().reply.request.max_tokens);
    if (job.score_prompt) request.context_shift = false;
    if (!request.context_shift) implementation_->check_length(job.prompt.tokens.size(), request.max_tokens > 0);
    choices += job.choices;
  }
  if (choices > generations.capacity) {
    fail(ErrorKind::invalid_argument,
         "the request asks for {} replies, but the server holds at most {}; ask for fewer, or raise --max-queue",
         choices, generations.capacity);
  }
  auto state = std::make_unique<Generation::State>(generations, exchange);
  state->submit(std::move(jobs), Queueing::refused_when_full);
  return Generation(std::move(state));
}

std::vector<Token> Service::embedding_tokens(std::string_view text) const {
  check_bytes(text);
  std::vector<Token> tokens = tokenizer().encode(text, {.add_bos = true});
  const std::optional<Token> eos = tokenizer().eos();
  if (model().embeds_with_eos && eos && (tokens.empty() || tokens.back() != *eos)) tokens.push_back(*eos);
  return tokens;
}

std::vector<std::vector<float>> Service::embed(EmbeddingJob job, Exchange& exchange) {
  GenerationContext& generations = implementation_->generations;
  for (const std::vector<Token>& input : job.inputs) {
    if (input.empty()) fail(ErrorKind::invalid_argument, "an input is empty; give at least one token");
    implementation_->check_length(input.size(), false);
  }
  const Pooling pooling = job.pooling.value_or(model().pooling);
  const size_t at_once = std::min(kInputsAtOnce, generations.capacity);
  std::vector<std::vector<float>> vectors(job.inputs.size());
  Generation::State state(generations, exchange);
  for (size_t first = 0; first < vectors.size(); first += at_once) {
    std::vector<Job> part;
    for (size_t index = first; index < std::min(first + at_once, vectors.size()); ++index) {
      Job& one = part.emplace_back(text_job(job.inputs[index]));
      one.options = {.request = {.cache_salt = job.cache_salt}};
      pool_into(vectors[index], pooling, one);
    }
    state.submit(std::move(part), first == 0 ? Queueing::refused_when_full : Queueing::always);
    state.wait();
  }
  for (size_t index = 0; pooling == Pooling::mean && index < vectors.size(); ++index) {
    for (float& value : vectors[index]) value /= static_cast<float>(job.inputs[index].size());
  }
  return vectors;
}

bool Service::is_stuck() {
  return implementation_->generations.activity.stalled_seconds(engine().stats().steps) > options().stuck_seconds;
}

void Service::abort() { implementation_->generations.aborted = true; }

}  // namespace benthic
