#include "model_file/wire_origins.h"

#include <algorithm>
#include <cstring>

#include "base/tensor.h"
#include "model_file/onnx_fields.h"
#include "model_file/wire.h"

namespace ferry {
namespace {

namespace field = onnx_field;

std::optional<Tensor> constant_in(Bytes tensor) {
  if (tensor.size() > 2 * most_constant_bytes) return std::nullopt;
  Shape shape;
  std::string elements;
  for (Fields each(tensor); each.next();) {
    const auto number = each.number();
    if (number == field::tensor::dims) append_integers(each, shape);
    if (number == field::tensor::raw || number == field::tensor::floats ||
        number == field::tensor::doubles) {
      elements += as_text(each.payload());
    }
  }
  return small_constant(static_cast<int>(integer_of(tensor, field::tensor::type)), shape,
                        as_bytes(elements));
}

std::vector<std::string> texts_of(Bytes message, std::uint64_t number) {
  std::vector<std::string> texts;
  for (Fields each(message); each.next();) {
    if (each.number() == number) texts.emplace_back(each.text());
  }
  return texts;
}

/// `place` is that of the wanted value among the node's outputs.
void read_attribute(Bytes attribute, std::size_t place, ValueOrigin& origin) {
  std::size_t result = 0;
  for (Fields each(attribute); each.next();) {
    if (each.number() == field::attribute::real && each.payload().size() == sizeof(float)) {
      const Tensor real = *small_constant(/*float32*/ 1, {}, each.payload());
      origin.attributes[std::string(as_text(field_of(attribute, field::attribute::name)))] =
          real.values<float>()[0];
      if (origin.op == "Constant") origin.constant = real;
    } else if (each.number() == field::attribute::tensor && origin.op == "Constant") {
      origin.constant = constant_in(each.bytes());
    } else if (each.number() == field::attribute::graph && origin.op == "If") {
      for (Fields part(each.bytes()); part.next();) {
        if (part.number() != field::graph::output || result++ != place) continue;
        origin.inputs.emplace_back(as_text(field_of(part.bytes(), field::value_info::name)));
      }
    }
  }
}

}  // namespace

void WireOrigins::add_node(std::string_view output, Bytes node) { add(output, {node, true}); }

void WireOrigins::add_initializer(std::string_view name, Bytes tensor) { add(name, {tensor}); }

void WireOrigins::add(std::string_view name, Source source) {
  if (const auto [entry, is_new] = sources_.emplace(name, source); !is_new) entry->second = {};
}

ValueOrigin WireOrigins::operator()(const std::string& value) const {
  const auto found = sources_.find(value);
  if (found == sources_.end()) return {};
  const auto [message, is_node] = found->second;
  if (message.empty()) return {.op = "Loop"};  // Nothing more is known of it than of a loop's.
  if (!is_node) return {.constant = constant_in(message)};

  ValueOrigin origin{std::string(as_text(field_of(message, field::node::op)))};
  const std::string_view domain = as_text(field_of(message, field::node::domain));
  if (!domain.empty() && domain != "ai.onnx") origin.op = fmt::format("{}::{}", domain, origin.op);
  const std::vector<std::string> outputs = texts_of(message, field::node::output);
  const std::size_t place = std::ranges::find(outputs, value) - outputs.begin();
  if (place > 0 && origin.op != "If" && origin.op != "Split" && origin.op != "Loop") return {};
  if (origin.op != "If") origin.inputs = texts_of(message, field::node::input);
  for (Fields each(message); each.next();) {
    if (each.number() == field::node::attribute) read_attribute(each.bytes(), place, origin);
  }
  return origin;
}

std::optional<Tensor> small_constant(int onnx_type, const Shape& shape, Bytes elements) {
  const std::optional<ElementType> type = element_type_from_onnx(onnx_type);
  if (!type || elements.empty() || elements.size() > most_constant_bytes) return std::nullopt;
  double bits = bits_per_element(*type);
  for (const std::int64_t size : shape) bits *= std::max<std::int64_t>(size, 0);
  if (bits != 8.0 * elements.size()) return std::nullopt;
  Tensor constant(*type, shape);
  std::memcpy(constant.data(), elements.data(), elements.size());
  return constant;
}

}  // namespace ferry
