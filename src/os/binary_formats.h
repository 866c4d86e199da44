#pragma once

#include <cstring>

#include "base/error.h"
#include "os/binary.h"
#include "os/file.h"

namespace ferry {

Binary parse_elf(Bytes file);
Binary parse_pe(Bytes file);

/// Reads a binary's tables, and never past its end.
class BinaryReader {
 public:
  explicit BinaryReader(Bytes file) : file_(file) {}

  [[noreturn]] static void refuse_damaged() { refuse("is cut off or damaged; copy it again"); }

  Bytes part(std::uint64_t offset, std::uint64_t size) const {
    if (offset > file_.size() || file_.size() - offset < size) refuse_damaged();
    return file_.subspan(offset, size);
  }

  template <typename T>
  T at(std::uint64_t offset) {
    // No sound file has more entries than this, and a damaged one can chain them for ever.
    constexpr int most_entries = 100'000;
    if (++entries_ > most_entries) refuse_damaged();
    T value;
    std::memcpy(&value, part(offset, sizeof value).data(), sizeof value);
    return value;
  }

  std::string string_at(std::uint64_t offset) const {
    constexpr std::size_t longest = 4096;
    part(offset, 1);
    const std::string_view rest = as_text(file_).substr(offset, longest);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  /// Notes that this part of the file is loaded at that address.
  void place(std::uint64_t address, std::uint64_t offset, std::uint64_t size) {
    part(offset, size);
    places_.push_back({address, offset, size});
  }

  std::uint64_t offset_of(std::uint64_t address) const {
    for (const Place& each : places_) {
      if (address >= each.address && address - each.address < each.size)
        return address - each.address + each.offset;
    }
    refuse_damaged();
  }

 private:
  struct Place {
    std::uint64_t address, offset, size;
  };

  Bytes file_;
  std::vector<Place> places_;
  int entries_ = 0;
};

}  // namespace ferry
