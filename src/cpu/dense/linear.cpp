// Products of two tensors that are both computed: MatMul, MatMulInteger, Gemm and Einsum.
#include <map>

#include "cpu/dense/integer_products.h"
#include "cpu/dense/operator.h"
#include "cpu/kernels/transpose.h"

namespace ferry::cpu::dense {
namespace {

Shape leading(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape extended(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

/// If that is a weight, it is packed only once.
Tensor by_second_input(const Call& call, const Tensor& a, const Tensor& b, bool is_transposed) {
  if (a.type() != ElementType::float32) return matmul(call.context, a, b, is_transposed);
  return call.derived({1}, [&] { return PackedMatrices(call.context, b, is_transposed); })
      ->multiply(call.context, a);
}

Tensor matrix_product(Call& call) {
  const bool is_integer = call.node.is("MatMulInteger");
  const auto operand = [&](std::size_t index) {
    const Tensor& x = call.with_rank(index, 1, INT32_MAX);
    return is_integer ? centred(call, index, index + 2, index == 0 ? 1 : 0) : x;
  };
  const Tensor a = operand(0);
  const Tensor b = operand(1);
  const Tensor left = rank(a) > 1 ? a : reshape(a, {1, count(a)});
  const Tensor right = rank(b) > 1 ? b : reshape(b, {count(b), 1});
  const Tensor y = is_integer ? integer_matmul(call.context, left, right)
                              : by_second_input(call, left, right, false);
  Shape shape = y.shape();
  if (rank(a) == 1) shape.erase(shape.end() - 2);
  if (rank(b) == 1) shape.pop_back();
  return reshape(y, shape);
}

Form product_form(const Node& node, std::size_t /*output*/) {
  const std::optional<Index> a = node.input(0)->rank();
  const std::optional<Index> b = node.input(1)->rank();
  return {
      node.is("MatMulInteger") ? ElementType::int32 : node.input(0)->type(),
      a && b ? std::optional(std::max({*a, *b, Index{2}}) - (a == 1) - (b == 1)) : std::nullopt};
}

Tensor gemm(Call& call) {
  const Context& context = call.context;
  const auto scaled = [&](const Tensor& x, const char* name) {
    const float factor = call.node.get_float(name, 1);
    return factor == 1 ? x
                       : binary(context, Binary::multiply, x, scalar(context, factor, x.type()));
  };
  const Tensor& a = call.with_rank(0, 2, 2);
  Tensor y = scaled(by_second_input(call, call.flag("transA") ? permute(context, a, {1, 0}) : a,
                                    call.with_rank(1, 2, 2), call.flag("transB")),
                    "alpha");
  if (!call.has(2) || call.node.get_float("beta", 1) == 0) return y;
  return reshape(binary(context, Binary::add, y, scaled(call[2], "beta")), y.shape());
}

/// An operand of Einsum, with a different letter for each axis.
struct Term {
  Tensor tensor;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  Index size(char letter) const { return has(letter) ? tensor.shape()[letters.find(letter)] : 1; }
  Shape sizes(const std::string& some) const {
    Shape shape;
    for (const char letter : some) shape.push_back(size(letter));
    return shape;
  }
  /// Sums over the letters that are not wanted, and puts the others in that order.
  Tensor arranged(const Context& context, const std::string& wanted) const {
    Shape order, dropped;
    for (const char letter : wanted) {
      if (has(letter)) order.push_back(static_cast<Index>(letters.find(letter)));
    }
    for (Index axis = 0; axis < std::ssize(letters); ++axis) {
      if (wanted.find(letters[axis]) == std::string::npos) dropped.push_back(axis);
    }
    return reshape(
        permute(context, reduce(context, Binary::add, tensor, dropped), extended(order, dropped)),
        sizes(wanted));
  }
};

/// The axes of an ellipsis get the codes from 1 up, counted from the last.
std::string spelled_out(std::string letters, Index dotted) {
  const std::size_t dots = letters.find("...");
  if (dots == std::string::npos) return letters;
  letters.erase(dots, 3);
  for (char code = 1; code <= std::min<Index>(dotted, ' ' - 1); ++code)
    letters.insert(dots, 1, code);
  return letters;
}

/// A letter that repeats takes the diagonal.
Term term_of(const Context& context, const Tensor& x, const std::string& letters) {
  if (std::ssize(letters) != rank(x)) refuse("its equation does not suit {}", describe(x));
  const Shape own = strides_of(x.shape());
  Term term;
  Shape shape, strides;
  for (Index axis = 0; axis < rank(x); ++axis) {
    if (!term.has(letters[axis])) {
      term.letters += letters[axis];
      shape.push_back(x.shape()[axis]);
      strides.push_back(0);
    }
    const std::size_t place = term.letters.find(letters[axis]);
    if (shape[place] != x.shape()[axis]) refuse("{} has no diagonal", describe(x));
    strides[place] += own[axis];
  }
  term.tensor = term.letters == letters ? x : strided(context, x, shape, strides);
  return term;
}

/// One batched product. `later` has the letters that must survive it.
Term contract(const Context& context, const Term& a, const Term& b, const std::string& later) {
  std::string batch, rows, columns, depth;
  const auto is_needed = [&](char letter) { return later.find(letter) != std::string::npos; };
  for (const char letter : a.letters) {
    if (b.has(letter))
      (is_needed(letter) || a.size(letter) != b.size(letter) ? batch : depth) += letter;
    if (!b.has(letter) && is_needed(letter)) rows += letter;
  }
  for (const char letter : b.letters) {
    if (!a.has(letter) && is_needed(letter)) columns += letter;
  }
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    return reshape(
        term.arranged(context, batch + down + across),
        extended(term.sizes(batch), {product(term.sizes(down)), product(term.sizes(across))}));
  };
  const Tensor y = matmul(context, matrices(a, rows, depth), matrices(b, depth, columns));
  return {reshape(y, extended(extended(leading(y.shape()), a.sizes(rows)), b.sizes(columns))),
          batch + rows + columns};
}

Tensor einsum(Call& call) {
  std::string equation = call.node.get_string("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ',';
  std::vector<Term> terms;
  std::map<char, int> counts;
  Index most_dotted = 0;
  for (; !rest.empty(); rest.erase(0, rest.find(',') + 1)) {
    const std::string stated = rest.substr(0, rest.find(','));
    const Tensor& x = call[terms.size()];
    const Index dotted =
        stated.find("...") != std::string::npos ? rank(x) - std::ssize(stated) + 3 : 0;
    most_dotted = std::max(most_dotted, dotted);
    for (const char letter : stated) ++counts[letter];
    terms.push_back(term_of(call.context, x, spelled_out(stated, dotted)));
  }
  std::string output = arrow != std::string::npos ? equation.substr(arrow + 2) : "...";
  for (const auto& [letter, uses] : counts) {
    if (arrow == std::string::npos && uses == 1) output += letter;
  }
  output = spelled_out(output, most_dotted);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    std::string later = output;
    for (std::size_t j = i + 1; j < terms.size(); ++j) later += terms[j].letters;
    terms[0] = contract(call.context, terms[0], terms[i], later);
  }
  return terms[0].arranged(call.context, output);
}

Form einsum_form(const Node& node, std::size_t /*output*/) {
  std::string equation = node.get_string("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos || equation.find('.', arrow) != std::string::npos)
    return {node.input(0)->type()};
  return {node.input(0)->type(), equation.size() - arrow - 2};
}

}  // namespace

PackedMatrices::PackedMatrices(const Context& context, const Tensor& b, bool is_transposed)
    : batch_(leading(b.shape())),
      depth_(b.shape().end()[is_transposed ? -1 : -2]),
      columns_(b.shape().end()[is_transposed ? -2 : -1]) {
  const Machine& machine = context.machine();
  const Index padded = machine.padded(columns_);
  const Index nr = machine.tile.nr();
  const Index panels = divide_up(columns_, nr);
  const float* elements = b.values<float>().data();
  panels_ = context.make(ElementType::float32, {product(batch_), padded, depth_});
  context.for_ranges(product(batch_) * panels, depth_ * nr, [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index first = task % panels * nr;
      const Index used = std::min(nr, columns_ - first);
      const Index step = machine.padded(used);
      const float* from = elements + task / panels * depth_ * columns_;
      float* to = data(panels_) + (task / panels * padded + first) * depth_;
      if (used < step) std::fill_n(to, step * depth_, 0.0F);
      if (is_transposed)
        transpose(machine.cpu.isa, used, depth_, from + first * depth_, depth_, to, step);
      for (Index k = 0; !is_transposed && k < depth_; ++k)
        std::copy_n(from + k * columns_ + first, used, to + k * step);
    }
  });
}

Tensor PackedMatrices::multiply(const Context& context, const Tensor& a, bool backwards) const {
  if (a.shape().back() != depth_)
    refuse("{} cannot be multiplied by a matrix of {} rows", describe(a), depth_);
  const Shape batch = broadcast_shape(leading(a.shape()), batch_);
  const Shape shape = extended(batch, {a.shape().end()[-2], columns_});
  if (depth_ == 0 || product(shape) == 0) return context.zeros(ElementType::float32, shape);
  // With one right side, all the rows of `a` are one matrix.
  const Index matrices = product(batch_) == 1 ? 1 : product(batch);
  const Index rows = product(shape) / columns_ / matrices;
  Tensor y = context.make(ElementType::float32, shape);
  const Shape steps = strides_of(batch);
  const auto source = [&](const Shape& strides, Index matrix) {
    Index place = 0;
    for (std::size_t axis = 0; axis < batch.size(); ++axis)
      place += matrix / steps[axis] % batch[axis] * strides[axis];
    return place;
  };
  const Shape a_strides = broadcast_strides(leading(a.shape()), batch);
  const Shape b_strides = broadcast_strides(batch_, batch);

  const Machine& machine = context.machine();
  const Index nr = machine.tile.nr();
  const Index block = std::min(rows, 16 * machine.tile.mr);
  const Index blocks = divide_up(rows, block);
  const Index panels = divide_up(columns_, nr);
  const float* elements = a.values<float>().data();
  context.for_ranges(
      matrices * blocks * panels, 1 + std::max<Index>(block, 8) * nr * depth_ / 16,
      [&](Range tasks) {
        const FlushDenormals flush;
        std::vector<const float*> table(block);
        std::vector<float> ragged;  // For a panel that does not end on a whole vector.
        for (Index done = 0; done < tasks.size(); ++done) {
          const Index task = backwards ? tasks.end - 1 - done : tasks.begin + done;
          const Index matrix = task / panels / blocks;
          const Index row = task / panels % blocks * block;
          const Index first = task % panels * nr;
          const Index used = std::min(nr, columns_ - first);
          const Index height = std::min(block, rows - row);
          const bool is_whole = machine.padded(used) == used;
          if (!is_whole) ragged.resize(block * nr);
          for (Index i = 0; i < height; ++i)
            table[i] = elements + (source(a_strides, matrix) * rows + row + i) * depth_;
          float* to = data(y) + (matrix * rows + row) * columns_ + first;
          machine.f32->gemm(
              {.rows = height,
               .vectors = divide_up(used, machine.tile.lanes),
               .depth = depth_,
               .a = table.data(),
               .b = data(panels_) +
                    (source(b_strides, matrix) * machine.padded(columns_) + first) * depth_,
               .c = is_whole ? to : ragged.data(),
               .c_stride = is_whole ? columns_ : nr});
          for (Index i = 0; !is_whole && i < height; ++i)
            std::copy_n(&ragged[i * nr], used, to + i * columns_);
        }
      });
  return y;
}

Tensor matmul(const Context& context, const Tensor& a, const Tensor& b, bool b_is_transposed) {
  if (a.type() == ElementType::float32)
    return PackedMatrices(context, b, b_is_transposed).multiply(context, a);
  const Shape& sizes = b.shape();
  if (a.shape().back() != sizes.end()[b_is_transposed ? -1 : -2])
    refuse("{} cannot be multiplied by {}", describe(a), describe(b));
  Shape left = a.shape();
  left.insert(left.end() - b_is_transposed, 1);
  const Tensor products =
      binary(context, Binary::multiply, reshape(a, left),
             reshape(b, extended(leading(sizes), {1, sizes.end()[-2], sizes.back()})));
  const Tensor sums = reduce(context, Binary::add, products, {b_is_transposed ? -1 : -2});
  return reshape(sums, extended(leading(sums.shape()), {sizes.end()[b_is_transposed ? -2 : -1]}));
}

Operators linear_operators() {
  return {
      {"MatMul", 2, product_form, matrix_product},
      {"MatMulInteger", 2, product_form, matrix_product},
      {"Gemm", 2, [](const Node& node, std::size_t) { return Form{node.input(0)->type(), 2}; },
       gemm},
      {"Einsum", 1, einsum_form, einsum},
  };
}

}  // namespace ferry::cpu::dense
