#include "os/elf.h"

#include <elf.h>

#include <cstring>
#include <sstream>

#include "base/error.h"
#include "os/mapped_file.h"

namespace ferry {
namespace {

[[noreturn]] void refuse_damaged() { refuse("is cut off or damaged; copy it again"); }

std::string architecture_of(int machine) {
  switch (machine) {
    case EM_X86_64: return "x86_64";
    case EM_AARCH64: return "aarch64";
    case EM_386: return "32-bit x86";
    case EM_ARM: return "armv7";
    case EM_RISCV: return "RISC-V";
    default: return fmt::format("ELF machine {}", machine);
  }
}

/// Goes by the segments, as the loader does, since a file need not have sections. The tables of
/// versions are the same in 32 and 64 bits.
template <typename Header, typename Segment, typename Entry>
class Reader {
 public:
  explicit Reader(Bytes file) : file_(file) {}

  ElfFile read() {
    const auto header = at<Header>(0);
    ElfFile result{architecture_of(header.e_machine)};
    if (header.e_ident[EI_DATA] != ELFDATA2LSB) return result;
    for (std::size_t i = 0; i < header.e_phnum; ++i) {
      read_segment(at<Segment>(header.e_phoff + i * sizeof(Segment)));
    }
    if (const auto table = value_of(DT_STRTAB)) strings_ = offset_of(*table);
    for (const Entry& entry : dynamic_) {
      if (entry.d_tag == DT_NEEDED) result.libraries.push_back(string_at(entry.d_un.d_val));
      if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH) continue;
      std::istringstream folders(string_at(entry.d_un.d_val));
      for (std::string folder; std::getline(folders, folder, ':');)
        result.run_path.push_back(folder);
    }
    if (const auto list = value_of(DT_VERNEED)) result.needed_versions = needs(offset_of(*list));
    if (const auto list = value_of(DT_VERDEF)) result.defined_versions = defined(offset_of(*list));
    return result;
  }

 private:
  template <typename T>
  T at(std::size_t offset) {
    // No sound file has more entries than this, and a damaged one can chain them for ever.
    constexpr int most_entries = 100'000;
    if (offset > file_.size() || file_.size() - offset < sizeof(T) || ++entries_ > most_entries) {
      refuse_damaged();
    }
    T value;
    std::memcpy(&value, file_.data() + offset, sizeof value);
    return value;
  }

  void read_segment(const Segment& segment) {
    if (segment.p_type != PT_LOAD && segment.p_type != PT_DYNAMIC) return;
    if (segment.p_offset > file_.size() || file_.size() - segment.p_offset < segment.p_filesz) {
      refuse_damaged();
    }
    if (segment.p_type == PT_LOAD) return loaded_.push_back(segment);
    for (std::size_t i = 0; i < segment.p_filesz / sizeof(Entry); ++i) {
      dynamic_.push_back(at<Entry>(segment.p_offset + i * sizeof(Entry)));
      if (dynamic_.back().d_tag == DT_NULL) break;
    }
  }

  std::optional<std::size_t> value_of(std::int64_t tag) const {
    for (const Entry& entry : dynamic_) {
      if (entry.d_tag == tag) return entry.d_un.d_val;
    }
    return std::nullopt;
  }

  std::size_t offset_of(std::size_t address) const {
    for (const Segment& segment : loaded_) {
      if (address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz) {
        return address - segment.p_vaddr + segment.p_offset;
      }
    }
    refuse_damaged();
  }

  std::string string_at(std::size_t index) const {
    constexpr std::size_t longest = 4096;
    if (index >= file_.size() - strings_) refuse_damaged();
    const std::string_view rest = as_text(file_).substr(strings_ + index, longest);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  std::vector<std::string> needs(std::size_t offset) {
    std::vector<std::string> versions;
    while (true) {
      const auto library = at<Elf64_Verneed>(offset);
      for (std::size_t i = 0, place = offset + library.vn_aux; i < library.vn_cnt; ++i) {
        const auto version = at<Elf64_Vernaux>(place);
        versions.push_back(string_at(version.vna_name));
        place += version.vna_next;
      }
      if (library.vn_next == 0) return versions;
      offset += library.vn_next;
    }
  }

  std::vector<std::string> defined(std::size_t offset) {
    std::vector<std::string> versions;
    while (true) {
      const auto version = at<Elf64_Verdef>(offset);
      if ((version.vd_flags & VER_FLG_BASE) == 0) {
        versions.push_back(string_at(at<Elf64_Verdaux>(offset + version.vd_aux).vda_name));
      }
      if (version.vd_next == 0) return versions;
      offset += version.vd_next;
    }
  }

  Bytes file_;
  std::vector<Segment> loaded_;
  std::vector<Entry> dynamic_;
  std::size_t strings_ = 0;
  int entries_ = 0;
};

}  // namespace

std::optional<ElfFile> read_elf(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (!as_text(file.bytes()).starts_with(ELFMAG)) return std::nullopt;
  const Bytes bytes = file.bytes();
  const bool is_32_bit = bytes.size() > EI_CLASS && bytes[EI_CLASS] == ELFCLASS32;
  return about(path.string(), [&] {
    return is_32_bit ? Reader<Elf32_Ehdr, Elf32_Phdr, Elf32_Dyn>(bytes).read()
                     : Reader<Elf64_Ehdr, Elf64_Phdr, Elf64_Dyn>(bytes).read();
  });
}

std::string_view own_architecture() {
#ifdef __x86_64__
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#elif defined(__arm__)
  return "armv7";
#else
  return "unknown";
#endif
}

}  // namespace ferry
