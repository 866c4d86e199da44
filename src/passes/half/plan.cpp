#include "passes/half/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "analysis/fused_operators.h"
#include "analysis/onnx/standard.h"
#include "base/error.h"
#include "compare/runner.h"
#include "ir/tensors.h"
#include "os/progress.h"
#include "passes/common/layer.h"

namespace ferry::passes::half {
namespace {

using ir::Node;
using ir::Value;
using Names = std::set<std::string_view>;
using Values = std::unordered_set<const Value*>;

/// Headroom for inputs beyond the samples' range.
constexpr float largest_activation = largest_half / 2;
/// The smallest normal float16.
constexpr float smallest_half = 6.1e-5F;
/// A constant of more elements is a weight, and no part of a computation of sizes.
constexpr std::size_t most_in_a_list = 1024;

bool is_one_of(const Node& node, const Names& ops) {
  return node.is_standard() && ops.contains(node.op());
}

float largest_finite(const Tensor& tensor) {
  float largest = 0;
  for (const float number : tensor.values<float>()) {
    if (std::abs(number) > largest && std::isfinite(number)) largest = std::abs(number);
  }
  return largest;
}

/// For each input, whether it turns float16 with the node. Empty if the node cannot.
std::optional<std::vector<bool>> convertible_inputs(const Node& node) {
  const auto is_untyped = [](const Value* value) { return value && !value->type(); };
  if (std::ranges::any_of(node.inputs(), is_untyped) ||
      std::ranges::any_of(node.outputs(), is_untyped) || !node.subgraphs().empty() ||
      node.attribute("dtype") || node.is("BitCast")) {
    return std::nullopt;
  }
  if (node.is("Cast") || analysis::is_fused(node)) {
    std::vector<bool> flags;
    flags.reserve(node.inputs().size());
    for (const Value* input : node.inputs()) flags.push_back(is_float32(input));
    return flags;
  }
  // Those of ai.onnx.ml keep their weights in attributes, which would have to be converted too.
  if (!node.is_standard()) return std::nullopt;
  auto flags = analysis::inputs_that_may_be_half(node);
  // The region of interest holds coordinates.
  if (flags && node.is("Resize")) std::fill(flags->begin() + 1, flags->end(), false);
  return flags;
}

/// The floats that are sizes, scales or positions. float16 holds no odd number past 2048.
Values find_size_arithmetic(const ir::Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  Values sizes;
  const auto is_free_of_data = [&](const Value* value) {
    return !value || sizes.contains(value) ||
           (value->constant() && value->constant()->size() <= most_in_a_list);
  };
  for (const Node* node : nodes) {
    const bool reads_no_data = node->is_standard() && node->subgraphs().empty() &&
                               std::ranges::all_of(node->inputs(), is_free_of_data);
    if (reads_no_data || node->is("Shape") || node->is("Size")) {
      sizes.insert(node->outputs().begin(), node->outputs().end());
    }
  }
  // So is a list that ends as integers, or as an input that must be float32.
  Values lists;
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    const Node& node = **each;
    const auto type = node.output() ? node.output()->type() : std::nullopt;
    const bool ends_as_integers = node.is("Cast") && type && ir::is_integer(*type);
    const auto flags = convertible_inputs(node);
    for (std::size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      const bool must_be_exact = ends_as_integers || lists.contains(node.output()) ||
                                 node.is("Range") || (flags && !(*flags)[i]);
      if (must_be_exact && is_float32(input) && input->rank().value_or(2) <= 1) lists.insert(input);
    }
  }
  sizes.merge(lists);
  return sizes;
}

class Planner {
 public:
  Planner(const ir::Module& module, const Ranges& ranges)
      : ranges_(ranges), sizes_(find_size_arithmetic(module.graph())) {}

  void add(const Node& node, bool is_kept) {
    const bool gives_floats = std::ranges::any_of(node.outputs(), is_float32);
    if (!gives_floats && !reads_only_halves(node)) return;
    const auto flags = convertible_inputs(node);
    const std::string reason = is_kept ? "it was asked for" : why_float(node, flags);
    if (reason.empty()) {
      plan_.half_nodes.emplace(node.id(), *flags);
    } else {
      plan_.float_nodes.push_back({name_of(node).empty() ? node.op() : name_of(node), reason});
    }
  }

  PrecisionPlan finish() { return std::move(plan_); }

 private:
  /// A node such as Shape or ArgMax takes its input as it comes.
  bool reads_only_halves(const Node& node) const {
    bool reads_one = false;
    for (const Value* input : node.inputs()) {
      if (!is_float32(input) || input->constant()) continue;
      if (!input->producer() || !plan_.half_nodes.contains(input->producer()->id())) return false;
      reads_one = true;
    }
    return reads_one;
  }

