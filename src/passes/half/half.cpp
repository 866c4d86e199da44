#include "passes/half/half.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "analysis/fused_operators.h"
#include "analysis/run.h"
#include "analysis/shapes.h"
#include "base/error.h"
#include "ir/rewriter.h"
#include "passes/common/layer.h"
#include "passes/half/plan.h"

namespace ferry::passes {
namespace {

using namespace half;
using ir::Module;
using ir::Node;
using ir::Rewriter;
using ir::Value;

/// Masks a score as well as float32's minimum does, and twice it still fits in float16.
constexpr float mask_magnitude = 16000;

std::optional<Tensor> softened(const Tensor* tensor) {
  const auto overflows = [](float x) { return std::isfinite(x) && std::abs(x) > largest_half; };
  if (!tensor || tensor->type() != ElementType::float32 ||
      std::ranges::none_of(tensor->values<float>(), overflows)) {
    return std::nullopt;
  }
  Tensor result(ElementType::float32, tensor->shape());
  std::ranges::transform(tensor->values<float>(), result.values<float>().begin(), [&](float x) {
    return overflows(x) ? std::copysign(mask_magnitude, x) : x;
  });
  return result;
}

/// Brings the huge constants of attention's masks into float16's range. Says whether it found any.
bool soften_masks(Module& module) {
  static const std::set<std::string_view> makers = {
      "Add", "Cast", "Concat", "ConstantOfShape", "Equal",     "Expand",
      "Max", "Min",  "Mul",    "Reshape",         "Slice",     "Squeeze",
      "Sub", "Tile", "Trilu",  "Where",           "Transpose", "Unsqueeze"};
  std::vector<ir::Use> pending;
  for (Node* node : module.graph().nodes()) {
    if (node->is("Softmax")) pending.push_back({node, 0});
    if (analysis::is_fused(*node, "MultiHeadAttention")) pending.push_back({node, 5});
  }
  Rewriter rewriter(module);
  std::unordered_set<const Node*> seen;
  bool is_changed = false;
  while (!pending.empty()) {
    const auto [user, index] = pending.back();
    pending.pop_back();
    const Value* value = user->input(index);
    if (!value) continue;
    if (const auto tensor = softened(value->constant())) {
      rewriter.set_input(*user, index, rewriter.constant(*user, *tensor));
      is_changed = true;
      continue;
    }
    Node* maker = value->producer();
    if (!maker || !maker->is_standard() || !makers.contains(maker->op())) continue;
    if (!seen.insert(maker).second) continue;
    for (std::size_t i = 0; i < maker->inputs().size(); ++i) pending.push_back({maker, i});
    const auto* fill = maker->get<ir::StoredTensor>("value");
    if (const auto tensor = softened(fill && fill->dense ? &*fill->dense : nullptr)) {
      rewriter.set_attribute(*maker, "value", ir::StoredTensor{.dense = tensor});
      is_changed = true;
    }
  }
  return is_changed;
}

/// Each node is replaced by its float16 twin and a Cast back. A twin reads the twins before it, so
/// a Cast lasts only where a float32 node, a nested graph or an output needs it.
class Writer {
 public:
  /// A simulation computes in float32, and rounds what goes in and what comes out.
  Writer(Module& module, bool simulates) : rewriter_(module), simulates_(simulates) {}

