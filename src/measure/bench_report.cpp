#include "measure/bench_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/system.h"
#include "compute/kv_shapes.h"
#include "measure/bench_markdown.h"
#include "measure/statistics.h"

namespace benthic {
namespace {

using Fields = nlohmann::ordered_json;

int64_t nanoseconds(double seconds) { return std::llround(seconds * 1e9); }

// llama-bench's fields, in its order. Those that mean nothing here hold what it prints for a run on the CPU.
Fields llama_fields(const BenchResult& result) {
  const BenchSetting& setting = result.setting;
  const BenchTest& test = result.test;
  Fields fields;
  fields["build_commit"] = "benthic-" BENTHIC_VERSION;
  fields["build_number"] = BENTHIC_VERSION_NUMBER;
  fields["cpu_info"] = processor_name();
  fields["gpu_info"] = setting.gpu;
  fields["backends"] = backend_name(setting);
  fields["model_filename"] = setting.model_name;
  fields["model_type"] = setting.model_type;
  fields["model_size"] = setting.model_bytes;
  fields["model_n_params"] = setting.parameters;
  fields["n_batch"] = test.batch;
  fields["n_ubatch"] = test.micro_batch;
  fields["n_threads"] = setting.threads;
  fields["cpu_mask"] = "0x0";
  fields["cpu_strict"] = false;
  fields["poll"] = 50;
  fields["type_k"] = kv_type_name(setting.kv_type);
  fields["type_v"] = kv_type_name(setting.kv_type);
  fields["n_gpu_layers"] = setting.gpu_layers;
  fields["n_cpu_moe"] = setting.cpu_expert_layers;
  fields["split_mode"] = "layer";
  fields["main_gpu"] = 0;
  fields["no_kv_offload"] = false;
  fields["flash_attn"] = 1;
  fields["devices"] = "auto";
  fields["tensor_split"] = "0.00";
  fields["tensor_buft_overrides"] = "none";
  fields["load_mode"] = name_of(setting.placement);
  fields["embeddings"] = false;
  fields["no_op_offload"] = 0;
  fields["no_host"] = false;
  fields["fit_target"] = 0;
  fields["fit_min_ctx"] = 0;
  fields["n_prompt"] = test.workload.prompt;
  fields["n_gen"] = test.workload.generated;
  fields["n_depth"] = test.depth;
  fields["test_time"] = result.time;
  fields["avg_ns"] = nanoseconds(mean(result.seconds));
  fields["stddev_ns"] = nanoseconds(standard_deviation(result.seconds));
  fields["avg_ts"] = mean(result.speeds());
  fields["stddev_ts"] = standard_deviation(result.speeds());
  return fields;
}

Fields own_fields(const BenchResult& result) {
  Fields fields;
  fields["n_parallel"] = result.test.parallel;
  fields["synthetic_depth"] = result.test.synthetic;
  fields["backend_info"] = result.setting.backend;
  fields["step_bytes"] = result.step_bytes;
  fields["bandwidth"] = result.bandwidth;
  fields["bandwidth_share"] = result.bandwidth_share();
  return fields;
}

Fields all_fields(const BenchResult& result) {
  Fields fields = llama_fields(result);
  fields.update(own_fields(result));
  return fields;
}

std::string json_object(const BenchResult& result, int indent) {
  Fields fields = all_fields(result);
  for (const double seconds : result.seconds) fields["samples_ns"].push_back(nanoseconds(seconds));
  fields["samples_ts"] = result.speeds();
  for (const OpTime& op : result.profile) {
    Fields& entry = fields["profile"].emplace_back();
    entry["op"] = op.op;
    entry["kernel"] = op.kernel;
    entry["calls"] = op.calls;
    entry["ns"] = nanoseconds(op.seconds);
  }
  return fields.dump(indent, ' ', false, Fields::error_handler_t::replace);
}

template <class Write>
std::string join(const Fields& fields, std::string_view separator, const Write& write) {
  std::string text;
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    if (field != fields.begin()) text += separator;
    text += write(field.key(), field.value());
  }
  return text;
}

std::string names(const Fields& fields, std::string_view separator) {
  return join(fields, separator, [](const std::string& name, const Fields&) { return name; });
}

// CSV and SQL both double a quotation mark inside a value.
std::string quoted_values(const Fields& fields, std::string_view separator, char mark) {
  return join(fields, separator, [mark](const std::string&, const Fields& value) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_boolean()) text = value.get<bool>() ? "1" : "0";
    std::string quoted(1, mark);
    for (const char letter : text) quoted.append(letter == mark ? 2 : 1, letter);
    return quoted + mark;
  });
}

