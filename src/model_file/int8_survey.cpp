#include "model_file/int8_survey.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <vector>

#include "ferry/tensor.h"
#include "model_file/onnx_fields.h"
#include "model_file/wire.h"
#include "model_file/wire_writer.h"
#include "os/mapped_file.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
namespace number = onnx_field;
using Names = std::vector<std::string>;

constexpr auto int8 = static_cast<std::int64_t>(ElementType::int8);

/// Which inputs of an operator are what. The first is the activation.
struct Product {
  std::string_view op;
  std::size_t activation_zero, weight, weight_zero;
  std::size_t zeros_like = 0;  ///< If not 0, it wants a zero point for each element of this input.
};

constexpr auto products = std::to_array<Product>({
    {"MatMulInteger", 2, 1, 3},
    {"ConvInteger", 2, 1, 3},
    {"QLinearMatMul", 2, 3, 5},
    {"QLinearConv", 2, 3, 5},
    {"QGemm", 2, 3, 5},
    {"MatMulIntegerToFloat", 4, 1, 5, 3},
    {"QAttention", 6, 1, 7, 4},
    {"DynamicQuantizeMatMul", 0, 1, 3, 2},
    {"DynamicQuantizeLSTM", 0, 1, 9},
    {"DynamicQuantizeLSTM", 0, 2, 11},
});

Names texts_of(Bytes message, std::uint64_t wanted) {
  Names texts;
  for (Fields each(message); each.next();) {
    if (each.number() == wanted) texts.emplace_back(each.text());
  }
  return texts;
}

Bytes attribute_of(Bytes node, std::string_view name) {
  for (Fields each(node); each.next();) {
    if (each.number() == number::node::attribute &&
        as_text(field_of(each.bytes(), number::attribute::name)) == name) {
      return each.bytes();
    }
  }
  return {};
}

/// In raw_data, in int32_data, or in another file.
bool is_wide(Bytes tensor, const fs::path& folder) {
  std::map<std::string_view, std::string> external;
  std::vector<std::int64_t> numbers;
  for (Fields each(tensor); each.next();) {
    if (each.number() == number::tensor::int32s) append_integers(each, numbers);
    if (each.number() != number::tensor::external) continue;
    external[as_text(field_of(each.bytes(), number::entry::key))] =
        as_text(field_of(each.bytes(), number::entry::value));
  }
  if (integer_of(tensor, number::tensor::location) == 0) {
    const std::vector<std::uint8_t> listed(numbers.begin(), numbers.end());
    return has_wide_elements(listed) || has_wide_elements(field_of(tensor, number::tensor::raw));
  }
  const MappedFile file(folder / external["location"]);
  const std::string_view all = as_text(file.bytes());
  const std::size_t offset = std::strtoull(external["offset"].c_str(), nullptr, 10);
  const std::size_t length = std::strtoull(external["length"].c_str(), nullptr, 10);
  return has_wide_elements(
      as_bytes(all.substr(std::min(offset, all.size()), length > 0 ? length : all.npos)));
}

/// Writes the nodes that turn int8 operands into uint8 ones.
class Shifter {
 public:
  std::string shifted(const std::string& value) {
    const std::string sum = add("Add", {cast(value, ElementType::int32), offset()});
    return cast(sum, ElementType::uint8);
  }

  /// For a zero point that was left out.
  std::string shifted_zero(const std::string& shaped_like) {
    const std::string zero = cast(offset(), ElementType::uint8);
    return shaped_like.empty() ? zero : add("Expand", {zero, add("Shape", {shaped_like})});
  }

  /// Those written since the last call, as fields of a graph.
  std::string take_nodes() { return std::exchange(nodes_, {}); }

 private:
  std::string add(std::string_view op, const Names& inputs, const std::string& attribute = "") {
    std::string output = fmt::format("ferry/unsigned_{}", count_++);
    std::string node = field(number::node::op, op) + field(number::node::output, output);
    for (const std::string& input : inputs) node += field(number::node::input, input);
    if (!attribute.empty()) node += field(number::node::attribute, attribute);
    nodes_ += field(number::graph::node, node);
    return output;
  }

  static std::string attribute(std::string_view name, int holder, const auto& value) {
    return field(number::attribute::name, name) + field(holder, value) +
           field(number::attribute::type, holder - 1);
  }

  std::string cast(const std::string& value, ElementType type) {
    return add("Cast", {value},
               attribute("to", number::attribute::integer, static_cast<std::int64_t>(type)));
  }

  std::string offset() {
    const std::string tensor =
        field(number::tensor::type, static_cast<std::int64_t>(ElementType::int32)) +
        field(number::tensor::int32s, 128);
    return add("Constant", {}, attribute("value", number::attribute::tensor, tensor));
  }

  std::string nodes_;
  int count_ = 0;
};

/// Follows which values are int8. Nothing is encoded unless it `rewrites`.
class Walk {
 public:
  Walk(fs::path folder, bool rewrites) : folder_(std::move(folder)), rewrites_(rewrites) {}

  std::string visit_model(Bytes model) {
    for (Fields each(model); each.next();) {
      const auto domain = [&] { return as_text(field_of(each.bytes(), number::opset::domain)); };
      if (each.number() == number::model::opset && (domain().empty() || domain() == "ai.onnx")) {
        opset_ = integer_of(each.bytes(), number::opset::version);
      }
      // The types in a function's body depend on its caller.
      survey.has_wide_tensors |= each.number() == number::model::function;
    }
    return replacing(model, number::model::graph, &Walk::visit_graph);
  }

