// The Open Inference Protocol's request, with the binary tensor extension.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/tensor.h"
#include "model_file/header.h"

namespace ferry::serve {

/// The length of the JSON in a body that has binary tensors after it.
constexpr const char* json_length_header = "Inference-Header-Content-Length";

struct WantedOutput {
  std::string name;
  bool is_binary = false;
};

struct InferenceRequest {
  std::optional<std::string> id;
  Tensors inputs;
  std::vector<WantedOutput> outputs;
};

/// `json_length` is that header's value; 0 means that the body is the model's only input, raw.
/// Refuses whatever does not suit the model. Binary inputs may point into the body.
InferenceRequest decode_request(std::string_view body, std::optional<std::size_t> json_length,
                                const ModelHeader& model);

std::vector<WantedOutput> all_outputs(const ModelHeader& model, bool is_binary);

}  // namespace ferry::serve
