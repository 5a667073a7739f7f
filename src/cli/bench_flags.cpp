#include "cli/bench_flags.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/device_flags.h"
#include "cli/model_flags.h"
#include "measure/number_list.h"

namespace benthic {
namespace {

// A list option's first occurrence replaces the default, and later ones add to it. `parse` gives an occurrence's
// values.
template <class Value, class Parse>
void declare_list(CommandLine& line, std::string_view names, std::string value_name, std::vector<Value>& list,
                  Parse parse, std::string help) {
  const auto append = [&list, parse, first = true](const std::string& text) mutable {
    if (std::exchange(first, false)) list.clear();
    for (const auto& value : parse(text)) list.push_back(value);
  };
  line.option(names, std::move(value_name), append, std::move(help)).repeatable();
}

auto numbers(int lowest, int highest) {
  return [=](const std::string& text) { return parse_number_list(text, lowest, highest); };
}

template <class Value>
auto each(Value (*parse)(const std::string&)) {
  return [parse](const std::string& text) {
    std::vector<Value> values;
    for (const std::string_view part : split_at_commas(text)) values.push_back(parse(std::string(part)));
    return values;
  };
}

std::vector<std::string> parse_models(const std::string& text) {
  std::error_code missing;
  if (std::filesystem::exists(text, missing)) return {text};  // a file's name may hold a comma
  const std::vector<std::string_view> parts = split_at_commas(text);
  return {parts.begin(), parts.end()};
}

std::vector<Workload> parse_workload(const std::string& text) {
  const std::vector<int> counts = parse_number_list(text, 0, kMostTokens);
  if (counts.size() != 2 || split_at_commas(text).size() != 2) {
    fail(ErrorKind::invalid_argument, "expected two numbers, such as 512,128");
  }
  return {{counts[0], counts[1]}};
}

std::optional<Placement> parse_placement(const std::string& text) {
  if (text == "packed") return Placement::packed;
  if (text == "mapped") return Placement::mapped;
  if (text != "auto") fail(ErrorKind::invalid_argument, "expected auto, packed or mapped");
  return std::nullopt;
}

void declare_format(CommandLine& line, std::string_view names, std::optional<ReportFormat>& format, std::string help) {
  static const std::map<std::string, std::optional<ReportFormat>> formats{
      {"md", ReportFormat::markdown}, {"csv", ReportFormat::csv}, {"json", ReportFormat::json},
      {"jsonl", ReportFormat::jsonl}, {"sql", ReportFormat::sql}, {"none", std::nullopt}};
  line.option(
          names, "", [&format](const std::string& text) { format = formats.at(text); }, std::move(help))
      .choices({"md", "csv", "json", "jsonl", "sql", "none"});
}

// llama-bench's flags for what benthic lacks, or decides for itself.
void declare_ignored(CommandLine& line) {
  for (const std::string_view names : {"-fa,--flash-attn",
                                       "-sm,--split-mode",
                                       "-mg,--main-gpu",
                                       "-nkvo,--no-kv-offload",
                                       "-ts,--tensor-split",
                                       "-ot,--override-tensor",
                                       "-mmp,--mmap",
                                       "-dio,--direct-io",
                                       "-lm,--load-mode",
                                       "-lzm,--lazy-mode",
                                       "--repack",
                                       "-embd,--embeddings",
                                       "-nopo,--no-op-offload",
                                       "--no-host",
                                       "-C,--cpu-mask",
                                       "--cpu-strict",
                                       "--poll",
                                       "--prio",
                                       "--numa",
                                       "-fitt,--fit-target",
                                       "-fitc,--fit-ctx",
                                       "-rpc,--rpc"}) {
    const auto ignore = [names](const std::string& text) {
      notice("{} {} means nothing to benthic, and is ignored", names.substr(0, names.find(',')), text);
    };
    line.option(names, "X", ignore, "").hidden();
  }
}

// Keys and values have one type, so of llama-bench's combinations only the matching ones run.
std::vector<KvType> matching_types(std::vector<KvType> keys, std::vector<KvType> values) {
  if (keys.empty() && values.empty()) return {KvType::f16};
  if (keys.empty() || values.empty()) {
    notice("keys and values have one type, so {} sets both", keys.empty() ? "-ctv" : "-ctk");
    return keys.empty() ? values : keys;
  }
  const size_t combinations = keys.size() * values.size();
  std::erase_if(keys, [&](KvType type) { return std::ranges::count(values, type) == 0; });
  if (keys.empty()) fail(ErrorKind::invalid_argument, "keys and values have one type; give -ctk and -ctv the same");
  if (keys.size() < combinations) notice("keys and values have one type, so mixed combinations are left out");
  return keys;
}

struct TestLists {
  std::vector<int> prompts{512};
  std::vector<int> generations{128};
  std::vector<Workload> both;
  std::vector<KvType> key_types;
  std::vector<KvType> value_types;
  std::vector<std::string> devices{""};
  std::vector<std::optional<int>> gpu_layers{std::nullopt};
  std::vector<std::optional<int>> cpu_expert_layers{std::nullopt};
};

std::vector<std::optional<int>> parse_layer_list(const std::string& text) {
  std::vector<std::optional<int>> counts;
  for (const std::string_view part : split_at_commas(text)) {
    if (part == "auto" || part == "all" || part == "-1") {
      counts.push_back(parse_gpu_layers(std::string(part)));
    } else {
      std::ranges::copy(parse_number_list(part, 0, kMostTokens), std::back_inserter(counts));
    }
  }
  return counts;
}

std::vector<DeviceOptions> combine_devices(const TestLists& lists) {
  std::vector<DeviceOptions> all;
  for (const std::string& device : lists.devices) {
    for (const std::optional<int> gpu_layers : lists.gpu_layers) {
      for (const std::optional<int> experts : lists.cpu_expert_layers) all.push_back({device, gpu_layers, experts});
    }
  }
  return all;
}

void declare_tests(CommandLine& line, BenchFlags& flags, TestLists& lists) {
  BenchOptions& options = flags.options;
  line.section("Tests (each takes a list such as 1,2 or 0-4096+1024 or 1-16*2; every combination runs)");
  declare_list(line, "MODEL,-m,--model,-hf,-hfr,--hf-repo", "TEXT", flags.models, parse_models,
               "GGUF files, safetensors folders, or owner/repo[:QUANT]");
  declare_list(line, "-p,--n-prompt", "N", lists.prompts, numbers(0, kMostTokens), "Tokens to prefill (default: 512)");
  declare_list(line, "-n,--n-gen", "N", lists.generations, numbers(0, kMostTokens), "Tokens to decode (default: 128)");
  declare_list(line, "-pg", "P,N", lists.both, parse_workload, "A prefill and then a decode, timed together");
  declare_list(line, "-d,--n-depth", "N", options.depths, numbers(0, kMostTokens),
               "Tokens before the test (default: 0)");
  declare_list(line, "-b,--batch-size", "N", options.batches, numbers(1, 1 << 16), "Limits -ub (default: 2048)");
  declare_list(line, "-ub,--ubatch-size", "N", options.micro_batches, numbers(1, 1 << 16),
               "The most prompt tokens in one step (default: 512)");
  declare_list(line, "-t,--threads", "N", options.threads, numbers(1, 1024), "Threads (default: one per usable core)");
  declare_list(line, "-ctk,--cache-type-k", "f16|q8_0", lists.key_types, each(parse_kv_type),
               "Type of the stored keys (default: f16)");
  declare_list(line, "-ctv,--cache-type-v", "f16|q8_0", lists.value_types, each(parse_kv_type),
               "Type of the stored values; the same as the keys'");
  declare_list(line, "--parallel", "N", options.parallel, numbers(1, EngineOptions().max_sequences),
               "Sequences at once; the speed is their total (default: 1)");
  declare_list(line, "--placement", "auto|packed|mapped", options.placements, each(parse_placement),
               "Copy the weights into memory, or run them from their file");
  declare_list(line, "-dev,--device", "auto|cpu|vulkan", lists.devices, each(parse_device),
               "Where to run; vulkan:N names one GPU (default: the best, if any)");
  declare_list(line, "-ngl,--gpu-layers,--n-gpu-layers", "N", lists.gpu_layers, parse_layer_list,
               "Layers on the GPU, counting the output head, or all (default: as many as fit)");
  declare_list(line, "-ncmoe,--n-cpu-moe", "N", lists.cpu_expert_layers, parse_layer_list,
               "Keep the experts of the first N layers on the CPU");
}

void declare_run(CommandLine& line, BenchFlags& flags) {
  BenchOptions& options = flags.options;
  line.section("Options");
  line.option("-r,--repetitions", options.repetitions, "Repetitions of each test (default: 5)").at_least(1);
  declare_format(line, "-o,--output", flags.output, "Format for stdout (default: md)");
  declare_format(line, "-oe,--output-err", flags.error_output, "Format for stderr (default: none)");
  line.option("--plot", flags.plot, "Draw speed against depth in this SVG file");
  line.flag("--profile", options.profile, "Print the time and kernel of each op to stderr");
  line.flag("--synthetic-depth", options.synthetic_depth, "Fill depths with random values instead of computing them");
  line.flag("--progress,-v,--verbose", flags.progress, "Report each step of the work to stderr");
  line.flag("--no-warmup", options.warm_up, "Skip the untimed first run", false);
  line.flag("--no-bandwidth", options.bandwidth, "Do not measure the memory bandwidth", false);
  line.option("--delay", options.delay_seconds, "Seconds to wait before each repetition").range(0, 86400);
  const auto set_limit = [&options](const std::string& text) { options.memory = parse_size(text); };
  line.option("--max-memory", "SIZE", set_limit, "Plan for this much memory, such as 8G (default: all that is free)");
  declare_list_devices(line);
  line.flag("--lose-depths", options.lose_depths, "Make restores fail, to test the fallback").hidden();
}

}  // namespace

BenchFlags parse_bench_flags(CommandLine& line) {
  BenchFlags flags;
  TestLists lists;
  declare_tests(line, flags, lists);
  declare_run(line, flags);
  declare_ignored(line);
  line.parse();
  if (flags.models.empty()) fail(ErrorKind::invalid_argument, "name a model, as the first argument or after -m");

  std::vector<Workload>& workloads = flags.options.workloads;
  workloads.clear();
  for (const int tokens : lists.prompts) workloads.push_back({tokens, 0});
  for (const int tokens : lists.generations) workloads.push_back({0, tokens});
  workloads.insert(workloads.end(), lists.both.begin(), lists.both.end());
  std::erase(workloads, Workload());
  if (workloads.empty()) fail(ErrorKind::invalid_argument, "there is nothing to time; raise -p or -n above 0");
  flags.options.devices = combine_devices(lists);
  flags.options.kv_types = matching_types(lists.key_types, lists.value_types);
  return flags;
}

}  // namespace benthic
