// What a model's file says about itself, read without protobuf and without touching the weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ferry/model.h"
#include "model_file/output_range.h"
#include "os/file.h"

namespace ferry {

struct ModelHeader {
  std::string name;  ///< Stands for the model in messages.
  std::int64_t ir_version = 0;
  std::map<std::string, std::int64_t> opsets;  ///< By domain; ONNX's own is "".
  std::map<std::string, std::string> metadata;

  std::vector<TensorInfo> inputs;           ///< The numeric tensors that a caller must give.
  std::vector<TensorInfo> optional_inputs;  ///< Those that an initializer gives a value.
  std::vector<TensorInfo> outputs;
  std::map<std::string, OutputRange> ranges;    ///< Of each of `outputs`.
  std::vector<std::string> non_numeric_inputs;  ///< Strings, sequences and maps.
  std::vector<std::string> non_numeric_outputs;

  /// Nodes by operator ("Conv", "com.microsoft::Gelu"), subgraphs and functions included.
  std::map<std::string, std::size_t> operators;
  std::set<std::string> external_files;  ///< Of weights, relative to the model's folder.
};

/// Refuses a file that is not a whole ONNX model, or that is past the limits on nodes and nesting.
ModelHeader read_header(const std::filesystem::path& path);
ModelHeader parse_header(Bytes bytes, const std::string& name);

/// "float32 [batch,3,224,224]"
std::string describe(const TensorInfo& info);

}  // namespace ferry
