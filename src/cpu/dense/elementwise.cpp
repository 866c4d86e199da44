// Functions of one element, casts and quantization.
#include <cmath>
#include <numbers>

#include "cpu/dense/activate.h"
#include "cpu/dense/operator.h"
#include "ir/tensors.h"

namespace ferry::cpu::dense {
namespace {

using enum ElementType;
using Curve = Activation::Curve;

Tensor apply(const Call& call, double (*function)(double)) {
  return map(call.context, call[0], function);
}

float alpha(const Call& call, float otherwise) { return call.node.get_float("alpha", otherwise); }

Tensor curve(const Call& call, Curve which, float a = 0, float b = 0) {
  return activated(call.context, call[0], {which, a, b});
}

Tensor with(const Call& call, Binary operation, const Tensor& x, double number) {
  return binary(call.context, operation, x, scalar(call.context, number, x.type()));
}

Tensor absolute(Call& call) {
  if (call[0].type() == uint8 || call[0].type() == uint16 || call[0].type() == uint32)
    return call[0];
  return binary(call.context, Binary::max, call[0], with(call, Binary::multiply, call[0], -1));
}

Tensor gelu(Call& call) {
  return curve(
      call, call.node.get_string("approximate", "none") == "tanh" ? Curve::gelu_tanh : Curve::gelu);
}

template <Curve Which>
Tensor biased_gelu(Call& call) {
  return activated(call.context,
                   call.has(1) ? binary(call.context, Binary::add, call[0], call[1]) : call[0],
                   {Which});
}

Tensor selu(Call& call) {
  return with(call, Binary::multiply,
              map(call.context, call[0], MapKernel::elu, alpha(call, 1.67326319F)),
              call.node.get_float("gamma", 1.05070102F));
}

Tensor celu(Call& call) {
  return map(call.context, call[0],
             [a = alpha(call, 1)](double x) { return x < 0 ? a * std::expm1(x / a) : x; });
}

Tensor mish(Call& call) {
  const Tensor gate =
      activated(call.context, map(call.context, call[0], MapKernel::softplus), {Curve::tanh});
  return binary(call.context, Binary::multiply, call[0], gate);
}

Tensor swish(Call& call) {
  const Tensor gate = activated(call.context, with(call, Binary::multiply, call[0], alpha(call, 1)),
                                {Curve::sigmoid});
  return binary(call.context, Binary::multiply, call[0], gate);
}

Tensor thresholded_relu(Call& call) {
  return map(call.context, call[0], [a = alpha(call, 1)](double x) { return x > a ? x : 0; });
}

Tensor square_root(Call& call) {
  return call[0].type() == float32 ? map(call.context, call[0], MapKernel::sqrt)
                                   : apply(call, std::sqrt);
}

Tensor exponential(Call& call) {
  return call[0].type() == float32 ? map(call.context, call[0], MapKernel::exp)
                                   : apply(call, std::exp);
}

Tensor is_nan(Call& call) {
  return with(call, Binary::bit_xor, binary(call.context, Binary::equal, call[0], call[0]), 1);
}

Tensor is_infinite(Call& call) {
  const bool up = call.flag("detect_positive", true);
  const bool down = call.flag("detect_negative", true);
  return cast(
      call.context,
      map(call.context, call[0], [=](double x) { return std::isinf(x) && (x > 0 ? up : down); }),
      boolean);
}

Form retyped(const Node& node, std::optional<ElementType> type) {
  Form form = form_of(node.input(0));
  form.type = type;
  return form;
}

std::optional<ElementType> type_in(const Node& node, std::string_view attribute,
                                   ElementType otherwise) {
  const std::int64_t number = node.get_int(attribute, 0);
  return number == 0 ? otherwise : element_type_from_onnx(static_cast<int>(number));
}

Form as_bool(const Node& node, std::size_t /*output*/) { return retyped(node, boolean); }
Form as_stated(const Node& node, std::size_t /*output*/) {
  return retyped(node, type_in(node, "to", complex64));
}
Form as_second(const Node& node, std::size_t /*output*/) {
  return retyped(node, node.input(1)->type());
}
Form as_zero_point(const Node& node, std::size_t /*output*/) {
  return retyped(node,
                 node.input(2) ? node.input(2)->type() : type_in(node, "output_dtype", uint8));
}

Tensor convert(Call& call) { return cast(call.context, call[0], *call.node.output()->type()); }

std::optional<Declined> check_quantization(const Node& node) {
  if (node.get_int("block_size", 0) != 0) return Declined{"it has blocks"};
  if (node.input(1)->type() == float32 &&
      (node.is("QuantizeLinear") || type_in(node, "output_dtype", float32) == float32))
    return std::nullopt;
  return Declined{"its scale or its result is not float32"};
}

/// A scale or a zero point, as floats that broadcast along the node's axis.
Tensor along_axis(const Call& call, std::size_t index) {
  if (!call.has(index)) return scalar(call.context, 0);
  Shape shape;
  if (call[index].size() != 1) {
    shape.assign(rank(call[0]) - call.axis(1), 1);
    shape[0] = call[0].shape()[call.axis(1)];
  }
  return reshape(cast(call.context, call[index], float32), shape);
}

Tensor quantize(Call& call) {
  const Context& context = call.context;
  const ElementType type = *call.node.output()->type();
  const Tensor x = cast(context, call[0], float32);
  const Tensor scale = along_axis(call, 1);
  const Tensor zero = along_axis(call, 2);
  const double levels = std::ldexp(1, bits_per_element(type));
  const double least = type == int8 || type == int16 ? -levels / 2 : 0;
  if ((type == int8 || type == uint8) && scale.size() == 1 && zero.size() == 1) {
    Tensor y = context.make(type, x.shape());
    const Quantization grid{*data(scale), static_cast<int>(*data(zero) - least)};
    context.for_ranges(count(x), 1, [&](Range range) {
      quantize_floats(context.isa(), data(x) + range.begin, grid, type == int8 ? 0x80 : 0,
                      data<std::uint8_t>(y) + range.begin, range.size());
    });
    return y;
  }
  const Tensor steps = map(context, binary(context, Binary::divide, x, scale),
                           [](double value) { return std::nearbyint(value); });
  const Tensor level = binary(context, Binary::add, steps, zero);
  return cast(context,
              with(call, Binary::min, with(call, Binary::max, level, least), least + levels - 1),
              type);
}

Tensor dequantize(Call& call) {
  const Tensor steps = binary(call.context, Binary::subtract, cast(call.context, call[0], float32),
                              along_axis(call, 2));
  return binary(call.context, Binary::multiply, steps, along_axis(call, 1));
}

template <double (*Function)(double)>
Tensor plain(Call& call) {
  return apply(call, Function);
}

double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
double softsign(double x) { return x / (1 + std::abs(x)); }
double reciprocal(double x) { return 1 / x; }

}  // namespace

Tensor map(const Context& context, const Tensor& x, const std::function<double(double)>& function) {
  const Tensor from = x.type() == float32 ? x : cast(context, x, float64);
  Tensor y = context.make(from.type(), x.shape());
  context.for_ranges(count(x), 16, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      if (from.type() == float32) {
        data(y)[i] = static_cast<float>(function(data(from)[i]));
      } else {
        data<double>(y)[i] = function(data<double>(from)[i]);
      }
    }
  });
  return cast(context, y, x.type());
}

