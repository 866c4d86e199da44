#include "targets/ncnn/operators/quantization.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/tensor.h"
#include "ir/tensors.h"

namespace ferry::ncnn {
namespace {

constexpr float top_level = 127;

struct Levels {
  float least, most;
};

Levels levels_of(const Value& quantized) {
  using enum ElementType;
  const ElementType type = quantized.type().value_or(float32);
  const bool is_signed = type == int4 || type == int8 || type == int16;
  if (!is_signed && type != uint4 && type != uint8 && type != uint16) {
    throw Unsupported(fmt::format("it quantizes activations to {}", to_string(type)),
                      "quantize to 8-bit integers");
  }
  const float count = std::ldexp(1.0F, bits_per_element(type));
  return is_signed ? Levels{-count / 2, count / 2 - 1} : Levels{0, count - 1};
}

/// The scale or zero point, shaped to broadcast against the data.
Array parameter(const Node& node, std::size_t index, Context& context) {
  if (!node.input(index)) return constant(context.network(), ir::reshaped(tensor_of({0}), {}));
  const Array list = context.input(node, index);
  if (product(list.shape) == 1) return reshape(list, {});
  if (node.get_int("block_size", 0) != 0) {
    throw Unsupported("it quantizes activations by blocks", "use one scale for each tensor");
  }
  const int rank = static_cast<int>(shape_of(*node.input(0)).size());
  const int axis = axis_of(node.get_int("axis", 1), rank);
  return reshape(list, replaced(Dims(rank, 1), axis, list.shape[0]));
}

Array quantize(const Node& node, Context& context) {
  const auto [least, most] = levels_of(*node.output());
  const Array steps = context.input(node) / parameter(node, 1, context);
  return clamp(unary(unary_op::Type::round, steps) + parameter(node, 2, context), least, most);
}

/// A tensor's one scale and zero point.
struct QuantParams {
  float step, zero;

  bool operator==(const QuantParams&) const = default;
};

std::optional<QuantParams> grid_of(const Node& node, const Context& context) {
  const auto step = context.scalar(node.input(1));
  const auto zero = node.input(2) ? context.scalar(node.input(2)) : 0.0F;
  return step && zero && *step > 0 ? std::optional(QuantParams{*step, *zero}) : std::nullopt;
}

// The clamp stays because quantizers leave it to do the work of a Relu or Clip that they remove.
Array dequantize(const Node& node, Context& context) {
  const Node* source = node.input(0)->produced_by("QuantizeLinear");
  const auto grid = grid_of(node, context);
  if (!source || !grid || grid != grid_of(*source, context)) {
    return (context.input(node) - parameter(node, 2, context)) * parameter(node, 1, context);
  }
  const auto [least, most] = levels_of(*node.input(0));
  return clamp(context.input(*source), (least - grid->zero) * grid->step,
               (most - grid->zero) * grid->step);
}

/// The DequantizeLinear from 8 bits that its elements come from.
const Node* dequantizer_of(const Value& value) {
  const Node* node = value.producer();
  while (node && (is_reshaping(*node) || node->is("Transpose"))) node = node->input(0)->producer();
  if (!node || !node->is("DequantizeLinear")) return nullptr;
  const auto type = node->input(0)->type();
  return type == ElementType::int8 || type == ElementType::uint8 ? node : nullptr;
}

/// Whether the numbers are whole multiples of `step`, from -128 to 127.
bool lie_on_steps(std::span<const float> numbers, float step) {
  return step > 0 && std::ranges::all_of(numbers, [&](float number) {
           const float level = number / step;
           return std::abs(level - std::round(level)) < 1e-3F && std::abs(level + 0.5F) < 128;
         });
}

struct Int8Filters {
  Tensor levels;
  Floats scales;
  bool is_changed = false;
};

/// On the model's own steps wherever those fit, and else on the finest that do.
Int8Filters quantize_filters(const WeightedLayer& layer, const Floats& steps) {
  Int8Filters result{Tensor(ElementType::int8, layer.filters.shape())};
  const std::size_t length = layer.filters.size() / layer.outputs;
  auto level = result.levels.values<std::int8_t>().begin();
  for (std::int64_t i = 0; i < layer.outputs; ++i) {
    const auto numbers = layer.filters.values<float>().subspan(i * length, length);
    float step = steps.at((layer.first_output + i) % steps.size());
    if (!lie_on_steps(numbers, step)) {
      const auto size = [](float number) { return std::abs(number); };
      const float largest = std::abs(std::ranges::max(numbers, {}, size));
      step = largest > 0 ? largest / top_level : 1;
      result.is_changed = true;
    }
    result.scales.push_back(1 / step);
    for (const float number : numbers) {
      const float nearest = std::round(number / step);
      result.is_changed |= nearest < -top_level;
      *level++ = static_cast<std::int8_t>(std::clamp(nearest, -top_level, top_level));
    }
  }
  return result;
}

}  // namespace

bool is_int8(const Value& data, const Value& weight, const Context& context) {
  const Node* input = dequantizer_of(data);
  return input && grid_of(*input, context) && dequantizer_of(weight) && context.constant(&weight);
}

Array add_weighted(WeightedLayer layer, const Array& input, Dims dims, Dims shape,
                   const Context& context) {
  layer.settings.insert(layer.settings.begin(), weighted::num_output(layer.outputs));
  Weights weights = {{layer.filters, Weight::Kind::tagged}};
  if (!layer.bias.empty()) weights.push_back({tensor_of(layer.bias)});

  float input_scale = 0;
  bool changes_scales = false;
  if (layer.data && is_int8(*layer.data, *layer.weight, context)) {
    const Node& source = *dequantizer_of(*layer.data);
    const auto [step, zero] = *grid_of(source, context);
    const auto [least, most] = levels_of(*source.input(0));
    // A range that is not centred on zero must fit into -127 to 127, at a coarser step.
    const float reach = std::max(zero - least, most - zero);
    const bool is_centred = reach <= top_level + 1;
    input_scale = is_centred ? 1 / step : top_level / (reach * step);

    const Node& weight_source = *dequantizer_of(*layer.weight);
    const Int8Filters filters =
        quantize_filters(layer, floats_of(context.weights(weight_source, 1, "scale")));
    changes_scales = !is_centred || filters.is_changed;
    weights[0].data = filters.levels;
    weights.push_back({tensor_of(filters.scales)});
    weights.push_back({tensor_of({input_scale})});
    layer.settings.push_back(weighted::int8(weighted::Int8::float_output));
  }
  Array result = add_layer(std::move(layer.type), {input}, std::move(dims), std::move(shape),
                           std::move(layer.settings), std::move(weights));
  context.network().layers.back().input_scale = input_scale;
  context.network().layers.back().changes_scales = changes_scales;
  return result;
}

Operators quantization_operators() {
  return {
      {"QuantizeLinear", "Nothing, before a DequantizeLinear; else arithmetic", quantize},
      {"DequantizeLinear", "The scale of the int8 layer after it, and a Clip where that matters",
       dequantize},
  };
}

}  // namespace ferry::ncnn
