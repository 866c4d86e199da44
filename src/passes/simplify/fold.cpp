// Constant folding. Results come from shape inference where it knows them, else from ONNX Runtime.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "analysis/onnx/standard.h"
#include "analysis/run.h"
#include "base/tensor.h"
#include "ferry/error.h"
#include "ir/tensors.h"
#include "passes/simplify/rule.h"

namespace ferry::passes {
namespace {

/// A result this small takes less room than it saves in time and in nodes.
constexpr std::int64_t negligible_bytes = 128;
/// Limits on what is computed on the way to a result, and then thrown away.
constexpr std::int64_t most_passing_bytes = std::int64_t{64} << 20;
constexpr std::size_t most_passing_nodes = 64;

Outcome lift_constant(Node& node, Rewriter& rewriter) {
  if (node.attributes().size() != 1) return no_match();
  const Attribute::Content& content = node.attributes()[0].content;
  const auto floats = [](const std::vector<float>& list, Shape shape) {
    Tensor tensor(ElementType::float32, std::move(shape));
    std::ranges::copy(list, tensor.values<float>().begin());
    return tensor;
  };
  ir::StoredTensor stored;
  if (const auto* tensor = std::get_if<ir::StoredTensor>(&content)) {
    if (tensor->is_sparse) return declined("its value is sparse");
    stored = *tensor;
  } else if (const auto* integer = std::get_if<std::int64_t>(&content)) {
    stored.dense = ir::from_integers(ElementType::int64, {}, {*integer});
  } else if (const auto* integers = std::get_if<Ints>(&content)) {
    stored.dense = ir::from_integers(ElementType::int64, {std::ssize(*integers)}, *integers);
  } else if (const auto* real = std::get_if<float>(&content)) {
    stored.dense = floats({*real}, {});
  } else if (const auto* reals = std::get_if<std::vector<float>>(&content)) {
    stored.dense = floats(*reals, {std::ssize(*reals)});
  } else {
    return no_match();
  }
  rewriter.replace_with_constant(*node.output(), std::move(stored));
  return rewritten();
}

/// Folding these would turn quantized weights back into floats, or hide a pattern from a runtime.
bool is_quantized(const Node& node) {
  const std::string& op = node.op();
  return op.ends_with("uantizeLinear") || op.starts_with("QLinear") || op.ends_with("Integer");
}

bool is_foldable(const Node& node) {
  return node.is_standard() && !node.inputs().empty() && node.subgraphs().empty() &&
         !is_quantized(node) && analysis::is_deterministic(node);
}

Outcome fold_shape_value(Node& node, Rewriter& rewriter) {
  if (node.is("Constant")) return no_match();
  bool has_folded = false;
  for (Value* output : node.outputs()) {
    if (!output || !output->is_used() || !output->facts().elements) continue;
    const auto numbers = ir::to_numbers(*output->facts().elements);
    if (!numbers) continue;
    rewriter.replace_with_constant(
        *output, *ir::from_integers(*output->type(), *ir::to_numbers(*output->shape()), *numbers));
    has_folded = true;
  }
  return has_folded ? rewritten() : no_match();
}

/// What the node's outputs will take, if inference knows.
std::optional<std::int64_t> predicted_bytes(const Node& node) {
  constexpr std::int64_t absurd = std::int64_t{1} << 50;
  std::int64_t total = 0;
  for (const Value* output : node.outputs()) {
    if (!output) continue;
    if (!output->type() || !output->shape() || !ir::to_numbers(*output->shape())) return {};
    const std::int64_t count = ir::product(*output->shape()).number().value_or(absurd);
    total =
        std::min(absurd, total + std::min(count, absurd) * bits_per_element(*output->type()) / 8);
  }
  return total;
}

/// Their output size depends on their inputs' values, so they are not run without a prediction.
bool may_be_huge(const Node& node) {
  static constexpr auto ops = std::to_array<std::string_view>(
      {"ConstantOfShape", "Expand", "Tile", "OneHot", "Pad", "MaxUnpool", "Col2Im", "AffineGrid",
       "CenterCropPad", "HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"});
  if (!node.is("Range")) return std::ranges::count(ops, node.op()) > 0;
  const auto scalar = [&](std::size_t i) -> std::optional<double> {
    const Tensor* tensor = node.constant_input(i);
    if (!tensor || tensor->size() != 1) return {};
    if (tensor->type() == ElementType::float32) return tensor->values<float>()[0];
    if (tensor->type() == ElementType::float64) return tensor->values<double>()[0];
    return {};
  };
  const auto start = scalar(0), limit = scalar(1), step = scalar(2);
  return !(start && limit && step && (*limit - *start) / *step < most_passing_bytes / 8.0);
}

class Folder {
 public:
  Folder(const ir::Module& module, std::size_t largest_bytes)
      : largest_bytes_(std::min<std::size_t>(largest_bytes, INT64_MAX)) {
    // Small tables, such as attention masks, are worth the hundreds of nodes they save.
    std::size_t weight_bytes = 0;
    for (const Value* value : module.graph().initializers()) {
      if (const auto& dense = value->initializer()->dense) weight_bytes += dense->byte_size();
    }
    allowance_ = static_cast<std::int64_t>(8192 + weight_bytes / 200);
  }

