#include "targets/ncnn/array.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ir/polynomial.h"

namespace ferry::ncnn {
namespace {

constexpr std::size_t most_dims = 4;

/// ncnn's letter for each of that many dims.
std::string_view axis_letters(std::size_t count) {
  return count == most_dims ? "cdhw" : std::string_view("chw").substr(3 - count);
}

IntKey extent_key(char letter) {
  return letter == 'w'   ? extent::w
         : letter == 'h' ? extent::h
         : letter == 'd' ? extent::d
                         : extent::c;
}

/// "1h" for the h of the second input, if that has this size.
std::string name_of_size(const Dim& size, const Arrays& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Dims& dims = inputs[i].stored();
    const auto found = std::ranges::find(dims, size);
    if (found == dims.end()) continue;
    return fmt::format("{}{}", i, axis_letters(dims.size())[found - dims.begin()]);
  }
  return {};
}

std::string call(std::string_view function, const std::string& a, const std::string& b) {
  return a.empty() ? b : fmt::format("{}({},{})", function, a, b);
}

std::string expression_of(const Dim& size, Arrays& inputs) {
  using ir::Algebra;
  using Kind = ir::Atom::Kind;
  if (size.is_number()) return describe(size);
  if (!size.is_known()) refuse_dynamic("a size");
  if (std::string name = name_of_size(size, inputs); !name.empty()) return name;

  const ir::Atom* atom = Algebra::as_atom(size);
  std::string text;
  if (!atom) {
    for (const ir::Term& term : Algebra::terms(size)) {
      const bool is_bare = term.coefficient == 1 && !term.factors.empty();
      std::string factors = is_bare ? "" : std::to_string(term.coefficient);
      for (const auto& factor : term.factors) {
        factors = call("*", factors, expression_of(Algebra::from_atom(*factor), inputs));
      }
      text = call("+", text, factors);
    }
  } else if (atom->kind != Kind::symbol) {
    const char* function = atom->kind == Kind::quotient  ? "//"
                           : atom->kind == Kind::minimum ? "min"
                                                         : "max";
    for (const Dim& operand : atom->operands) {
      text = call(function, text, expression_of(operand, inputs));
    }
  } else {
    Network& network = *inputs[0].network;
    const auto first = std::ranges::find_if(
        network.blobs, [&](const Blob& blob) { return std::ranges::count(blob.dims, size) > 0; });
    if (first == network.blobs.end()) refuse_dynamic("the size " + describe(size));
    inputs.push_back({&network, static_cast<BlobId>(first - network.blobs.begin()), first->dims});
    text = name_of_size(size, inputs);
  }
  return text;
}

/// Without an expression where that will do, since those need a newer ncnn.
Settings reshape_settings(const Dims& dims, Arrays& inputs) {
  const Dims from = inputs[0].stored();
  Settings settings;
  int remaining = 0;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const char letter = axis_letters(dims.size())[i];
    const std::size_t old_place = axis_letters(from.size()).find(letter);
    const bool is_copied = old_place < from.size() && from[old_place] == dims[i];
    const std::int64_t size =
        dims[i].number().value_or(is_copied ? extent::copied : extent::remaining);
    remaining += size == extent::remaining ? 1 : 0;
    settings.insert(settings.begin(), extent_key(letter)(size));
  }
  if (remaining <= 1) return settings;
  return {extent::expression(size_expression({dims.rbegin(), dims.rend()}, inputs))};
}

void check_not_empty(const Dims& dims) {
  if (std::ranges::count(dims, Dim(0)) == 0) return;
  throw Unsupported("ncnn has no empty tensors, and one is " + describe(dims),
                    "take the empty branch out of the model");
}

}  // namespace

void refuse_dynamic(std::string_view what) {
  throw Unsupported(fmt::format("{} is not known until the model runs", what),
                    "fix the inputs' sizes with --shape, as in NAME:1,3,224,224");
}

std::int64_t fixed(const Dim& size, std::string_view what) {
  if (!size.is_number()) refuse_dynamic(what);
  return size.number().value_or(0);
}

std::optional<float> Array::scalar() const {
  const std::optional<Tensor>& tensor = network->blobs[blob].constant;
  return tensor && tensor->size() == 1 ? std::optional(tensor->values<float>()[0]) : std::nullopt;
}

