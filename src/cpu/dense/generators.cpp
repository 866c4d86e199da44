// Operators that make a tensor from sizes or attributes.
#include <cmath>

#include "cpu/dense/operator.h"
#include "cpu/layers/indices.h"
#include "ir/tensors.h"

namespace ferry::cpu::dense {
namespace {

using enum ElementType;

Range axes_of_shape(const Node& node, Index axes) {
  return clamp_slice(node.get_int("start", 0), node.get_int("end", axes), axes);
}

Tensor shape(Call& call) {
  const Range axes = axes_of_shape(call.node, rank(call[0]));
  return int64_list({call[0].shape().begin() + axes.begin, call[0].shape().begin() + axes.end});
}

Form shape_form(const Node& node, std::size_t /*output*/) {
  const std::optional<Index> axes = node.input(0)->rank();
  return {int64, 1, axes ? std::optional(axes_of_shape(node, *axes).size()) : std::nullopt};
}

std::optional<Tensor> stated_value(const Node& node) {
  const auto floats = [](const std::vector<float>& values, Shape sizes) {
    Tensor tensor(float32, std::move(sizes));
    std::ranges::copy(values, data(tensor));
    return tensor;
  };
  if (const auto* tensor = node.get<ir::StoredTensor>("value")) return tensor->dense;
  if (const auto* one = node.get<std::int64_t>("value_int")) return reshape(int64_list({*one}), {});
  if (const auto* list = node.get<Shape>("value_ints")) return int64_list(*list);
  if (const auto* one = node.get<float>("value_float")) return floats({*one}, {});
  if (const auto* list = node.get<std::vector<float>>("value_floats"))
    return floats(*list, {std::ssize(*list)});
  return node.is("Constant") ? std::nullopt : std::optional(floats({0}, {}));
}

Form stated_form(const Node& node, std::size_t /*output*/) {
  const std::optional<Tensor> value = stated_value(node);
  if (!value) return {};
  return {value->type(), node.is("Constant") ? rank(*value) : form_of(node.input(0)).length};
}

Tensor filled(Call& call) {
  const Shape sizes = call.list(0, "shape");
  return strided(call.context, reshape(*stated_value(call.node), {}), sizes, Shape(sizes.size()));
}

Tensor counting(const Context& context, Index length, ElementType type) {
  Tensor places = context.make(int64, {length});
  std::iota(data<std::int64_t>(places), data<std::int64_t>(places) + length, std::int64_t{0});
  return cast(context, places, type);
}

Tensor range(Call& call) {
  const Context& context = call.context;
  const double length =
      std::max(std::ceil((call.number(1) - call.number(0)) / call.number(2)), 0.0);
  if (!(length < 0x1p40))
    refuse("it counts from {} to {} in steps of {}", call.number(0), call.number(1),
           call.number(2));
  const Tensor steps =
      binary(context, Binary::multiply,
             counting(context, static_cast<Index>(length), call[0].type()), reshape(call[2], {}));
  return binary(context, Binary::add, steps, reshape(call[0], {}));
}

Form eye_form(const Node& node, std::size_t /*output*/) {
  const auto stated = static_cast<int>(node.get_int("dtype", 0));
  return {stated != 0 ? element_type_from_onnx(stated) : node.input(0)->type(), 2};
}

Tensor eye(Call& call) {
  const Context& context = call.context;
  const Shape& sizes = call.with_rank(0, 2, 2).shape();
  const Tensor rows =
      binary(context, Binary::add, reshape(counting(context, sizes[0], int64), {sizes[0], 1}),
             int64_list({call.node.get_int("k", 0)}));
  return cast(context, binary(context, Binary::equal, rows, counting(context, sizes[1], int64)),
              *call.node.output()->type());
}

Tensor one_hot(Call& call) {
  const Context& context = call.context;
  const Index axis = resolve(call.node.get_int("axis", -1), rank(call[0]) + 1);
  const Tensor depth = reshape(cast(context, call[1], int64), {});
  const Index length = *data<std::int64_t>(depth);
  Shape outer = call[0].shape();
  outer.insert(outer.begin() + axis, 1);
  Shape inner(outer.size() - axis, 1);
  inner[0] = length;
  const Tensor wanted = reshape(cast(context, call[0], int64), outer);
  const Tensor places = reshape(counting(context, length, int64), inner);
  const Tensor is_hot = binary(
      context, Binary::bit_or, binary(context, Binary::equal, wanted, places),
      binary(context, Binary::equal, wanted, binary(context, Binary::subtract, places, depth)));
  return reshape(take(context, reshape(call[2], {2}), 0, integers(context, is_hot)),
                 is_hot.shape());
}

Form one_hot_form(const Node& node, std::size_t /*output*/) {
  const std::optional<Index> axes = node.input(0)->rank();
  return {node.input(2)->type(), axes ? std::optional(*axes + 1) : std::nullopt};
}

}  // namespace

Operators generator_operators() {
  return {
      {"Shape", 1, shape_form, shape},
      {"Size", 1, [](const Node&, std::size_t) { return Form{int64, 0}; },
       [](Call& call) { return reshape(int64_list({count(call[0])}), {}); }},
      {"Constant", 0, stated_form, [](Call& call) { return *stated_value(call.node); }},
      {"ConstantOfShape", 1, stated_form, filled},
      {"Range", 3, [](const Node& node, std::size_t) { return Form{node.input(0)->type(), 1}; },
       range},
      {"EyeLike", 1, eye_form, eye},
      {"OneHot", 3, one_hot_form, one_hot},
  };
}

}  // namespace ferry::cpu::dense
