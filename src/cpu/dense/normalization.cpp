// Softmax and the norms.
#include <cmath>

#include "cpu/dense/operator.h"
#include "cpu/dense/taps.h"
#include "cpu/kernels/normalize.h"

namespace ferry::cpu::dense {
namespace {

using enum Binary;

/// The input as [outer, length, inner]. Before opset 13, the length spans every later axis too.
Tensor softmax_input(const Call& call) {
  const Shape& shape = call[0].shape();
  const Index axis = call.axis(call.opset() < 13 ? 1 : -1);
  const Index last = call.opset() < 13 ? std::ssize(shape) : axis + 1;
  return reshape(call[0],
                 {product(shape, 0, axis), product(shape, axis, last), product(shape, last)});
}

/// Along the middle of three axes, a strip of columns at a time, which stays in cache.
Tensor softmax_of_columns(const Context& context, const Tensor& x) {
  constexpr Index strip = 256;
  const Index rows = x.shape()[1];
  const Index columns = x.shape()[2];
  const Index strips = divide_up(columns, strip);
  Tensor y = context.make(x.type(), x.shape());
  context.for_ranges(x.shape()[0] * strips, 4 * rows * strip, [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index count = std::min(strip, columns - task % strips * strip);
      const Index corner = task / strips * rows * columns + task % strips * strip;
      const auto zip = [&](ZipKernel kernel, const float* a, const float* b, float* to) {
        zip_floats(context.isa(), kernel, a, 1, b, 1, to, count);
      };
      const auto from = [&](Index row) {
        return x.values<float>().data() + corner + row * columns;
      };
      const auto to = [&](Index row) { return data(y) + corner + row * columns; };
      std::array<float, strip> largest;
      std::array<float, strip> sums{};
      largest.fill(-INFINITY);
      for (Index row = 0; row < rows; ++row)
        zip(ZipKernel::max, largest.data(), from(row), largest.data());
      for (Index row = 0; row < rows; ++row) {
        zip(ZipKernel::subtract, from(row), largest.data(), to(row));
        map_floats(context.isa(), MapKernel::exp, 0, to(row), to(row), count);
        zip(ZipKernel::add, sums.data(), to(row), sums.data());
      }
      for (Index row = 0; row < rows; ++row) zip(ZipKernel::divide, to(row), sums.data(), to(row));
    }
  });
  return y;
}

Tensor softmax(Call& call) {
  const Context& context = call.context;
  const Tensor x = softmax_input(call);
  if (x.shape()[2] != 1) return reshape(softmax_of_columns(context, x), call[0].shape());
  return reshape(softmax_of_rows(context, reshape(x, {x.shape()[0], x.shape()[1]})),
                 call[0].shape());
}

Tensor log_softmax(Call& call) {
  const Context& context = call.context;
  const Tensor x = softmax_input(call);
  const Tensor shifted = binary(context, subtract, x, reduce(context, max, x, {1}));
  const Tensor sums = reduce(context, add, map(context, shifted, MapKernel::exp), {1});
  return reshape(binary(context, subtract, shifted,
                        map(context, sums, [](double sum) { return std::log(sum); })),
                 call[0].shape());
}

struct Normalization {
  Index length;  ///< Of the runs of elements that share their statistics.
  float epsilon;
  bool is_centered = true;
  // One for each run in turn, if there are any.
  std::span<const float> scales;
  std::span<const float> shifts;
};

Tensor normalize_runs(const Context& context, const Tensor& x, const Normalization& how) {
  Tensor y = context.make(x.type(), x.shape());
  const Index length = how.length;
  context.for_ranges(length > 0 ? count(x) / length : 0, 3 * length, [&](Range runs) {
    for (Index run = runs.begin; run < runs.end; ++run) {
      const float* from = x.values<float>().data() + run * length;
      const auto mean = static_cast<float>(
          how.is_centered ? sum_floats(context.isa(), from, length, 0, false) / length : 0);
      const double deviation =
          std::sqrt(sum_floats(context.isa(), from, length, mean, true) / length + how.epsilon);
      const float scale = how.scales.empty() ? 1 : how.scales[run % how.scales.size()];
      const float shift = how.shifts.empty() ? 0 : how.shifts[run % how.shifts.size()];
      affine_floats(context.isa(), from, mean, static_cast<float>(scale / deviation), shift,
                    data(y) + run * length, length);
    }
  });
  return y;
}

float epsilon_of(const Call& call, float otherwise = 1e-5F) {
  return call.node.get_float("epsilon", otherwise);
}

Tensor scaled_and_shifted(const Call& call, const Tensor& x, std::size_t scale) {
  Tensor y = binary(call.context, multiply, x, call[scale]);
  if (call.has(scale + 1)) y = binary(call.context, add, y, call[scale + 1]);
  return reshape(y, x.shape());
}

Tensor layer_norm(Call& call) {
  const Normalization how{product(call[0].shape(), call.axis(-1)), epsilon_of(call),
                          call.node.is("LayerNormalization")};
  return scaled_and_shifted(call, normalize_runs(call.context, call[0], how), 1);
}

Tensor instance_norm(Call& call) {
  const Shape& shape = call.with_rank(0, 2, INT32_MAX).shape();
  const Tensor scales = reshape(call[1], {shape[1]});
  const Tensor shifts = reshape(call[2], {shape[1]});
  return normalize_runs(
      call.context, call[0],
      {product(shape, 2), epsilon_of(call), true, scales.values<float>(), shifts.values<float>()});
}

/// x * scale + shift, with one of each for every channel.
Tensor by_channel(const Context& context, const Tensor& x, Index channels, const Tensor& scale,
                  const Tensor& shift) {
  if (x.size() == 0) return x;
  const Tensor planes =
      reshape(x, {x.shape()[0], channels, product(x.shape(), 1) / std::max<Index>(channels, 1)});
  return reshape(
      binary(context, add, binary(context, multiply, planes, reshape(scale, {channels, 1})),
             reshape(shift, {channels, 1})),
      x.shape());
}

Tensor group_norm(Call& call) {
  const Shape& shape = call.with_rank(0, 2, INT32_MAX).shape();
  const Index groups = call.node.get_int("num_groups", 0);
  if (groups < 1 || shape[1] % groups != 0)
    refuse("{} groups do not divide {} channels", groups, shape[1]);
  const Tensor y =
      normalize_runs(call.context, call[0], {product(shape, 1) / groups, epsilon_of(call)});
  return by_channel(call.context, y, call.opset() < 21 ? groups : shape[1], call[1], call[2]);
}

/// Each channel's mean and variance over the batch. timm standardizes weights with them.
std::array<Tensor, 2> batch_statistics(const Context& context, const Tensor& x) {
  const Index channels = x.shape()[1];
  const Tensor planes = reshape(x, {x.shape()[0], channels, product(x.shape(), 2)});
  const auto mean_of = [&](const Tensor& terms) {
    return binary(context, divide, reduce(context, add, terms, {0, 2}),
                  scalar(context, 1.0 * planes.shape()[0] * planes.shape()[2]));
  };
  const Tensor mean = mean_of(planes);
  const Tensor centered = binary(context, subtract, planes, mean);
  return {reshape(mean, {channels}),
          reshape(mean_of(binary(context, multiply, centered, centered)), {channels})};
}

Tensor batch_norm(Call& call) {
  const Context& context = call.context;
  const Tensor& x = call.with_rank(0, 2, INT32_MAX);
  const auto [mean, variance] =
      call.flag("training_mode") ? batch_statistics(context, x) : std::array{call[3], call[4]};
  const Tensor deviation = map(context, variance, [epsilon = epsilon_of(call)](double each) {
    return std::sqrt(each + epsilon);
  });
  const Tensor scale = binary(context, divide, call[1], deviation);
  const Tensor shift = binary(context, subtract, call[2], binary(context, multiply, mean, scale));
  return by_channel(context, x, x.shape()[1], scale, shift);
}

std::optional<Declined> check_batch_norm(const Node& node) {
  // Before opset 14, further outputs are what asks for training.
  if (node.get_int("spatial", 1) == 1 &&
      (node.outputs().size() == 1 || node.attribute("training_mode")))
    return only_float32(node);
  return Declined{"it has spatial=0, or is in the training mode of an old opset"};
}

Tensor lp_norm(Call& call) {
  const bool is_l1 = call.node.get_int("p", 2) == 1;
  const Tensor sums =
      reduce(call.context, add,
             map(call.context, call[0], [=](double x) { return is_l1 ? std::abs(x) : x * x; }),
             {call.axis(-1)});
  return binary(call.context, divide, call[0], map(call.context, sums, [=](double sum) {
                  return sum == 0 ? 1 : is_l1 ? sum : std::sqrt(sum);
                }));
}

Tensor local_response_norm(Call& call) {
  const Context& context = call.context;
  const Index channels = call.with_rank(0, 2, INT32_MAX).shape()[1];
  const Index size = call.node.get_int("size", 0);
  if (size < 1 || size > INT32_MAX) refuse("its size is {}, expected 1 or more", size);
  Taps taps(channels);
  for (Index c = 0; c < channels; ++c) {
    for (Index i = std::max<Index>(c - (size - 1) / 2, 0); i < channels && i <= c + size / 2; ++i)
      taps[c].push_back({i, call.node.get_float("alpha", 1e-4F) / size});
  }
  const Tensor sums =
      mix_along(context, binary(context, multiply, call[0], call[0]), 1, taps, Mix::weighted_sum);
  const float bias = call.node.get_float("bias", 1);
  const float beta = call.node.get_float("beta", 0.75F);
  return binary(context, multiply, call[0], map(context, sums, [=](double sum) {
                  return std::pow(bias + static_cast<float>(sum), -beta);
                }));
}

/// The words' rows, the positions' and the segments', summed and normalized.
Tensor embed_layer_norm(Call& call) {
  const Context& context = call.context;
  const auto rows = [&](std::size_t table, const Tensor& ids) {
    const Shape& sizes = call.with_rank(table, 2, 2).shape();
    Shape places = integers(context, ids);
    for (std::int64_t& place : places) place = resolve(place, sizes[0], "index");
    Shape shape = ids.shape();
    shape.push_back(sizes[1]);
    return reshape(take(context, call[table], 0, places), shape);
  };
  const Shape& sizes = call.with_rank(0, 2, 2).shape();
  Tensor sum = binary(
      context, add, rows(2, call[0]),
      call.has(8) ? rows(3, call[8]) : slice(context, call.with_rank(3, 2, 2), 0, 0, sizes[1]));
  if (call.has(1)) sum = binary(context, add, sum, rows(4, call[1]));
  call.more_outputs = {context.zeros(ElementType::int32, {sizes[0]}), sum};
  return scaled_and_shifted(
      call, normalize_runs(context, sum, {sum.shape().back(), epsilon_of(call, 1e-12F)}), 5);
}

Form embedded(const Node& node, std::size_t output) {
  return output == 1 ? Form{ElementType::int32, 1}
                     : Form{node.input(2) ? node.input(2)->type() : std::nullopt, 3};
}

std::optional<Declined> check_embedding(const Node& node) {
  return node.input(7) ? std::optional(Declined{"it has a mask"}) : std::nullopt;
}

}  // namespace

