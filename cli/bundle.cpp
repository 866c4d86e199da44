#include "ferry/bundle.h"

#include <memory>

#include "flags.h"
#include "report.h"
#include "targets/bundle/report.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string model;
  std::string folder;
  std::string runtime;
  std::string ort_library;
  std::string recipe;
  bool json = false;
  BundleOptions options;
};

Status run(const Arguments& arguments) {
  BundleOptions options = arguments.options;
  options.runtime = arguments.runtime;
  options.ort_library = arguments.ort_library;
  if (!arguments.recipe.empty()) options.recipe = Recipe::load(arguments.recipe);
  const BundleReport report = bundle(arguments.model, arguments.folder, options);
  return print_report(report, arguments.json, bundling::to_text, bundling::to_json_text);
}

}  // namespace

Command::Action declare_bundle(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  BundleOptions& options = arguments->options;
  flags::model(command, arguments->model);
  command.add("--target", options.target, "aarch64|x86_64", "The machine that will run it")
      .required();
  flags::output(command, arguments->folder)
      .placeholder("DIR")
      .help("The folder to write")
      .required();
  command.add("--runtime", arguments->runtime, "ZIP|DIR",
              "What `./dev build --target` wrote (the one that it left in place)");
  command.add("--ort-library", arguments->ort_library, "FILE",
              "Another libonnxruntime.so, with the provider libraries beside it");
  command.flag("--minimal", options.minimal,
               "Add model.ort, and what a reduced build of ONNX Runtime needs");
  flags::data(command, options.data)
      .help("Inputs to copy into the bundle, for its self-test (generated ones)");
  flags::shape(command, options.shapes);
  flags::recipe(command, arguments->recipe).help("Store this recipe in the bundle's model");
  flags::json(command, arguments->json);
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
