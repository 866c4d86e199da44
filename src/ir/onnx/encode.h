// From the IR to ONNX's wire format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/onnx/message.h"

namespace ferry::ir {

struct ExternalPlace {
  std::string location;
  std::uint64_t offset = 0;
};

/// Says where a dense tensor's elements will be, or nothing to have them inside the model.
using Placer = std::function<std::optional<ExternalPlace>(const StoredTensor&)>;

/// These borrow the weights, which must outlive the message.
Message encode_module(const Module& module, const Placer& place = nullptr);
Message encode_tensor(const StoredTensor& tensor, std::string_view name,
                      const Placer& place = nullptr);
Message encode_attribute(const Attribute& attribute);  ///< One that holds no graph.

/// The name that each value is written under, by id. Unnamed values get one. In a clash, inputs and
/// outputs keep theirs first, and then the older value.
std::vector<std::string> unique_names(const Module& module);

}  // namespace ferry::ir