Tensor softmax_of_rows(const Context& context, const Tensor& x) {
  const Index length = x.shape().back();
  Tensor y = context.make(x.type(), x.shape());
  context.for_ranges(product(x.shape(), 0, rank(x) - 1), 4 * length, [&](Range rows) {
    std::vector<float> padded(context.machine().padded(length));
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::copy_n(data(x) + row * length, length, padded.begin());
      const float sum = exponentiate(context.isa(), {padded.data(), length});
      scale_exactly(context.isa(), padded.data(), 1 / sum, length, data(y) + row * length);
    }
  });
  return y;
}

Operators normalization_operators() {
  return {
      {"Softmax", 1, like_input, softmax, only_float32},
      {"LogSoftmax", 1, like_input, log_softmax, only_float32},
      {"LayerNormalization", 2, like_input, layer_norm, only_float32},
      {"RMSNormalization", 2, like_input, layer_norm, only_float32},
      {"InstanceNormalization", 3, like_input, instance_norm, only_float32},
      {"GroupNormalization", 3, like_input, group_norm, only_float32},
      {"BatchNormalization", 5, like_input, batch_norm, check_batch_norm},
      {"LpNormalization", 1, like_input, lp_norm},
      {"LRN", 1, like_input, local_response_norm, only_float32},
      {"com.microsoft::EmbedLayerNormalization", 1, embedded, embed_layer_norm, check_embedding, 3},
      {"com.microsoft::SkipLayerNormalization", 3, like_input, nullptr, only_float32, 4},
      {"com.microsoft::MultiHeadAttention", 1, same_rank, nullptr, only_float32},
  };
}

}  // namespace ferry::cpu::dense
