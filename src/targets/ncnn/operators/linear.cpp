// Matrix products.
#include "targets/ncnn/operators/linear.h"

#include <fmt/format.h>

#include <algorithm>

#include "targets/ncnn/operators/quantization.h"

namespace ferry::ncnn {
namespace {

std::optional<Linear> match_product(const Node& node, const Context& context) {
  const Tensor* matrix = context.constant(node.input(1));
  if (!matrix || matrix->shape().size() != 2 || matrix->size() == 0 ||
      node.get_int("transA", 0) != 0 || node.input(0)->rank() < 1) {
    return std::nullopt;
  }
  Linear linear{node.input(0), node.input(1), as_floats(*matrix), node.get_int("transB", 0) != 0};
  if (const float alpha = node.get_float("alpha", 1); alpha != 1) {
    linear.scale.assign(linear.outputs(), alpha);
  }
  if (!node.input(2)) return linear;
  const Tensor* addend = context.constant(node.input(2));
  const auto bias = addend ? along_last_axis(*addend, *node.output()) : std::nullopt;
  if (!bias) return std::nullopt;
  for (const float each : *bias) linear.bias.push_back(each * node.get_float("beta", 1));
  return linear;
}

Array add_linear(const Linear& linear, const Dims& shape, Context& context) {
  const Array x = context.array(*linear.input);
  const Dim rows = product(part(x.shape, 0, x.rank() - 1));
  const std::int64_t outputs = linear.outputs();
  const std::int64_t depth = linear.depth();
  const bool has_bias = !linear.bias.empty();

  // Gemm is up to three times as fast on many rows, but cannot take the model's int8 scales.
  if (rows == 1 || is_int8(*linear.input, *linear.weight, context)) {
    const auto matrix = [&](const Dim& width) {
      return rows == 1 ? Dims{width} : Dims{rows, width};
    };
    return add_weighted(
        {"InnerProduct",
         {inner_product::has_bias(has_bias), inner_product::weight_count(outputs * depth)},
         linear.filters(0, outputs),
         outputs,
         linear.bias,
         linear.input,
         linear.weight},
        stored_as(x, matrix(depth)), matrix(outputs), shape, context);
  }
  const bool is_scaled = !linear.scale.empty();
  Weights weights = {
      {is_scaled ? linear.filters(0, outputs) : linear.matrix, Weight::Kind::tagged}};
  if (has_bias) weights.push_back({tensor_of(linear.bias), Weight::Kind::tagged_float32});
  return add_layer("Gemm", {stored_as(x, {rows, depth})}, {rows, outputs}, shape,
                   {gemm::transposes_b(is_scaled || linear.is_by_output), gemm::constant_b(true),
                    gemm::constant_c(true), gemm::columns(outputs), gemm::depth(depth),
                    gemm::bias(has_bias ? gemm::Bias::per_column : gemm::Bias::none)},
                   std::move(weights));
}

Array general_product(const Node& node, Context& context) {
  const auto factor = [&](std::size_t index, std::string_view flag) {
    const Array x = context.input(node, index);
    if (x.rank() == 0) throw Unsupported("a factor has no axes", "fix the model");
    return node.get_int(flag, 0) != 0 && x.rank() == 2 ? transpose(x, {1, 0}) : x;
  };
  const Array result =
      matmul(factor(0, "transA"), factor(1, "transB")) * node.get_float("alpha", 1);
  return node.input(2) ? result + context.input(node, 2) * node.get_float("beta", 1) : result;
}

/// An operand of Einsum, with a letter for each axis.
struct Lettered {
  Array array;
  std::string letters;

  std::string letters_where(const std::function<bool(char)>& is_wanted) const {
    std::string found;
    std::ranges::copy_if(letters, std::back_inserter(found), is_wanted);
    return found;
  }

  Dims sizes(std::string_view some) const {
    Dims dims;
    for (const char letter : some) dims.push_back(array.shape[letters.find(letter)]);
    return dims;
  }

