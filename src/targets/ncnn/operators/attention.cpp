// Finds Linear(Softmax(Q K' * scale + mask) V), where Q, K and V are heads cut from Linears.
//
// Exporters cut the heads in many ways, so no sequence of nodes is matched. Instead each operand
// is followed back as a strided view, and the strides must come out right.
#include <algorithm>

#include "ir/patterns/attention.h"
#include "targets/ncnn/operators/linear.h"
#include "targets/ncnn/operators/quantization.h"

namespace ferry::ncnn {
namespace {

struct Stride {
  Dim size, step;

  bool operator==(const Stride&) const = default;
};

using Strides = std::vector<Stride>;

/// `factor` times the elements of `source` at `offset` and these strides.
struct View {
  const Value* source;
  Strides axes;
  Dim offset = 0;
  double factor = 1;
};

/// The fewest axes that visit the same elements in the same order.
Strides merged(const Strides& axes) {
  Strides runs;
  for (const Stride& axis : axes) {
    if (axis.size == 1) continue;
    if (!runs.empty() && runs.back().step == axis.size * axis.step) {
      runs.back() = {runs.back().size * axis.size, axis.step};
    } else {
      runs.push_back(axis);
    }
  }
  return runs;
}

std::optional<Strides> reshaped(const Strides& axes, const Dims& shape) {
  Strides runs = merged(axes);
  Strides result(shape.size(), {1, 0});
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    if (runs.empty()) return std::nullopt;
    Stride& run = runs.back();
    const Dim rest = floor_divide(run.size, shape[i]);
    if (rest * shape[i] != run.size) return std::nullopt;
    result[i] = {shape[i], run.step};
    run = {rest, run.step * shape[i]};
    if (rest == 1) runs.pop_back();
  }
  return result;
}

/// The axis and the start of the range that `value` is of its producer's input.
std::optional<std::pair<int, Dim>> range_of(const Value& value) {
  const Node& node = *value.producer();
  const int rank = static_cast<int>(shape_of(*node.input(0)).size());
  if (node.is("Split")) {
    const int axis = axis_of(node.get_int("axis", 0), rank);
    Dim start = 0;
    for (const Value* each : node.outputs()) {
      if (each == &value || !each) break;
      start = start + each->dim(axis);
    }
    return {{axis, start}};
  }
  const bool gathers = node.is("Gather");
  const auto axes = gathers ? Ints{node.get_int("axis", 0)} : node.ints_from("axes", 3, {0});
  const auto starts = node.ints_from("starts", 1);
  if (!axes || !starts || starts->size() != 1 || starts->front() < 0 ||
      node.ints_from("steps", 4, {1}) != Ints{1} || (gathers && node.input(1)->rank() > 1)) {
    return std::nullopt;
  }
  return {{axis_of(axes->front(), rank), starts->front()}};
}

std::optional<View> trace(const Value& scaled, int most_steps = 16) {
  double factor = 1;
  const Value& value = without_scaling(scaled, factor);
  const Node* node = value.producer();
  if (!value.shape() || most_steps == 0) return std::nullopt;
  const Dims& shape = *value.shape();
  const bool cuts = node && (node->is("Gather") || node->is("Slice") || node->is("Split"));
  if (!node || !(cuts || is_reshaping(*node) || node->is("Transpose"))) {
    const auto axes = reshaped({{product(shape), 1}}, shape);
    return axes ? std::optional(View{&value, *axes, 0, factor}) : std::nullopt;
  }

  auto view = trace(*node->input(0), most_steps - 1);
  if (!view) return std::nullopt;
  view->factor *= factor;
  Strides& axes = view->axes;
  if (node->is("Transpose")) {
    const Strides before = axes;
    std::ranges::reverse(axes);
    const Ints permutation = node->get_ints("perm");
    for (std::size_t i = 0; i < permutation.size(); ++i) axes.at(i) = before.at(permutation[i]);
    return view;
  }
  if (cuts) {
    const auto range = range_of(value);
    if (!range) return std::nullopt;
    const auto& [axis, start] = *range;
    view->offset = view->offset + start * axes[axis].step;
    axes[axis].size = node->is("Gather") ? 1 : shape[axis];
  }
  const auto result = reshaped(axes, shape);
  if (!result) return std::nullopt;
  axes = *result;
  return view;
}

/// A run of a Linear's outputs, cut into heads.
struct Projection {
  Linear linear;
  std::int64_t first;
  double factor;
  Dim length;
};

std::optional<Projection> match_heads(const Value& value, std::int64_t heads, std::int64_t size,
                                      bool is_transposed, const Context& context) {
  const auto view = trace(value);
  const auto linear = view ? match_linear(*view->source, context) : std::nullopt;
  if (!linear || is_int8(*linear->input, *linear->weight, context)) return std::nullopt;
  const Dim length = value.dim(is_transposed ? -1 : -2);
  Strides wanted = {{heads, size}, {length, linear->outputs()}, {size, 1}};
  if (is_transposed) std::swap(wanted[1], wanted[2]);
  const auto first = view->offset.number();
  if (merged(view->axes) != merged(wanted) || !first || *first + heads * size > linear->outputs() ||
      product(shape_of(*view->source)) != length * linear->outputs()) {
    return std::nullopt;
  }
  return Projection{*linear, *first, view->factor, length};
}

/// The attention that ends in this node, if it is of the kind that ncnn's layer computes.
std::optional<ir::Attention> attention_ending_at(const Node& mix) {
  const Node* softmax = without_nan_guard(*mix.input(0)).produced_by("Softmax");
  const auto rank = softmax ? softmax->input(0)->rank() : std::nullopt;
  if (!rank) return std::nullopt;
  const OrDeclined<ir::Attention> found = match_attention(*softmax);
  if (!found || !found->is_plain() || (found->axis != -1 && found->axis != *rank - 1) ||
      found->product->output()->rank() != rank) {
    return std::nullopt;
  }
  return *found;
}

void add_weights(Weights& weights, const Linear& linear, std::int64_t first, std::int64_t count) {
  Floats bias(count);
  if (!linear.bias.empty()) std::copy_n(linear.bias.begin() + first, count, bias.begin());
  weights.push_back({linear.filters(first, count), Weight::Kind::tagged});
  weights.push_back({tensor_of(bias)});
}

}  // namespace

