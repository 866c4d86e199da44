#pragma once

#include "backends/ort/plugin/options.h"
#include "cpu/engine.h"
#include "cpu/schedule/schedule.h"

namespace ferry::provider {

/// The provider of one session: it claims regions of the graph and runs them on the engine.
class Provider : public OrtEp {
 public:
  Provider(Ort ort, const Options& options);
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  ~Provider();

 private:
  void claim_regions(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  OrtNodeComputeInfo* compile(const OrtGraph* graph, const OrtNode* fused_node);

  struct FusedNode : OrtNodeComputeInfo {
    Provider* provider = nullptr;
    const cpu::Engine::Region* region = nullptr;
    std::optional<cpu::Schedule> schedule;  ///< Or else, for regions that are joined.
  };

  Ort ort_;
  Options options_;
  cpu::Engine engine_;
  std::set<std::string> joined_;  ///< The values that such nodes make.
  std::list<FusedNode> fused_nodes_;
};

}  // namespace ferry::provider
