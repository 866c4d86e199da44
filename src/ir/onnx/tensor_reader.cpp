#include "ir/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/tensor.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/fields.h"
#include "ir/onnx/io.h"
#include "ir/onnx/message.h"
#include "os/paths.h"

namespace ferry::ir {

struct TensorReader::Parts {
  ElementType type{};  // NOLINT(bugprone-invalid-enum-default-initialization): ONNX's UNDEFINED
  Shape shape;
  std::string location;
  std::optional<std::uint64_t> offset, length;
};

namespace {

namespace fs = std::filesystem;
using Kind = TensorReader::Kind;

/// Shares the bytes if they are aligned and will stay, and copies them if not.
Tensor adopt(ElementType type, const Shape& shape, Bytes bytes,
             const std::shared_ptr<const void>& owner, const MappedFile* mapping) {
  const std::size_t expected = byte_size_of(type, shape);
  if (bytes.size() != expected) {
    refuse("has {} bytes of data, but {} {} takes {}; the file is damaged, so export it again",
           bytes.size(), to_string(type), ferry::describe(shape), expected);
  }
  const std::size_t alignment = std::clamp(bits_per_element(type) / 8, 1, 8);
  if (owner && !bytes.empty() && reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment == 0) {
    // A weight that has been packed or replaced leaves memory, though its file stays mapped.
    const auto release = [owner, mapping, bytes](const void* /*data*/) {
      if (mapping) mapping->release(bytes);
    };
    return Tensor::view(type, shape, bytes.data(), {bytes.data(), release});
  }
  Tensor copy(type, shape);
  if (!bytes.empty()) std::memcpy(copy.data(), bytes.data(), bytes.size());
  if (mapping) mapping->release(bytes);
  return copy;
}

/// Elements in float_data, int32_data and the like, as raw_data would hold them.
std::string raw_from_lists(Bytes message, ElementType type) {
  using enum ElementType;
  namespace number = field::tensor;
  const field::Number holder = type == float32 || type == complex64    ? number::floats
                               : type == float64 || type == complex128 ? number::doubles
                               : type == uint32 || type == uint64      ? number::uint64s
                               : type == int64                         ? number::int64s
                                                                       : number::int32s;
  const std::size_t width = std::max(1, bits_per_element(type) / 8);
  std::string raw;
  Ints list;
  for (Fields field(message); field.next();) {
    if (field.number() != holder) continue;
    if (holder == number::floats || holder == number::doubles) {
      raw += as_text(field.payload());
      continue;
    }
    list.clear();
    append_integers(field, list);
    for (std::int64_t element : list) {
      if (type == boolean) element = element != 0 ? 1 : 0;
      raw.append(reinterpret_cast<const char*>(&element), width);
    }
  }
  return raw;
}

std::uint64_t count_from(std::string_view key, std::string_view text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(end - text.size(), end, count);
  if (result.ec != std::errc() || result.ptr != end) {
    refuse("the {} of its external data is \"{}\", expected a number of bytes", key, text);
  }
  return count;
}

/// The kind of message in a field, if tensors may lie within it.
std::optional<Kind> kind_within(Kind outer, field::Number number) {
  struct Nesting {
    Kind outer;
    field::Number number;
    Kind inner;
  };
  static constexpr Nesting nestings[] = {
      {Kind::training, field::training::initialization, Kind::graph},
      {Kind::training, field::training::algorithm, Kind::graph},
      {Kind::function, field::function::node, Kind::node},
      {Kind::function, field::function::attribute, Kind::attribute},
      {Kind::graph, field::graph::node, Kind::node},
      {Kind::graph, field::graph::initializer, Kind::tensor},
      {Kind::graph, field::graph::sparse_initializer, Kind::sparse},
      {Kind::node, field::node::attribute, Kind::attribute},
      {Kind::attribute, field::attribute::tensor, Kind::tensor},
      {Kind::attribute, field::attribute::tensors, Kind::tensor},
      {Kind::attribute, field::attribute::graph, Kind::graph},
      {Kind::attribute, field::attribute::graphs, Kind::graph},
      {Kind::attribute, field::attribute::sparse_tensor, Kind::sparse},
      {Kind::attribute, field::attribute::sparse_tensors, Kind::sparse},
      {Kind::sparse, field::sparse::values, Kind::tensor},
      {Kind::sparse, field::sparse::indices, Kind::tensor},
  };
  for (const Nesting& nesting : nestings) {
    if (nesting.outer == outer && nesting.number == number) return nesting.inner;
  }
  return std::nullopt;
}

fs::path path_named(const std::string& location) try {
  return location;
} catch (const fs::filesystem_error&) {  // On Windows, only UTF-8 names a file.
  refuse("the name of its external data is not UTF-8; export the model again");
}

}  // namespace

bool is_model_data(const fs::path& real, const fs::path& folder, const fs::path& model) {
  const auto is_within = [&](const fs::path& top) {
    return !top.empty() && std::ranges::mismatch(top, real).in1 == top.end();
  };
  std::error_code ignored;
  return is_within(real_path(folder, ignored)) ||
         is_within(real_path(model, ignored).parent_path());
}

std::vector<fs::path> TensorReader::files_read() const {
  std::vector<fs::path> paths;
  paths.reserve(files_.size());
  for (const auto& [location, file] : files_)
    paths.push_back(source_.folder / path_named(location));
  return paths;
}

const std::shared_ptr<const MappedFile>& TensorReader::open(const std::string& location) {
  std::shared_ptr<const MappedFile>& file = files_[location];
  if (file) return file;
  if (source_.folder.empty()) {
    refuse("its data is in the file \"{}\"; give the model's path, or load the data first",
           location);
  }
  const auto refuse_outside = [&] {
    refuse("its external data \"{}\" is outside the model's folder; it must lie within", location);
  };
  const fs::path relative = path_named(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string::npos) {
    refuse("its data is external, but no file is named; export the model again");
  }
  if (relative.has_root_path() || *relative.begin() == "..") refuse_outside();
  const fs::path path = source_.folder / relative;
  std::error_code error;
  const fs::path real = real_path(path, error);
  if (error) refuse("its external data file {} is missing; copy it with the model", path.string());
  if (!is_model_data(real, source_.folder, source_.file)) refuse_outside();
  if (!fs::is_regular_file(real, error)) refuse("its external data {} is no file", path.string());
  return file = std::make_shared<const MappedFile>(real);
}

void TensorReader::read_external(const Parts& parts, StoredTensor& tensor) {
  const std::uint64_t offset = parts.offset.value_or(0);
  if (source_.held_back) {
    tensor.dense = source_.held_back->at(offset).dense;
    tensor.was_external = source_.held_back->at(offset).was_external;
    return;
  }
  const auto& file = open(parts.location);
  const Bytes all = file->bytes();
  // Some writers give a length of 0 for "as much as the shape needs".
  const std::uint64_t length =
      parts.length > 0 ? *parts.length : byte_size_of(parts.type, parts.shape);
  if (offset > all.size() || length > all.size() - offset) {
    refuse(
        "its external data file \"{}\" is too short: it has {} bytes, and {} are needed from byte "
        "{}; download or copy it again",
        parts.location, all.size(), length, offset);
  }
  tensor.dense = adopt(parts.type, parts.shape, all.subspan(offset, length), file, file.get());
  tensor.was_external = true;
}

StoredTensor TensorReader::read(Bytes message) {
  namespace number = field::tensor;
  StoredTensor tensor;
  Parts parts;
  std::optional<Bytes> raw;
  int type = 0;
  std::size_t string_count = 0;
  bool is_external = false;
  std::vector<Bytes> entries;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case number::dims: append_integers(field, parts.shape); break;
      case number::type: type = static_cast<int>(field.integer()); break;
      case number::name: read_text(field, tensor.name, tensor.rest); break;
      case number::raw: raw = field.bytes(); break;
      case number::external: entries.push_back(field.bytes()); break;
      case number::location: is_external = field.integer() != 0; break;
      case number::floats:
      case number::doubles:
      case number::int32s:
      case number::int64s:
      case number::uint64s: break;
      case number::strings: ++string_count; [[fallthrough]];
      default: keep(field, tensor.rest);
    }
  }

  constexpr std::size_t most_outline_bytes = 1 << 17;
  if (source_.is_outline &&
      (is_external || message.size() > most_outline_bytes || !element_type_from_onnx(type))) {
    for (const Bytes entry : entries) {
      if (!is_external || as_text(field_of(entry, field::entry::key)) != "location") continue;
      files_.try_emplace(std::string(as_text(field_of(entry, field::entry::value))));
    }
    return {.unread = message, .onnx_type = type, .shape = parts.shape, .name = tensor.name};
  }
  about(fmt::format("tensor \"{}\"", tensor.name), [&] {
    if (type == number::string_type) {
      if (string_count != byte_size_of(ElementType::uint8, parts.shape)) {
        refuse("has {} strings, which disagrees with its shape {}", string_count,
               ferry::describe(parts.shape));
      }
      tensor.onnx_type = type;
      tensor.shape = parts.shape;
      return;
    }
    const auto element = element_type_from_onnx(type);
    if (!element) refuse("has the element type {}, which ONNX does not define", type);
    parts.type = *element;
    if (is_external) {
      for (const Bytes entry : entries) {
        const std::string_view key = as_text(field_of(entry, field::entry::key));
        const std::string_view value = as_text(field_of(entry, field::entry::value));
        if (key == "location") parts.location = value;
        if (key == "offset") parts.offset = count_from(key, value);
        if (key == "length") parts.length = count_from(key, value);
      }
      read_external(parts, tensor);
    } else if (raw && !raw->empty()) {
      tensor.dense = adopt(parts.type, parts.shape, *raw, source_.owner, source_.mapping);
    } else {
      const std::string listed = raw_from_lists(message, parts.type);
      tensor.dense = adopt(parts.type, parts.shape, as_bytes(listed), nullptr, nullptr);
    }
  });
  return tensor;
}