std::optional<Array> lower_attention(const Linear& projection, const Dims& shape,
                                     Context& context) {
  const Value* joined = projection.input;
  while (joined->producer() && is_reshaping(*joined->producer()))
    joined = joined->producer()->input(0);
  const auto mixed = trace(*joined);
  const Node* mix = mixed && mixed->factor == 1 ? mixed->source->produced_by("MatMul") : nullptr;
  const auto scores = mix ? attention_ending_at(*mix) : std::nullopt;
  if (!scores || mixed->source->rank() < 2) return std::nullopt;

  const Dims& mixed_shape = shape_of(*mixed->source);
  const std::int64_t width = projection.depth();
  const std::int64_t size = mixed_shape.back().number().value_or(0);
  if (size == 0 || width % size != 0) return std::nullopt;
  const std::int64_t heads = width / size;
  const auto query = match_heads(*scores->product->input(0), heads, size, false, context);
  const auto key = match_heads(*scores->product->input(1), heads, size, true, context);
  const auto value = match_heads(*mix->input(1), heads, size, false, context);
  if (!query || !key || !value || value->factor != 1) return std::nullopt;
  const Dim& length = query->length;
  const Strides joins_heads = {{length, size}, {heads, length * size}, {size, 1}};
  const auto has_heads_alone = [&](const Value* x) { return heads == 1 || x->dim(-3) == heads; };
  if (merged(mixed->axes) != merged(joins_heads) || product(mixed_shape) != length * width ||
      projection.outputs() != query->linear.depth() ||
      !std::ranges::all_of(scores->product->inputs(), has_heads_alone) ||
      !std::ranges::all_of(mix->inputs(), has_heads_alone)) {
    return std::nullopt;
  }

  Arrays inputs;
  Weights weights;
  for (const Projection* each : {&*query, &*key, &*value}) {
    inputs.push_back(
        stored_as(context.array(*each->linear.input), {each->length, each->linear.depth()}));
    add_weights(weights, each->linear, each->first, width);
  }
  add_weights(weights, projection, 0, projection.outputs());
  if (inputs[0].blob == inputs[1].blob && inputs[0].blob == inputs[2].blob) inputs.resize(1);
  if (!scores->masks.empty()) {
    Array mask = context.array(*scores->masks[0].value);
    Dims dims = {length, key->length};
    if (mask.rank() > 2 && mask.shape[mask.rank() - 3] != 1) dims.insert(dims.begin(), heads);
    mask.shape = plain_dims(mask.shape);
    mask = expand(mask, dims);
    inputs.push_back(stored_as(mask, mask.shape));
  }
  return add_layer(
      "MultiHeadAttention", inputs, {length, projection.outputs()}, shape,
      {attention::width(width), attention::heads(heads),
       attention::query_weight_count(width * query->linear.depth()),
       attention::key_width(key->linear.depth()), attention::value_width(value->linear.depth()),
       attention::has_mask(!scores->masks.empty()),
       attention::scale(static_cast<float>(scores->scale * query->factor * key->factor))},
      std::move(weights));
}

}  // namespace ferry::ncnn
