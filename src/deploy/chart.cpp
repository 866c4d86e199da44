#include "deploy/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "deploy/report.h"
#include "page/html.h"

namespace ferry::deployment {
namespace {

using Candidate = DeployReport::Candidate;

constexpr double width = 880, height = 350;
constexpr double left = 64, right = width - 24, top = 46, bottom = height - 50;

/// From 0 to a round number, in about five steps.
struct Axis {
  Axis(double most, double from, double to) : start(from), end(to) {
    const double unit = std::pow(10, std::floor(std::log10(most / 5)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * unit * 6 >= most) step = factor * unit;
    }
    steps = static_cast<int>(std::ceil(most / step));
  }

  double at(double value) const {
    return std::lerp(start, end, std::min(1.0, value / step / steps));
  }

  double start, end;
  double step = 1;
  int steps = 1;
};

/// Points of top-1 for a classifier, and otherwise percent of the budget.
struct Loss {
  double value = 0, low = 0, high = 0;
};

Loss loss_of(const Candidate& candidate, bool has_top1) {
  if (!candidate.accuracy) return {};
  if (const auto& top1 = candidate.accuracy->top1; top1 && has_top1) {
    const bool is_exact = std::abs(top1->expected_drop) < 0.005 && top1->changes.empty();
    return is_exact ? Loss() : Loss{top1->expected_drop, top1->drop_low, top1->drop_high};
  }
  const double used = 100 * candidate.accuracy->budget_used;
  return {used, used, used};
}

std::string grid(const Axis& x, const Axis& y, bool has_top1) {
  std::string svg;
  for (int i = 0; i <= x.steps; ++i) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4:g}×</text>)",
        x.at(i * x.step), top, bottom, bottom + 19, i * x.step);
  }
  for (int i = 0; i <= y.steps; ++i) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text class="end" x="{3}" y="{1:.1f}" dy="4">{4:g}{5}</text>)",
                       left, y.at(i * y.step), right, left - 9, i * y.step, has_top1 ? "" : "%");
  }
  return svg;
}

/// Puts each name where it covers no other: above or below its dot, and then further off.
class Labels {
 public:
  std::string place(const std::string& name, double x, double y) {
    const double half = 3.7 * static_cast<double>(name.size()) + 4;
    Box box{std::clamp(x, half, std::max(half, width - half)), y, half};
    for (const double shift : {-14, 25, -30, 41, 57}) {
      box.y = y + shift;
      const auto overlaps = [&](const Box& other) {
        return std::abs(other.x - box.x) < other.half + half && std::abs(other.y - box.y) < 15;
      };
      if (std::ranges::none_of(taken_, overlaps)) break;
    }
    taken_.push_back(box);
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}">{}</text>)", box.x, box.y,
                       page::escaped(name));
  }

  void avoid_dot(double x, double y) { taken_.push_back({x, y + 4, 7}); }

 private:
  struct Box {
    double x, y, half;
  };
  std::vector<Box> taken_;
};

}  // namespace

std::string chart_of(const DeployReport& report) {
  const Candidate& first = report.candidates.front();
  const bool has_top1 = first.accuracy && first.accuracy->top1;
  const double limit = has_top1 ? report.max_drop : 100;
  double most_speed = 1;
  double most_loss = std::max(limit, 0.1);
  for (const Candidate& each : report.candidates) {
    most_speed = std::max(most_speed, each.speedup);
    // An outlier is clamped to the edge, so that the others can still be told apart.
    most_loss = std::max(most_loss, std::min(loss_of(each, has_top1).high, 10 * limit + 1));
  }
  const Axis x(1.12 * most_speed, left, right);
  const Axis y(1.15 * most_loss, top, bottom);

  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Speed against accuracy">)", width, height);
  svg += fmt::format(R"(<path class="beyond" d="M{0} {1:.1f}H{2}V{3}H{0}z"/>)", left, y.at(limit),
                     right, bottom);
  svg += grid(x, y, has_top1);
  svg +=
      fmt::format(R"(<path class="limit" d="M{0} {1:.1f}H{2}"/>)"
                  R"(<text class="start warn" x="{3}" y="{1:.1f}" dy="16">past the budget</text>)",
                  left, y.at(limit), right, left + 8);
  svg += fmt::format(R"(<text x="{}" y="{}">Speed, against {}</text>)", (left + right) / 2,
                     height - 8, page::escaped(name_of(first)));
  svg += fmt::format(R"svg(<text transform="translate(14 {})rotate(-90)">{}</text>)svg",
                     (top + bottom) / 2, has_top1 ? "Expected top-1 drop, points" : "Budget used");

  Labels labels;
  for (const Candidate& each : report.candidates) {
    labels.avoid_dot(x.at(each.speedup), y.at(loss_of(each, has_top1).value));
  }
  for (const Candidate& each : report.candidates) {
    const Loss loss = loss_of(each, has_top1);
    const double across = x.at(each.speedup);
    const double down = y.at(loss.value);
    svg += fmt::format(R"(<g class="point{}">)", each.is_kept            ? " kept"
                                                 : each.is_within_budget ? ""
                                                                         : " past");
    if (loss.high > loss.low) {
      svg += fmt::format(R"(<path d="M{0:.1f} {1:.1f}V{2:.1f}m-4 0h8M{0:.1f} {1:.1f}m-4 0h8"/>)",
                         across, y.at(loss.low), y.at(loss.high));
    }
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>{}</g>)", across, down,
                       each.is_kept ? 8 : 6, labels.place(name_of(each), across, down));
  }
  return svg + "</svg>";
}

}  // namespace ferry::deployment
