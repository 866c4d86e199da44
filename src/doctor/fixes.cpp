#include "doctor/fixes.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/ort/providers/discovery.h"
#include "doctor/compatibility.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

namespace fs = std::filesystem;

fs::path python_holding(const fs::path& file) {
  for (fs::path up = file; up.has_relative_path(); up = up.parent_path()) {
    if (up.filename() != "site-packages") continue;
    const fs::path prefix = up.parent_path().parent_path();
    for (const fs::path& python : {prefix.parent_path() / "bin" / "python3",
                                   prefix / "Scripts" / "python.exe", prefix / "python.exe"}) {
      if (is_there(python)) return python;
    }
  }
  const fs::path python = python_in_use();
  return python.empty() ? usual_python() : python;
}

Words commands_for(const VersionSet& set, bool has_tensorrt, const fs::path& provider_library) {
  if (is_jetson()) {
    return {install_jetpack,
            "# A Jetson needs an ONNX Runtime that was built for its JetPack. Then:", choose_ort()};
  }
  Words packages = set.packages;
  if (has_tensorrt) packages.push_back(set.tensorrt_package);
  if (set.archive.empty()) {
    return {pip("uninstall -y", {"onnxruntime", "onnxruntime-gpu"}, provider_library),
            pip("install", packages, provider_library)};
  }
  if (is_windows()) {
    const std::string archive = "onnxruntime-win" + set.archive.substr(set.archive.find("-x64"));
    return {pip("install", packages, provider_library),
            fmt::format("tar xf {}.zip  # from ONNX Runtime's releases; its wheel has no C library",
                        archive),
            fmt::format(R"($env:FERRY_ORT_LIBRARY = "$PWD\{}\lib\onnxruntime.dll")", archive)};
  }
  return {pip("install", packages, provider_library),
          fmt::format("tar xf {}.tgz  # from ONNX Runtime's releases; its wheel has no C library",
                      set.archive),
          fmt::format("export FERRY_ORT_LIBRARY=\"$PWD/{}/lib/libonnxruntime.so\"", set.archive)};
}

std::string basis_of(const NvidiaStack& stack) {
  if (!stack.driver.cuda) return "the newest driver, since none answers here";
  std::string basis = fmt::format("a driver that serves CUDA {}", to_string(stack.driver.cuda));
  if (stack.gpus.empty()) return basis;
  const Gpu& gpu = stack.gpus.front();
  return fmt::format("{} (compute capability {}) and {}", gpu.name, to_string(gpu.capability),
                     basis);
}

}  // namespace

std::string pip(const std::string& verb, const Words& packages, const fs::path& file) {
  std::string command = fmt::format("{} -m pip {}", shell_program(python_holding(file)), verb);
  for (const std::string& package : packages) command += ' ' + shell_word(package);
  return command;
}

bool is_jetson() {
  return is_there(system_path("/etc/nv_tegra_release")) || is_there(system_path("/dev/nvmap"));
}

Words install_libraries(const Words& sonames, int cuda, const NvidiaStack& stack,
                        const std::string& verb) {
  if (is_jetson()) return {install_jetpack};
  // cuDNN 9.11 dropped the GPUs before Turing.
  const bool is_old = std::ranges::any_of(
      stack.gpus, [](const Gpu& gpu) { return gpu.capability && gpu.capability < Version{7, 5}; });
  const CudaRelease* release = cuda_release(cuda);
  Words packages;
  Words commands;
  for (const std::string& soname : sonames) {
    const std::string stem = stem_of(soname);
    if (release == nullptr || !release->packages.contains(stem)) {
      commands.push_back(put_on_library_path("FOLDER") + "  # the one with " + soname);
      continue;
    }
    const std::string package =
        fmt::format("{}=={}.*{}", release->packages.at(stem), major_of(soname),
                    is_old && stem == "cudnn" && major_of(soname) == 9 ? ",<9.11" : "");
    if (std::ranges::count(packages, package) == 0) packages.push_back(package);
  }
  if (!packages.empty())
    commands.insert(commands.begin(), pip(verb, packages, stack.provider_library));
  return commands;
}

std::optional<StackPlan> plan_for(const NvidiaStack& stack, const std::string& provider) {
  const bool has_tensorrt = provider == "tensorrt";
  const Version capability = stack.gpus.empty() ? Version() : stack.gpus.front().capability;
  for (const VersionSet& set : version_sets()) {
    const Version for_tensorrt = least_capability_for_tensorrt(Version::parse(set.tensorrt));
    if (stack.driver.cuda && stack.driver.cuda.major < set.cuda) continue;
    if (capability && capability < set.least_capability) continue;
    if (capability && !is_jetson() && lacks_kernels(Version::parse(set.onnxruntime), capability))
      continue;
    if (capability && has_tensorrt && capability < for_tensorrt) continue;
    return StackPlan{.provider = provider,
                     .basis = basis_of(stack),
                     .least_driver = cuda_release(set.cuda)->least_driver,
                     .cuda = std::to_string(set.cuda),
                     .cudnn = set.cudnn,
                     .tensorrt = has_tensorrt ? set.tensorrt : "",
                     .onnxruntime = set.onnxruntime,
                     .commands = commands_for(set, has_tensorrt, stack.provider_library)};
  }
  return std::nullopt;
}

}  // namespace ferry::doctor
