#include "serve/request.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/tensor.h"
#include "model_file/input_check.h"
#include "serve/datatypes.h"
#include "serve/request_parser.h"

namespace ferry::serve {
namespace {

using Json = RequestParser::Json;
using Type = Json::value_t;

void expect(const Json& value, Type type, std::string_view subject) {
  if (value.type() == type) return;
  const std::string found =
      value.is_number() ? value.dump() : fmt::format("a JSON {}", value.type_name());
  const std::string wanted = type == Type::number_unsigned
                                 ? "a whole number that is not negative"
                                 : fmt::format("a JSON {}", Json(type).type_name());
  refuse("{} is {}, expected {}", subject, found, wanted);
}

/// Null counts as absent, since generated clients write it for a field that is not set.
const Json* optional_member(const Json& object, const char* key, Type type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  expect(*found, type, fmt::format("\"{}\"", key));
  return &*found;
}

const Json& member(const Json& object, const char* key, Type type) {
  const Json* found = optional_member(object, key, type);
  if (found == nullptr) refuse("\"{}\" is missing", key);
  return *found;
}

const Json* parameter(const Json& object, const char* key, Type type) {
  const Json* parameters = optional_member(object, "parameters", Type::object);
  return parameters == nullptr ? nullptr : optional_member(*parameters, key, type);
}

/// Other parameters are hints, but ignoring one of these would change the request's meaning.
void refuse_other_extensions(const Json& tensor) {
  if (parameter(tensor, "shared_memory_region", Type::string) != nullptr) {
    refuse("ferry does not use shared memory; send the data in the body");
  }
  if (parameter(tensor, "classification", Type::number_unsigned) != nullptr) {
    refuse("ferry lacks the classification extension; send an image as the body to get labels");
  }
}

std::string name_of(const Json& tensor, std::string_view list, std::size_t index) {
  const std::string subject = fmt::format("{}[{}]", list, index);
  expect(tensor, Type::object, subject);
  return about(subject, [&] { return member(tensor, "name", Type::string).get<std::string>(); });
}

Shape shape_of(const Json& input) {
  Shape shape;
  for (const Json& size : member(input, "shape", Type::array)) {
    expect(size, Type::number_unsigned, "a size in its shape");
    constexpr std::uint64_t largest = std::numeric_limits<std::int32_t>::max();
    if (size.get<std::uint64_t>() > largest) {
      refuse("a size in its shape is {}, expected at most {}", size.dump(), largest);
    }
    shape.push_back(size.get<std::int64_t>());
  }
  return shape;
}

Tensor from_bytes(ElementType type, const Shape& shape, std::string_view bytes) {
  if (bytes.size() != byte_size_of(type, shape)) {
    refuse("{} {} takes {} bytes, but its binary data has {}", datatype_of(type), describe(shape),
           byte_size_of(type, shape), bytes.size());
  }
  const bool is_aligned =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::max_align_t) == 0;
  if (is_aligned && type != ElementType::boolean) return Tensor::view(type, shape, bytes.data());
  Tensor tensor(type, shape);
  bytes.copy(static_cast<char*>(tensor.data()), bytes.size());
  if (type == ElementType::boolean) {
    std::ranges::transform(bytes, tensor.values<bool>().begin(), [](char c) { return c != 0; });
  }
  return tensor;
}

/// Takes the input's bytes, if it has any, off the front of `binary`.
Tensor decode_input(const Json& input, const TensorInfo& wanted, const JsonData* data,
                    std::string_view& binary) {
  refuse_other_extensions(input);
  const auto& datatype = member(input, "datatype", Type::string).get_ref<const std::string&>();
  if (type_of_datatype(datatype) != wanted.type) {
    refuse("its datatype is \"{}\", and the model takes {}", datatype, datatype_of(wanted.type));
  }
  const Shape shape = shape_of(input);
  const Json* size = parameter(input, "binary_data_size", Type::number_unsigned);
  if (size == nullptr) {
    if (data != nullptr) return data->to_tensor(wanted.type, shape);
    optional_member(input, "data", Type::array);
    refuse("has neither \"data\" nor the parameter \"binary_data_size\"");
  }
  if (data != nullptr) refuse("has both \"data\" and \"binary_data_size\"; give one of them");
  const std::string_view bytes = binary.substr(0, size->get<std::size_t>());
  if (bytes.size() != size->get<std::size_t>()) {
    refuse(
        "its binary_data_size is {}, but {} bytes are left after the JSON, whose length goes in {}",
        size->dump(), binary.size(), json_length_header);
  }
  binary.remove_prefix(bytes.size());
  return from_bytes(wanted.type, shape, bytes);
}

Tensors decode_inputs(const RequestParser& parser, std::string_view binary,
                      const ModelHeader& model) {
  Tensors inputs;
  for (const Json& input : member(parser.tree(), "inputs", Type::array)) {
    const std::size_t index = inputs.size();
    const std::string name = name_of(input, "inputs", index);
    const TensorInfo& wanted = input_named(model, name);
    if (inputs.contains(name)) refuse("input \"{}\" is given twice", name);
    inputs[name] = about(fmt::format("input \"{}\"", name), [&] {
      return decode_input(input, wanted, parser.data_of_input(index), binary);
    });
  }
  if (!binary.empty()) {
    refuse("the body ends with {} bytes that no input's binary_data_size covers", binary.size());
  }
  return inputs;
}

std::vector<WantedOutput> decode_outputs(const Json& request, const ModelHeader& model) {
  const Json* all_binary = parameter(request, "binary_data_output", Type::boolean);
  const bool is_binary = all_binary != nullptr && all_binary->get<bool>();
  const Json* listed = optional_member(request, "outputs", Type::array);
  if (listed == nullptr || listed->empty()) return all_outputs(model, is_binary);

  std::vector<WantedOutput> outputs;
  for (const Json& output : *listed) {
    const std::string name = name_of(output, "outputs", outputs.size());
    if (std::ranges::count(model.outputs, name, &TensorInfo::name) == 0) {
      refuse("has no output \"{}\"; it gives {}", name, describe(model.outputs));
    }
    if (std::ranges::count(outputs, name, &WantedOutput::name) > 0) {
      refuse("output \"{}\" is asked for twice", name);
    }
    about(fmt::format("output \"{}\"", name), [&] {
      refuse_other_extensions(output);
      const Json* own = parameter(output, "binary_data", Type::boolean);
      outputs.push_back({name, own == nullptr ? is_binary : own->get<bool>()});
    });
  }
  return outputs;
}

/// Infers one dynamic axis from the body's length. If there are two, the batch is taken as 1.
Tensors decode_raw(std::string_view body, const ModelHeader& model) {
  Shape shape = model.inputs.size() == 1 ? model.inputs[0].shape.value_or(Shape(3, -1)) : Shape();
  if (std::ranges::count(shape, -1) == 2 && shape[0] < 0) shape[0] = 1;
  if (model.inputs.size() != 1 || std::ranges::count(shape, -1) > 1) {
    refuse("takes {}, which the body's length cannot tell; send JSON in front of the data",
           describe(model.inputs));
  }
  const TensorInfo& input = model.inputs[0];
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    const std::size_t step = std::max<std::size_t>(byte_size_of(input.type, shape), 1);
    *free = static_cast<std::int64_t>(std::max<std::size_t>(body.size() / step, 1));
  }
  return {{input.name, about(fmt::format("input \"{}\"", input.name),
                             [&] { return from_bytes(input.type, shape, body); })}};
}

}  // namespace

std::vector<WantedOutput> all_outputs(const ModelHeader& model, bool is_binary) {
  std::vector<WantedOutput> outputs;
  outputs.reserve(model.outputs.size());
  for (const TensorInfo& output : model.outputs) outputs.push_back({output.name, is_binary});
  return outputs;
}

InferenceRequest decode_request(std::string_view body, std::optional<std::size_t> json_length,
                                const ModelHeader& model) {
  if (json_length == 0) return {{}, decode_raw(body, model), all_outputs(model, true)};
  if (json_length > body.size()) {
    refuse("{} is {}, but the whole body has {} bytes", json_length_header, *json_length,
           body.size());
  }
  const std::string_view text = body.substr(0, json_length.value_or(body.size()));
  const RequestParser parser(text);
  expect(parser.tree(), Type::object, "the request");

  InferenceRequest request;
  if (const Json* id = optional_member(parser.tree(), "id", Type::string)) {
    request.id = id->get<std::string>();
  }
  request.inputs = decode_inputs(parser, body.substr(text.size()), model);
  check_inputs(model, request.inputs);
  request.outputs = decode_outputs(parser.tree(), model);
  return request;
}

}  // namespace ferry::serve
