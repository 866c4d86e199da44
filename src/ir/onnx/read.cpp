#include "ir/onnx/io.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/wrong_file.h"
#include "os/mapped_file.h"

namespace ferry::ir {
namespace {

namespace fs = std::filesystem;

Module decode(Bytes bytes, const std::string& name, const Source& source) {
  return about(name, [&] {
    try {
      return decode_module(bytes, source);
    } catch (const WireError& error) {
      // An error in a copied part has no offset in the file.
      const bool is_placed =
          error.position >= bytes.data() && error.position <= bytes.data() + bytes.size();
      if (is_placed) refuse_model(bytes, error);
      refuse("is damaged; download or export it again");
    }
  });
}

}  // namespace

Module read_onnx(const fs::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  return decode(file->bytes(), path.string(), {path, folder, file, file.get()});
}

Module parse_onnx(Bytes bytes, const fs::path& folder, const std::shared_ptr<const void>& owner) {
  return decode(bytes, "the model", {.folder = folder, .owner = owner});
}

Module read_outline(Bytes bytes, const std::string& name) {
  return decode(bytes, name, {.is_outline = true});
}

Tensor read_weight(const StoredTensor& tensor, const fs::path& model) {
  if (tensor.dense) return *tensor.dense;
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  return TensorReader({model, folder}).read(tensor.unread).dense.value_or(Tensor());
}

std::pair<std::string, Tensor> read_onnx_tensor(const fs::path& path) {
  const MappedFile file(path);
  return about(path.string(), [&] {
    const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
    const StoredTensor tensor = TensorReader({path, folder}).read(file.bytes());
    if (!tensor.dense) refuse("holds strings, expected a numeric tensor");
    return std::pair(tensor.name, *tensor.dense);
  });
}

}  // namespace ferry::ir
