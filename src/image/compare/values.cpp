// A line has two numbers and a recipe has three, so the scale, mean and std cannot all be solved
// for. The conventions that people use are tried first.
#include "image/compare/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "image/recipe.h"

namespace ferry {
namespace {

using Triple = std::array<double, 3>;

struct Convention {
  double scale;
  Triple mean;
  Triple std;
};

constexpr double to_unit = 1.0 / 255;
constexpr Triple zeros = {0, 0, 0};
constexpr Triple ones = {1, 1, 1};

Triple backwards(const Triple& numbers) { return {numbers[2], numbers[1], numbers[0]}; }

/// The recipe's own first, and then the others from the least changed on.
std::vector<Convention> conventions_near(const Convention& own) {
  constexpr Triple halves = {0.5, 0.5, 0.5};
  const Recipe imagenet = load_recipe("imagenet");
  const std::vector<std::pair<Triple, Triple>> statistics = {
      {own.mean, own.std},
      {zeros, ones},
      {own.mean, ones},  // As cv2.dnn.blobFromImage, which has no std.
      {zeros, own.std},
      {own.std, own.mean},
      {imagenet.mean, imagenet.std},
      {halves, halves},
      {{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}},  // CLIP
      {{123.68, 116.779, 103.939}, ones},                                           // Caffe
  };
  std::vector<Convention> conventions;
  for (const auto& [mean, std] : statistics) {
    for (const double scale : {own.scale, to_unit, 1.0, to_unit * to_unit}) {
      conventions.push_back({scale, mean, std});
      conventions.push_back({scale, backwards(mean), backwards(std)});
    }
  }
  return conventions;
}

/// How far a convention puts black or white from where the fit does, in grey levels.
double distance(const Convention& convention, const Fit& fit, int channels) {
  double largest = 0;
  for (int c = 0; c < channels; ++c) {
    if (convention.std[c] == 0) return std::numeric_limits<double>::infinity();
    for (const double pixel : {0.0, 255.0}) {
      const double value = (pixel * convention.scale - convention.mean[c]) / convention.std[c];
      const Fit::Line& line = fit.lines[c];
      largest = std::max(largest, std::abs((value - line.intercept) / line.slope - pixel));
    }
  }
  return largest;
}

Convention solved(const Fit& fit, int channels, double scale) {
  Convention convention{scale, zeros, ones};
  for (int c = 0; c < channels; ++c) {
    convention.std[c] = scale / fit.lines[c].slope;
    convention.mean[c] = std::round(-fit.lines[c].intercept * convention.std[c] * 1e4) / 1e4 + 0.0;
  }
  return convention;
}

std::string describe_scale(double scale) {
  if (scale == 1) return "leaves pixels at 0 to 255";
  if (scale == to_unit * to_unit) return "divides pixels by 255 twice";
  return fmt::format("scales pixels to between 0 and {:.4g}", 255 * scale);
}

std::string describe_statistics(const Triple& mean, const Triple& std, int channels) {
  const auto list = [&](const Triple& numbers) {
    return fmt::format("[{:.4g}]", fmt::join(std::span(numbers).first(channels), ", "));
  };
  return fmt::format("{} and {}", list(mean) == list(zeros) ? "no mean" : "mean " + list(mean),
                     list(std) == list(ones) ? "no std" : "std " + list(std));
}

}  // namespace

std::vector<Difference> value_differences(const Fit& fit, int channels, const Recipe& recipe) {
  Convention own{recipe.scale, recipe.mean, recipe.std};
  if (channel_count(recipe) == 1) {
    own.mean.fill(recipe.mean[0]);
    own.std.fill(recipe.std[0]);
  }
  // The worse the pixels match, the less exact the lines are.
  const double tolerance = 0.05 + 2 * fit.levels;
  Convention theirs = solved(fit, channels, std::abs(fit.lines[0].slope) > 0.1 ? 1 : to_unit);
  double closest = tolerance;
  for (const Convention& convention : conventions_near(own)) {
    const double away = distance(convention, fit, channels);
    if (away >= closest) continue;
    theirs = convention;
    closest = away / 2 - 0.01;  // A later one must be clearly closer.
  }

  std::vector<Difference> differences;
  if (theirs.scale != own.scale) {
    differences.push_back(
        {"range", fmt::format("Theirs {}; the recipe {}.", describe_scale(theirs.scale),
                              describe_scale(own.scale))});
  }
  const std::string found = describe_statistics(theirs.mean, theirs.std, channels);
  const std::string wanted = describe_statistics(own.mean, own.std, channels);
  // Reversing the channels after normalizing reverses these too, and is the same one mistake.
  const bool moved_with_channels =
      fit.reversed &&
      found == describe_statistics(backwards(own.mean), backwards(own.std), channels);
  if (found != wanted && !moved_with_channels) {
    differences.push_back(
        {"normalization", fmt::format("Theirs has {}; the recipe has {}.", found, wanted)});
  }
  return differences;
}

}  // namespace ferry
