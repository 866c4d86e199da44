#include "serve/replies.h"

#include <fmt/compile.h>

#include <cmath>

#include "base/elements.h"
#include "base/json.h"
#include "base/log.h"
#include "serve/datatypes.h"
#include "tasks/answer.h"

namespace ferry::serve {
namespace {

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Reply json_reply(const Json& json, int status = 200) {
  return {.status = status, .body = text_of(json) + '\n'};
}

Json describe_all(const std::vector<TensorInfo>& tensors, const auto& describe_one) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    list.push_back(describe_one(tensor, tensor.shape.value_or(Shape{-1})));
  }
  return list;
}

/// JSON has no NaN or infinity, so those become null.
template <typename T>
void append_element(std::string& text, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(value)) {
      text += "null";
      return;
    }
  }
  std::array<char, 32> digits{};
  text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

/// By hand, since a JSON tree would take 16 bytes for each element, and widen every float.
void append_data(std::string& text, const Tensor& tensor) {
  const auto append_all = [&](const auto& values) {
    for (const auto value : values) {
      append_element(text, value);
      text += ',';
    }
  };
  text += ",\"data\":[";
  if (!with_native_type(tensor.type(), [&]<typename T>(T) { append_all(tensor.values<T>()); })) {
    append_all(to_doubles(tensor));
  }
  if (text.back() == ',') text.pop_back();
  text += ']';
}

}  // namespace

Reply error_reply(const HttpError& refusal) {
  // A message may quote a name from the request, which can be of any length.
  constexpr std::size_t longest_message = 2000;
  const std::string_view message = std::string_view(refusal.what()).substr(0, longest_message);
  Reply reply = json_reply({{"error", message}}, refusal.status());
  if (reply.status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  if (reply.status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

Reply reply_or_error(const std::function<Reply()>& answer) {
  try {
    return answer();
  } catch (const HttpError& refusal) {
    return error_reply(refusal);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::no_resources) return error_reply({503, error.what()});
    if (error.kind() != Error::Kind::internal) return error_reply({400, error.what()});
    log::error(error.what());
    return error_reply({500, error.what()});
  } catch (const std::bad_alloc&) {
    return error_reply({503, "the server has no memory for this request"});
  } catch (const std::exception& error) {
    log::error(error.what());
    return error_reply({500, error.what()});
  }
}

Reply server_reply() {
  return json_reply({{"name", "ferry"},
                     {"version", FERRY_VERSION},
                     {"extensions", Json::array({"binary_tensor_data", "model_configuration"})}});
}

Reply model_ready_reply(const std::string& model) {
  return json_reply({{"name", model}, {"ready", true}});
}

Reply metadata_reply(const ModelHeader& model) {
  const auto describe_one = [](const TensorInfo& tensor, const Shape& shape) {
    return Json{{"name", tensor.name}, {"datatype", datatype_of(tensor.type)}, {"shape", shape}};
  };
  return json_reply({{"name", model.name},
                     {"versions", Json::array({"1"})},
                     {"platform", "onnx_onnxv1"},
                     {"inputs", describe_all(model.inputs, describe_one)},
                     {"outputs", describe_all(model.outputs, describe_one)}});
}

Reply configuration_reply(const ModelHeader& model, std::size_t largest_batch) {
  const auto describe_one = [&](const TensorInfo& tensor, Shape shape) {
    if (largest_batch > 0 && !shape.empty()) shape.erase(shape.begin());
    return Json{{"name", tensor.name},
                {"data_type", fmt::format("TYPE_{}", datatype_of(tensor.type))},
                {"dims", shape}};
  };
  return json_reply({{"name", model.name},
                     {"platform", "onnx_onnxv1"},
                     {"max_batch_size", largest_batch},
                     {"input", describe_all(model.inputs, describe_one)},
                     {"output", describe_all(model.outputs, describe_one)}});
}

Reply index_reply(const std::vector<IndexEntry>& models) {
  Json list = Json::array();
  for (const auto& [name, is_ready, takes_images] : models) {
    list.push_back({{"name", name},
                    {"version", "1"},
                    {"state", is_ready ? "READY" : "LOADING"},
                    {"takes_pictures", takes_images}});
  }
  return json_reply(list);
}

Reply inference_reply(const std::string& model, const InferenceRequest& request,
                      const Tensors& outputs) {
  Reply reply;
  std::string& text = reply.body;
  text = fmt::format(R"({{"model_name":{},"model_version":"1",)", text_of(model));
  if (request.id) text += fmt::format(R"("id":{},)", text_of(*request.id));
  text += R"("outputs":[)";
  std::vector<const Tensor*> binary;
  for (const auto& [name, is_binary] : request.outputs) {
    const Tensor& tensor = outputs.at(name);
    text +=
        fmt::format(R"({}{{"name":{},"datatype":"{}","shape":{})", text.back() == '[' ? "" : ",",
                    text_of(name), datatype_of(tensor.type()), text_of(tensor.shape()));
    if (is_binary) {
      text += fmt::format(R"(,"parameters":{{"binary_data_size":{}}})", tensor.byte_size());
      binary.push_back(&tensor);
    } else {
      append_data(text, tensor);
    }
    text += '}';
  }
  text += "]}";
  if (binary.empty()) return reply;

  reply.type = "application/octet-stream";
  reply.headers[json_length_header] = std::to_string(text.size());
  for (const Tensor* tensor : binary) {
    text += std::string_view(static_cast<const char*>(tensor->data()), tensor->byte_size());
  }
  return reply;
}

void add_answer(Reply& reply, const Answer& answer) {
  Json json;
  answer.task->add_json(json, answer);
  reply.body.back() = ',';
  reply.body += text_of(json).substr(1);
}

Reply image_reply(const std::string& model, const Answer& answer) {
  Json json = {{"model_name", model}, {"width", answer.width}, {"height", answer.height}};
  answer.task->add_json(json, answer);
  return json_reply(json);
}

}  // namespace ferry::serve
