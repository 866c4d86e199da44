#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/io.h"
#include "os/interrupt.h"
#include "os/mapped_file.h"
#include "os/paths.h"
#include "os/system.h"

namespace ferry::ir {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t protobuf_limit = std::numeric_limits<std::int32_t>::max();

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

fs::path weights_file_of(const fs::path& model) { return link_target(model) += ".data"; }

/// A copy or a backup of a model names the same weights, whatever it is called.
bool keeps_weights_in(const fs::path& file, const fs::path& weights) {
  std::error_code ignored;
  if (!is_regular_file(file, ignored) || equivalent(file, weights, ignored)) return false;
  try {
    const MappedFile mapped(file);
    return std::ranges::any_of(read_outline(mapped.bytes(), "").info.weight_files,
                               [&](const fs::path& name) {
                                 return equivalent(file.parent_path() / name, weights, ignored);
                               });
  } catch (const Error&) {
    return false;
  }
}

/// A model and the file of its weights, encoded.
class SplitModel {
 public:
  SplitModel(const Module& module, const fs::path& weights)
      : weights_(weights),
        data_(weights.filename().string()),
        model_(encode_module(
            module, [&](const StoredTensor& tensor) { return data_.place(*tensor.dense); })) {
    if (model_.size() > protobuf_limit) {
      fail("the model is over protobuf's limit of 2 GB even without its weights");
    }
  }

  /// The weights go first, so that the model never names a file that is not there.
  void add_to(std::vector<OutputFile>& files, const fs::path& path) const {
    if (data_.size() > 0) files.push_back({weights_, data_.parts(), path});
    files.push_back({path, model_.parts()});
  }

  std::uint64_t size() const { return model_.size() + data_.size(); }

 private:
  fs::path weights_;
  DataFile data_;
  Message model_;
};

fs::path unused_weights_file(const fs::path& model) {
  std::error_code ignored;
  for (int number = 1;; ++number) {
    const fs::path path = link_target(model) += fmt::format(".{}.data", number);
    if (!exists(fs::symlink_status(path, ignored))) return path;
  }
}

}  // namespace

void check_holds_no_weights(const fs::path& file, const fs::path& except_of) {
  std::error_code ignored;
  if (!is_regular_file(file, ignored)) return;
  for (const fs::path& other : list_folder(absolute_path(file).parent_path())) {
    const bool is_excepted = real_path(other, ignored) == real_path(except_of, ignored);
    if (is_excepted || !keeps_weights_in(other, file)) continue;
    refuse("{}: holds the weights of {}, and the output would replace it; name another",
           file.string(), other.filename().string());
  }
}

void check_weights_file(const fs::path& path, const OutputWriter& writer) {
  const fs::path model = absolute_path(link_target(path));
  std::error_code ignored;
  if (is_other(fs::status(path, ignored))) {
    refuse("{}: is a device or a pipe, and the weights need a file beside the model; name a file",
           path.string());
  }
  if (!equivalent(model.parent_path(), absolute_path(path).parent_path(), ignored)) {
    refuse(
        "{}: is a link into another folder, and the weights can lie beside only one of the two; "
        "name the file itself, {}",
        path.string(), model.string());
  }
  writer.check(weights_file_of(path));
  check_holds_no_weights(weights_file_of(path), model);
}

std::uint64_t write_onnx(const Module& module, const fs::path& path, ExternalData external,
                         const OutputWriter& writer) {
  bool came_external = false;
  const Message whole = encode_module(module, [&](const StoredTensor& tensor) {
    came_external |= tensor.was_external;
    return std::nullopt;
  });
  if (whole.size() <= protobuf_limit && external != ExternalData::always &&
      !(came_external && external == ExternalData::as_needed)) {
    writer.write({{path, whole.parts()}});
    return whole.size();
  }

  check_weights_file(path, writer);
  const fs::path weights = weights_file_of(path);
  const SplitModel split(module, weights);
  std::vector<OutputFile> files;
  // Two files cannot be replaced atomically. So first write the model with its weights under an
  // interim name, which frees the usual one.
  std::optional<SplitModel> interim;
  const fs::path interim_weights = unused_weights_file(path);
  std::error_code ignored;
  if (exists(path, ignored) && exists(weights, ignored)) {
    interim.emplace(module, interim_weights).add_to(files, path);
  }
  split.add_to(files, path);
  const auto tidy_up = [&] {
    if (interim && !keeps_weights_in(path, interim_weights)) fs::remove(interim_weights, ignored);
  };
  const Cleanup if_interrupted(tidy_up);
  writer.write(files);
  tidy_up();
  return split.size();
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

}  // namespace ferry::ir
