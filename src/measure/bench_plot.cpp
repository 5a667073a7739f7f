#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/system.h"
#include "compute/kv_shapes.h"
#include "measure/bench_report.h"
#include "measure/statistics.h"
#include "text/utf8.h"

namespace benthic {
namespace {

constexpr int kWidth = 760;
constexpr int kLeft = 70;
constexpr int kAxisWidth = 650;
constexpr int kAxisHeight = 240;
constexpr int kLineHeight = 18;
// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

using Series = std::map<std::string, std::vector<const BenchResult*>>;  // by label

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char letter : repair_utf8(text)) {
    if (letter == '<' || letter == '>' || letter == '&') {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

std::string series_label(const BenchResult& result) {
  const BenchSetting& setting = result.setting;
  return fmt::format("{}, {} threads, {} KV, {}, batch {}/{}", setting.model_name, setting.threads,
                     kv_type_name(setting.kv_type), name_of(setting.placement), result.test.batch,
                     result.test.micro_batch);
}

// An axis from zero to a round number.
struct Axis {
  // The step is 1, 2 or 5 times a power of ten.
  explicit Axis(double largest) {
    const double power = std::pow(10, std::floor(std::log10(largest / 6)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power * 6 >= largest) step = factor * power;
    }
    steps = static_cast<int>(std::ceil(largest / step));
  }
  double share(double value) const { return value / (step * steps); }

  double step = 1;
  int steps = 1;
};

class Picture {
 public:
  void add_panel(const std::string& title, const Series& series) {
    double deepest = 6;
    double fastest = 0;
    bool synthetic = false;
    for (const auto& [label, results] : series) {
      for (const BenchResult* result : results) {
        deepest = std::max<double>(deepest, result->test.depth);
        fastest = std::max(fastest, std::ranges::max(result->speeds()));
        synthetic = synthetic || result->test.synthetic;
      }
    }
    const Axis depths(deepest);
    const Axis speeds(fastest);
    add_text(kLeft, height_ + 30, "start", title + ": tokens a second");
    height_ += 45 + kAxisHeight;
    const int bottom = height_;
    add_grid(depths, speeds);
    add_text(kLeft + kAxisWidth / 2.0, bottom + 36, "middle",
             synthetic ? "synthetic depth in tokens" : "depth in tokens");
    height_ += 42;

    size_t index = 0;
    for (const auto& [label, results] : series) {
      body_ += fmt::format("<g stroke=\"{0}\" fill=\"{0}\">\n", kColours[index++ % kColours.size()]);
      add_curve(results, depths, speeds, bottom);
      height_ += kLineHeight;
      add_line(kLeft, height_ - 4, kLeft + 20, height_ - 4);
      body_ += "</g>\n";
      add_text(kLeft + 28, height_, "start", label);
    }
  }

  std::string finish() {
    height_ += 2 * kLineHeight;
    add_text(kLeft, height_ - 8, "start", processor_name() + ". Bars span the slowest and fastest repetitions.");
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" font-size=\"12\">\n<rect width=\"{0}\" height=\"{1}\" "
        "fill=\"white\"/>\n{2}</svg>\n",
        kWidth, height_, body_);
  }

 private:
  void add_text(double x, double y, std::string_view anchor, std::string_view text) {
    body_ +=
        fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor, escape_xml(text));
  }

  void add_line(double x1, double y1, double x2, double y2) {
    body_ += fmt::format("<line x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\"/>\n", x1, y1, x2, y2);
  }

  void add_grid(const Axis& depths, const Axis& speeds) {
    const auto x = [&](int tick) { return kLeft + kAxisWidth * depths.share(tick * depths.step); };
    const auto y = [&](int tick) { return height_ - kAxisHeight * speeds.share(tick * speeds.step); };
    body_ += "<g stroke=\"#dddddd\">\n";
    for (int tick = 0; tick <= depths.steps; ++tick) add_line(x(tick), y(0), x(tick), y(speeds.steps));
    for (int tick = 0; tick <= speeds.steps; ++tick) add_line(x(0), y(tick), x(depths.steps), y(tick));
    body_ += "</g>\n";
    for (int tick = 0; tick <= depths.steps; ++tick) {
      add_text(x(tick), y(0) + 16, "middle", fmt::format("{:.0f}", tick * depths.step));
    }
    for (int tick = 0; tick <= speeds.steps; ++tick) {
      add_text(kLeft - 8, y(tick) + 4, "end", fmt::format("{:g}", tick * speeds.step));
    }
  }

  void add_curve(std::span<const BenchResult* const> results, const Axis& depths, const Axis& speeds, int bottom) {
    const auto y = [&](double speed) { return bottom - kAxisHeight * speeds.share(speed); };
    std::string points;
    for (const BenchResult* result : results) {
      const std::vector<double> samples = result->speeds();
      const double x = kLeft + kAxisWidth * depths.share(result->test.depth);
      points += fmt::format("{:.1f},{:.1f} ", x, y(mean(samples)));
      add_line(x, y(std::ranges::min(samples)), x, y(std::ranges::max(samples)));
      body_ += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3\"/>\n", x, y(mean(samples)));
    }
    body_ += fmt::format("<polyline fill=\"none\" stroke-width=\"2\" points=\"{}\"/>\n", points);
  }

  std::string body_;
  int height_ = 0;
};

}  // namespace

std::string plot_against_depth(std::span<const BenchResult> results) {
  std::map<std::string, Series> panels;
  for (const BenchResult& result : results) {
    const BenchTest at_any_depth{.parallel = result.test.parallel, .workload = result.test.workload};
    panels[at_any_depth.name()][series_label(result)].push_back(&result);
  }
  Picture picture;
  for (const auto& [title, series] : panels) picture.add_panel(title, series);
  return picture.finish();
}

}  // namespace benthic
