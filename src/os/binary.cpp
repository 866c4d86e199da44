#include "os/binary.h"

#include <algorithm>
#include <cctype>

#include "os/binary_formats.h"
#include "os/mapped_file.h"
#include "os/platform.h"

namespace ferry {
namespace {

bool starts_with_any(std::string name, std::initializer_list<std::string_view> starts) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xff));
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

}  // namespace

std::optional<Binary> read_binary(const std::filesystem::path& path) {
  const MappedFile file(path);
  const std::string_view start = as_text(file.bytes());
  const auto parse = start.starts_with("\177ELF") ? parse_elf
                     : start.starts_with("MZ")    ? parse_pe
                                                  : nullptr;
  if (parse == nullptr) return std::nullopt;
  return about(path.string(), [&] { return parse(file.bytes()); });
}

void check_suits_this_machine(const Binary& binary, const std::filesystem::path& path) {
  const auto system = [](bool windows) { return windows ? "Windows" : "Linux"; };
  if (binary.is_for_windows != is_windows()) {
    refuse("{}: is built for {}, and this machine runs {}", path.string(),
           system(binary.is_for_windows), system(is_windows()));
  }
  if (binary.architecture != own_architecture()) {
    refuse("{}: is built for {}, and this machine is {}", path.string(), binary.architecture,
           own_architecture());
  }
}

bool comes_with_windows(const std::string& library) {
  return starts_with_any(
      library,
      {"api-ms-win-", "ext-ms-",   "advapi32.", "bcrypt.",  "cfgmgr32.", "crypt32.",  "d3d12.",
       "dbghelp.",    "dxcore.",   "dxgi.",     "gdi32.",   "iphlpapi.", "kernel32.", "msvcrt.",
       "ntdll.",      "ole32.",    "oleaut32.", "psapi.",   "rpcrt4.",   "setupapi.", "shell32.",
       "shlwapi.",    "ucrtbase.", "user32.",   "version.", "winmm.",    "wintrust.", "ws2_32."});
}

bool is_visual_cpp_runtime(const std::string& library) {
  return starts_with_any(library, {"msvcp140", "vcruntime140", "concrt140", "vcomp140"});
}

}  // namespace ferry
