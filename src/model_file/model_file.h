#pragma once

#include <filesystem>
#include <memory>

#include "model_file/header.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/output.h"

namespace ferry {

/// A model that is ready for ONNX Runtime to open: whole, and with its weights where they belong.
class ModelFile {
 public:
  /// `name` stands for the model in messages. The path does if it is empty.
  explicit ModelFile(const std::filesystem::path& path, const std::string& name = "");
  /// The bytes must outlive this object.
  explicit ModelFile(Bytes bytes, const std::string& name = "the model in memory");

  const ir::Module& outline() const { return outline_; }
  const ModelHeader& header() const { return header_; }

  /// Empty for a model in memory or from a pipe, which can be opened only from its `bytes`.
  const std::filesystem::path& path() const { return path_; }
  Bytes bytes() const { return bytes_; }

  std::size_t byte_size() const { return byte_size_; }  ///< With its external weights.

 private:
  void check_contents();

  std::unique_ptr<MappedFile> file_;
  Bytes bytes_;
  ir::Module outline_;
  ModelHeader header_;
  std::filesystem::path path_;
  std::size_t byte_size_ = 0;
};

/// The path itself, or the model of a folder that `ferry deploy` or `ferry bundle` wrote.
std::filesystem::path model_in(const std::filesystem::path& path);

/// Keeps a command's outputs off the model's file and those of its weights.
void protect_model(OutputWriter& writer, const std::filesystem::path& path,
                   const ModelHeader& header);

}  // namespace ferry
