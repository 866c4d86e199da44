#include "os/mapped_file.h"

#include "os/open_file.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

/// Nothing, if the file cannot be mapped.
Bytes map(const std::filesystem::path& path) {
  if (is_device(path.string())) return {};
  const win32::Handle file = win32::open(path, GENERIC_READ);
  LARGE_INTEGER size{};
  if (!file || !::GetFileSizeEx(file.get(), &size)) return {};
  const win32::Handle mapping(
      ::CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* address = mapping ? ::MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0) : nullptr;
  if (address == nullptr) return {};
  return {static_cast<const std::uint8_t*>(address), static_cast<std::size_t>(size.QuadPart)};
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : mapping_(map(path)) {
  if (!is_mapped()) copy_ = read_file(path);  // Which also reports a file that cannot be opened.
}

void MappedFile::release(Bytes part) const {
  constexpr std::size_t page = 4096;
  // Unlocking pages that are not locked takes them out of the working set.
  if (is_mapped() && part.size() >= page)
    ::VirtualUnlock(const_cast<std::uint8_t*>(part.data()), part.size());
}

MappedFile::~MappedFile() {
  if (is_mapped()) ::UnmapViewOfFile(mapping_.data());
}

}  // namespace ferry
