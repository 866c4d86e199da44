#include <array>

#include "os/binary_formats.h"

namespace ferry {
namespace {

using Half = std::uint16_t;
using Word = std::uint32_t;

struct Header {
  Word signature;
  Half machine, section_count;
  Word time, symbols, symbol_count;
  Half optional_size, flags;
};

struct Section {
  std::array<char, 8> name;
  Word memory_size, address, file_size, offset;
  std::array<Word, 4> unused;
};

struct Table {
  Word address, size;
};

struct Import {
  Word lookups, time, forwarders, name, addresses;
};

std::string architecture_of(int machine) {
  switch (machine) {
    case 0x14c: return "32-bit x86";
    case 0x8664: return "x86_64";
    case 0xaa64: return "aarch64";
    default: return fmt::format("PE machine {:#x}", machine);
  }
}

/// Of VS_FIXEDFILEINFO, which its signature gives away among the resources.
std::string version_in(Bytes resources) {
  const std::size_t start = as_text(resources).find("\xbd\x04\xef\xfe");
  if (start == std::string_view::npos) return "";
  const auto [minor, major, build, patch] =
      BinaryReader(resources).at<std::array<Half, 4>>(start + 8);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

}  // namespace

Binary parse_pe(Bytes bytes) {
  constexpr Word header_place = 0x3c, signature = 0x4550, import_table = 1, resource_table = 2;
  BinaryReader file(bytes);
  const std::uint64_t start = file.at<Word>(header_place);
  const auto header = file.at<Header>(start);
  if (header.signature != signature) BinaryReader::refuse_damaged();
  const std::uint64_t optional = start + sizeof header;
  for (std::size_t i = 0; i < header.section_count; ++i) {
    const auto section = file.at<Section>(optional + header.optional_size + i * sizeof(Section));
    file.place(section.address, section.offset, section.file_size);
  }
  const bool is_32_bit = file.at<Half>(optional) == 0x10b;
  const auto tables = file.at<std::array<Table, 3>>(optional + (is_32_bit ? 96 : 112));

  Binary result{architecture_of(header.machine), /*is_for_windows=*/true};
  for (Word next = tables[import_table].address; next != 0; next += sizeof(Import)) {
    const auto entry = file.at<Import>(file.offset_of(next));
    if (entry.name == 0) break;
    result.libraries.push_back(file.string_at(file.offset_of(entry.name)));
  }
  if (const auto [address, size] = tables[resource_table]; size > 0)
    result.version = version_in(file.part(file.offset_of(address), size));
  return result;
}

}  // namespace ferry
