#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>

#include "backends/ort/open.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "os/temporary_folder.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Regions = std::map<std::string, std::vector<LayerTime>>;

double elements_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

/// The shapes in a trace's list of tensors, or none unless all are floats.
std::vector<Shape> float_shapes(const Json& tensors) {
  std::vector<Shape> shapes;
  for (const Json& tensor : tensors) {
    if (!tensor.contains("float")) return {};
    shapes.push_back(tensor.at("float"));
  }
  return shapes;
}

/// The work of one call of ONNX Runtime's own kernel, as far as its trace tells it.
LayerTime work_of(const std::string& op, const Json& details) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](auto name) { return op.find(name) != op.npos; });
  };
  const auto size = [&](const char* key) { return std::stod(details.value(key, "0")); };
  if (is({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Shape", "Size"})) return {};
  if (is({"Gather", "Slice", "Embed"})) return {.bytes = 2 * size("output_size")};
  const double bytes = size("activation_size") + size("parameter_size") + size("output_size");
  if (!is({"Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM", "GRU", "RNN"})) {
    return {.bytes = bytes};
  }

  // Weights that ONNX Runtime has packed are not listed.
  const std::vector<Shape> inputs = float_shapes(details.value("input_type_shape", Json()));
  const std::vector<Shape> outputs = float_shapes(details.value("output_type_shape", Json()));
  if (inputs.empty() || outputs.empty() || outputs[0].size() < 2) return {};
  const bool lists_weights = inputs.size() > 1 && inputs[1].size() > 1;
  if ((op == "Conv" || op == "FusedConv") && lists_weights) {
    const double window = elements_of({inputs[1].begin() + 1, inputs[1].end()});
    return {.flops = 2 * elements_of(outputs[0]) * window, .bytes = bytes};
  }
  const bool is_product = op.ends_with("MatMul") || op.ends_with("Gemm");
  if (!is_product || inputs[0].size() != outputs[0].size()) return {};
  const double columns = outputs[0].back();
  const double packed = lists_weights ? 0 : columns * inputs[0].back() * sizeof(float);
  return {.flops = 2 * elements_of(inputs[0]) * columns, .bytes = bytes + packed};
}

/// The nodes of ONNX Runtime's trace, in the `runs` that follow the first, which prepares them.
/// A node that holds a subgraph is left out for its parts.
std::vector<LayerTime> read_trace(const fs::path& path, const std::string& provider, int runs) {
  constexpr std::string_view suffix = "_kernel_time";
  std::vector<LayerTime> nodes;
  std::map<std::string, std::size_t> places;
  bool is_warm = false;
  for (const Json& event : Json::parse(std::ifstream(path))) {
    std::string name = event.value("name", "");
    is_warm = is_warm || name == "model_run";  // An event is listed when it ends.
    if (!is_warm || event.value("cat", "") != "Node" || !name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    const Json& details = event.at("args");
    const std::string op = details.value("op_name", "");
    if (op == "If" || op == "Loop" || op == "Scan") continue;
    const auto [place, is_new] = places.emplace(name, nodes.size());
    if (is_new) {
      nodes.push_back(
          {name, op, details.value("provider", "") == "CPUExecutionProvider" ? "cpu" : provider});
    }
    LayerTime& node = nodes[place->second];
    node.microseconds += event.value("dur", 0.0) / runs;
    if (node.provider != "cpu") continue;
    const LayerTime work = work_of(op, details);
    node.executed_flops = node.flops += work.flops / runs;
    node.bytes += work.bytes / runs;
    if (work.flops > 0) node.arithmetic = "f32";
  }
  return nodes;
}

Regions read_regions(const fs::path& path, const std::string& provider, int runs) {
  Regions regions;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Json row = Json::parse(line);
    const double calls = row.value("calls", 0.0) / runs;
    const double flops = row.value("flops", 0.0);
    regions[row.at("region")].push_back(
        {.name = row.value("name", ""),
         .op = row.value("op", ""),
         .provider = provider,
         .kernel = row.value("kernel", ""),
         .microseconds = row.value("microseconds", 0.0) / runs,
         .flops = flops * calls,
         .executed_flops = row.value("executed_flops", flops) * calls,
         .bytes = row.value("bytes", 0.0) * calls,
         .arithmetic = row.value("arithmetic", "f32")});
  }
  return regions;
}

std::vector<LayerTime> merge(const std::vector<LayerTime>& nodes, const Regions& regions) {
  std::vector<LayerTime> layers;
  for (LayerTime node : nodes) {
    if (const auto region = regions.find(node.name); region != regions.end()) {
      for (const LayerTime& layer : region->second) {
        layers.push_back(layer);
        node.microseconds = std::max(0.0, node.microseconds - layer.microseconds);
      }
      node.op = "(overhead)";  // What the region took beyond its layers.
    }
    layers.push_back(std::move(node));
  }
  return layers;
}

}  // namespace

std::vector<LayerTime> time_ort_layers(const ModelFile& file, Options options,
                                       const Tensors& inputs, int runs) {
  const TemporaryFolder folder;
  const fs::path regions = folder.path() / "regions.jsonl";
  options.profile = folder.path() / "trace.json";
  if (provider_named(options.provider).explains_itself)
    options.provider_options["profile"] = regions.string();
  {
    const auto backend =
        open_backend(file, options,
                     Backend::Voice::quiet);  // Both files are written when it goes.
    for (int run = 0; run <= runs; ++run) backend->run(inputs);
  }
  try {
    return merge(read_trace(options.profile, options.provider, runs),
                 read_regions(regions, options.provider, runs + 1));
  } catch (const Json::exception& error) {
    fail("{}: its profile cannot be read: {}", file.header().name, error.what());
  }
}

}  // namespace ferry
