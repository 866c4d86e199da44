#include "cpu/engine.h"

#include <functional>
#include <numeric>
#include <thread>
#include <utility>

#include "cpu/plan/outliers.h"
#include "ferry/error.h"
#include "os/platform.h"

namespace ferry::cpu {
namespace {

Index count_of(std::span<const std::int64_t> shape) {
  return std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

void append_signature(const Network::Port& port, const Host::Input& input, Integers& signature) {
  const Index count = count_of(input.shape);
  if (port.rank && std::ssize(input.shape) != port.rank) {
    throw Error("\"" + port.value->name() + "\" has " + std::to_string(input.shape.size()) +
                " axes, but the node that reads it takes " + std::to_string(*port.rank));
  }
  if (port.holds_integers() && count != port.length) {
    throw Error("\"" + port.value->name() + "\" has " + std::to_string(count) +
                " elements, but the model declares " + std::to_string(port.length));
  }
  const std::span numbers = port.holds_integers()
                                ? std::span(static_cast<const std::int64_t*>(input.data), count)
                                : input.shape;
  signature.push_back(std::ssize(numbers));
  signature.insert(signature.end(), numbers.begin(), numbers.end());
}

}  // namespace

Precision precision_named(const std::string& name, const CpuInfo& cpu) {
  if (name == "f32") return Precision::f32;
  if (name == "bf16" && cpu.isa.has(Feature::avx512_bf16)) return Precision::bf16;
  throw Error(
      "the provider option precision is \"" + name + "\"; expected " +
      (name != "bf16"
           ? "f32 or bf16"
           : "f32, since bf16 needs a CPU with AVX512-BF16 and a FERRY_ISA that allows it"));
}

Engine::Engine(const EngineOptions& options)
    : options_(options),
      machine_(options.cpu, options.precision, options.profile),
      most_threads_(options.threads > 0 ? options.threads
                                        : std::max<int>(std::thread::hardware_concurrency(), 1)),
      cpus_(allowed_cpus()),
      threads_seen_(options.threads) {}

const Engine::Region& Engine::add_region(const std::string& name, ir::Module graph,
                                         Threads* threads) {
  ThreadPool one(1);
  Network network(std::move(graph), machine_, weights_, threads != nullptr ? *threads : one);
  const std::lock_guard lock(mutex_);
  return regions_.emplace_back(Region{name, std::move(network)});
}

std::unique_ptr<Workspace> Engine::borrow_workspace() {
  const std::lock_guard lock(mutex_);
  if (idle_workspaces_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(idle_workspaces_.back());
  idle_workspaces_.pop_back();
  return workspace;
}

void Engine::run(const Region& region, Host& host) {
  std::unique_ptr<Workspace> workspace = borrow_workspace();
  run_in(*workspace, region, host);
  const std::lock_guard lock(mutex_);
  idle_workspaces_.push_back(std::move(workspace));
}

void Engine::release_idle_memory() {
  // Freeing less than this does not repay replanning.
  constexpr std::size_t least_bytes = std::size_t{32} << 20;
  const std::lock_guard lock(mutex_);
  std::erase_if(idle_workspaces_, [](const std::unique_ptr<Workspace>& idle) {
    return idle->bytes() >= least_bytes;
  });
}

Plan& Engine::choose_plan(Workspace& workspace, const Region& region, Host& host,
                          int threads) const {
  const Network& network = region.network;
  PlanKey& key = workspace.key();
  key.signature.clear();
  for (std::size_t i = 0; i < network.inputs.size(); ++i)
    append_signature(network.inputs[i], host.input(i), key.signature);
  key.threads = threads;
  key.has_outliers = false;
  Plan& usual = workspace.plan_for(network, *region.blueprints, machine_);
  for (std::size_t i = 0; usual.spreads_outliers && i < network.inputs.size(); ++i) {
    if (network.inputs[i].value->type() != ElementType::float32) continue;
    const Host::Input input = host.input(i);
    const std::span floats(static_cast<const float*>(input.data), count_of(input.shape));
    key.has_outliers = has_outliers(machine_.cpu.isa, floats, host, threads);
    if (key.has_outliers) return workspace.plan_for(network, *region.blueprints, machine_);
  }
  return usual;
}

void Engine::run_in(Workspace& workspace, const Region& region, Host& host) {
  // ONNX Runtime does not tell a provider its pool size, so plan for the most threads seen so far.
  // Results do not depend on the thread count.
  int seen = threads_seen_;
  constexpr int first_guess = 8;
  const int most = std::min(most_threads_, host.most_threads());
  const int threads = std::min(most, seen > 0 ? seen : first_guess);
  Plan& plan = choose_plan(workspace, region, host, threads);
  for (std::size_t i = 0; i < plan.host.inputs.size(); ++i)
    plan.host.inputs[i] = host.input(i).data;
  for (std::size_t i = 0; i < plan.host.outputs.size(); ++i) {
    const Program::Result& result = plan.blueprint->program.results[i];
    plan.host.outputs[i] = host.output(i, result.shape);
    std::ranges::copy(result.integers, static_cast<std::int64_t*>(plan.host.outputs[i]));
  }

  const int members = std::min(most, cpus_);
  std::byte* scratch =
      workspace.scratch(std::max(members * plan.scratch_bytes, plan.shared_scratch_bytes));
  if (options_.run_jobs) return options_.run_jobs(plan.jobs, scratch);
  std::vector<Team::Clock::duration> times(options_.profile ? plan.jobs.size() : 0);
  Team& team = workspace.team();
  team.start(plan.jobs, threads, scratch, plan.scratch_bytes, times);
  host.parallel_for(
      members, [](void* own, std::size_t) { static_cast<Team*>(own)->work(); }, &team);

  while (seen < team.members() && !threads_seen_.compare_exchange_weak(seen, team.members())) {
  }
  if (options_.profile) record(region, plan, times);
}

void Engine::record(const Region& region, const Plan& plan,
                    std::span<const Team::Clock::duration> times) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Call& call = *plan.calls[i];
    Team::Clock::duration time = times[i];
    const Job& job = plan.jobs[i];
    while (i + 1 < times.size() && plan.calls[i + 1] == &call) time += times[++i];
    const double skipped = job.take_skipped_flops ? job.take_skipped_flops() : 0;
    record({region.name, call.name, call.op, job.kernel, 1,
            std::chrono::duration<double, std::micro>(time).count(), job.flops,
            job.flops * job.share_executed - skipped, job.bytes, std::string(job.arithmetic)});
  }
}

void Engine::record(const LayerProfile& call) {
  std::string key = call.region;
  key.append("\n").append(call.name).append("\n").append(call.op).append("\n").append(call.kernel);
  const std::lock_guard lock(mutex_);
  const auto [row, added] = profile_rows_.emplace(key, profile_.size());
  if (added) profile_.emplace_back();
  LayerProfile& layer = profile_[row->second];
  const LayerProfile earlier = std::exchange(layer, call);
  layer.calls = earlier.calls + 1;
  layer.microseconds += earlier.microseconds;
}

std::vector<LayerProfile> Engine::profile() const {
  const std::lock_guard lock(mutex_);
  return profile_;
}

}  // namespace ferry::cpu
