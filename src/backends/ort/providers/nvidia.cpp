#include "backends/ort/providers/nvidia.h"

#include <fmt/format.h>

#include <array>
#include <sstream>

#include "os/system.h"

namespace ferry {
namespace {

/// From cuDNN 9 and TensorRT 10, the major version is multiplied by 10,000 instead of 1,000.
Version library_version(std::size_t number) {
  const int step = number < 10'000 ? 1000 : 10'000;
  const int packed = static_cast<int>(number);
  return {packed / step, packed % step / 100, packed % 100};
}

Gpu ask_gpu(const NeededLibrary& libcuda, int index) {
  constexpr int capability_major = 75;
  constexpr int capability_minor = 76;
  Gpu gpu;
  int device = index;
  std::array<char, 256> name{};
  call(libcuda, "cuDeviceGet", &device, index);
  call(libcuda, "cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device);
  call(libcuda, "cuDeviceGetAttribute", &gpu.capability.major, capability_major, device);
  call(libcuda, "cuDeviceGetAttribute", &gpu.capability.minor, capability_minor, device);
  call(libcuda, "cuDeviceTotalMem_v2", &gpu.memory_bytes, device);
  gpu.name = name.data();
  return gpu;
}

}  // namespace

Version Version::parse(const std::string& text) {
  Version version;
  std::istringstream digits(text);
  for (int* part : {&version.major, &version.minor, &version.patch}) {
    if (!(digits >> *part) || digits.get() != '.') break;
  }
  return version;
}

std::string to_string(const Version& version) {
  const std::string text = fmt::format("{}.{}", version.major, version.minor);
  return version.patch == 0 ? text : fmt::format("{}.{}", text, version.patch);
}

Version cuda_version(int number) { return {number / 1000, number % 1000 / 10}; }

std::string NvidiaDriver::obstacle() const {
  switch (error) {
    case 0:
    case no_device: return "NVIDIA's driver sees no GPU";
    case stub:
      return nvidia_library("cuda") + " is the CUDA toolkit's stub, which is only for linking";
    case kernel_mismatch:
      return nvidia_library("cuda") + " is of another version than the kernel's driver";
    default: return fmt::format("NVIDIA's driver does not start: cuInit gives error {}", error);
  }
}

NvidiaDriver ask_driver(const NeededLibrary& libcuda) {
  NvidiaDriver driver;
  int number = 0;
  if (call(libcuda, "cuDriverGetVersion", &number) == 0) driver.cuda = cuda_version(number);
  int count = 0;
  driver.error = call(libcuda, "cuInit", 0U);
  if (driver.error == 0) driver.error = call(libcuda, "cuDeviceGetCount", &count);
  for (int i = 0; i < count; ++i) driver.gpus.push_back(ask_gpu(libcuda, i));
  return driver;
}

Version ask_version(const NeededLibrary& library) {
  if (stem_of(library.soname) == "cudart") {
    int number = 0;
    if (call(library, "cudaRuntimeGetVersion", &number) == 0) return cuda_version(number);
  } else if (stem_of(library.soname) == "cudnn") {
    auto* ask = function_in<std::size_t()>(library, "cudnnGetVersion");
    if (ask != nullptr) return library_version(ask());
  } else if (stem_of(library.soname) == "nvinfer") {
    auto* ask = function_in<int()>(library, "getInferLibVersion");
    if (ask != nullptr) return library_version(ask());
  }
  return {};
}

bool has_nvidia_device() {
  if (is_windows()) return is_there(system_library_folders().front() / nvidia_library("cuda"));
  // On a server, the device's file may be made only when a program first asks for it.
  if (!is_in_container() && is_there(system_path("/proc/driver/nvidia/gpus"))) return true;
  // The second is a Jetson's.
  if (is_there(system_path("/dev/nvidiactl")) || is_there(system_path("/dev/nvmap"))) return true;
  // WSL has one device for every make of GPU, and a container there gets libcuda from elsewhere.
  return is_there(system_path("/usr/lib/wsl/lib/libcuda.so.1")) ||
         (is_there(system_path("/dev/dxg")) &&
          LibrarySearch().find(nvidia_library("cuda")).is_usable());
}

}  // namespace ferry