Tensor map(const Context& context, const Tensor& x, MapKernel kernel, float alpha) {
  const float* from = x.values<float>().data();
  Tensor y = context.make(float32, x.shape());
  context.for_ranges(count(x), 2, [&](Range range) {
    map_floats(context.isa(), kernel, alpha, from + range.begin, data(y) + range.begin,
               range.size());
  });
  return y;
}

Tensor activated(const Context& context, const Tensor& x, const Activation& activation) {
  const float* from = x.values<float>().data();
  Tensor y = context.make(float32, x.shape());
  context.for_ranges(count(x), 2, [&](Range range) {
    activate_floats(context.isa(), activation, from + range.begin, data(y) + range.begin,
                    range.size());
  });
  return y;
}

Operators elementwise_operators() {
  return {
      {"Abs", 1, like_input, absolute},
      {"Neg", 1, like_input, [](Call& call) { return with(call, Binary::multiply, call[0], -1); }},
      {"Not", 1, like_input, [](Call& call) { return with(call, Binary::equal, call[0], 0); }},
      {"BitwiseNot", 1, like_input,
       [](Call& call) { return with(call, Binary::bit_xor, call[0], -1); }},
      {"Sqrt", 1, like_input, square_root},
      {"Exp", 1, like_input, exponential},
      {"Reciprocal", 1, like_input, plain<reciprocal>},
      {"Log", 1, like_input, plain<std::log>},
      {"Erf", 1, like_input, plain<std::erf>},
      {"Floor", 1, like_input, plain<std::floor>},
      {"Ceil", 1, like_input, plain<std::ceil>},
      {"Round", 1, like_input, plain<std::nearbyint>},
      {"Sign", 1, like_input, plain<sign>},
      {"Sin", 1, like_input, plain<std::sin>},
      {"Cos", 1, like_input, plain<std::cos>},
      {"Tan", 1, like_input, plain<std::tan>},
      {"Asin", 1, like_input, plain<std::asin>},
      {"Acos", 1, like_input, plain<std::acos>},
      {"Atan", 1, like_input, plain<std::atan>},
      {"Sinh", 1, like_input, plain<std::sinh>},
      {"Cosh", 1, like_input, plain<std::cosh>},
      {"Asinh", 1, like_input, plain<std::asinh>},
      {"Acosh", 1, like_input, plain<std::acosh>},
      {"Atanh", 1, like_input, plain<std::atanh>},
      {"Softsign", 1, like_input, plain<softsign>},
      {"IsNaN", 1, as_bool, is_nan},
      {"IsInf", 1, as_bool, is_infinite},
      {"Relu", 1, like_input, [](Call& call) { return with(call, Binary::max, call[0], 0); }},
      {"ThresholdedRelu", 1, like_input, thresholded_relu},
      {"Celu", 1, like_input, celu},
      {"LeakyRelu", 1, like_input,
       [](Call& call) { return curve(call, Curve::leaky, alpha(call, 0.01F)); }, only_float32},
      {"Sigmoid", 1, like_input, [](Call& call) { return curve(call, Curve::sigmoid); },
       only_float32},
      {"Tanh", 1, like_input, [](Call& call) { return curve(call, Curve::tanh); }, only_float32},
      {"HardSigmoid", 1, like_input,
       [](Call& call) {
         return curve(call, Curve::hard_sigmoid, alpha(call, 0.2F),
                      call.node.get_float("beta", 0.5F));
       },
       only_float32},
      {"HardSwish", 1, like_input,
       [](Call& call) { return curve(call, Curve::hard_swish, 1.0F / 6, 0.5F); }, only_float32},
      {"Elu", 1, like_input,
       [](Call& call) { return map(call.context, call[0], MapKernel::elu, alpha(call, 1)); },
       only_float32},
      {"Softplus", 1, like_input,
       [](Call& call) { return map(call.context, call[0], MapKernel::softplus); }, only_float32},
      {"Selu", 1, like_input, selu, only_float32},
      {"Mish", 1, like_input, mish, only_float32},
      {"Swish", 1, like_input, swish, only_float32},
      {"Gelu", 1, like_input, gelu, only_float32},
      {"com.microsoft::Gelu", 1, like_input, biased_gelu<Curve::gelu>, only_float32},
      {"com.microsoft::BiasGelu", 2, like_input, biased_gelu<Curve::gelu>, only_float32},
      {"com.microsoft::FastGelu", 1, like_input, biased_gelu<Curve::gelu_tanh>, only_float32},
      {"Cast", 1, as_stated, convert},
      {"CastLike", 2, as_second, convert},
      {"QuantizeLinear", 2, as_zero_point, quantize, check_quantization},
      {"DequantizeLinear", 2, as_second, dequantize, check_quantization},
  };
}

}  // namespace ferry::cpu::dense
