#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "measure/perplexity.h"

namespace benthic {
namespace {

// function(loss, base loss) for each token.
template <class Function>
std::vector<double> for_each_token(const Scores& scores, const Function& function) {
  std::vector<double> values(scores.losses.size());
  std::ranges::transform(scores.losses, scores.base_losses, values.begin(), function);
  return values;
}

std::string line(std::string_view label, Estimate estimate) {
  return fmt::format("{}: {:10.6f} ± {:10.6f}\n", label, estimate.value, estimate.error);
}

std::string percent_line(std::string_view label, Estimate estimate) {
  return fmt::format("{}: {:6.3f} ± {:5.3f} %\n", label, 100 * estimate.value, 100 * estimate.error);
}

std::string percentile_label(double percent) {
  if (percent == 100) return "Maximum";
  if (percent == 0) return "Minimum";
  return percent == 50 ? "Median " : fmt::format("{:4.1f}%  ", percent);
}

std::string perplexity_section(const Scores& scores) {
  const Estimate own = perplexity_of(scores.losses);
  const Estimate base = perplexity_of(scores.base_losses);
  const Estimate log_ratio = estimate_mean(for_each_token(scores, std::minus()));
  const double ratio = std::exp(log_ratio.value);
  // To first order, each token moves a perplexity by that perplexity times its loss.
  const auto moves_difference = [&](double loss, double base_loss) {
    return own.value * loss - base.value * base_loss;
  };
  const Estimate difference{own.value - base.value, estimate_mean(for_each_token(scores, moves_difference)).error};
  const double spread = standard_deviation(scores.losses) * standard_deviation(scores.base_losses);
  const double correlation = spread > 0 ? covariance(scores.losses, scores.base_losses) / spread : 0;

  std::string text = "====== Perplexity statistics ======\n";
  text += line("Mean PPL(Q)                   ", own);
  text += line("Mean PPL(base)                ", base);
  text += fmt::format("Cor(ln(PPL(Q)), ln(PPL(base))): {:6.2f}%\n", 100 * correlation);
  text += line("Mean ln(PPL(Q)/PPL(base))     ", log_ratio);
  text += line("Mean PPL(Q)/PPL(base)         ", {ratio, ratio * log_ratio.error});
  return text + line("Mean PPL(Q)-PPL(base)         ", difference);
}

std::string divergence_section(const Scores& scores) {
  std::vector<double> sorted = scores.divergences;
  std::ranges::sort(sorted);
  std::string text = "====== KL divergence statistics ======\n" + line("Mean    KLD", estimate_mean(sorted));
  for (const double percent : {100.0, 99.9, 99.0, 95.0, 90.0, 50.0, 10.0, 5.0, 1.0, 0.1, 0.0}) {
    text += fmt::format("{} KLD: {:10.6f}\n", percentile_label(percent), percentile(sorted, percent / 100));
  }
  return text;
}

std::string probability_section(const Scores& scores) {
  const auto change = [](double loss, double base_loss) { return std::exp(-loss) - std::exp(-base_loss); };
  std::vector<double> changes = for_each_token(scores, change);
  std::ranges::sort(changes);
  std::string text =
      "====== Token probability statistics ======\n" + percent_line("Mean    Δp", estimate_mean(changes));
  for (const double percent : {100.0, 99.9, 99.0, 95.0, 90.0, 75.0, 50.0, 25.0, 10.0, 5.0, 1.0, 0.1, 0.0}) {
    text += fmt::format("{} Δp: {:6.3f}%\n", percentile_label(percent), 100 * percentile(changes, percent / 100));
  }

  for (double& value : changes) value *= value;
  const Estimate square = estimate_mean(changes);
  const double root = std::sqrt(square.value);
  text += percent_line("RMS Δp    ", {root, root > 0 ? square.error / (2 * root) : 0});
  return text + percent_line("Same top p", estimate_mean(scores.same_top));
}

}  // namespace

std::string divergence_report(const Scores& scores) {
  return fmt::format("{}\n{}\n{}", perplexity_section(scores), divergence_section(scores), probability_section(scores));
}

}  // namespace benthic
