// Reading and writing ONNX files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "ir/graph.h"
#include "os/file.h"
#include "os/output.h"

namespace ferry::ir {

/// Reads a model and its external data. A damaged one is refused, with the file and the cause
/// named. Nodes are not checked against their schemas: analysis::read_model() adds that.
Module read_onnx(const std::filesystem::path& path);

/// The same from memory. External data is looked for in `folder`, and refused if that is empty.
/// Weights are copied, unless `owner` keeps the bytes alive.
Module parse_onnx(Bytes bytes, const std::filesystem::path& folder = {},
                  const std::shared_ptr<const void>& owner = nullptr);

/// The graph without its weights, which is quick and opens no other file. Large and external
/// tensors stay `unread` in `bytes`, which must outlive the module. Its `weight_files` are
/// relative.
Module read_outline(Bytes bytes, const std::string& name);

/// Whether a file, with links followed, may hold the weights of `model` in `folder`. In Hugging
/// Face's cache the model and its data are both links into one other folder.
bool is_model_data(const std::filesystem::path& real, const std::filesystem::path& folder,
                   const std::filesystem::path& model);

/// A numeric tensor of the outline of the model at this path.
Tensor read_weight(const StoredTensor& tensor, const std::filesystem::path& model);

/// The name and elements of a file that holds one numeric tensor, such as input_0.pb.
std::pair<std::string, Tensor> read_onnx_tensor(const std::filesystem::path& path);

enum class ExternalData {
  as_needed,  ///< If the model came with external data, or is over protobuf's 2 GB.
  always,
  only_if_too_large,
};

/// Refuses `file` if it is the external data of a model in its folder other than `except_of`.
void check_holds_no_weights(const std::filesystem::path& file,
                            const std::filesystem::path& except_of = {});

/// Refuses if the weights of a model at `path` cannot go to a file beside it: because that is
/// protected, or holds the weights of another model in the folder.
void check_weights_file(const std::filesystem::path& path, const OutputWriter& writer);

/// Writes the model, and any external data to PATH.data. Whenever it is killed, the model at `path`
/// is the old one or the new one, and whole. Returns the bytes written in all.
std::uint64_t write_onnx(const Module& module, const std::filesystem::path& path,
                         ExternalData external = ExternalData::as_needed,
                         const OutputWriter& writer = {});

/// The model with its weights inside. One over 2 GB is refused.
std::string serialize_onnx(const Module& module);

/// The size of serialize_onnx()'s result, without touching the weights.
std::uint64_t serialized_size(const Module& module);

}  // namespace ferry::ir
