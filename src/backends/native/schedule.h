// A graph as steps in order: regions on the engine, and single nodes on dense tensors between them.
#pragma once

#include <optional>
#include <set>

#include "cpu/dense/operator.h"
#include "cpu/engine.h"
#include "cpu/plan/partition.h"

namespace ferry::native {

class Schedule {
 public:
  /// Takes a module that prepare() has passed. Weights are let go as they are packed.
  Schedule(ir::Module module, const cpu::EngineOptions& options, ThreadPool& pool);

  /// If there are any, it cannot run.
  const std::set<std::string>& obstacles() const { return obstacles_; }

  /// Safe from many threads.
  Tensors run(const Tensors& inputs) const;
  void release_idle_memory() const;

 private:
  struct Step {
    const ir::Node* node = nullptr;  ///< Null for a region.
    const cpu::dense::Operator* op = nullptr;
    std::optional<ir::Module> unpacked;
    const cpu::Engine::Region* region = nullptr;
    std::vector<const ir::Value*> inputs;  ///< With those that its branches read.
    std::vector<const ir::Value*> outputs;
    std::vector<const ir::Value*> last_uses;
    std::vector<std::vector<Step>> branches;
  };
  using Steps = std::vector<Step>;
  using Frame = std::vector<std::optional<Tensor>>;  ///< By the ids of the values.

  Steps plan(const ir::Graph& graph);
  Step plan_node(const ir::Node& node);
  void keep_constants(const std::vector<const ir::Value*>& values);
  void pack(Steps& steps);

  const Tensor& find(const Frame& frame, const ir::Value& value) const;
  void run(const Steps& steps, Frame& frame) const;
  std::vector<Tensor> run_node(const Step& step, Frame& frame) const;
  std::vector<Tensor> run_region(const Step& step, const Frame& frame) const;

  ir::Module module_;
  ThreadPool& pool_;
  cpu::dense::Context context_;
  mutable cpu::Engine engine_;
  Frame constants_;
  std::set<std::string> obstacles_;
  Steps steps_;
};

}  // namespace ferry::native
