// The system, the CPU, Python, and the builds of ONNX Runtime.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "backends/ort/about.h"
#include "backends/ort/providers.h"
#include "backends/ort/providers/discovery.h"
#include "doctor/examinations.h"
#include "doctor/fixes.h"
#include "os/binary.h"
#include "os/cpu_info.h"
#include "os/cpus.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

namespace fs = std::filesystem;

/// As /proc/cpuinfo names them, on x86 and then on ARM.
constexpr auto notable_features = std::to_array<std::string_view>(
    {"sse4_2", "avx2", "fma", "f16c", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16",
     "amx_int8", "amx_bf16", "asimd", "asimdhp", "asimddp", "i8mm", "bf16", "sve", "sve2"});

/// The versions of the packages in a folder, by their names with underscores.
std::map<std::string, std::string> packages_in(const fs::path& folder) {
  std::map<std::string, std::string> versions;
  for (const fs::path& entry : list_folder(folder)) {
    if (entry.extension() != ".dist-info" && entry.extension() != ".egg-info") continue;
    const std::string name = entry.stem().string();
    const std::size_t dash = name.find('-');
    if (dash == std::string::npos) continue;
    versions[name.substr(0, dash)] = name.substr(dash + 1, name.find('-', dash + 1) - dash - 1);
  }
  return versions;
}

/// The version, and then the providers.
Words ask_ort(const Words& arguments) {
  const fs::path path = arguments.front();
  Words words = {ort_version(path)};
  for (const std::string& name : built_in_providers(path)) {
    const auto known = std::ranges::find(all_providers(), name, &Provider::ort_name);
    if (known != all_providers().end()) words.push_back(known->name);
  }
  return words;
}
const Question what_ort_has("onnxruntime", ask_ort);

}  // namespace

Host examine_host() {
  const MachineNames names = machine_names();
  Host host{.system = names.system,
            .kernel = names.kernel,
            .architecture = std::string(own_architecture()),
            .is_container = is_in_container(),
            .available_memory_bytes = available_memory_bytes(),
            .cpu = names.cpu,
            .isa = std::string(to_string(best_isa())),
            .usable_cores = usable_cpus()};
  for (const std::string_view feature : notable_features) {
    if (std::ranges::count(names.features, feature) > 0) host.features.emplace_back(feature);
  }
  return host;
}

Python examine_python() {
  // Importing PyTorch takes seconds, and its folder's name has the version.
  constexpr const char* script =
      "import sys; print(sys.version.split()[0], *filter(None, sys.path), sep='\\n')";
  Python python;
  const fs::path interpreter = python_in_use();
  const Words lines =
      interpreter.empty() ? Words() : output_of({interpreter.string(), "-X", "utf8", "-c", script});
  if (lines.empty()) return python;
  python.version = lines.front();
  python.path = interpreter;
  for (const fs::path folder : std::span(lines).subspan(1)) {
    const auto packages = packages_in(folder);
    for (const auto& [name, found] : {std::pair("torch", &python.torch), {"onnx", &python.onnx}}) {
      if (found->path.empty() && packages.contains(name))
        *found = {packages.at(name), folder / name};
    }
  }
  return python;
}

