#include "models/blocks/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace benthic {
namespace {

std::vector<double> plain_frequencies(int rotated, double base) {
  std::vector<double> frequencies(rotated / 2);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    frequencies[pair] = std::pow(base, -2.0 * static_cast<double>(pair) / rotated);
  }
  return frequencies;
}

void check_overrides(const RopeOverrides& overrides) {
  const auto check = [](const auto& value, double floor, std::string_view name) {
    if (!value || (std::isnormal(static_cast<float>(*value)) && *value > floor)) return;
    fail(ErrorKind::invalid_argument, "{} is {}, but must be a finite number above {}", name, *value, floor);
  };
  check(overrides.factor, 0, "the RoPE scale");
  check(overrides.base, 1, "the RoPE base");
  check(overrides.original_context, 0, "YaRN's original context");
}

// A flag that had no effect would leave a long context running on positions that the user did not ask for.
void check_overrides_apply(const RopeOverrides& overrides, RopeScaling scaling, double factor) {
  if (scaling == RopeScaling::none && overrides.factor && factor != 1) {
    fail(ErrorKind::invalid_argument, "--rope-scaling none takes no scale; leave out one of the two flags");
  }
  if (scaling != RopeScaling::none && overrides.scaling && !overrides.factor && factor == 1) {
    fail(ErrorKind::invalid_argument, "--rope-scaling needs a factor, and the model has none; add --rope-scale");
  }
  if (scaling != RopeScaling::yarn && overrides.original_context) {
    fail(ErrorKind::invalid_argument, "--yarn-orig-ctx applies only to YaRN; add --rope-scaling yarn");
  }
}

// A factor of 0 in a file means that there is none.
double read_factor(const Metadata& settings) {
  for (const std::string_view key : {"rope.scaling.factor", "rope.scale_linear"}) {
    if (settings.number(key, 0) != 0) return read_positive(settings, key);
  }
  return 1;
}

// YaRN keeps the pairs that turn many times within the original context, slows those that turn less than once by the
// whole factor, and blends the ones between.
void apply_yarn(const Metadata& settings, double base, double factor, int original_context,
                std::span<double> frequencies) {
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(original_context / (turns * 2 * std::numbers::pi)) / std::log(base);
  };
  double first = pair_that_turns(read_positive_or(settings, "rope.scaling.yarn_beta_fast", 32));
  double last = pair_that_turns(read_positive_or(settings, "rope.scaling.yarn_beta_slow", 1));
  if (settings.flag("rope.scaling.yarn_truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    const double slowed = std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 1e-3), 0.0, 1.0);
    frequencies[pair] *= 1 - slowed + slowed / factor;
  }
}

struct Position {
  int time;
  int row;
  int column;
};

Position position_of(std::span<const EmbeddedSpan> embedded, int index) {
  const auto next = std::ranges::upper_bound(embedded, index, {}, &EmbeddedSpan::start);
  if (next == embedded.begin()) return {index, index, index};
  const EmbeddedSpan& span = *(next - 1);
  const int within = index - span.start;
  if (within < span.count && span.columns > 0) {
    return {span.position, span.position + within / span.columns, span.position + within % span.columns};
  }
  const int position = span.next_position() + within - span.count;
  return {position, position, position};
}

}  // namespace

RopeScaling read_rope_scaling(const Metadata& settings) {
  const std::string type = settings.text("rope.scaling.type", "linear");
  if (type == "none") return RopeScaling::none;
  if (type == "linear") return RopeScaling::linear;
  if (type == "yarn") return RopeScaling::yarn;
  fail_as_unsupported(settings, fmt::format("'{}' RoPE scaling", excerpt(type)));
}

double yarn_magnitude(double factor, double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); }

Rope::Rope(int rotated, double base) : frequencies_(plain_frequencies(rotated, base)) {}

Rope::Rope(Loader& load, double default_base) {
  const Metadata& settings = load.settings();
  const Dimensions& size = load.dimensions();
  const RopeOverrides& overrides = load.options().rope;
  check_overrides(overrides);

  const int rotated = read_count_or(settings, "rope.dimension_count", size.head_size);
  if (rotated % 2 != 0 || rotated > size.head_size) {
    load.inconsistent(
        fmt::format("rope.dimension_count ({}) must be even and at most the head size ({})", rotated, size.head_size));
  }
  const double base = overrides.base.value_or(read_positive_or(settings, "rope.freq_base", default_base));
  if (base <= 1) load.inconsistent(fmt::format("rope.freq_base ({}) must be above 1", base));
  frequencies_ = plain_frequencies(rotated, base);

  if (settings.contains("rope.dimension_sections")) {
    const std::vector<int64_t> sections = settings.integers("rope.dimension_sections");
    if (sections.size() < 3) load.inconsistent("rope.dimension_sections must count the pairs of three axes");
    row_pairs_ = static_cast<int>(std::clamp<int64_t>(sections[1], 0, rotated));
    column_pairs_ = static_cast<int>(std::clamp<int64_t>(sections[2], 0, rotated));
  }
  if (load.has("rope_freqs.weight")) {
    const std::vector<float> divisors = load.floats("rope_freqs.weight", {rotated / 2});
    for (size_t pair = 0; pair < divisors.size(); ++pair) {
      if (!(divisors[pair] > 0)) load.inconsistent(fmt::format("rope_freqs.weight holds {}", divisors[pair]));
      frequencies_[pair] /= divisors[pair];
    }
  }

  RopeScaling scaling = read_rope_scaling(settings);
  if (scaling == RopeScaling::none && overrides.factor) scaling = RopeScaling::linear;
  scaling = overrides.scaling.value_or(scaling);
  const double factor = overrides.factor.value_or(read_factor(settings));
  check_overrides_apply(overrides, scaling, factor);
  if (scaling == RopeScaling::linear) {
    for (double& frequency : frequencies_) frequency /= factor;
  }
  if (scaling == RopeScaling::yarn) {
    const int original_context = overrides.original_context.value_or(
        read_count_or(settings, "rope.scaling.original_context_length", size.context, kLongestContext));
    apply_yarn(settings, base, factor, original_context, frequencies_);
    magnitude_ = read_positive_or(settings, "rope.scaling.yarn_attn_factor", yarn_magnitude(factor));
    load.extend_context(original_context * factor);
  }
  if (scaling != RopeScaling::none) magnitude_ *= read_positive_or(settings, "rope.scaling.attn_factor", 1);
}

Rows Rope::angles(Step& step, int shift) const {
  const int pairs = rotated() / 2;
  const std::span<float> values = step.staging(rotated());
  std::span<float> row = values;
  for (const StepRun& part : step.runs()) {
    for (int index = 0; index < part.run.count; ++index) {
      const Position position = position_of(part.embedded, part.run.start + index + shift);
      for (int pair = 0; pair < pairs; ++pair) {
        const bool by_row = pair % 3 == 1 && pair / 3 < row_pairs_;
        const bool by_column = pair % 3 == 2 && pair / 3 < column_pairs_;
        const double angle = (by_row ? position.row : by_column ? position.column : position.time) * frequencies_[pair];
        row[pair] = static_cast<float>(magnitude_ * std::cos(angle));
        row[pairs + pair] = static_cast<float>(magnitude_ * std::sin(angle));
      }
      row = row.subspan(rotated());
    }
  }
  return step.upload(values, rotated());
}

}  // namespace benthic
