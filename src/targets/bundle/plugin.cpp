#include "targets/bundle/plugin.h"

#include "backends/ort/providers.h"
#include "backends/ort/providers/discovery.h"
#include "base/error.h"
#include "os/binary.h"
#include "os/system.h"
#include "targets/bundle/folder.h"
#include "targets/bundle/layout.h"
#include "targets/bundle/runtime.h"

namespace ferry::bundling {

namespace fs = std::filesystem;

void add_plugin(const BundleOptions& options, const fs::path& bundle) {
  const std::string& name = provider_named(options.provider).plugin_package;
  if (name.empty())
    refuse("the {} provider is no plugin; bundle an ONNX Runtime that has it, with --ort-library",
           options.provider);
  if (is_standalone(options.target, options.standalone) || options.minimal)
    refuse("the {} provider needs the whole ONNX Runtime, which this bundle would lack",
           options.provider);
  const Layout layout = Layout::of(options.target);
  const fs::path home = (bundle / layout.onnxruntime).parent_path();
  for (const fs::path& packages : package_folders()) {
    bool is_found = false;
    // The second holds the libraries that auditwheel has added.
    for (const std::string& folder : {name, name + ".libs"}) {
      for (const fs::path& file : list_folder(packages / folder)) {
        const std::optional<Binary> binary =
            is_regular_file(file) ? read_binary(file) : std::nullopt;
        if (!binary || binary->architecture != layout.architecture ||
            (file.extension() == ".dll") != layout.is_for_windows)
          continue;
        copy_contents(file, home / folder / file.filename());
        is_found = true;
      }
    }
    if (!is_found) continue;
    for (const fs::path& entry : list_folder(packages)) {
      if (!entry.filename().string().starts_with(name + '-') || !is_there(entry / "licenses"))
        continue;
      for (const std::string& file : files_under(entry / "licenses"))
        copy_contents(entry / "licenses" / file, bundle / "share/ferry/licenses" / name / file);
    }
    return;
  }
  refuse(
      "there is no package {0} for {1} here; run `pip install --no-deps --platform {2} --target "
      "DIR {0}`, and put DIR in PYTHONPATH",
      name, options.target,
      layout.is_for_windows ? "win_amd64" : "manylinux_2_28_" + options.target);
}

}  // namespace ferry::bundling
