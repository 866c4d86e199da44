#include "targets/bundle/runtime.h"

#include <algorithm>
#include <set>

#include "backends/ort/providers/nvidia.h"
#include "base/error.h"
#include "formats/zip.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "os/temporary_folder.h"
#include "targets/bundle/folder.h"
#include "targets/bundle/onnxruntime.h"
#include "targets/bundle/plugin.h"

namespace ferry::bundling {
namespace {

namespace fs = std::filesystem;

fs::path find_runtime(const BundleOptions& options) {
  const std::string& target = options.target;
  if (target != "aarch64" && target != "armv7" && target != "x86_64" && target != "windows") {
    refuse("the target is \"{}\", expected aarch64 (64-bit ARM), armv7 (32-bit), x86_64 or windows",
           target);
  }
  if (target == "windows" && options.minimal)
    refuse("--minimal is for Linux; for a small folder on Windows, use --standalone");
  const bool is_alone = is_standalone(target, options.standalone);
  if (is_alone && (options.minimal || !options.ort_library.empty())) {
    refuse("--minimal and --ort-library are for ONNX Runtime, and {} has none",
           options.standalone ? "a standalone bundle" : "a bundle for armv7");
  }
  if (!options.runtime.empty()) return options.runtime;
  const std::string name = is_alone ? target + "-standalone" : target;
  fs::path folder = library_folder().parent_path() / "share/ferry/runtimes" / name;
  if (!fs::exists(folder)) {
    refuse(
        "there is no runtime for {0} in {1}. In a checkout of ferry, run `./dev build --target "
        "{2}`; elsewhere, also pass the dist/ferry-runtime-{0}.zip that it writes as --runtime",
        name, folder.parent_path().string(), target);
  }
  return folder;
}

/// An installed ferry is a runtime too, once its tools and other targets' runtimes are left out.
bool belongs_in_bundle(const fs::path& name) {
  const std::string top = name.empty() ? "" : name.begin()->string();
  return (top == "bin" || top == "include" || top == "lib" || top == "share") &&
         name.has_filename() && name.extension() != ".pyd" &&
         std::count(name.begin(), name.end(), "..") == 0 &&
         name.string().find(':') == std::string::npos &&
         !name.generic_string().starts_with("share/ferry/runtimes/") &&
         !name.generic_string().starts_with("lib/ferry/python/");
}

void unpack(const fs::path& runtime, const fs::path& folder) {
  if (fs::is_directory(runtime)) {
    if (!fs::exists(runtime / "include/ferry")) return;  // Whatever it is, it may be huge.
    for (const std::string& name : files_under(runtime)) {
      if (belongs_in_bundle(name)) copy_contents(runtime / name, folder / name);
    }
    return;
  }
  const MappedFile archive(runtime);
  if (!as_text(archive.bytes()).starts_with("PK")) {
    refuse("{}: is not a .zip file or a folder; give what `./dev build --target` wrote",
           runtime.string());
  }
  about(runtime.string(), [&] {
    read_zip(archive.bytes(), [&](const fs::path& name, Bytes contents) {
      if (!belongs_in_bundle(name)) return;
      fs::create_directories((folder / name).parent_path());
      write_file(folder / name, {contents});
    });
  });
}

/// What the target must provide to the programs and libraries in a folder.
struct Needs {
  std::string glibc;
  std::set<std::string> libraries;
};

Needs needs_of(const fs::path& folder, const std::string& target) {
  const Layout layout = Layout::of(target);
  Needs needs{layout.is_for_windows ? "" : "2.17"};
  for (const std::string& name : files_under(folder)) {
    const std::optional<Binary> binary = name.starts_with("bin/") || name.starts_with("lib/")
                                             ? read_binary(folder / name)
                                             : std::nullopt;
    if (!binary || binary->architecture != layout.architecture) continue;
    make_executable(folder / name);
    for (const std::string& library : binary->libraries) {
      const auto is_beside = [&](const std::string& file) {
        return exists((folder / file).parent_path() / library);
      };
      const bool is_here = is_beside(layout.runtime) || is_beside(layout.onnxruntime) ||
                           library.starts_with("libonnxruntime.so");
      if (!is_here && !is_on_every_target(library)) needs.libraries.insert(library);
    }
    for (const std::string& version : binary->needed_versions) {
      if (!version.starts_with("GLIBC_2.")) continue;
      needs.glibc = std::ranges::max(needs.glibc, version.substr(version.find('_') + 1), {},
                                     [](const std::string& text) { return Version::parse(text); });
    }
  }
  return needs;
}

void check_whole(const fs::path& folder, const std::string& target, bool is_alone) {
  const auto refuse_missing = [&](const std::string& name) {
    refuse("{} is missing; give the whole of what `./dev build --target {}` wrote", name, target);
  };
  const Layout layout = Layout::of(target);
  const bool has_ort = fs::exists(folder / layout.plugin);
  if (is_alone && has_ort)
    refuse("is made for ONNX Runtime; give ferry-runtime-{}-standalone.zip", target);
  if (!is_alone && !has_ort && fs::exists(folder / layout.command) &&
      !fs::exists(folder / layout.onnxruntime))
    refuse("has no ONNX Runtime; add --standalone, or give ferry-runtime-{}.zip", target);
  std::vector<std::string> names = {"include/ferry/ferry.h", layout.command, layout.runtime};
  if (layout.is_for_windows) names.emplace_back("lib/ferry.lib");
  if (!is_alone) names.insert(names.end(), {layout.plugin, layout.onnxruntime});
  for (const std::string& name : names) {
    if (!fs::exists(folder / name)) refuse_missing(name);
    if (!name.ends_with(".h") && !name.ends_with(".lib")) binary_for(folder / name, target);
  }
  for (const std::string& library : needs_of(folder, target).libraries) {
    if (!is_visual_cpp_runtime(library)) refuse_missing("lib/ferry/" + library);
  }
}

}  // namespace

void check_runtime(const BundleOptions& options) {
  const TemporaryFolder folder;
  BundleReport unused;
  with_file_errors([&] { place_runtime(options, folder.path(), unused); });
}

void place_runtime(const BundleOptions& options, const fs::path& folder, BundleReport& report) {
  const fs::path runtime = find_runtime(options);
  if (!options.ort_library.empty()) examine_ort(options.ort_library, options.target);
  unpack(runtime, folder);
  try {
    check_whole(folder, options.target, is_standalone(options.target, options.standalone));
  } catch (const Error& error) {
    // The name of the copy would mean nothing to the user.
    std::string_view message = error.what();
    if (message.starts_with(folder.string())) message.remove_prefix(folder.string().size() + 1);
    refuse("{}: {}", runtime.string(), message);
  }
  if (!options.ort_library.empty()) swap_ort(options.ort_library, options.target, folder);
  if (!options.provider.empty()) add_plugin(options, folder);

  const Needs needs = needs_of(folder, options.target);
  report.glibc = needs.glibc;
  report.system_libraries.assign(needs.libraries.begin(), needs.libraries.end());
}

}  // namespace ferry::bundling