void examine_visual_cpp(Findings& findings) try {
  const fs::path ort = default_ort_path();
  if (!is_windows()) return;
  const std::array folders = {ort.parent_path(), own_program().parent_path(),
                              system_library_folders().front()};
  const auto add = [&](const char* kind, const std::string& cause, bool is_fault) {
    findings.push_back({kind, cause, {install_visual_cpp_runtime}, is_fault});
  };
  Words missing;
  const Binary binary = read_binary(ort).value_or(Binary());
  for (const std::string& name : binary.libraries) {
    if (!is_visual_cpp_runtime(name)) continue;
    const auto home =
        std::ranges::find_if(folders, [&](auto& each) { return is_there(each / name); });
    if (home == folders.end()) {
      missing.push_back(name);
    } else if (name == "MSVCP140.dll" || name == "msvcp140.dll") {
      // Code from a later compiler crashes in its std::mutex.
      const Version version = Version::parse(read_binary(*home / name).value_or(Binary()).version);
      if (!version || version >= Version{14, 40}) continue;
      add("old_visual_cpp",
          fmt::format("{} is {}, and ONNX Runtime may crash with one before 14.40",
                      (*home / name).string(), to_string(version)),
          false);
    }
  }
  if (missing.empty()) return;
  add("missing_visual_cpp",
      fmt::format("ONNX Runtime needs Visual C++'s runtime, and Windows lacks {}",
                  fmt::join(missing, ", ")),
      true);
} catch (const Error&) {
  return;  // A library that cannot be read is found when it is loaded.
}

std::vector<RuntimeBuild> examine_onnxruntimes(Findings& findings) {
  std::vector<fs::path> paths = find_ort_libraries();
  if (!is_there(default_ort_path())) paths.insert(paths.begin(), default_ort_path());
  std::vector<RuntimeBuild> builds;
  for (const fs::path& path : paths) {
    if (path != paths.front() && is_part_of_windows(path)) {
      findings.push_back(
          {"system_onnxruntime",
           fmt::format("{} is Windows' own, and old. ferry never loads it, but a program "
                       "that links onnxruntime.dll by name may",
                       path.string()),
           {"# keep that program's own onnxruntime.dll beside it"},
           false});
      continue;
    }
    RuntimeBuild& build = builds.emplace_back();
    build.path = path;
    const Answer answer = probe(what_ort_has, {path.string()});
    if (answer.is_given()) {
      build.version = answer.words.front();
      build.providers.assign(answer.words.begin() + 1, answer.words.end());
      continue;
    }
    build.problem = answer.crash.empty()
                        ? answer.error.substr(0, answer.error.find("; set FERRY_ORT_LIBRARY"))
                        : fmt::format("{}: cannot be loaded: {}", path.string(), answer.crash);
    if (path != paths.front()) continue;
    findings.push_back({"broken_onnxruntime",
                        build.problem,
                        {variable("FERRY_ORT_LIBRARY").empty()
                             ? choose_ort() + "  # or install ferry again"
                             : unset("FERRY_ORT_LIBRARY") + "  # to use ferry's own"}});
  }
  return builds;
}

void examine_wheels(Findings& findings) {
  // Each of these writes the same folder, so the last one installed has replaced the others' files.
  static const Words wheels = {"onnxruntime",          "onnxruntime_cann",
                               "onnxruntime_directml", "onnxruntime_openvino",
                               "onnxruntime_training", "onnxruntime_gpu"};
  for (const fs::path& folder : package_folders()) {
    const auto packages = packages_in(folder);
    Words names;
    for (std::string name : wheels) {
      if (!packages.contains(name)) continue;
      std::ranges::replace(name, '_', '-');
      names.push_back(name);
    }
    const auto gpu = packages.find("onnxruntime_gpu");
    if (names.size() > 1) {
      std::string kept = names.back();
      if (gpu != packages.end()) kept += "==" + gpu->second;
      findings.push_back({"overlapping_packages",
                          fmt::format("{} are installed over each other in {}",
                                      fmt::join(names, " and "), folder.string()),
                          {pip("uninstall -y", names, folder), pip("install", {kept}, folder)}});
    } else if (gpu != packages.end() && Version::parse(gpu->second) < Version{1, 19} &&
               variable("FERRY_ORT_LIBRARY").empty()) {
      findings.push_back(
          {"no_c_library",
           fmt::format("onnxruntime-gpu {} in {} has no {}, as wheels have from 1.19", gpu->second,
                       folder.string(), library_file("onnxruntime")),
           {"ferry doctor --plan cuda"},
           false});
    }
  }
}

}  // namespace ferry::doctor