  Int8Survey survey;

 private:
  /// The message, with each field of that number replaced by what `visit` makes of it.
  std::string replacing(Bytes message, int wanted, std::string (Walk::*visit)(Bytes)) {
    std::string result;
    for (Fields each(message); each.next();) {
      if (std::cmp_equal(each.number(), wanted)) {
        result += field(wanted, (this->*visit)(each.bytes()));
      } else if (rewrites_) {
        result += as_text(each.encoded());
      }
    }
    return result;
  }

  std::string visit_attribute(Bytes attribute) {
    return replacing(attribute, number::attribute::graph, &Walk::visit_graph);
  }

  std::string visit_graph(Bytes graph) {
    for (Fields each(graph); each.next();) {
      if (each.number() != number::graph::initializer) continue;
      note_constant(as_text(field_of(each.bytes(), number::tensor::name)), each.bytes());
    }
    for (Fields each(graph); each.next();) {
      if (each.number() != number::graph::input) continue;
      const Bytes type = field_of(each.bytes(), number::value_info::type);
      if (integer_of(field_of(type, number::type::tensor), number::tensor_type::element) == int8) {
        note_computed(as_text(field_of(each.bytes(), number::value_info::name)));
      }
    }
    std::string result;
    for (Fields each(graph); each.next();) {
      if (each.number() == number::graph::node) {
        const std::string node = visit_node(each.bytes());
        if (rewrites_) result += shifter_.take_nodes() + field(number::graph::node, node);
      } else if (rewrites_) {
        result += as_text(each.encoded());
      }
    }
    return result;
  }

  std::string visit_node(Bytes node) {
    const std::string whole = replacing(node, number::node::attribute, &Walk::visit_attribute);
    const std::string_view op = as_text(field_of(node, number::node::op));
    Names inputs = texts_of(node, number::node::input);
    note_outputs(node, op, inputs);
    for (const Product& product : products) {
      if (product.op == op) visit_product(product, inputs);
    }
    if (!rewrites_) return {};
    std::string result = without_field(whole, number::node::input);
    for (const std::string& input : inputs) result += field(number::node::input, input);
    return result;
  }

  void visit_product(const Product& product, Names& inputs) {
    if (is_int8(inputs, 0) || is_int8(inputs, product.activation_zero)) return;
    if (!is_int8(inputs, product.weight) && !is_int8(inputs, product.weight_zero)) return;
    const auto weight = is_constant_.find(inputs[product.weight]);
    survey.has_mixed_products = true;
    survey.needs_rewriting |= weight == is_constant_.end() || !weight->second ||
                              (product.op == "QLinearMatMul" && opset_ >= 21);
    if (!rewrites_) return;
    inputs.resize(std::max(inputs.size(), product.weight_zero + 1));
    inputs[product.weight] = shifter_.shifted(inputs[product.weight]);
    std::string& zero = inputs[product.weight_zero];
    zero = zero.empty()
               ? shifter_.shifted_zero(product.zeros_like ? inputs[product.zeros_like] : "")
               : shifter_.shifted(zero);
  }

  void note_outputs(Bytes node, std::string_view op, const Names& inputs) {
    static constexpr auto movers = std::to_array<std::string_view>(
        {"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split",
         "Squeeze", "Tile", "Transpose", "Unsqueeze"});
    const auto says_int8 = [&](std::string_view name) {
      return integer_of(attribute_of(node, name), number::attribute::integer) == int8;
    };
    for (const std::string& output : texts_of(node, number::node::output)) {
      if (op == "Constant") {
        note_constant(output, field_of(attribute_of(node, "value"), number::attribute::tensor));
      } else if (op == "QuantizeLinear" ? is_int8(inputs, 2) || says_int8("output_dtype")
                                        : op == "Cast" && says_int8("to")) {
        note_computed(output);
      } else if (is_int8(inputs, 0) && std::ranges::count(movers, op) > 0) {
        is_constant_[output] = false;
      }
    }
  }

  void note_constant(std::string_view name, Bytes tensor) {
    if (integer_of(tensor, number::tensor::type) != int8) return;
    is_constant_[std::string(name)] = true;
    if (!rewrites_ && !survey.has_wide_tensors) survey.has_wide_tensors = is_wide(tensor, folder_);
  }

  /// An input that is also an initializer is not constant either.
  void note_computed(std::string_view name) {
    is_constant_[std::string(name)] = false;
    survey.has_wide_tensors = true;
  }

  bool is_int8(const Names& inputs, std::size_t index) const {
    return index < inputs.size() && is_constant_.contains(inputs[index]);
  }

  const fs::path folder_;
  const bool rewrites_;
  std::int64_t opset_ = 0;
  std::map<std::string, bool> is_constant_;  // Of the values that are int8.
  Shifter shifter_;
};

}  // namespace

bool has_wide_elements(Bytes int8_elements) {
  return std::ranges::any_of(int8_elements, [](std::uint8_t byte) {
    return std::abs(static_cast<std::int8_t>(byte)) > 64;
  });
}

Int8Survey survey_int8(Bytes model, const fs::path& folder) {
  Walk walk(folder, /*rewrites=*/false);
  walk.visit_model(model);
  return walk.survey;
}

std::string without_mixed_products(Bytes model) {
  return Walk({}, /*rewrites=*/true).visit_model(model);
}

}  // namespace ferry
