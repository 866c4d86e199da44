#include "ferry/inspect.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "analysis/read.h"
#include "analysis/shapes.h"
#include "backends/native/native_backend.h"
#include "backends/ort/about.h"
#include "backends/ort/dry_run.h"
#include "base/error.h"
#include "data/interface.h"
#include "data/sources.h"
#include "image/preprocess.h"
#include "image/recipe.h"
#include "inspect/costs.h"
#include "inspect/report.h"
#include "inspect/warnings.h"
#include "ir/rewriter.h"
#include "model_file/input_check.h"
#include "os/file.h"
#include "os/output.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using namespace inspection;

/// As the file declares it, or as it is inferred if the file gives no shape.
InspectReport::Value described(const ir::Value& value) {
  const auto info = declared_info(value);
  if (info && (info->shape || !value.shape())) return {value.name(), describe(*info)};
  if (value.type()) return {value.name(), describe(value.facts())};
  constexpr int onnx_string = 8;
  const bool is_string = value.declaration() && value.declaration()->onnx_type == onnx_string;
  return {value.name(), is_string ? "string" : "sequence, map or optional"};
}

void describe_file(const ir::Module& module, InspectReport& report) {
  report.ir_version = module.info.ir_version;
  for (const ir::Opset& opset : module.info.opsets) {
    report.opsets[opset.domain.empty() ? "ai.onnx" : opset.domain] = opset.version;
  }
  report.metadata.insert(module.info.metadata.begin(), module.info.metadata.end());
  for (const auto* input : module.graph().required_inputs())
    report.inputs.push_back(described(*input));
  for (const auto* output : module.graph().outputs()) report.outputs.push_back(described(*output));
  const auto recipe = report.metadata.extract("ferry.recipe");
  try {
    report.recipe =
        recipe ? parse_recipe(recipe.mapped()) : ultralytics_recipe(header_of(module, "the model"));
  } catch (const Error& error) {
    report.warnings.push_back(
        {"bad_recipe", fmt::format("its recipe is damaged: {}", error.what()),
         "export the model again, or give --recipe wherever it reads images"});
  }
}

std::uint64_t size_on_disk(const fs::path& path) {
  std::uint64_t bytes = fs::file_size(path);
  for (const std::string& location : read_header(path).external_files) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(path.parent_path() / location, error);
    if (!error) bytes += size;
  }
  return bytes;
}

InputShapes shapes_to_count_at(ModelHeader header, const InspectOptions& options,
                               const std::optional<Recipe>& recipe) {
  InputShapes given = parse_shapes(options.shapes, header);
  if (given.empty() && recipe && recipe->input == Recipe::Input::picture &&
      header.inputs.size() == 1) {
    const Shape image = preprocessed_shape(640, 480, *recipe);
    if (fits(header.inputs[0], image)) given[header.inputs[0].name] = image;
  }
  std::erase_if(header.inputs, [&](const TensorInfo& input) {
    return !input.shape && !given.contains(input.name);
  });
  return choose_shapes(header, given, 1);
}

bool runs_natively(const fs::path& model) {
  const ModelHeader header = read_header(model);
  if (!header.non_numeric_inputs.empty() || header.outputs.empty()) return false;
  return static_cast<bool>(open_native_backend(ModelFile(model), {.threads = 1}));
}

void add_providers(const std::vector<PlacedNode>& placed, const Provider& chosen,
                   InspectReport& report) {
  std::unordered_map<std::string_view, std::string_view> by_name;
  std::map<std::string_view, std::set<std::string_view>> by_op;
  for (const PlacedNode& node : placed) {
    const std::string_view provider = node.is_on_cpu ? "cpu" : chosen.name.c_str();
    ++report.providers[std::string(provider)][node.op];
    by_op[node.op].insert(provider);
    // ONNX Runtime names a fused node after one of its parts, a slash and the fusion.
    by_name[node.name] = provider;
    if (node.name.ends_with("Fusion") || node.name.ends_with("Fusion/")) {
      const std::string_view name = node.name;
      by_name.emplace(name.substr(0, name.rfind('/', name.size() - 2)), provider);
    }
  }
  for (InspectReport::Layer& layer : report.layers) {
    if (!layer.name.empty() && by_name.contains(layer.name)) {
      layer.provider = by_name[layer.name];
    } else if (layer.name.empty() && by_op[layer.op].size() == 1) {
      layer.provider = *by_op[layer.op].begin();
    }
  }
}

}  // namespace

InspectReport inspect(const fs::path& model, const InspectOptions& options) {
  std::error_code ignored;
  if (fs::is_other(model, ignored)) {
    refuse("{}: is a pipe or a device, and is read more than once; save it as a file",
           model.string());
  }
  const Provider& provider = loaded_provider(options.provider);
  ir::Module module = analysis::read_model(model);
  OutputWriter writer;
  verification::protect_model(writer, model, module);
  if (!options.html.empty()) writer.check(options.html);
  module = verification::without_functions(module);
  analysis::infer_shapes(module);

  InspectReport report{.model = model.string(), .bytes = size_on_disk(model)};
  report.onnxruntime = ort_version(provider);
  describe_file(module, report);
  report.shapes = shapes_to_count_at(header_of(module, model.string()), options, report.recipe);

  PlacedNodes placement;
  std::string load_error;
  try {
    placement = place_nodes(model, provider);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    load_error = error.what();
  }
  if (provider.name == "ferry" && !placement.declined.empty() && runs_natively(model)) {
    for (PlacedNode& node : placement.nodes) node.is_on_cpu = false;
  }
  count_costs(module, load_error.empty(), report);
  add_providers(placement.nodes, provider, report);
  report.declined = std::move(placement.declined);
  std::ranges::move(find_warnings(module, report, load_error), std::back_inserter(report.warnings));
  if (!options.html.empty()) writer.write({{options.html, {as_bytes(to_html(report))}}});
  return report;
}

}  // namespace ferry
