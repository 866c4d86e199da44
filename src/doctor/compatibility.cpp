#include "doctor/compatibility.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "doctor/compatibility_json.h"
#include "os/platform.h"

namespace ferry::doctor {
namespace {

using nlohmann::json;

const json& table(const char* name) {
  static const json tables = json::parse(compatibility_json);
  return tables.at(name);
}

Version least_capability(const json& row) { return Version::parse(row.at("least_capability")); }

}  // namespace

const CudaRelease* cuda_release(int major) {
  static const auto releases = [] {
    std::vector<CudaRelease> rows;
    for (const json& row : table("cuda")) {
      rows.push_back({row.at("major"),
                      row.at("least_driver").at(is_windows() ? "windows" : "linux"),
                      least_capability(row), row.at("packages")});
    }
    return rows;
  }();
  const auto found = std::ranges::find(releases, major, &CudaRelease::major);
  return found == releases.end() ? nullptr : &*found;
}

Version least_capability_for_tensorrt(const Version& tensorrt) {
  for (const json& row : table("tensorrt")) {
    if (tensorrt >= Version::parse(row.at("from"))) return least_capability(row);
  }
  return {};
}

bool lacks_kernels(const Version& onnxruntime, const Version& capability) {
  // Machine code also runs on later GPUs of its major, unless it is marked as for one alone.
  const auto runs = [&](const std::string& code) {
    const Version built = Version::parse(code);
    return code.ends_with('a') ? built == capability
                               : built.major == capability.major && built <= capability;
  };
  const Version release{onnxruntime.major, onnxruntime.minor};
  for (const json& row : table("kernels")) {
    if (release < Version::parse(row.at("from")) || release > Version::parse(row.at("to")))
      continue;
    return std::ranges::none_of(row.at("machine_code").get<std::vector<std::string>>(), runs) &&
           !(row.contains("ptx") && Version::parse(row.at("ptx")) <= capability);
  }
  return false;
}

std::string first_ort_for(std::int64_t ir_version, std::int64_t opset) {
  for (const json& row : table("onnxruntime")) {
    if (row.at("ir_version") >= ir_version && row.at("opset") >= opset) return row.at("from");
  }
  return "";
}

const std::vector<VersionSet>& version_sets() {
  static const auto sets = [] {
    std::vector<VersionSet> rows;
    for (const json& row : table("plans")) {
      rows.push_back({row.at("cuda"), row.at("onnxruntime"), row.at("cudnn"), row.at("tensorrt"),
                      least_capability(row), row.at("packages"), row.at("tensorrt_package"),
                      row.value("archive", "")});
    }
    return rows;
  }();
  return sets;
}

}  // namespace ferry::doctor
