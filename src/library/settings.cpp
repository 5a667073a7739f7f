#include "library/settings.h"

#include <cmath>
#include <limits>

#include "base/limits.h"
#include "chat/variables.h"
#include "library/boundary.h"
#include "models/settings.h"

namespace benthic {
namespace {

constexpr int kLargestCount = std::numeric_limits<int>::max();

void read_positive(OptionReader& options, const char* name, std::optional<double>& out) {
  options.read(name, out);
  if (out && !(*out > 0 && std::isfinite(*out))) {
    fail(ErrorKind::invalid_argument, "the option {} is {}; it must be above 0", name, *out);
  }
}

// Such as "198=1.5" or "2=-inf".
LogitBias parse_bias(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    fail(ErrorKind::invalid_argument, "the option logit_bias must be TOKEN=BIAS, such as 198=1.5 or 2=-inf");
  }
  LogitBias entry;
  parse_option("logit_bias's token", text.substr(0, equals), entry.token);
  parse_option("logit_bias's bias", text.substr(equals + 1), entry.bias);
  return entry;
}

SamplingOptions read_sampling(OptionReader& options, const Package& package) {
  SamplingOptions sampling = package.sampling;
  sampling.seed = random_seed();
  options.read("temperature", sampling.temperature);
  options.read("top_k", sampling.top_k);
  options.read("top_p", sampling.top_p);
  options.read("min_p", sampling.min_p);
  options.read("repeat_penalty", sampling.repeat_penalty);
  options.read("repeat_last_n", sampling.repeat_last_n);
  options.read("presence_penalty", sampling.presence_penalty);
  options.read("frequency_penalty", sampling.frequency_penalty);
  for (const std::string& text : options.all("logit_bias")) sampling.logit_bias.push_back(parse_bias(text));
  options.read("seed", sampling.seed);
  sampling.validate(package.tokenizer.size());
  return sampling;
}

}  // namespace

LoadSettings read_load_options(OptionReader& options) {
  LoadSettings settings;
  RuntimeOptions& runtime = settings.runtime;
  options.read_within("context_size", runtime.engine.context, 0, kMostTokens);
  options.read_within("threads", runtime.threads, 0, kMostThreads);
  options.read_within("prefill_chunk", runtime.engine.batch_tokens, 1, kLargestPrefillChunk);
  runtime.kv_type = options.choice<KvType>("kv_type", {"f16", "q8_0"}).value_or(KvType::f16);
  runtime.placement = options.choice<Placement>("placement", {"packed", "mapped"});
  options.read("device", runtime.devices.device);
  options.read_within("gpu_layers", runtime.devices.gpu_layers, 0, kLargestCount);
  options.read_within("cpu_expert_layers", runtime.devices.cpu_expert_layers, 0, kLargestCount);
  device_name_of(runtime.devices);  // a wrong one is refused before anything is downloaded
  options.read("max_memory", runtime.memory_limit);
  options.read("cache_ram", runtime.engine.cache_budget);
  options.read("cache_disk", runtime.disk_cache.budget);
  runtime.rope.scaling = options.choice<RopeScaling>("rope_scaling", {"none", "linear", "yarn"});
  read_positive(options, "rope_scale", runtime.rope.factor);
  read_positive(options, "rope_base", runtime.rope.base);
  options.read_within("rope_original_context", runtime.rope.original_context, 1, kLongestContext);
  options.read("draft_model", settings.draft_model);
  options.read("chat_template", settings.chat_template);
  options.read("images", settings.images.enabled);
  std::string projector;
  options.read("mmproj", projector);
  settings.images.projector = projector;
  options.read_within("image_min_tokens", settings.images.least_tokens, 1, kMostImageTokens);
  options.read_within("image_max_tokens", settings.images.most_tokens, 1, kMostImageTokens);
  return settings;
}

ControlTokens read_text_options(OptionReader& options) {
  bool parsed = false;
  options.read("control_tokens", parsed);
  return parsed ? ControlTokens::parsed : ControlTokens::literal;
}

ReplyOptions read_generation_options(OptionReader& options, const Package& package) {
  ReplyOptions reply;
  options.read_within("max_tokens", reply.request.max_tokens, 0, kLargestCount);
  reply.request.sampling = read_sampling(options, package);
  for (const std::string& text : options.all("stop")) {
    if (text.empty()) fail(ErrorKind::invalid_argument, "the option stop is empty; give some text");
    parse_option("stop", text, reply.stop_strings.emplace_back());
  }
  options.read("ignore_eos", reply.ignore_stop_tokens);
  options.read("json_schema", reply.json_schema);
  options.read("strict_schema", reply.strict_schema);
  options.read("grammar", reply.grammar);
  options.read("use_cache", reply.request.use_cache);
  return reply;
}

void read_template_options(OptionReader& options, Conversation& conversation) {
  options.read("thinking", conversation.thinking);
  options.read("template_arguments", conversation.template_arguments);
  if (!conversation.template_arguments.empty()) {
    parse_json_object(conversation.template_arguments, "the option template_arguments");
  }
  options.read("date", conversation.date);
  if (conversation.date < 0 || conversation.date > kLatestDate) {
    fail(ErrorKind::invalid_argument, "the option date is {}; it must be seconds since 1970, before the year 10000",
         conversation.date);
  }
}

ReplyOptions read_chat_options(OptionReader& options, const Package& package, Conversation& conversation) {
  ReplyOptions reply = read_generation_options(options, package);
  read_template_options(options, conversation);
  options.read_within("reasoning_budget", reply.reasoning_budget, 0, kLargestCount);
  reply.tool_choice =
      options.choice<ToolChoice>("tool_choice", {"auto", "none", "required"}).value_or(ToolChoice::automatic);
  options.read("parallel_calls", reply.parallel_calls);
  return reply;
}

AgentOptions read_agent_options(OptionReader& options, const Package& package, Conversation& conversation) {
  AgentOptions agent{.reply = read_chat_options(options, package, conversation)};
  options.read("max_rounds", agent.max_rounds);
  options.read("max_calls", agent.max_calls);
  options.read("max_repeats", agent.max_repeats);
  options.read("tool_timeout_seconds", agent.tool_timeout_seconds);
  options.read("max_result_bytes", agent.max_result_bytes);
  agent.validate();
  return agent;
}

Tool read_tool(const char* name, const char* description, const char* parameters, OptionReader& options) {
  Tool tool{text_argument(name, BENTHIC_TERMINATED, "name"),
            text_argument(description, BENTHIC_TERMINATED, "description"),
            parameters == nullptr ? "" : text_argument(parameters, BENTHIC_TERMINATED, "parameters")};
  if (!tool.parameters.empty()) {
    parse_json_object(tool.parameters, fmt::format("the parameters of the tool '{}'", tool.name));
  }
  options.read("strict", tool.strict);
  return tool;
}

}  // namespace benthic
