// ferry's inference engine for CPUs. It knows nothing of ONNX Runtime: a host gives it a graph,
// and lends it tensors and threads.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cpu/host.h"
#include "cpu/plan/workspace.h"
#include "ir/graph.h"

namespace ferry::cpu {

struct EngineOptions {
  CpuInfo cpu;
  Precision precision = Precision::f32;  ///< bf16 only if the CPU has it.
  int threads = 0;                       ///< The host's pool size; 0 to detect it while running.
  bool profile = false;
  /// If set, it runs a region's jobs in place of the threads, as a simulation does.
  std::function<void(std::span<const Job> jobs, std::byte* scratch)> run_jobs;
};

/// "f32" or "bf16". Refuses any other, and one that the CPU lacks.
Precision precision_named(const std::string& name, const CpuInfo& cpu);

struct LayerProfile {
  std::string region;
  std::string name;
  std::string op;
  std::string kernel;
  std::int64_t calls = 0;
  double microseconds = 0;  ///< Over all calls.

  // Of the last call.
  double flops = 0;
  double executed_flops = 0;
  double bytes = 0;
  std::string arithmetic;
};

/// Runs the regions of one model, which share their memory. run() is safe from many threads.
class Engine {
 public:
  struct Region {
    std::string name;
    Network network;
    std::unique_ptr<Blueprints> blueprints = std::make_unique<Blueprints>();
  };

  explicit Engine(const EngineOptions& options);

  const Machine& machine() const { return machine_; }
  int most_threads() const { return most_threads_; }

  /// Packs the weights of a region from find_regions(). The result lives as long as the engine.
  const Region& add_region(const std::string& name, ir::Module graph, Threads* threads = nullptr);

  void run(const Region& region, Host& host);

  /// Frees the large workspaces that no run is using, and the plans in them.
  void release_idle_memory();

  /// The time that each layer has taken, in the order of their first runs.
  std::vector<LayerProfile> profile() const;
  bool is_profiling() const { return options_.profile; }
  void record(const LayerProfile& call);

 private:
  std::unique_ptr<Workspace> borrow_workspace();
  Plan& choose_plan(Workspace& workspace, const Region& region, Host& host, int threads) const;
  void run_in(Workspace& workspace, const Region& region, Host& host);
  void record(const Region& region, const Plan& plan, std::span<const Team::Clock::duration> times);

  EngineOptions options_;
  Machine machine_;
  int most_threads_;
  int cpus_;
  std::atomic<int> threads_seen_ = 0;
  WeightStore weights_;

  mutable std::mutex mutex_;  ///< Guards all below.
  std::list<Region> regions_;
  std::vector<std::unique_ptr<Workspace>> idle_workspaces_;
  std::vector<LayerProfile> profile_;
  std::map<std::string, std::size_t> profile_rows_;
};

}  // namespace ferry::cpu
