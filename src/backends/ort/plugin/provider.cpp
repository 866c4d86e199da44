#include "backends/ort/plugin/provider.h"

#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "backends/ort/plugin/graph_reader.h"
#include "backends/ort/plugin/kernel_host.h"
#include "cpu/schedule/bridges.h"
#include "cpu/schedule/prepare.h"
#include "os/open_file.h"

namespace ferry::provider {
namespace {

void append_lines(const std::string& path, const char* what,
                  const std::vector<nlohmann::json>& rows) try {
  std::string text;
  for (const nlohmann::json& row : rows)
    text += row.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  OpenFile(path, OpenFile::Use::append)
      .write({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
} catch (const std::system_error&) {
  throw Error(path + ": the " + what + " cannot be written there");
}

std::string first_output(const ir::Node& node) {
  const auto output = std::ranges::find_if(node.outputs(), std::identity());
  return output == node.outputs().end() ? "" : (*output)->name();
}

/// ONNX Runtime may offer a graph more than once, so a later line replaces one of the same
/// `output`.
void append_reasons(const std::string& path, const ir::Graph& graph,
                    const std::vector<std::string>& reasons) {
  std::vector<nlohmann::json> rows;
  for (const ir::Node* node : graph.nodes()) {
    const std::string output = first_output(*node);
    if (output.empty()) continue;
    rows.push_back({{"name", node->name()},
                    {"op", node->op()},
                    {"output", output},
                    {"reason", reasons[node->id()]}});
  }
  append_lines(path, "reasons", rows);
}

void append_profile(const std::string& path, const std::vector<cpu::LayerProfile>& layers) {
  std::vector<nlohmann::json> rows;
  for (const cpu::LayerProfile& layer : layers) {
    const nlohmann::json row = {{"region", layer.region}, {"name", layer.name},
                                {"op", layer.op},         {"kernel", layer.kernel},
                                {"calls", layer.calls},   {"microseconds", layer.microseconds},
                                {"flops", layer.flops},   {"executed_flops", layer.executed_flops},
                                {"bytes", layer.bytes},   {"arithmetic", layer.arithmetic}};
    rows.push_back(row);
  }
  append_lines(path, "profile", rows);
}

}  // namespace

Provider::Provider(Ort ort, const Options& options)
    : OrtEp{}, ort_(ort), options_(options), engine_(options.engine) {
  if (options.engine.profile) append_profile(options.profile_path, {});  // To fail early.
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp* base, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    auto* self = static_cast<Provider*>(base);
    return self->ort_.guard([&] { self->claim_regions(graph, support); });
  };
  Compile = [](OrtEp* base, const OrtGraph** graphs, const OrtNode** fused_nodes, std::size_t count,
               OrtNodeComputeInfo** infos, OrtNode** /*context_nodes*/) noexcept {
    auto* self = static_cast<Provider*>(base);
    return self->ort_.guard([&] {
      for (std::size_t i = 0; i < count; ++i) infos[i] = self->compile(graphs[i], fused_nodes[i]);
    });
  };
  OnRunEnd = [](OrtEp* base, const OrtRunOptions* run, bool /*sync*/) noexcept -> OrtStatus* {
    auto* self = static_cast<Provider*>(base);
    const char* arenas = self->ort_->GetRunConfigEntry(run, "memory.enable_memory_arena_shrinkage");
    if (arenas == nullptr || *arenas == '\0') return nullptr;
    self->engine_.release_idle_memory();
    for (const FusedNode& node : self->fused_nodes_) {
      if (node.schedule) node.schedule->release_idle_memory();
    }
    return nullptr;
  };
  // They go with the provider.
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, std::size_t) noexcept {};
}

Provider::~Provider() {
  if (options_.engine.profile) {
    ort_->ReleaseStatus(
        ort_.guard([&] { append_profile(options_.profile_path, engine_.profile()); }));
  }
}

void Provider::claim_regions(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  // The body of an If or a Loop keeps its weights in the graph outside, out of a region's reach.
  if (ort_.get(ort_->Graph_GetParentNode, graph) != nullptr) return;
  const ReadGraph read = read_graph(ort_, graph, Weights::of_layers);
  const OrtNodeFusionOptions fusion{.ort_version_supported = api_version,
                                    .drop_constant_initializers = true};
  cpu::Partition partition = cpu::find_regions(read.module, options_.claim);
  if (partition.regions.size() > 1) {
    const ir::Module whole = read_graph(ort_, graph, Weights::all).module;
    const std::vector<ir::Node*> nodes = whole.graph().nodes();
    for (std::vector<int>& set : cpu::join_regions(whole, partition, engine_)) {
      for (const int id : set) joined_.insert(first_output(*nodes[id]));
      partition.regions.push_back(std::move(set));
    }
  }
  if (!options_.reasons_path.empty()) {
    append_reasons(options_.reasons_path, read.module.graph(), partition.reasons);
  }
  for (const std::vector<int>& region : partition.regions) {
    std::vector<const OrtNode*> nodes;
    nodes.reserve(region.size());
    for (const int index : region) nodes.push_back(read.nodes[index]);
    ort_.check(ort_->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(),
                                                                   nodes.size(), &fusion));
  }
}

OrtNodeComputeInfo* Provider::compile(const OrtGraph* graph, const OrtNode* fused_node) {
  FusedNode& node = fused_nodes_.emplace_back();
  node.provider = this;
  const std::string name = ort_.get(ort_->Node_GetName, fused_node);
  ir::Module module = read_graph(ort_, graph, Weights::of_layers, fused_node).module;
  if (joined_.contains(first_output(*module.graph().nodes().front()))) {
    module = read_graph(ort_, graph, Weights::all, fused_node).module;
    ThreadPool one(1);
    cpu::Obstacles obstacles = cpu::prepare(module, engine_.machine(), one);
    if (obstacles.empty()) node.schedule.emplace(name, std::move(module), engine_, one, obstacles);
    if (!obstacles.empty()) fail_internally("{} was claimed, but: {}", name, obstacles.text());
  } else {
    node.region = &engine_.add_region(name, std::move(module));
  }
  node.ort_version_supported = api_version;
  node.CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  node.ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  node.Compute = [](OrtNodeComputeInfo* base, void* /*state*/, OrtKernelContext* context) {
    const auto* self = static_cast<FusedNode*>(base);
    const Ort ort = self->provider->ort_;
    return ort.guard([&] {
      cpu::Engine& engine = self->provider->engine_;
      KernelHost host(ort, context, engine.most_threads());
      self->schedule ? host.run(*self->schedule) : engine.run(*self->region, host);
    });
  };
  return &node;
}

}  // namespace ferry::provider
