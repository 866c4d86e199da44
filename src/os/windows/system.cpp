#include "os/system.h"

#include <fmt/format.h>

#include <array>

#include "os/windows/win32.h"
// After Windows' own header.
#include <setupapi.h>

namespace ferry {

namespace fs = std::filesystem;
using namespace win32;

namespace {

std::string registry_text(const wchar_t* key, const wchar_t* name) {
  std::array<wchar_t, 256> text{};
  DWORD size = sizeof text;
  ::RegGetValueW(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_SZ, nullptr, text.data(), &size);
  const std::string value = narrow(text.data());
  return value.substr(0, value.find_last_not_of(' ') + 1);
}

std::vector<std::string> cpu_features() {
  const std::pair<const char*, bool> all[] = {{"sse4_2", __builtin_cpu_supports("sse4.2")},
                                              {"avx2", __builtin_cpu_supports("avx2")},
                                              {"fma", __builtin_cpu_supports("fma")},
                                              {"f16c", __builtin_cpu_supports("f16c")},
                                              {"avx_vnni", __builtin_cpu_supports("avxvnni")},
                                              {"avx512f", __builtin_cpu_supports("avx512f")},
                                              {"avx512_vnni", __builtin_cpu_supports("avx512vnni")},
                                              {"avx512_bf16", __builtin_cpu_supports("avx512bf16")},
                                              {"amx_int8", __builtin_cpu_supports("amx-int8")},
                                              {"amx_bf16", __builtin_cpu_supports("amx-bf16")}};
  std::vector<std::string> names;
  for (const auto& [name, is_there] : all) {
    if (is_there) names.emplace_back(name);
  }
  return names;
}

}  // namespace

bool is_executable(const std::string& path) {
  // By its attributes, since the Store's Python is a link that cannot be opened.
  const DWORD attributes = ::GetFileAttributesW(wide(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

fs::path find_program(const fs::path& name) {
  fs::path file = name;
  if (::lstrcmpiW(name.extension().c_str(), L".exe") != 0) file += ".exe";
  if (file.has_parent_path()) return is_executable(file.string()) ? absolute_path(file) : "";
  for (const fs::path& folder : folders_in_variable("PATH")) {
    if (is_executable((folder / file).string())) return folder / file;
  }
  return {};
}

std::vector<fs::path> system_library_folders() {
  return {system_path(text_from(::GetSystemDirectoryW))};
}

MachineNames machine_names() {
  constexpr auto* versions = LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)";
  constexpr int first_of_11 = 22000;  // Its product's name still says 10.
  const std::string build = registry_text(versions, L"CurrentBuildNumber");
  std::string system = registry_text(versions, L"ProductName");
  if (std::strtol(build.c_str(), nullptr, 10) >= first_of_11 && system.starts_with("Windows 10"))
    system[9] = '1';
  return {.system = system,
          .kernel = "build " + build,
          .cpu = registry_text(LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                               L"ProcessorNameString"),
          .features = cpu_features()};
}

bool has_display_adapter(int vendor) {
  const std::wstring wanted = wide(fmt::format(R"(PCI\VEN_{:04X}&CC_03)", vendor));
  const HDEVINFO devices =
      ::SetupDiGetClassDevsW(nullptr, L"PCI", nullptr, DIGCF_PRESENT | DIGCF_ALLCLASSES);
  SP_DEVINFO_DATA device{sizeof device};
  bool is_found = false;
  for (DWORD i = 0; !is_found && ::SetupDiEnumDeviceInfo(devices, i, &device); ++i) {
    std::wstring names(1024, L'\0');
    ::SetupDiGetDeviceRegistryPropertyW(devices, &device, SPDRP_COMPATIBLEIDS, nullptr,
                                        reinterpret_cast<BYTE*>(names.data()), 2 * names.size(),
                                        nullptr);
    is_found = names.find(wanted) != std::wstring::npos;
  }
  ::SetupDiDestroyDeviceInfoList(devices);
  return is_found;
}

fs::path cache_folder() { return variable("LOCALAPPDATA"); }

bool is_in_container() {
  return ::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(SYSTEM\CurrentControlSet\Control)",
                        L"ContainerType", RRF_RT_ANY, nullptr, nullptr, nullptr) == ERROR_SUCCESS;
}

std::size_t available_memory_bytes() {
  MEMORYSTATUSEX memory{sizeof memory};
  ::GlobalMemoryStatusEx(&memory);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  ::QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job,
                              nullptr);
  const bool is_limited = (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0;
  return is_limited ? std::min<std::size_t>(memory.ullAvailPhys, job.JobMemoryLimit)
                    : memory.ullAvailPhys;
}

}  // namespace ferry