StoredTensor TensorReader::read_sparse(Bytes message) {
  const Bytes values = field_of(message, field::sparse::values);
  StoredTensor tensor{.is_sparse = true, .rest = self_contained(message, Kind::sparse)};
  tensor.onnx_type = static_cast<int>(integer_of(values, field::tensor::type));
  tensor.name = as_text(field_of(values, field::tensor::name));
  for (Fields field(message); field.next();) {
    if (field.number() == field::sparse::dims) append_integers(field, tensor.shape);
  }
  byte_size_of(ElementType::uint8, tensor.shape);  // Refuses a shape that cannot be.
  return tensor;
}

std::string TensorReader::self_contained(Bytes message, Kind kind, int level) {
  if (kind == Kind::tensor) {
    const StoredTensor tensor = read(message);
    if (!tensor.was_external) return std::string(as_text(message));
    return encode_tensor(tensor, tensor.name).flatten();
  }
  if (kind == Kind::graph && ++level > most_nesting) {
    refuse("has graphs nested more than {} deep, which is the limit", most_nesting);
  }
  Message whole;
  for (Fields field(message); field.next();) {
    if (const auto inner = kind_within(kind, field.number())) {
      whole.text(field.number(), self_contained(field.bytes(), *inner, level));
    } else {
      whole.append(as_text(field.encoded()));
    }
  }
  return whole.flatten();
}

}  // namespace ferry::ir
