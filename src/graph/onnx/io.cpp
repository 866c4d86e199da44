#include "graph/onnx/io.h"

#include <array>
#include <limits>

#include "base/error.h"
#include "base/mapped_file.h"
#include "graph/onnx/decode.h"
#include "graph/onnx/encode.h"
#include "runtime/header.h"

namespace ferry::graph {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t protobuf_limit = std::numeric_limits<std::int32_t>::max();

Module decode(Bytes bytes, const std::string& name, Source source) {
  try {
    return decode_module(bytes, std::move(source));
  } catch (const WireError&) {
    parse_header(bytes, name);  // It knows the files that people give in place of a model.
    refuse("{}: is damaged; download or export it again", name);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name, error.what()), error.kind());
  }
}

/// Lays weights end to end, each on a boundary that lets a reader map it.
class DataFile {
 public:
  explicit DataFile(std::string name) : name_(std::move(name)) {}

  std::optional<ExternalPlace> place(const Tensor& tensor) {
    static constexpr std::array<std::uint8_t, 4096> padding{};
    // Shape inference cannot read external tensors, and the ones that it needs are small.
    if (tensor.byte_size() < 1024) return std::nullopt;
    const std::size_t boundary = tensor.byte_size() >= (1 << 20) ? padding.size() : 64;
    append(Bytes(padding).first((boundary - size_ % boundary) % boundary));
    ExternalPlace place{name_, size_};
    append({static_cast<const std::uint8_t*>(tensor.data()), tensor.byte_size()});
    return place;
  }

  const std::vector<Bytes>& parts() const { return parts_; }
  std::uint64_t size() const { return size_; }

 private:
  void append(Bytes bytes) {
    parts_.push_back(bytes);
    size_ += bytes.size();
  }

  std::string name_;
  std::vector<Bytes> parts_;
  std::uint64_t size_ = 0;
};

}  // namespace

Module read_onnx(const fs::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  return decode(file->bytes(), path.string(), {path, folder, file, file.get()});
}

Module parse_onnx(Bytes bytes, const fs::path& folder, const std::shared_ptr<const void>& owner) {
  return decode(bytes, "the model", {.folder = folder, .owner = owner});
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

std::uint64_t write_onnx(const Module& module, const fs::path& path, ExternalData external) {
  bool came_external = false;
  const Message whole = encode_module(module, [&](const StoredTensor& tensor) {
    came_external |= tensor.was_external;
    return std::nullopt;
  });
  if (whole.size() <= protobuf_limit && external != ExternalData::always &&
      !(came_external && external == ExternalData::as_needed)) {
    write_file(path, whole.parts());
    return whole.size();
  }

  const fs::path data_path = fs::path(path) += ".data";
  DataFile data(data_path.filename().string());
  const Message model =
      encode_module(module, [&](const StoredTensor& tensor) { return data.place(*tensor.dense); });
  if (model.size() > protobuf_limit) {
    fail("{}: the model is over protobuf's limit of 2 GB even without its weights", path.string());
  }
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) refuse("{}: is a folder; name a file", path.string());
  if (data.size() > 0) write_file(data_path, data.parts());
  write_file(path, model.parts());
  return model.size() + data.size();
}

std::string serialize_onnx(const Module& module) {
  const Message message = encode_module(module);
  if (message.size() > protobuf_limit) {
    fail("the model takes {} bytes, over protobuf's limit of 2 GB; work from and to files instead",
         message.size());
  }
  return message.flatten();
}

std::uint64_t serialized_size(const Module& module) { return encode_module(module).size(); }

}  // namespace ferry::graph
