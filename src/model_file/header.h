// What a model says about itself: its inputs, outputs, metadata and operators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ferry/options.h"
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

ModelHeader header_of(const ir::Module& module, const std::string& name);

/// What the file declares of a value. Nothing unless it is a tensor of numbers.
std::optional<TensorInfo> declared_info(const ir::Value& value);

// These take an .onnx or .ort file and do not touch its weights. They refuse one that is not whole,
// or that is past the limits on nodes and nesting.
ir::Module outline_of(Bytes bytes, const std::string& name);
ModelHeader read_header(const std::filesystem::path& path);
ModelHeader parse_header(Bytes bytes, const std::string& name);

/// "float32 [batch,3,224,224]"
std::string describe(const TensorInfo& info);

}  // namespace ferry
