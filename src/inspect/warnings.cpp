#include "inspect/warnings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "analysis/onnx/standard.h"
#include "backends/ort/about.h"
#include "backends/ort/providers.h"
#include "data/interface.h"
#include "ferry/error.h"
#include "inspect/costs.h"
#include "tasks/model_recipe.h"

namespace ferry::inspection {
namespace {

using ir::Module;
using ir::Node;
using ir::Value;
using Warning = InspectReport::Warning;
using Found = std::optional<Warning>;

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

Found cannot_load(const Module& module, const InspectReport& report, const std::string& error) {
  if (error.empty()) return std::nullopt;
  const std::string runtime = "ONNX Runtime " + report.onnxruntime;
  const std::string newer = "set FERRY_ORT_LIBRARY to a newer ONNX Runtime";
  if (const std::int64_t newest = newest_opset(provider_named("cpu"), module.opset());
      newest < module.opset()) {
    return Warning{"opset",
                   fmt::format("the model has opset {}, and {} runs up to {}", module.opset(),
                               runtime, newest),
                   fmt::format("export it with --opset {0}, convert it with `ferry simplify "
                               "--opset {0}`, or {1}",
                               newest, newer)};
  }
  if (!reads_ir_version(provider_named("cpu"), report.ir_version)) {
    return Warning{"ir_version",
                   fmt::format("the model has IR version {}, which {} cannot read",
                               report.ir_version, runtime),
                   "save it with a lower `model.ir_version`, or " + newer};
  }
  std::set<std::string> unknown;
  for (const Node* node : module.graph().all_nodes()) {
    const bool is_orts = node->domain().starts_with("com.microsoft");
    if (!is_orts && !analysis::has_schema(*node)) unknown.insert(qualified_op(*node));
  }
  if (!unknown.empty()) {
    return Warning{"unknown_operators",
                   fmt::format("{} cannot load the model, and ONNX does not define {}", runtime,
                               fmt::join(unknown, ", ")),
                   "export them as standard operators, or register their library with your own "
                   "ONNX Runtime; `ferry simplify` works around them, unchecked"};
  }
  return Warning{"cannot_load", fmt::format("{} cannot load the model: {}", runtime, error),
                 "export it again in float32 at opset 17 or 18, or " + newer};
}

Found initializers_as_inputs(const Module& module) {
  const std::size_t count =
      module.graph().inputs().size() - module.graph().required_inputs().size();
  // Before IR version 4 they had to be, and ONNX Runtime treats them as constants.
  if (count == 0 || module.info.ir_version < 4) return std::nullopt;
  return Warning{"initializers_as_inputs",
                 counted(count, "initializer is also an input", "initializers are also inputs") +
                     ", so ONNX Runtime can neither fold nor fuse them",
                 "run `ferry simplify`, or export without keep_initializers_as_inputs"};
}

Found fixed_batch(const ModelHeader& header) {
  const auto is_batched = [](const TensorInfo& input) {
    return input.shape && input.shape->size() > 1;
  };
  const auto lead = std::ranges::find_if(header.inputs, is_batched);
  if (lead == header.inputs.end() || lead->shape->front() < 0) return std::nullopt;
  const Shape& shape = *lead->shape;
  return Warning{"fixed_batch",
                 fmt::format("the batch of input \"{}\" is fixed at {}", lead->name, shape[0]),
                 fmt::format("to run other batches, export it again with `ferry export --shape "
                             "{}:batch,{}`",
                             lead->name, fmt::join(shape.begin() + 1, shape.end(), ","))};
}

Found missing_recipe(const ModelHeader& header) {
  try {
    if (header.inputs.size() != 1 || image_recipe(header, {})) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // A damaged recipe has its own warning.
  }
  const Shape shape = header.inputs[0].shape.value_or(Shape());
  if (shape.size() != 4 || (shape[1] != 3 && shape[3] != 3)) return std::nullopt;
  return Warning{
      "no_recipe", "the model seems to take images, but does not say how they are prepared",
      "export it with `ferry export`, or give --recipe to the commands that read images"};
}

Found unused_parts(const Module& module) {
  const auto is_unused = [](const Value* value) { return !value || !value->is_used(); };
  std::size_t count = std::ranges::count_if(module.graph().initializers(), is_unused);
  for (const Node* node : module.graph().all_nodes()) {
    if (std::ranges::all_of(node->outputs(), is_unused)) ++count;
  }
  if (count == 0) return std::nullopt;
  return Warning{"unused",
                 counted(count, "node or weight is", "nodes or weights are") + " never used",
                 "run `ferry simplify`"};
}

Found training_mode(const Module& module) {
  for (const Node* node : module.graph().all_nodes()) {
    if ((node->is("Dropout") && !analysis::is_deterministic(*node)) ||
        (node->is("BatchNormalization") && node->get_int("training_mode", 0) != 0)) {
      return Warning{"training_mode", describe(*node) + " may be in training mode",
                     "call .eval() on the model before exporting it"};
    }
  }
  return std::nullopt;
}

Found uncounted(const InspectReport& report) {
  const auto is_uncounted = [](const InspectReport::Layer& layer) { return !layer.flops; };
  const std::size_t count = std::ranges::count_if(report.layers, is_uncounted);
  if (count == 0) return std::nullopt;
  return Warning{
      "uncounted",
      fmt::format("the FLOPs leave out {} whose operator or shapes are unknown, such as {}",
                  counted(count, "layer", "layers"),
                  std::ranges::find_if(report.layers, is_uncounted)->op),
      "if the model does not accept the sizes that were chosen, give others with --shape"};
}

}  // namespace

std::vector<Warning> find_warnings(const Module& module, const InspectReport& report,
                                   const std::string& load_error) {
  const ModelHeader header = header_of(module, report.model);
  std::vector<Warning> warnings;
  for (const Found& found :
       {cannot_load(module, report, load_error), initializers_as_inputs(module),
        fixed_batch(header), missing_recipe(header), training_mode(module), unused_parts(module),
        uncounted(report)}) {
    if (found) warnings.push_back(*found);
  }
  return warnings;
}

}  // namespace ferry::inspection