std::string csv_row(const BenchResult& result) {
  Fields fields = all_fields(result);
  // A spreadsheet would take such a name for a formula. With "./" it is the same file.
  const std::string& name = result.setting.model_name;
  if (name.find_first_of("=+-@\t\r") == 0) fields["model_filename"] = "./" + name;
  return quoted_values(fields, ",", '"') + '\n';
}

// Our own fields have a table of their own, so that rows can go into a database that llama-bench made.
std::string sql_tables(const BenchResult& result) {
  const auto column = [](const std::string& name, const Fields& value) {
    return name + (value.is_string() ? " TEXT" : value.is_number_float() ? " REAL" : " INTEGER");
  };
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS llama_bench (\n  {}\n);\n"
      "CREATE TABLE IF NOT EXISTS benthic_bench (\n  llama_bench_rowid INTEGER,\n  {}\n);\n\n",
      join(llama_fields(result), ",\n  ", column), join(own_fields(result), ",\n  ", column));
}

std::string sql_row(const BenchResult& result) {
  const Fields theirs = llama_fields(result);
  const Fields ours = own_fields(result);
  return fmt::format(
      "INSERT INTO llama_bench ({}) VALUES ({});\n"
      "INSERT INTO benthic_bench (llama_bench_rowid, {}) VALUES (last_insert_rowid(), {});\n",
      names(theirs, ", "), quoted_values(theirs, ", ", '\''), names(ours, ", "), quoted_values(ours, ", ", '\''));
}

}  // namespace

BenchReport::BenchReport(ReportFormat format, const BenchOptions& options) : format_(format), options_(options) {}

std::string BenchReport::add(std::span<const BenchResult> results) {
  std::string text;
  for (const BenchResult& result : results) {
    if (results_.empty()) text += header(result);
    text += row(result);
    results_.push_back(result);
  }
  return text;
}

std::string BenchReport::finish() const {
  if (results_.empty()) return "";
  if (format_ == ReportFormat::json) return "\n]\n";
  return format_ == ReportFormat::markdown ? markdown_footer(results_) : "";
}

std::string BenchReport::header(const BenchResult& first) const {
  switch (format_) {
    case ReportFormat::markdown:
      return markdown_header(markdown_cells(first, options_));
    case ReportFormat::csv:
      return names(all_fields(first), ",") + '\n';
    case ReportFormat::json:
      return "[\n";
    case ReportFormat::sql:
      return sql_tables(first);
    case ReportFormat::jsonl:
      break;
  }
  return "";
}

std::string BenchReport::row(const BenchResult& result) const {
  switch (format_) {
    case ReportFormat::markdown:
      return markdown_row(markdown_cells(result, options_));
    case ReportFormat::csv:
      return csv_row(result);
    case ReportFormat::json:
      return (results_.empty() ? "" : ",\n") + json_object(result, 2);
    case ReportFormat::sql:
      return sql_row(result);
    case ReportFormat::jsonl:
      break;
  }
  return json_object(result, -1) + '\n';
}

const char* backend_name(const BenchSetting& setting) { return setting.gpu.empty() ? "CPU" : "Vulkan"; }

std::string_view name_of(Placement placement) { return placement == Placement::packed ? "packed" : "mapped"; }

}  // namespace benthic
