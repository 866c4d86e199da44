#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ferry/fields.h"
#include "ferry/recipe.h"

namespace ferry {

struct BundleOptions {
  std::string target;  ///< "aarch64", "armv7", "x86_64" or "windows".
  /// A folder or a .zip that `./dev build --target` wrote. Empty is the one that it left in place.
  std::filesystem::path runtime;
  /// Another libonnxruntime.so or onnxruntime.dll. The provider libraries beside it come along.
  std::filesystem::path ort_library;
  /// Also write model.ort, and what a reduced build of ONNX Runtime for it needs.
  bool minimal = false;

  /// The self-test's inputs: images, .npy and .npz files, and folders. None is generated ones.
  std::vector<std::string> data;
  std::vector<std::string> shapes;  ///< Sizes for generated inputs, as in "image:1,3,224,224".
  std::optional<Recipe> recipe;     ///< For images in `data`, in place of the model's own.

  /// With no ONNX Runtime, so the engine must take the whole model. armv7 always is.
  bool standalone = false;
  /// "webgpu", or another whose plugin is installed as a Python package. It goes in the bundle.
  std::string provider;

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(target, OptionInfo{"target", "NAME", "The machine that will run it",
                                  "aarch64|armv7|x86_64|windows"}
                           .required()),
        Option(standalone, {"standalone", "",
                            "Leave out ONNX Runtime: a few MB, for a model that ferry runs whole"}),
        Option(runtime, {"runtime", "ZIP|DIR",
                         "What `./dev build --target` wrote (the one that it left in place)"}),
        Option(ort_library,
               {"ort_library", "FILE",
                "Another ONNX Runtime library, with the provider libraries beside it"}),
        Option(provider,
               {"provider", "NAME", "Add the installed plugin of this provider, such as webgpu"}),
        Option(minimal,
               {"minimal", "", "Add model.ort, and what a reduced build of ONNX Runtime needs"}),
        Option(data, common::data.as(common::Form::paths)
                         .with_help(
                             "Inputs to copy into the bundle, for its self-test (generated ones)")),
        Option(shapes, common::shapes),
        Option(recipe, common::recipe.with_help("Store this recipe in the bundle's model")));
  }
};

struct BundleReport {
  std::string folder;
  std::string target;
  std::string onnxruntime;  ///< The version of the one in the bundle; empty if none, or unknown.
  std::string glibc;        ///< The oldest that the bundle runs on; empty for Windows.
  std::vector<std::string> system_libraries;  ///< What the target must have besides its own.

  std::uint64_t model_bytes = 0;    ///< With its weights, its .ort form and its stored answers.
  std::uint64_t runtime_bytes = 0;  ///< Everything else.
  std::uint64_t ferry_bytes = 0;    ///< The part of that which is ferry's own code.

  int samples = 0;      ///< Those whose answers the self-test holds.
  bool tested = false;  ///< Whether this machine could run the self-test, which then passed.
  std::vector<std::string> warnings;
  bool standalone = false;

  auto fields() const {
    return std::tie("folder", folder, "target", target, "standalone", standalone, "onnxruntime",
                    onnxruntime, "glibc", glibc, "system_libraries", system_libraries,
                    "model_bytes", model_bytes, "runtime_bytes", runtime_bytes, "ferry_bytes",
                    ferry_bytes, "samples", samples, "tested", tested, "warnings", warnings);
  }
};

/// Writes a folder that runs the model on a machine with nothing installed. It replaces
/// an earlier bundle there, and refuses a folder that holds anything else. Needs ferry::tools.
BundleReport bundle(const std::filesystem::path& model, const std::filesystem::path& folder,
                    const BundleOptions& options);

}  // namespace ferry
