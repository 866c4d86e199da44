// Goes by the segments, as the loader does, since a file need not have sections.
#include <algorithm>
#include <array>

#include "os/binary_formats.h"
#include "os/lines.h"

namespace ferry {
namespace {

using Half = std::uint16_t;
using Word = std::uint32_t;

template <typename Address>
struct Header {
  std::array<std::uint8_t, 16> identity;
  Half type, machine;
  Word version;
  Address entry, segments, sections;
  Word flags;
  Half size, segment_size, segment_count;
};

struct Segment32 {
  Word type, offset, address, physical_address, file_size, memory_size, flags, alignment;
};

struct Segment64 {
  Word type, flags;
  std::uint64_t offset, address, physical_address, file_size, memory_size, alignment;
};

struct NeededFile {
  Half version, count;
  Word name, first, next;
};

struct NeededVersion {
  Word hash;
  Half flags, index;
  Word name, next;
};

struct DefinedVersion {
  Half version, flags, index, count;
  Word hash, first, next;
};

constexpr Word loaded_segment = 1, dynamic_segment = 2;
constexpr Word needed_tag = 1, strings_tag = 5, old_run_path_tag = 15, run_path_tag = 29;
constexpr Word defined_versions_tag = 0x6ffffffc, needed_versions_tag = 0x6ffffffe;

std::string architecture_of(int machine) {
  switch (machine) {
    case 3: return "32-bit x86";
    case 40: return "armv7";
    case 62: return "x86_64";
    case 183: return "aarch64";
    case 243: return "RISC-V";
    default: return fmt::format("ELF machine {}", machine);
  }
}

template <typename Address, typename Segment>
class Reader {
 public:
  explicit Reader(Bytes file) : file_(file) {}

  Binary read() {
    const auto header = file_.at<Header<Address>>(0);
    Binary result{architecture_of(header.machine)};
    if (const bool is_little_endian = header.identity[5] == 1; !is_little_endian) return result;
    for (std::size_t i = 0; i < header.segment_count; ++i)
      read_segment(file_.at<Segment>(header.segments + i * sizeof(Segment)));
    for (const auto [tag, value] : dynamic_) {
      if (tag == strings_tag) strings_ = file_.offset_of(value);
    }
    for (const auto [tag, value] : dynamic_) {
      if (tag == needed_tag) result.libraries.push_back(string_at(value));
      if (tag == run_path_tag || tag == old_run_path_tag)
        std::ranges::copy(split_at(string_at(value), ':'), std::back_inserter(result.run_path));
      if (tag == needed_versions_tag) result.needed_versions = needs(file_.offset_of(value));
      if (tag == defined_versions_tag) result.defined_versions = defined(file_.offset_of(value));
    }
    return result;
  }

 private:
  struct Entry {
    Address tag, value;
  };

  void read_segment(const Segment& segment) {
    if (segment.type == loaded_segment)
      file_.place(segment.address, segment.offset, segment.file_size);
    if (segment.type != dynamic_segment) return;
    file_.part(segment.offset, segment.file_size);
    for (std::size_t i = 0; i < segment.file_size / sizeof(Entry); ++i) {
      dynamic_.push_back(file_.at<Entry>(segment.offset + i * sizeof(Entry)));
      if (dynamic_.back().tag == 0) break;
    }
  }

  std::string string_at(std::uint64_t index) const { return file_.string_at(strings_ + index); }

  std::vector<std::string> needs(std::uint64_t offset) {
    std::vector<std::string> versions;
    while (true) {
      const auto library = file_.at<NeededFile>(offset);
      for (std::uint64_t i = 0, place = offset + library.first; i < library.count; ++i) {
        const auto version = file_.at<NeededVersion>(place);
        versions.push_back(string_at(version.name));
        place += version.next;
      }
      if (library.next == 0) return versions;
      offset += library.next;
    }
  }

  std::vector<std::string> defined(std::uint64_t offset) {
    constexpr Half names_the_file = 1;
    std::vector<std::string> versions;
    while (true) {
      const auto version = file_.at<DefinedVersion>(offset);
      if ((version.flags & names_the_file) == 0)
        versions.push_back(string_at(file_.at<Word>(offset + version.first)));
      if (version.next == 0) return versions;
      offset += version.next;
    }
  }

  BinaryReader file_;
  std::vector<Entry> dynamic_;
  std::uint64_t strings_ = 0;
};

}  // namespace

Binary parse_elf(Bytes file) {
  const bool is_32_bit = file.size() > 4 && file[4] == 1;
  return is_32_bit ? Reader<Word, Segment32>(file).read()
                   : Reader<std::uint64_t, Segment64>(file).read();
}

}  // namespace ferry
