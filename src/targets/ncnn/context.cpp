// The Context, and what else the families of operators share.
#include <algorithm>
#include <cmath>

#include "analysis/onnx/standard.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/log.h"
#include "ir/tensors.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {

Array Context::array_or_indices(const Value& value) {
  if (const auto found = arrays_.find(&value); found != arrays_.end()) return found->second;
  const Tensor* tensor = constant(&value);
  if (!tensor) {
    throw Unsupported(fmt::format("\"{}\" is not a dense tensor of numbers", value.name()),
                      "store it as one");
  }
  return ncnn::constant(network_, as_floats(*tensor));
}

// No layer turns integers into floats, but a table of the numbers themselves does.
Array Context::array(const Value& value) {
  Array array = array_or_indices(value);
  const std::int64_t limit = network_.blobs[array.blob].index_limit;
  if (limit == 0) return array;
  const Dim count = product(array.shape);
  const Tensor numbers = *network_.blobs[count_up(network_, limit).blob].constant;
  return add_layer("Embed", {stored_as(array, {count})}, {count, 1}, array.shape,
                   {embed::width(1), embed::rows(limit), embed::weight_count(limit)},
                   {{numbers, Weight::Kind::tagged_float32}});
}

void Context::define(const Value& value, Array array) {
  Blob& blob = network_.blobs[array.blob];
  const bool is_new = blob.name.empty() && !blob.constant;
  if (value.rank() == array.rank()) {
    // Later nodes use inference's expression for a dynamic size, which may differ from ours.
    const auto dropped = array.rank() - std::ssize(blob.dims);
    if (is_new && dropped >= 0 && blob.dims == part(array.shape, dropped, array.rank())) {
      blob.dims = part(*value.shape(), dropped, array.rank());
    }
    array.shape = *value.shape();
  }
  if (is_new) blob.name = value.name();
  arrays_[&value] = std::move(array);
}

bool Context::fold(const Node& node) {
  constexpr std::int64_t most_elements = std::int64_t{1} << 29;
  if (node.is("Constant") && node.output()->constant()) return true;
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) {
    if (input && !constant(input)) return false;
    inputs.push_back(input ? *constant(input) : Tensor());
  }
  if (!analysis::is_deterministic(node) || !node.subgraphs().empty()) return false;
  for (const Value* output : node.outputs()) {
    if (output && output->shape() && product(*output->shape()).is_at_least(most_elements)) {
      return false;
    }
  }
  try {
    const std::vector<Tensor> results = evaluator.evaluate(node, inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (node.output(i)) folded_[node.output(i)] = results[i];
    }
    return true;
  } catch (const Error& error) {
    log::detail(error.what());
    return false;
  }
}

const Tensor* Context::constant(const Value* value) const {
  if (!value) return nullptr;
  const auto found = folded_.find(value);
  return found == folded_.end() ? value->constant() : &found->second;
}

std::optional<float> Context::scalar(const Value* value) const {
  const Tensor* tensor = constant(value);
  return tensor && tensor->size() == 1 ? std::optional(floats_of(*tensor)[0]) : std::nullopt;
}

Tensor Context::weights(const Node& node, std::size_t index, std::string_view what) const {
  if (const Tensor* tensor = constant(node.input(index))) return as_floats(*tensor);
  throw Unsupported(fmt::format("ncnn needs its {} to be constant", what),
                    "export the model with that as a weight");
}

Floats floats_of(const Tensor& tensor) {
  const std::vector<double> numbers = to_doubles(tensor);
  return {numbers.begin(), numbers.end()};
}

Tensor as_floats(const Tensor& tensor) {
  if (tensor.type() == ElementType::float32) return tensor;
  return ir::reshaped(tensor_of(floats_of(tensor)), tensor.shape());
}

const Dims& shape_of(const Value& value) {
  if (!value.shape()) refuse_dynamic("its shape");
  return *value.shape();
}

int axis_of(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw Unsupported(fmt::format("it names axis {} of {}", axis, rank), "fix the model");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints constant_list(const Node& node, std::string_view name, std::size_t index, Ints otherwise) {
  auto list = node.ints_from(name, index, std::move(otherwise));
  if (!list) refuse_dynamic(fmt::format("its list of {}", name));
  return std::move(*list);
}

bool is_reshaping(const Node& node) {
  return node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") || node.is("Unsqueeze") ||
         node.is("Identity");
}

std::optional<WithConstant> split_constant(const Value& value, std::string_view op,
                                           const Context& context) {
  const Node* node = value.produced_by(op);
  if (!node || context.constant(&value)) return std::nullopt;
  if (const Tensor* second = context.constant(node->input(1))) return {{node->input(0), second}};
  const Tensor* first = context.constant(node->input(0));
  if (first && (op == "Add" || op == "Mul")) return {{node->input(1), first}};
  return std::nullopt;
}

std::optional<Floats> along_last_axis(const Tensor& constant, const Value& variable) {
  const auto width = variable.dim(-1).number();
  if (!width || std::ssize(constant.shape()) > variable.rank()) return std::nullopt;
  if (constant.size() == 1) return Floats(*width, floats_of(constant)[0]);
  if (constant.shape().back() != *width || std::cmp_not_equal(constant.size(), *width)) {
    return std::nullopt;
  }
  return floats_of(constant);
}

}  // namespace ferry::ncnn