  /// With the axes in this order, and summed over the others.
  Array arranged(const std::string& order) const {
    const std::string rest = letters_where([&](char x) { return order.find(x) == order.npos; });
    Ints summed, permutation;
    for (const char letter : rest) summed.push_back(static_cast<int>(letters.find(letter)));
    for (const char letter : order) permutation.push_back(static_cast<int>(letters.find(letter)));
    permutation.insert(permutation.end(), summed.begin(), summed.end());
    return reshape(transpose(reduce(reduction::Type::sum, array, summed), permutation),
                   sizes(order));
  }
};

Array einsum(const Node& node, Context& context) {
  std::string equation = node.get_string("equation", "");
  std::erase(equation, ' ');
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  const auto refuse_equation = [&] {
    throw Unsupported(
        fmt::format("ferry lowers two operands with distinct letters and a \"->\", not \"{}\"",
                    equation),
        "write it with MatMul and Transpose");
  };
  if (node.inputs().size() != 2 || arrow == equation.npos || comma > arrow) refuse_equation();
  const Lettered a{context.input(node, 0), equation.substr(0, comma)};
  const Lettered b{context.input(node, 1), equation.substr(comma + 1, arrow - comma - 1)};
  const std::string kept = equation.substr(arrow + 2);
  const auto has = [](const std::string& letters, char x) {
    return std::ranges::count(letters, x);
  };
  for (const char x : a.letters + b.letters + kept) {
    const auto most = std::max(has(a.letters, x), has(b.letters, x));
    if (most != 1 || has(kept, x) > 1) refuse_equation();
  }
  if (std::ssize(a.letters) != a.array.rank() || std::ssize(b.letters) != b.array.rank()) {
    refuse_equation();
  }
  const std::string batch =
      a.letters_where([&](char x) { return has(b.letters, x) && has(kept, x); });
  const std::string depth =
      a.letters_where([&](char x) { return has(b.letters, x) && !has(kept, x); });
  const std::string rows =
      a.letters_where([&](char x) { return !has(b.letters, x) && has(kept, x); });
  const std::string columns =
      b.letters_where([&](char x) { return !has(a.letters, x) && has(kept, x); });
  const auto matrices = [&](const Lettered& x, const std::string& down, const std::string& across) {
    Dims shape = x.sizes(batch);
    shape.insert(shape.end(), {product(x.sizes(down)), product(x.sizes(across))});
    return reshape(x.arranged(batch + down + across), shape);
  };
  const Array result = matmul(matrices(a, rows, depth), matrices(b, depth, columns));
  Dims shape = part(result.shape, 0, std::ssize(batch));
  for (const Dims& more : {a.sizes(rows), b.sizes(columns)}) {
    shape.insert(shape.end(), more.begin(), more.end());
  }
  return Lettered{reshape(result, shape), batch + rows + columns}.arranged(kept);
}

std::optional<Linear> match_linear(const Value& value, const Context& context, int most_followers) {
  const Node* node = value.producer();
  if (!node || context.constant(&value)) return std::nullopt;
  if (node->is("MatMul") || node->is("Gemm")) return match_product(*node, context);

  const bool adds = node->is("Add");
  const auto split = split_constant(value, adds ? "Add" : "Mul", context);
  if (!split || !split->variable->only_user() || most_followers == 0) return std::nullopt;
  auto linear = match_linear(*split->variable, context, most_followers - 1);
  const auto numbers = linear ? along_last_axis(*split->constant, *split->variable) : std::nullopt;
  if (!numbers || (!adds && is_int8(*linear->input, *linear->weight, context))) return std::nullopt;
  if (adds) {
    linear->bias.resize(numbers->size(), 0);
    std::ranges::transform(linear->bias, *numbers, linear->bias.begin(), std::plus());
  } else {
    linear->scale.resize(numbers->size(), 1);
    std::ranges::transform(linear->scale, *numbers, linear->scale.begin(), std::multiplies());
    std::ranges::transform(linear->bias, *numbers, linear->bias.begin(), std::multiplies());
  }
  return linear;
}

}  // namespace

Tensor Linear::filters(std::int64_t first, std::int64_t count) const {
  const std::int64_t length = depth();
  const std::int64_t output_stride = is_by_output ? length : 1;
  const std::int64_t stride = is_by_output ? 1 : outputs();
  Tensor result(ElementType::float32, {count, length});
  const float* from = matrix.values<float>().data();
  float* to = result.values<float>().data();
  for (std::int64_t output = first; output < first + count; ++output) {
    const float factor = scale.empty() ? 1 : scale[output];
    for (std::int64_t k = 0; k < length; ++k)
      *to++ = factor * from[output * output_stride + k * stride];
  }
  return result;
}

std::optional<Linear> match_linear(const Value& value, const Context& context) {
  constexpr int most_followers = 3;
  return match_linear(value, context, most_followers);
}

std::optional<Array> lower_linear(const Node& node, Context& context) {
  const auto linear = match_linear(*node.output(), context);
  if (!linear) return std::nullopt;
  const Dims& shape = shape_of(*node.output());
  if (auto attention = lower_attention(*linear, shape, context)) return attention;
  return add_linear(*linear, shape, context);
}

Operators linear_operators() {
  return {
      {"Gemm, MatMul",
       "InnerProduct or Gemm, with the bias and scale that follow; MultiHeadAttention for a whole "
       "attention block; else MatMul",
       general_product},
      {"Einsum", "MatMul and Permute, for two operands", einsum},
  };
}

}  // namespace ferry::ncnn
