#include "compare/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/elements.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

/// A change of less than this share of an output's magnitude is within float32's tolerance.
constexpr double least_change = 1e-4;

/// Of the finite elements.
struct Range {
  explicit Range(const std::vector<double>& numbers) {
    for (const double number : numbers) {
      if (!std::isfinite(number)) continue;
      low = std::min(low, number);
      high = std::max(high, number);
    }
  }

  bool is_empty() const { return low > high; }
  double peak() const { return std::max(std::abs(low), std::abs(high)); }

  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
};

/// The least change that counts, for numbers of this range.
double threshold(const Range& range, const OutputTraits& traits, ElementType type) {
  if (!ir::is_float(type)) return 0;
  const double share = type == ElementType::float64 ? least_change * least_change : least_change;
  return share * (traits.is_probability ? 1 : range.peak());
}

bool has_changed(const Tensor& first, const Tensor& later, const OutputTraits& traits) {
  const std::vector<double> before = to_doubles(first);
  const std::vector<double> after = to_doubles(later);
  const Range old_range(before);
  const Range new_range(after);
  const auto differs = [least = threshold(old_range, traits, first.type())](double a, double b) {
    return std::isfinite(a) && std::isfinite(b) && std::abs(a - b) > least;
  };
  if (first.shape() != later.shape()) {
    return differs(old_range.low, new_range.low) || differs(old_range.high, new_range.high);
  }
  return !std::ranges::equal(before, after, std::not_fn(differs));
}

}  // namespace

Coverage::Coverage(const std::vector<OutputTraits>& outputs) {
  for (const OutputTraits& traits : outputs) outputs_.push_back({traits});
}

void Coverage::add(const Tensors& outputs, bool is_real) {
  for (Seen& seen : outputs_) {
    const auto found = outputs.find(seen.traits.name);
    if (seen.has_varied || found == outputs.end()) continue;
    const Tensor& output = found->second;
    seen.holds_floats = ir::is_float(output.type());
    seen.was_filled |= output.size() > 0;
    const Range range(to_doubles(output));
    if (range.is_empty()) continue;
    if (is_real && seen.real_samples++ == 0) {
      const double spread = output.size() == 1 ? range.peak() : range.high - range.low;
      seen.has_real_detail = spread > threshold(range, seen.traits, output.type());
    }
    seen.has_varied = seen.first && has_changed(*seen.first, output, seen.traits);
    if (!seen.first) seen.first = output;
  }
}

bool Coverage::Seen::is_blank() const {
  if (traits.is_map || !traits.follows_inputs) return false;
  // One real sample has no other to differ from.
  return !has_varied && !(real_samples == 1 && has_real_detail);
}

std::string Coverage::Seen::describe() const {
  std::string_view state = was_filled ? "NaN or infinite" : "empty";
  if (first) {
    const Range range(to_doubles(*first));
    state = range.peak() <= (traits.is_probability ? least_change : 0) ? "zero" : "the same";
  }
  return fmt::format("output \"{}\" was {} on every input", traits.name, state);
}

std::set<std::string> Coverage::blank_outputs() const {
  std::set<std::string> names;
  for (const Seen& seen : outputs_) {
    if (seen.is_blank()) names.insert(seen.traits.name);
  }
  return names;
}

std::string Coverage::why_empty() const {
  if (std::ranges::all_of(outputs_, [](const Seen& seen) { return seen.traits.is_map; })) {
    return "it has no output that can be compared";
  }
  const bool has_varied_floats = std::ranges::any_of(outputs_, [](const Seen& seen) {
    return seen.holds_floats && seen.traits.follows_inputs && !seen.is_blank();
  });
  for (const Seen& seen : outputs_) {
    if (seen.is_blank() && (seen.holds_floats || !has_varied_floats)) return seen.describe();
  }
  return {};
}

std::vector<std::string> Coverage::notes() const {
  const std::string reason = why_empty();
  std::vector<std::string> notes;
  for (const Seen& seen : outputs_) {
    if (seen.traits.is_map) {
      notes.push_back(fmt::format("output \"{}\" holds maps, and is left out", seen.traits.name));
    } else if (seen.is_blank() && seen.describe() != reason) {
      notes.push_back(seen.describe());
    }
  }
  return notes;
}

}  // namespace ferry::verification
