#include "runtime/bench/layer_times.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <map>

#include "base/error.h"
#include "base/temporary_folder.h"
#include "runtime/providers.h"
#include "runtime/session.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Regions = std::map<std::string, std::vector<LayerTime>>;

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
    nodes[place->second].microseconds += event.value("dur", 0.0) / runs;
  }
  return nodes;
}

Regions read_regions(const fs::path& path, const std::string& provider, int runs) {
  Regions regions;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Json row = Json::parse(line);
    regions[row.at("region")].push_back({row.value("name", ""), row.value("op", ""), provider,
                                         row.value("kernel", ""),
                                         row.value("microseconds", 0.0) / runs,
                                         row.value("flops", 0.0) * row.value("calls", 0.0) / runs});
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

std::vector<LayerTime> time_layers(const ModelFile& file, Options options, const Tensors& inputs,
                                   int runs) {
  const TemporaryFolder folder;
  const fs::path regions = folder.path() / "regions.jsonl";
  options.profile = folder.path() / "trace.json";
  if (provider_named(options.provider).profiles_layers)
    options.provider_options["profile"] = regions;
  {
    const Session session(file, options,
                          Session::Voice::quiet);  // Both files are written when it goes.
    for (int run = 0; run <= runs; ++run) session.run(inputs);
  }
  try {
    return merge(read_trace(options.profile, options.provider, runs),
                 read_regions(regions, options.provider, runs + 1));
  } catch (const Json::exception& error) {
    fail("{}: its profile cannot be read: {}", file.header().name, error.what());
  }
}

}  // namespace ferry