  std::string why_float(const Node& node, const std::optional<std::vector<bool>>& flags) {
    static const Names need_digits = {"AffineGrid",
                                      "CumSum",
                                      "DFT",
                                      "Det",
                                      "GridSample",
                                      "MaxRoiPool",
                                      "MeanVarianceNormalization",
                                      "OneHot",
                                      "Range",
                                      "RoiAlign",
                                      "STFT"};
    if (!node.subgraphs().empty()) return "it holds graphs of its own";
    if (!flags) return node.op() + " has no float16 form here";
    if (is_one_of(node, need_digits)) return node.op() + " needs float32's digits";
    if (is_float32(node.output()) && sizes_.contains(node.output())) {
      return "it computes sizes or positions";
    }
    for (std::size_t i = 0; i < flags->size(); ++i) {
      if (!(*flags)[i]) continue;
      if (is_guard(*node.input(i))) return note_guard(node);
      if (auto why = why_out_of_range(*node.input(i)); !why.empty()) return "an input " + why;
    }
    for (const Value* output : node.outputs()) {
      if (!is_float32(output)) continue;
      if (auto why = why_out_of_range(*output); !why.empty()) return "its result " + why;
    }
    return {};
  }

  float range_of(const Value& value) const {
    if (value.constant()) return largest_finite(*value.constant());
    const auto found = ranges_.find(value.id());
    return found == ranges_.end() ? 0 : found->second;
  }

  std::string why_out_of_range(const Value& value) const {
    const float range = range_of(value);
    if (range > (value.constant() ? largest_half : largest_activation)) {
      return fmt::format("reaches {:.3g}, and float16 ends at 65504", range);
    }
    const bool is_bias = value.constant() && value.rank() == 1;  // A tiny one does no harm.
    if (range == 0 || range >= smallest_half || is_bias) return {};
    return fmt::format("stays under {:.3g}, where float16 loses its digits", range);
  }

  /// An epsilon would round to 0, so it stays float32 as far as the division that it guards.
  bool is_guard(const Value& value) const {
    if (!value.constant() || value.constant()->size() != 1) return guards_.contains(&value);
    return range_of(value) > 0 && range_of(value) < smallest_half;
  }

  std::string note_guard(const Node& node) {
    static const Names carriers = {"Expand", "Pow", "Reciprocal", "Reshape", "Sqrt", "Unsqueeze"};
    const auto is_epsilon = [&](const Value* input) {
      return is_float32(input) && input->constant() && is_guard(*input);
    };
    const bool starts =
        is_one_of(node, {"Add", "Clip", "Max"}) && std::ranges::any_of(node.inputs(), is_epsilon);
    if (starts || is_one_of(node, carriers)) guards_.insert(node.output());
    return "it depends on a constant that is too small for float16";
  }

  const Ranges& ranges_;
  Values sizes_;
  Values guards_;
  PrecisionPlan plan_;
};

}  // namespace

Ranges measure_ranges(const ir::Module& module, std::span<const verification::Sample> samples,
                      int threads) {
  std::vector<const Value*> values;
  for (const Node* node : module.graph().nodes()) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), is_float32);
  }
  Ranges ranges;
  const auto widen = [&](const Value& value, const Tensor& tensor) {
    if (tensor.type() != ElementType::float32) return;
    ranges[value.id()] = std::max(ranges[value.id()], largest_finite(tensor));
  };
  Progress progress("samples");
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Tensors inputs = samples[i].inputs();
    for (const Value* input : module.graph().inputs()) {
      if (inputs.contains(input->name())) widen(*input, inputs.at(input->name()));
    }
    verification::visit_values(module, values, inputs, widen, threads);
    progress.update(i + 1, samples.size());
  }
  return ranges;
}

PrecisionPlan make_plan(const ir::Module& module, const Ranges& ranges,
                        const std::vector<std::string>& keep_float) {
  Names unfound(keep_float.begin(), keep_float.end());
  Planner planner(module, ranges);
  for (const Node* node : module.graph().nodes()) {
    const auto is_named = [&](const std::string& name) {
      unfound.erase(name);
      return !name.empty() && std::ranges::count(keep_float, name) > 0;
    };
    bool is_kept = is_named(node->name());
    is_kept |= is_named(node->op());
    for (const Value* output : node->outputs()) is_kept |= output && is_named(output->name());
    planner.add(*node, is_kept);
  }
  if (!unfound.empty()) {
    refuse(
        "once fused, it has no node, value or operator \"{}\" to keep in float32; ferry inspect "
        "lists those of a result without --fp16",
        *unfound.begin());
  }
  return planner.finish();
}

}  // namespace ferry::passes::half
