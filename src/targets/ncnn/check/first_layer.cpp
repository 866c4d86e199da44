#include "targets/ncnn/check/first_layer.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/elements.h"
#include "base/error.h"
#include "compare/sketch.h"
#include "compare/tolerance.h"
#include "data/convert.h"
#include "data/interface.h"
#include "ir/tensors.h"
#include "targets/ncnn/check/conventions.h"

namespace ferry::verification {
namespace {

using ir::Value;

Sketch flat_sketch(const Tensor& tensor) {
  return Sketch(ir::reshaped(tensor, {static_cast<std::int64_t>(tensor.size())}));
}

/// Every value of the ONNX model on the sample.
struct Values {
  explicit Values(const Witness& model)
      : module(with_shapes(model.module, shapes_of(model.inputs))) {
    std::vector<const Value*> computed;
    for (const ir::Node* node : module.graph().nodes()) {
      std::ranges::copy_if(node->outputs(), std::back_inserter(computed), [](const Value* value) {
        return value && value->is_used() && !value->constant() && !value->name().empty();
      });
    }
    visit_values(module, computed, model.inputs, [&](const Value& value, const Tensor& tensor) {
      by_size[tensor.size()].emplace_back(&value, flat_sketch(tensor));
    });
  }

  ir::Module module;
  std::map<std::size_t, std::vector<std::pair<const Value*, Sketch>>> by_size;
};

/// What a blob was found to be.
struct Finding {
  bool agrees = false;
  const Value* namesake = nullptr;
  const Value* nearest = nullptr;
};

Finding examine(const std::string& blob, const Tensor& tensor, Values& values, double allowed) {
  const Sketch sketch = flat_sketch(tensor);
  Finding finding;
  double least = INFINITY;
  for (const auto& [value, other] : values.by_size[tensor.size()]) {
    const double distance = other.relative_distance(sketch);
    // Converters that number their blobs give them names that mean nothing.
    if (value->name() == blob && blob.find_first_not_of("0123456789") != std::string::npos) {
      return {distance <= allowed, value, value};
    }
    if (finding.nearest && !(distance < least)) continue;
    least = distance;
    finding = {distance <= allowed, nullptr, value};
  }
  return finding;
}

NodeDifference blame(const NcnnParam& param, const std::string& blob, std::string reason) {
  const NcnnLayer* layer = &param.producer(blob);
  while (layer->type == "Split" && !layer->inputs.empty())
    layer = &param.producer(layer->inputs[0]);
  return {layer->name, layer->type, blob, std::move(reason)};
}

}  // namespace

std::optional<NodeDifference> first_wrong_layer(const Witness& model, const NcnnParam& param,
                                                NcnnProcess& ncnn, const std::string& output,
                                                double min_snr_db) {
  Values values(model);
  std::map<std::string, Finding> findings;
  bool has_names = false;
  for (const NcnnLayer& layer : param.layers) {
    for (const std::string& blob : layer.outputs) {
      Finding& finding = findings[blob] = {.agrees = layer.inputs.empty()};
      if (layer.inputs.empty()) continue;
      try {
        finding = examine(blob, ncnn.extract({blob})[0], values, std::pow(10, -min_snr_db / 20));
      } catch (const Error& error) {
        rethrow_if_ours(error);
        return blame(param, blob, error.what());
      }
      has_names |= finding.namesake && !finding.namesake->is_output();
    }
  }
  if (output.empty()) return std::nullopt;

  std::set<std::string> suspects = {output};
  for (auto layer = param.layers.rbegin(); layer != param.layers.rend(); ++layer) {
    const auto is_suspect = [&](const std::string& blob) { return suspects.contains(blob); };
    if (std::ranges::none_of(layer->outputs, is_suspect)) continue;
    for (const std::string& input : layer->inputs) {
      if (!findings[input].agrees) suspects.insert(input);
    }
  }
  for (const NcnnLayer& layer : param.layers) {
    for (const std::string& blob : layer.outputs) {
      const Value* counterpart = has_names ? findings[blob].namesake : findings[blob].nearest;
      if (!suspects.contains(blob) || !counterpart) continue;
      const Tensor expected =
          open_runner(values.module, {}, {counterpart})(model.inputs).at(counterpart->name());
      const Tensor actual = ir::reshaped(ncnn.extract({blob})[0], expected.shape());
      std::string excess =
          compare_tensors(expected, conformed(actual, expected), min_snr_db).excess;
      if (excess.empty()) continue;
      if (counterpart->name() != blob) {
        excess +=
            fmt::format(" as in \"{}\", the nearest value of the ONNX model", counterpart->name());
      }
      return blame(param, blob, excess);
    }
  }
  return blame(param, output, "no blob before it has a counterpart that differs");
}

Tensor conformed(const Tensor& actual, const Tensor& expected) {
  const auto without_ones = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  const bool fits = without_ones(actual.shape()) == without_ones(expected.shape()) ||
                    ir::to_dims(actual.shape()) == ncnn_dims(ir::to_dims(expected.shape()));
  Tensor result = fits ? ir::reshaped(actual, expected.shape()) : actual;
  if (ir::is_float(expected.type())) return converted(result, expected.type());
  constexpr double largest = 0x1p62;
  std::vector<std::int64_t> whole;
  for (const double number : to_doubles(result)) {
    if (number != std::floor(number) || std::abs(number) > largest) return result;
    whole.push_back(static_cast<std::int64_t>(number));
  }
  return ir::from_integers(expected.type(), result.shape(), whole).value_or(result);
}

}  // namespace ferry::verification