  Outcome fold(Node& node, Rewriter& rewriter) {
    const auto is_known = [&](const Value* input) {
      return !input || input->constant() ||
             (input->producer() && too_large_.contains(input->producer()->id()));
    };
    if (!std::ranges::all_of(node.inputs(), is_known) || !is_foldable(node)) return no_match();
    if (const auto found = failures_.find(node.id()); found != failures_.end()) {
      return declined(found->second);
    }
    FoldPlan plan;
    if (!add_to_plan(node, plan)) return no_match();

    const std::int64_t freed = freed_bytes(plan);
    const auto is_affordable = [&](std::int64_t bytes) {
      return bytes <= std::max(freed, negligible_bytes) ||
             (bytes <= largest_bytes_ && rewriter.growth() + bytes - freed <= allowance_);
    };
    const auto swelling = [&](std::int64_t bytes) {
      return fmt::format("it would store {} bytes in place of {}", bytes, freed);
    };
    const auto predicted = predicted_bytes(node);
    if (predicted && !is_affordable(*predicted)) {
      too_large_.insert(node.id());
      return declined(swelling(*predicted));
    }
    if (!predicted && may_be_huge(node)) return declined("the size of its result is not known");

    std::vector<Tensor> results;
    try {
      results = compute(plan);
    } catch (const Error& error) {
      return declined(failures_[node.id()] = fmt::format("it cannot be run: {}", error.what()));
    }
    std::int64_t bytes = 0;
    for (const Tensor& result : results) bytes += static_cast<std::int64_t>(result.byte_size());
    if (!predicted && !is_affordable(bytes))
      return declined(failures_[node.id()] = swelling(bytes));
    for (std::size_t i = 0; i < results.size(); ++i) {
      Value* output = node.output(i);
      if (output && output->is_used()) rewriter.replace_with_constant(*output, results[i]);
    }
    return rewritten();
  }

 private:
  /// A node, preceded by the producers whose results were too large to store. So a small slice of a
  /// large table, or its sum, still folds.
  struct FoldPlan {
    std::vector<const Node*> nodes;
    std::size_t visits = 0;
    std::int64_t passing_bytes = 0;
  };

  static bool add_to_plan(const Node& node, FoldPlan& plan) {
    if (++plan.visits > most_passing_nodes) return false;
    for (const Value* input : node.inputs()) {
      if (!input || input->constant()) continue;
      const Node* source = input->producer();
      if (!source || !is_foldable(*source)) return false;
      if (std::ranges::count(plan.nodes, source) > 0) continue;
      plan.passing_bytes += predicted_bytes(*source).value_or(most_passing_bytes + 1);
      if (plan.passing_bytes > most_passing_bytes || !add_to_plan(*source, plan)) return false;
    }
    plan.nodes.push_back(&node);
    return true;
  }

  /// The constants that nothing will need once the plan's last node is gone.
  static std::int64_t freed_bytes(const FoldPlan& plan) {
    std::unordered_map<const Value*, std::size_t> lost_uses;
    const auto is_lost = [&](const Value* value) {
      return !value || (!value->is_output() && lost_uses[value] == value->uses().size());
    };
    std::int64_t bytes = 0;
    for (auto node = plan.nodes.rbegin(); node != plan.nodes.rend(); ++node) {
      if (node != plan.nodes.rbegin() && !std::ranges::all_of((*node)->outputs(), is_lost))
        continue;
      for (const Value* input : (*node)->inputs()) {
        ++lost_uses[input];
        if (input && input->constant() && is_lost(input)) {
          bytes += static_cast<std::int64_t>(input->constant()->byte_size());
        }
      }
    }
    return bytes;
  }

  std::vector<Tensor> compute(const FoldPlan& plan) {
    std::unordered_map<const Value*, Tensor> passing;
    std::vector<Tensor> results;
    for (const Node* node : plan.nodes) {
      std::vector<Tensor> inputs;
      for (const Value* input : node->inputs()) {
        inputs.push_back(input && input->constant() ? *input->constant() : passing[input]);
      }
      results = node->is("Identity") ? inputs : evaluator_.evaluate(*node, inputs);
      for (std::size_t i = 0; i < results.size(); ++i) passing[node->output(i)] = results[i];
    }
    return results;
  }

  std::int64_t largest_bytes_;
  std::int64_t allowance_ = 0;
  analysis::Evaluator evaluator_;
  std::unordered_set<std::uint32_t> too_large_;
  std::unordered_map<std::uint32_t, std::string> failures_;  // So that none is run twice.
};

}  // namespace

Rules folding_rules(const ir::Module& module, std::size_t largest_bytes) {
  const auto folder = std::make_shared<Folder>(module, largest_bytes);
  return {
      {"lift_constant", {"Constant"}, lift_constant},
      {"fold_shape", {}, fold_shape_value},
      {"fold_constant",
       {},
       [folder](Node& node, Rewriter& rewriter) { return folder->fold(node, rewriter); }},
  };
}

}  // namespace ferry::passes