Tensor tensor_of(const Floats& numbers) {
  Tensor tensor(ElementType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, tensor.values<float>().begin());
  return tensor;
}

Dims part(const Dims& dims, std::int64_t begin, std::int64_t end) {
  return {dims.begin() + begin, dims.begin() + end};
}

Dims replaced(Dims dims, int axis, Dim size) {
  dims[axis] = std::move(size);
  return dims;
}

Dims plain_dims(const Dims& shape) {
  Dims dims(std::ranges::find_if(shape, [](const Dim& size) { return size != 1; }), shape.end());
  if (dims.empty()) return {1};
  for (; dims.size() > most_dims; dims.erase(dims.begin())) dims[1] = dims[0] * dims[1];
  return dims;
}

Settings extent_settings(const Dims& dims) {
  Settings settings;
  for (std::size_t i = dims.size(); i-- > 0;) {
    const auto size = dims[i].number();
    if (size) settings.push_back(extent_key(axis_letters(dims.size())[i])(*size));
  }
  return settings;
}

Array constant(Network& network, const Tensor& floats) {
  const Dims shape = ir::to_dims(floats.shape());
  return {&network, network.add_blob({.dims = plain_dims(shape), .constant = floats}), shape};
}

Array reshape(Array array, Dims shape) {
  array.shape = std::move(shape);
  return array;
}

Array stored_as(const Array& array, const Dims& dims) {
  Network& network = *array.network;
  Blob& blob = network.blobs[array.blob];
  if (blob.dims == dims) return array;
  if (blob.constant && to_numbers(dims)) {
    return {&network, network.add_blob({.dims = dims, .constant = blob.constant}), array.shape};
  }
  for (const BlobId other : blob.reshapes) {
    if (network.blobs[other].dims == dims) return {&network, other, array.shape};
  }
  Arrays inputs = {array};
  Settings settings = reshape_settings(dims, inputs);
  Array result = add_layer("Reshape", inputs, dims, array.shape, std::move(settings));
  network.blobs[result.blob].index_limit = blob.index_limit;
  blob.reshapes.push_back(result.blob);
  return result;
}

AxisView view_along(const Array& array, int axis) {
  const Dim outer = product(part(array.shape, 0, axis));
  const Dim& size = array.shape[axis];
  for (const Dims& dims : {array.stored(), plain_dims(array.shape)}) {
    for (int place = 0; place < std::ssize(dims); ++place) {
      if (dims[place] == size && product(part(dims, 0, place)) == outer) {
        return {stored_as(array, dims), place};
      }
    }
  }
  const Dim inner = product(part(array.shape, axis + 1, array.rank()));
  if (outer == 1) return {stored_as(array, {size, inner}), 0};
  return {stored_as(array, {outer, size, inner}), 1};
}

Array add_layer(std::string type, const Arrays& inputs, Dims dims, Dims shape, Settings settings,
                Weights weights) {
  check_not_empty(dims);
  Network& network = *inputs[0].network;
  Layer layer{
      .type = std::move(type), .settings = std::move(settings), .weights = std::move(weights)};
  for (const Array& input : inputs) {
    Blob& blob = network.blobs[input.blob];
    if (blob.constant && !blob.is_made) {
      check_not_empty(blob.dims);
      network.layers.push_back({.type = "MemoryData",
                                .outputs = {input.blob},
                                .settings = extent_settings(blob.dims),
                                .weights = {{*blob.constant}}});
      blob.is_made = true;
    }
    layer.inputs.push_back(input.blob);
  }
  const BlobId output = network.add_blob({.dims = std::move(dims)});
  layer.outputs.push_back(output);
  network.layers.push_back(std::move(layer));
  return {&network, output, std::move(shape)};
}

Array apply(std::string type, const Array& input, Settings settings, Weights weights) {
  return add_layer(std::move(type), {input}, input.stored(), input.shape, std::move(settings),
                   std::move(weights));
}

std::string size_expression(const Dims& sizes, Arrays& inputs) {
  constexpr std::size_t most_characters = 250, most_inputs = 10;
  std::string text;
  for (const Dim& size : sizes) text += (text.empty() ? "" : ",") + expression_of(size, inputs);
  if (text.size() > most_characters || inputs.size() > most_inputs) refuse_dynamic(describe(sizes));
  return text;
}

}  // namespace ferry::ncnn
