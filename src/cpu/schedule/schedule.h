// A graph as steps in order: regions on the engine, and single nodes on dense tensors between them.
#pragma once

#include <optional>
#include <set>

#include "cpu/dense/operator.h"
#include "cpu/engine.h"
#include "cpu/plan/partition.h"
#include "cpu/schedule/obstacles.h"

namespace ferry::cpu {

class Schedule {
 public:
  /// Takes a module that prepare() has passed. Weights are let go as they are packed. It cannot run
  /// if it adds to `obstacles`. The name is for the engine's profile.
  Schedule(std::string name, ir::Module module, Engine& engine, Threads& threads,
           Obstacles& obstacles);

  /// What the constructor would find, with nothing packed.
  static Obstacles obstacles_in(ir::Module module, Engine& engine, Threads& threads);

  const ir::Graph& graph() const { return module_.graph(); }

  /// Safe from many threads. No output shares its memory with an input or a weight.
  Tensors run(const Tensors& inputs, Threads& threads) const;
  void release_idle_memory() const;

 private:
  struct Step {
    const ir::Node* node = nullptr;  ///< Null for a region.
    const dense::Operator* op = nullptr;
    std::unique_ptr<dense::Memo> memo;
    std::optional<ir::Module> unpacked;
    const Engine::Region* region = nullptr;
    std::vector<const ir::Value*> inputs;  ///< With those that its branches read.
    std::vector<const ir::Value*> outputs;
    std::vector<const ir::Value*> last_uses;
    std::vector<std::vector<Step>> branches;
  };
  using Steps = std::vector<Step>;
  using Frame = std::vector<std::optional<Tensor>>;  ///< By the ids of the values.

  Schedule(ir::Module module, Engine& engine, Threads& threads, Obstacles& obstacles);

  Steps plan(const ir::Graph& graph, Obstacles& obstacles);
  Step plan_node(const ir::Node& node, Obstacles& obstacles);
  void keep_constants(const std::vector<const ir::Value*>& values);
  void pack(Steps& steps);

  const Tensor& find(const Frame& frame, const ir::Value& value) const;
  void run(const Steps& steps, Frame& frame, const dense::Context& context) const;
  std::vector<Tensor> run_node(const Step& step, Frame& frame, const dense::Context& context) const;
  std::vector<Tensor> run_region(const Step& step, const Frame& frame,
                                 const dense::Context& context) const;

  std::string name_;
  ir::Module module_;
  Engine& engine_;
  dense::Context context_;  ///< Its threads are those of the constructor, and last no longer.
  Frame constants_;
  std::set<const void*> constant_memory_;
  Steps steps_;
};

}  // namespace ferry::cpu
