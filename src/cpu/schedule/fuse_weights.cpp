#include "cpu/schedule/fuse_weights.h"

#include <cmath>

#include "cpu/dense/arrays.h"
#include "ir/patterns/arithmetic.h"
#include "ir/tensors.h"

namespace ferry::cpu {
namespace {

using dense::Binary;
using ir::Node;

bool is_floats(const Tensor* tensor, std::int64_t count) {
  return tensor != nullptr && tensor->type() == ElementType::float32 &&
         dense::count(*tensor) == count;
}

/// The Conv with constant weights that makes a value, if only `reader` needs that.
Node* conv_before(const ir::Value& value, const Node& reader) {
  Node* conv = value.only_user() ? value.produced_by("Conv") : nullptr;
  const Tensor* weights =
      conv && &conv->graph() == &reader.graph() ? conv->constant_input(1) : nullptr;
  if (!weights || weights->type() != ElementType::float32 || dense::rank(*weights) < 3)
    return nullptr;
  return !conv->input(2) || is_floats(conv->constant_input(2), weights->shape()[0]) ? conv
                                                                                    : nullptr;
}

class ConvEdit {
 public:
  ConvEdit(Node& conv, ir::Rewriter& rewriter, const dense::Context& context)
      : conv_(conv),
        rewriter_(rewriter),
        context_(context),
        shape_(conv.constant_input(1)->shape()) {}

  std::int64_t channels() const { return shape_[0]; }

  bool varies_by_channel_alone(const Tensor& constant) const {
    if (constant.shape().size() > shape_.size()) return false;
    const std::size_t channel_axis = constant.shape().size() + 1 - shape_.size();
    return is_floats(&constant, 1) ||
           (is_floats(&constant, channels()) && channel_axis < constant.shape().size() &&
            constant.shape()[channel_axis] == channels());
  }

  /// To the Conv's result.
  void apply(Binary operation, const Tensor& constant) {
    const Tensor bias = conv_.input(2) ? flat(*conv_.constant_input(2))
                                       : context_.zeros(ElementType::float32, {channels()});
    set(2, binary(context_, operation, bias, flat(constant)));
    if (operation != Binary::multiply) return;
    const Tensor filters =
        dense::reshape(*conv_.constant_input(1), {channels(), dense::product(shape_, 1)});
    set(1, dense::reshape(binary(context_, operation, filters,
                                 dense::reshape(constant, {dense::count(constant), 1})),
                          shape_));
  }

 private:
  static Tensor flat(const Tensor& x) { return dense::reshape(x, {dense::count(x)}); }
  void set(std::size_t index, Tensor tensor) {
    rewriter_.set_input(conv_, index, rewriter_.constant(conv_, std::move(tensor)));
  }

  Node& conv_;
  ir::Rewriter& rewriter_;
  const dense::Context& context_;
  Shape shape_;
};

void fuse_batch_norm(Node& norm, ir::Rewriter& rewriter, const dense::Context& context) {
  Node* conv = conv_before(*norm.input(0), norm);
  if (conv == nullptr || norm.get_int("training_mode", 0) != 0) return;
  ConvEdit edit(*conv, rewriter, context);
  for (const std::size_t i : {1, 2, 3, 4}) {
    if (!is_floats(norm.constant_input(i), edit.channels())) return;
  }
  const auto list = [&](std::size_t i) {
    return dense::reshape(*norm.constant_input(i), {edit.channels()});
  };
  const Tensor deviation =
      map(context, list(4), [epsilon = norm.get_float("epsilon", 1e-5F)](double variance) {
        return std::sqrt(variance + epsilon);
      });
  edit.apply(Binary::subtract, list(3));
  edit.apply(Binary::multiply, binary(context, Binary::divide, list(1), deviation));
  edit.apply(Binary::add, list(2));
  rewriter.replace(*norm.output(), *conv->output());
}

void fuse_arithmetic(Node& node, ir::Rewriter& rewriter, const dense::Context& context) {
  const auto operands = with_constant(node);
  Node* conv = operands ? conv_before(*operands->variable, node) : nullptr;
  if (conv == nullptr) return;
  ConvEdit edit(*conv, rewriter, context);
  if (!edit.varies_by_channel_alone(*operands->constant)) return;
  edit.apply(node.is("Mul") ? Binary::multiply : Binary::add, *operands->constant);
  rewriter.replace(*node.output(), *conv->output());
}

void fuse_pad(Node& conv, ir::Rewriter& rewriter) {
  const Node* pad = conv.input(0)->produced_by("Pad");
  if (!pad || pad->input(3) || pad->get_string("mode", "constant") != "constant" ||
      pad->get_float("value", 0) != 0 || (pad->input(2) && ir::scalar_of(pad->input(2)) != 0) ||
      conv.get_string("auto_pad", "NOTSET") != "NOTSET") {
    return;
  }
  const ir::Ints added = pad->ints_from("pads", 1).value_or(ir::Ints());
  ir::Ints pads = conv.get_ints("pads", ir::Ints(4));
  const auto is_small = [](std::int64_t size) { return size >= 0 && size < 1 << 10; };
  if (conv.input(1)->rank() != 4 || added.size() != 8 || pads.size() != 4 ||
      !std::ranges::all_of(added, is_small) || added[0] + added[1] + added[4] + added[5] != 0)
    return;
  for (std::size_t i = 0; i < pads.size(); ++i) pads[i] += added[i / 2 * 4 + 2 + i % 2];
  rewriter.set_attribute(conv, "pads", pads);
  rewriter.set_input(conv, 0, pad->input(0));
}

}  // namespace

void fuse_weights(Node& node, ir::Rewriter& rewriter, const dense::Context& context) {
  if (node.is("BatchNormalization")) return fuse_batch_norm(node, rewriter, context);
  if (node.is("Mul") || node.is("Add")) return fuse_arithmetic(node, rewriter, context);
  if (node.is("Conv")) fuse_pad(node, rewriter);
}

}  // namespace ferry::cpu