  void convert(Node& node, const std::vector<bool>& is_converted) {
    std::vector<Value*> inputs = node.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_converted[i]) continue;
      inputs[i] = half_of(*inputs[i], node);
      if (simulates_) inputs[i] = cast(inputs[i], ElementType::float32, node);
    }
    const std::vector<Value*> outputs = node.outputs();
    Node& twin = rewriter_.add_node(node, node.domain(), node.op(), inputs, node.attributes(),
                                    outputs.size());
    if (node.is("Cast") && is_float32(node.output()) && !simulates_) {
      rewriter_.set_attribute(twin, "to", static_cast<std::int64_t>(ElementType::float16));
    }
    std::vector<Value*> floats(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i]) rewriter_.remove_output(twin, i);
      if (!is_float32(outputs[i]) || !outputs[i]->is_used()) continue;
      Value* half = simulates_ ? cast(twin.output(i), ElementType::float16, node) : twin.output(i);
      floats[i] = cast(half, ElementType::float32, node);
      halves_[floats[i]] = half;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i] || !outputs[i]->is_used()) continue;
      if (floats[i] && simulates_) {
        rewriter_.replace(*outputs[i], *floats[i]);
        continue;
      }
      // In two steps, so that the twin takes the node's name, and the Cast the value's.
      rewriter_.replace(*outputs[i], *twin.output(i));
      if (floats[i]) rewriter_.replace(*twin.output(i), *floats[i]);
    }
  }

 private:
  Value* cast(Value* input, ElementType type, Node& before) {
    return rewriter_.add(before, "Cast", {input}, {{"to", static_cast<std::int64_t>(type)}});
  }

  Value* half_of(Value& value, Node& user) {
    Value*& half = halves_[&value];
    if (half) return half;
    half = cast(&value, ElementType::float16, user);
    if (const Tensor* weight = value.constant()) {
      Node& conversion = *half->producer();
      half = rewriter_.constant(user, evaluator_.evaluate(conversion, {*weight}).front(),
                                value.name());
      rewriter_.erase_if_unused(conversion);
    }
    return half;
  }

  Rewriter rewriter_;
  bool simulates_;
  analysis::Evaluator evaluator_;
  std::unordered_map<const Value*, Value*> halves_;
};

Module written(const Module& original, const PrecisionPlan& plan, bool simulates) {
  Module module = original.clone();
  Writer writer(module, simulates);
  for (Node* node : module.graph().nodes()) {
    const auto found = plan.half_nodes.find(node->id());
    if (found != plan.half_nodes.end() && !node->is_erased()) writer.convert(*node, found->second);
  }
  analysis::infer_shapes(module);
  analysis::declare_shapes(module);
  return module;
}

}  // namespace

OrDeclined<Halved> to_half(const Module& module, const verification::Judge& judge,
                           const HalfOptions& options, const std::string& name) {
  if (const Node* node = find_quantized_node(module)) {
    refuse("{}: is quantized, as {} shows; give --fp16 the float model", name, describe(*node));
  }
  const verification::Engine engine{.threads = options.threads};
  Module source = module.clone();
  if (soften_masks(source)) {
    // The SNR falls if a constant was not a mask, or if a fully masked row's result is used.
    constexpr double least_db = 70;
    const Accuracy soft = judge.probe(open_runner(source, engine), options.most_samples);
    if (soft.snr_db < least_db) source = module.clone();
  }
  analysis::infer_shapes(source);

  const std::vector<verification::Sample> all = judge.all();  // Any of them could overflow.
  const std::size_t count = std::min(all.size(), options.most_samples);
  std::vector<verification::Sample> samples;
  samples.reserve(count);
  for (std::size_t i = 0; i < count; ++i) samples.push_back(all[i * all.size() / count]);
  const PrecisionPlan plan = about(name, [&] {
    return make_plan(source, measure_ranges(source, samples, options.threads), options.keep_float);
  });
  if (plan.half_nodes.empty()) {
    if (plan.float_nodes.empty())
      return Declined{"has no float32 arithmetic to convert to float16"};
    return Declined{fmt::format("none of its nodes can be float16; \"{}\" stays float32: {}",
                                plan.float_nodes.front().node, plan.float_nodes.front().reason)};
  }
  const Accuracy accuracy = judge.judge(
      open_runner(written(source, plan, /*simulates=*/true), engine), options.most_samples);
  return Halved{written(source, plan, /*simulates=*/false),
                {plan.half_nodes.size(), plan.float_nodes, accuracy}};
}

}  // namespace ferry::passes
