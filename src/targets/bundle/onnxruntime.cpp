#include "targets/bundle/onnxruntime.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "backends/ort/about.h"
#include "base/error.h"
#include "doctor/compatibility.h"
#include "formats/lookalike.h"
#include "os/mapped_file.h"
#include "os/paths.h"
#include "targets/bundle/folder.h"

namespace ferry::bundling {
namespace {

namespace fs = std::filesystem;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

/// ONNX Runtime and its providers open these by name, so no library lists them as needed.
bool is_opened_by_name(const std::string& name) {
  return starts_with_any(name, {"libonnxruntime_providers_", "libQnn", "libopenvino_",
                                "onnxruntime_providers_", "Qnn", "openvino_", "DirectML."}) &&
         (name.find(".so") != std::string::npos || name.ends_with(".dll"));
}

/// It must match the target's kernel driver, so it is never the bundle's to bring.
bool is_driver(const std::string& name) {
  return starts_with_any(name, {"libcuda.so", "libnvidia-", "libcdsprpc.so", "nvcuda.", "nvml."});
}

void copy_licences(const fs::path& folder, const fs::path& bundle) {
  for (const fs::path& place : {folder / "..", folder}) {
    if (!fs::is_regular_file(place / "ThirdPartyNotices.txt")) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(place)) {
      const std::string name = entry.path().filename().string();
      const bool is_licence = name.find("LICENSE") != std::string::npos;
      if (entry.is_regular_file() && (is_licence || name == "ThirdPartyNotices.txt")) {
        copy_contents(entry.path(), bundle / "share/ferry/licenses/onnxruntime" / name);
      }
    }
  }
}

}  // namespace

Binary binary_for(const fs::path& path, const std::string& target) {
  const Layout layout = Layout::of(target);
  const std::optional<Binary> binary = read_binary(path);
  if (!binary || binary->is_for_windows != layout.is_for_windows) {
    refuse("{}: {}", path.string(),
           lookalike(MappedFile(path).bytes())
               .value_or(fmt::format("is not a program or a library for {}",
                                     layout.is_for_windows ? "Windows" : "Linux")));
  }
  if (binary->architecture != layout.architecture) {
    refuse("{0}: is built for {1}, and the target is {2}; give a build for {2}", path.string(),
           binary->architecture, layout.architecture);
  }
  return *binary;
}

RuntimeBuild examine_ort(const fs::path& library, const std::string& target) {
  const Binary binary = binary_for(library, target);
  const MappedFile file(library);
  const auto holds = [&](std::string_view text) {
    return as_text(file.bytes()).find(text) != std::string_view::npos;
  };
  if (!holds("OrtGetApiBase")) {
    refuse("{}: is not ONNX Runtime: it has no OrtGetApiBase; name {}", library.string(),
           fs::path(Layout::of(target).onnxruntime).filename().string());
  }
  RuntimeBuild build{.version = binary.version,
                     .is_minimal = holds("ONNX format model is not supported in this build")};
  // Some DLLs have their year of making where the patch's number would be.
  if (!build.version.empty() && !holds('\0' + build.version + '\0'))
    build.version.resize(build.version.rfind('.'));
  for (const std::string& version : binary.defined_versions) {
    if (version.starts_with("VERS_1.")) build.version = version.substr(version.find('_') + 1);
  }
  if (!build.version.empty() && Version::parse(build.version) < Version{1, oldest_ort_api}) {
    refuse("{}: is ONNX Runtime {}, which is too old; give 1.{} or later", library.string(),
           build.version, oldest_ort_api);
  }
  return build;
}

void check_reads(const RuntimeBuild& build, const ModelHeader& model) {
  const std::int64_t opset = model.opsets.contains("") ? model.opsets.at("") : 0;
  const std::string first = doctor::first_ort_for(model.ir_version, opset);
  if (build.version.empty() || first.empty()) return;
  if (Version::parse(build.version) < Version::parse(first)) {
    refuse(
        "{}: has opset {} and IR version {}, which need ONNX Runtime {}, and the bundle would have "
        "{}; "
        "give a later one, or lower the opset with `ferry simplify --opset`",
        model.name, opset, model.ir_version, first, build.version);
  }
}

void swap_ort(const fs::path& library, const std::string& target, const fs::path& bundle) {
  const fs::path from = absolute_path(library).parent_path();
  const fs::path bundled = bundle / Layout::of(target).onnxruntime;
  const fs::path to = bundled.parent_path();
  std::vector<std::string> wanted = binary_for(library, target).libraries;
  copy_contents(library, bundled);
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename().string();
    if (is_opened_by_name(name)) wanted.push_back(name);
  }
  while (!wanted.empty()) {
    const std::string name = fs::path(wanted.back()).filename().string();
    wanted.pop_back();
    if (is_on_every_target(name) || is_driver(name) || name.starts_with("libonnxruntime.so") ||
        fs::exists(to / name) || !fs::is_regular_file(from / name)) {
      continue;
    }
    // An NPU's own code, such as Qualcomm's for Hexagon, is for another CPU and needs nothing here.
    const std::optional<Binary> binary = read_binary(from / name);
    if (!name.starts_with("libQnn") || (binary && binary->architecture == target)) {
      const std::vector<std::string> needs = binary_for(from / name, target).libraries;
      wanted.insert(wanted.end(), needs.begin(), needs.end());
    }
    copy_contents(from / name, to / name);
  }
  copy_licences(from, bundle);
}

bool is_on_every_target(const std::string& library) {
  return comes_with_windows(library) ||
         starts_with_any(library, {"ld-linux", "libc.so", "libdl.so", "libm.so", "libmvec.so",
                                   "libpthread.so", "libresolv.so", "librt.so", "libutil.so"});
}

}  // namespace ferry::bundling
