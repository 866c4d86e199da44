#include "formats/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <list>
#include <optional>

#include "base/error.h"
#include "base/packing.h"
#include "base/tensor.h"
#include "formats/lookalike.h"
#include "formats/zip.h"
#include "os/mapped_file.h"

namespace ferry {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t most_axes = 64;  // NumPy's own limit.

struct TypeCode {
  std::string_view code;
  ElementType type;
};

using enum ElementType;
// The first row of a type is the one that is written.
constexpr auto type_codes = std::to_array<TypeCode>({
    {"f2", float16},
    {"f4", float32},
    {"f8", float64},
    {"i1", int8},
    {"i2", int16},
    {"i4", int32},
    {"i8", int64},
    {"u1", uint8},
    {"u2", uint16},
    {"u4", uint32},
    {"u8", uint64},
    {"b1", boolean},
    {"c8", complex64},
    {"c16", complex128},
    {"V2", bfloat16},
    {"V1", uint8},
    {"f1", uint8},
});

struct Header {
  ElementType type = float32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    bool has_type = false;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        read_type(header);
        has_type = true;
      } else if (key == "shape") {
        header.shape = shape();
        has_shape = true;
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else {
        damaged("descr, fortran_order or shape");
      }
      accept(",");
    }
    if (!has_type || !has_shape) damaged("both descr and shape");
    return header;
  }

 private:
  [[noreturn]] static void damaged(std::string_view expected) {
    refuse("has a damaged header: expected {}; save it again with numpy.save", expected);
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(token);
  }

  std::string_view quoted() {
    const bool single = accept("'");
    if (!single && !accept("\"")) damaged("a quoted word");
    const std::size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) damaged("a closing quote");
    const std::string_view word = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return word;
  }

  void read_type(Header& header) {
    if (accept("[")) refuse("holds records, expected plain numbers; save each field by itself");
    std::string_view code = quoted();
    header.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) {
      refuse(
          "holds pickled Python objects, expected numbers; save an array of one numeric type, "
          "or several with numpy.savez(file, name=array)");
    }
    const auto* found = std::ranges::find(type_codes, code, &TypeCode::code);
    if (found == type_codes.end()) {
      refuse("holds elements of type \"{:.20}\", expected numbers; convert them with astype", code);
    }
    header.type = found->type;
  }

  Shape shape() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || sizes.size() == most_axes) damaged("up to 64 sizes");
      rest_.remove_prefix(end - rest_.data());
      sizes.push_back(size);
      accept("L");  // Python 2 wrote long integers so.
      accept(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

/// In Fortran order the first axis varies fastest.
void copy_from_fortran_order(const std::uint8_t* source, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const std::size_t width = bits_per_element(tensor.type()) / 8;
  std::vector<std::size_t> strides(shape.size(), width);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  Shape index(shape.size(), 0);
  std::size_t offset = 0;
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    std::memcpy(static_cast<std::uint8_t*>(tensor.data()) + i * width, source + offset, width);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

void swap_byte_order(Tensor& tensor) {
  const bool is_pair = tensor.type() == complex64 || tensor.type() == complex128;
  const std::size_t width = bits_per_element(tensor.type()) / (is_pair ? 16 : 8);
  auto* bytes = static_cast<std::uint8_t*>(tensor.data());
  for (std::size_t i = 0, end = tensor.byte_size(); i < end; i += width) {
    std::reverse(bytes + i, bytes + i + width);
  }
}

Bytes take(Bytes& rest, std::size_t count, std::string_view what) {
  if (rest.size() < count) {
    refuse("is cut off: {} takes {} bytes, and {} are left; save or copy it again", what, count,
           rest.size());
  }
  const Bytes part = rest.first(count);
  rest = rest.subspan(count);
  return part;
}

Tensor parse_array(Bytes rest) {
  if (!as_text(rest).starts_with(magic)) {
    refuse("{}", lookalike(rest).value_or("is not a NumPy array; expected a file from numpy.save"));
  }
  const int version = take(rest, magic.size() + 2, "the signature")[magic.size()];
  if (version < 1 || version > 3) refuse("has format version {}, expected 1 to 3", version);
  std::uint32_t length = 0;
  const Bytes length_bytes = take(rest, version == 1 ? 2 : 4, "the header's length");
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const Header header = HeaderParser(as_text(take(rest, length, "the header"))).parse();

  const Bytes data = take(rest, byte_size_of(header.type, header.shape),
                          fmt::format("{} {}", to_string(header.type), describe(header.shape)));
  Tensor tensor(header.type, header.shape);
  if (header.fortran_order) {
    copy_from_fortran_order(data.data(), tensor);
  } else {
    std::ranges::copy(data, static_cast<std::uint8_t*>(tensor.data()));
  }
  if (header.big_endian) swap_byte_order(tensor);
  return tensor;
}

/// A .npy file's two parts.
class Encoded {
 public:
  explicit Encoded(const Tensor& tensor)
      : elements_(bits_per_element(tensor.type()) < 8 ? unpack_bytes(tensor) : tensor) {
    const Shape& shape = tensor.shape();
    if (shape.size() > most_axes) refuse("NumPy cannot hold an array of {} axes", shape.size());
    const auto* found = std::ranges::find(type_codes, tensor.type(), &TypeCode::type);
    const std::string_view code = found == type_codes.end() ? "V1" : found->code;
    std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   code.substr(1) == "1" ? '|' : '<', code, fmt::join(shape, ", "),
                                   shape.size() == 1 ? "," : "");
    // The elements start at a multiple of 64 bytes.
    text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ') += '\n';
    header_ = magic;
    header_ += {1, 0, static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)};
    header_ += text;
  }

  std::vector<Bytes> parts() const {
    return {as_bytes(header_),
            {static_cast<const std::uint8_t*>(elements_.data()), elements_.byte_size()}};
  }

 private:
  std::string header_;
  Tensor elements_;
};

}  // namespace

Tensor parse_npy(Bytes bytes, const std::string& name) {
  return about(name, [&] { return parse_array(bytes); });
}

Tensors parse_npz(Bytes bytes, const std::string& name) {
  Tensors tensors;
  about(name, [&] {
    read_zip(bytes, [&](const std::string& member, Bytes contents) {
      const std::string key =
          member.ends_with(".npy") ? member.substr(0, member.size() - 4) : member;
      tensors[key] = parse_npy(contents, member);
    });
  });
  return tensors;
}

Tensor read_npy(const std::filesystem::path& path) {
  return parse_npy(MappedFile(path).bytes(), path.string());
}

Tensors read_npz(const std::filesystem::path& path) {
  return parse_npz(MappedFile(path).bytes(), path.string());
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor,
               const OutputWriter& writer) {
  writer.write({{path, Encoded(tensor).parts()}});
}

void write_npz(const std::filesystem::path& path, const Tensors& tensors,
               const OutputWriter& writer) {
  std::list<Encoded> arrays;
  std::vector<ZipMember> members;
  for (const auto& [name, tensor] : tensors) {
    members.push_back({name + ".npy", arrays.emplace_back(tensor).parts()});
  }
  write_zip(path, members, writer);
}

bool is_numpy_type(ElementType type) {
  return type != bfloat16 && std::ranges::count(type_codes, type, &TypeCode::type) > 0;
}

}  // namespace ferry
