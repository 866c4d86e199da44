#include "model_file/model_file.h"

#include <algorithm>

#include "base/error.h"
#include "formats/lookalike.h"
#include "ir/onnx/io.h"
#include "ir/ort_format/reader.h"
#include "model_file/rknn_file.h"
#include "os/paths.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Returns the file's size.
std::size_t check_external_file(const fs::path& model, const fs::path& location) {
  const fs::path folder = absolute_path(model).parent_path();
  const auto refuse_outside = [&] {
    refuse("keeps weights in {}, which is outside its folder; copy that file beside the model",
           location.string());
  };
  if (location.has_root_path() ||
      (!location.empty() && *location.lexically_normal().begin() == ".."))
    refuse_outside();
  std::error_code error;
  const fs::path file = real_path(folder / location, error);
  if (error || !fs::is_regular_file(file, error)) {
    refuse("keeps weights in {}, which is missing; copy that file beside the model",
           (model.parent_path() / location).string());
  }
  if (!ir::is_model_data(file, folder, model)) refuse_outside();
  const MappedFile weights(file);
  const auto phrase = lookalike(weights.bytes());
  if (phrase) refuse("its weights file {} {}", location.string(), *phrase);
  return weights.bytes().size();
}

}  // namespace

ModelFile::ModelFile(const fs::path& path, const std::string& name) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    refuse("{}: is a folder, expected an ONNX model; name the .onnx file", path.string());
  }
  file_ = std::make_unique<MappedFile>(path);
  bytes_ = file_->bytes();
  const std::string title = name.empty() ? path.string() : name;
  if (!is_rknn(bytes_)) outline_ = outline_of(bytes_, title);
  header_ = is_rknn(bytes_) ? read_rknn_header(path, bytes_, title) : header_of(outline_, title);
  byte_size_ = bytes_.size();
  // Given a path, ONNX Runtime tells the format by the name, and given bytes, by the contents.
  if (file_->is_mapped() && (!ir::is_ort_format(bytes_) || path.extension() == ".ort"))
    path_ = path;
  about(header_.name, [&] { check_contents(); });
}

ModelFile::ModelFile(Bytes bytes, const std::string& name)
    : bytes_(bytes),
      outline_(outline_of(bytes, name)),
      header_(header_of(outline_, name)),
      byte_size_(bytes.size()) {
  about(header_.name, [&] { check_contents(); });
}

void ModelFile::check_contents() {
  if (!header_.non_numeric_inputs.empty()) {
    refuse("input \"{}\" is a string, a sequence or a map; ferry feeds only tensors of numbers",
           header_.non_numeric_inputs.front());
  }
  if (header_.outputs.empty()) refuse("has no output that is a tensor of numbers");
  for (const std::string& location : header_.external_files) {
    if (path_.empty()) {
      refuse("keeps weights in another file, {}; load the model by its path", location);
    }
    byte_size_ += check_external_file(path_, location);
  }
}

std::filesystem::path model_in(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path / "model.onnx", ignored) ? path / "model.onnx" : path;
}

void protect_model(OutputWriter& writer, const fs::path& path, const ModelHeader& header) {
  writer.protect(path, "the model itself");
  if (header.metadata.contains(soc_key))
    writer.protect(description_path(path), "the model's description");
  for (const std::string& location : header.external_files) {
    writer.protect(path.parent_path() / location, "the model's weights");
  }
}

}  // namespace ferry
