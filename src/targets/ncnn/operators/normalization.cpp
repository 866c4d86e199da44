#include <algorithm>
#include <limits>

#include "ir/patterns/norm.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

using Unary = unary_op::Type;
using Reduction = reduction::Type;

constexpr float usual_epsilon = 1e-5F;

/// The array in a blob whose outermost axis covers its batch and channels.
Array by_channel(const Array& x) {
  if (x.rank() < 2) throw Unsupported("its input has no channels", "give it a batch axis");
  const Dim count = x.shape[0] * x.shape[1];
  if (x.stored()[0] == count) return x;
  return stored_as(x, {count, product(part(x.shape, 2, x.rank()))});
}

/// An input with one number for each channel or group, as one for each channel of the batch.
Weight for_each_channel(const Node& node, std::size_t index, const Context& context) {
  const Floats given = floats_of(context.weights(node, index, "scale, bias and statistics"));
  const std::int64_t channels = fixed(node.input(0)->dim(1), "the number of channels");
  Floats numbers(channels * fixed(node.input(0)->dim(0), "the size of its batch"));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = given.at(i % channels * given.size() / channels);
  }
  return {tensor_of(numbers)};
}

Array batch_norm(const Node& node, Context& context) {
  if (node.get_int("training_mode", 0) != 0) {
    throw Unsupported("it is in training mode", "call eval() before exporting");
  }
  const Array x = by_channel(context.input(node));
  Weights weights;
  // ncnn reads the scale, the mean, the variance and then the bias.
  for (const std::size_t index : {1, 3, 4, 2})
    weights.push_back(for_each_channel(node, index, context));
  return apply("BatchNorm", x,
               {norm::size(fixed(x.stored()[0], "the number of channels")),
                norm::epsilon(node.get_float("epsilon", usual_epsilon))},
               std::move(weights));
}

Array grouped_norm(const Node& node, Context& context) {
  const Array x = by_channel(context.input(node));
  const std::int64_t channels = fixed(x.stored()[0], "the number of channels");
  const std::int64_t groups = node.is("InstanceNormalization")
                                  ? channels
                                  : node.get_int("num_groups", 1) * fixed(x.shape[0], "its batch");
  return apply("GroupNorm", x,
               {group_norm::groups(groups), group_norm::channels(channels),
                group_norm::epsilon(node.get_float("epsilon", usual_epsilon))},
               {for_each_channel(node, 1, context), for_each_channel(node, 2, context)});
}

/// A normalization of each run of the last axes, times `scale`, plus `bias`.
struct LayerNorm {
  const Value* input;
  int axis;
  float epsilon;
  bool is_centered = true;
  Floats scale, bias;  ///< Both as long as a run, or both empty.
};

Array add_layer_norm(const LayerNorm& form, Context& context) {
  Array x = context.array(*form.input);
  const Dim outer = product(part(x.shape, 0, form.axis));
  const Dim size = product(part(x.shape, form.axis, x.rank()));
  if (x.stored().back() != size) x = stored_as(x, {outer, size});
  Weights weights;
  if (!form.scale.empty()) weights.push_back({tensor_of(form.scale)});
  if (!form.scale.empty() && form.is_centered) weights.push_back({tensor_of(form.bias)});
  const Settings settings = {norm::size(fixed(size, "the size of its axis")),
                             norm::epsilon(form.epsilon), norm::has_weights(!weights.empty())};
  return apply(form.is_centered ? "LayerNorm" : "RMSNorm", x, settings, std::move(weights));
}

Array layer_norm(const Node& node, Context& context) {
  const Dims& shape = shape_of(*node.input(0));
  const int rank = static_cast<int>(shape.size());
  LayerNorm form{node.input(0), axis_of(node.get_int("axis", -1), rank),
                 node.get_float("epsilon", usual_epsilon), node.is("LayerNormalization")};
  const auto fits = [&](const Value* value) {
    return context.constant(value) &&
           plain_dims(shape_of(*value)) == plain_dims(part(shape, form.axis, rank));
  };
  if (fits(node.input(1)) && (!node.input(2) || fits(node.input(2)))) {
    form.scale = floats_of(*context.constant(node.input(1)));
    form.bias =
        node.input(2) ? floats_of(*context.constant(node.input(2))) : Floats(form.scale.size());
    return add_layer_norm(form, context);
  }
  const Array scaled = add_layer_norm(form, context) * context.input(node, 1);
  return node.input(2) ? scaled + context.input(node, 2) : scaled;
}

Array lp_norm(const Node& node, Context& context) {
  const Array x = context.input(node);
  const Ints axes = {axis_of(node.get_int("axis", -1), x.rank())};
  const Array length =
      node.get_int("p", 2) == 1
          ? reduce(Reduction::sum, unary(Unary::abs, x), axes)
          : unary(Unary::sqrt, reduce(Reduction::sum, unary(Unary::square, x), axes));
  return x / binary(binary_op::Type::max, length, std::numeric_limits<float>::min());
}

Array mean_variance_norm(const Node& node, Context& context) {
  constexpr float epsilon = 1e-9F;
  const Array x = context.input(node);
  Ints axes = node.get_ints("axes", {0, 2, 3});
  for (std::int64_t& axis : axes) axis = axis_of(axis, x.rank());
  const Array deviation = x - reduce(Reduction::mean, x, axes);
  const Array variance = reduce(Reduction::mean, unary(Unary::square, deviation), axes);
  return deviation / (unary(Unary::sqrt, variance) + epsilon);
}

Array local_response_norm(const Node& node, Context& context) {
  const Array x = context.input(node);
  const std::int64_t size = node.get_int("size", 1);
  if (x.rank() != 4 || x.shape[0] != 1 || size % 2 == 0) {
    throw Unsupported("ncnn's takes one image and an odd size", "write it with AveragePool");
  }
  return apply("LRN", stored_as(x, part(x.shape, 1, 4)),
               {lrn::size(size), lrn::alpha(node.get_float("alpha", 1e-4F)),
                lrn::beta(node.get_float("beta", 0.75F)), lrn::bias(node.get_float("bias", 1))});
}

}  // namespace

std::optional<Array> lower_layer_norm(const Node& node, Context& context) {
  const auto found = match_norm(*node.output());
  const auto width = found ? found->input->dim(-1).number() : std::nullopt;
  if (!width || found->axes != Ints{-1} || (found->bias && !found->is_centered))
    return std::nullopt;
  LayerNorm form{found->input, static_cast<int>(*found->input->rank()) - 1, found->epsilon,
                 found->is_centered};
  if (!found->scale && !found->bias) return add_layer_norm(form, context);
  const auto row_of = [&](const Value* constant, float otherwise) {
    return constant ? along_last_axis(*constant->constant(), *found->input)
                    : Floats(*width, otherwise);
  };
  const std::optional<Floats> scale = row_of(found->scale, 1), bias = row_of(found->bias, 0);
  if (!scale || !bias) return std::nullopt;
  form.scale = *scale;
  form.bias = *bias;
  return add_layer_norm(form, context);
}

Operators normalization_operators() {
  return {
      {"BatchNormalization", "BatchNorm, unless it was folded into a convolution", batch_norm},
      {"InstanceNormalization, GroupNormalization", "GroupNorm", grouped_norm},
      {"LayerNormalization, RMSNormalization",
       "LayerNorm, RMSNorm, also where they are spelled out", layer_norm},
      {"LpNormalization", "Reduction and arithmetic", lp_norm},
      {"MeanVarianceNormalization", "Reduction and arithmetic", mean_variance_norm},
      {"LRN", "LRN", local_response_norm},
  };
}

}  // namespace ferry::ncnn
