// Predicts a model's time on more cores than this machine has.
//
//   simulate MODEL BARRIER_MICROSECONDS THREADS...
//
// For each count, it plans for that many threads, times every task on this one, and replays the
// tasks as the team would share them. It prints the milliseconds, and where they go.
// It sees idle threads, repeated work and barriers, and not the traffic between cores or to memory.
#include <fmt/format.h>

#include <chrono>
#include <deque>
#include <map>
#include <numeric>

#include "bench/generated_inputs.h"
#include "cpu/schedule/prepare.h"
#include "cpu/schedule/schedule.h"
#include "ir/onnx/io.h"
#include "model_file/model_file.h"

namespace ferry::cpu {
namespace {

double microseconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Tasks between two barriers.
struct Phase {
  std::string kernel;
  std::vector<double> tasks;

  double replay(int threads) const {
    constexpr double spin_before_stealing_afar = 5;
    const Index count = std::ssize(tasks);
    const Index shares = std::min<Index>(threads, count);
    std::vector<Range> left(shares);
    for (Index i = 0; i < shares; ++i) left[i] = Team::tasks_of_share(i, shares, count);
    std::vector<double> clocks(shares);
    std::vector<bool> has_waited(shares);
    double end = 0;
    for (Index done = 0; done < count;) {
      const Index thread = std::ranges::min_element(clocks) - clocks.begin();
      Index distance = 0;
      while (left[(thread + distance) % shares].size() == 0) ++distance;
      if (distance > Team::neighbours && !has_waited[thread]) {
        has_waited[thread] = true;
        clocks[thread] += spin_before_stealing_afar;
        continue;
      }
      end = std::max(end, clocks[thread] += tasks[left[(thread + distance) % shares].begin++]);
      ++done;
    }
    return end;
  }
};

/// Runs everything on the caller's thread, and keeps each task's least time over several runs.
class Recorder final : public Threads {
 public:
  explicit Recorder(int threads) : threads_(threads) {}

  int count() const override { return threads_; }
  void parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) override {
    if (tasks > 0) record("dense", tasks, work);
  }

  void record(const std::string& kernel, std::size_t tasks, const auto& work) {
    if (next_ == phases.size()) phases.push_back({kernel, std::vector<double>(tasks, INFINITY)});
    std::vector<double>& times = phases[next_++].tasks;
    in_tasks_ += microseconds_of([&] {
      for (std::size_t task = 0; task < tasks; ++task)
        times.at(task) = std::min(times[task], microseconds_of([&] { work(task); }));
    });
  }

  void time_run(const auto& run) {
    next_ = 0;
    in_tasks_ = 0;
    const double whole = microseconds_of(run);
    serial = std::min(serial, whole - in_tasks_);
  }

  std::deque<Phase> phases;
  double serial = INFINITY;

 private:
  int threads_;
  std::size_t next_ = 0;
  double in_tasks_ = 0;
};

void simulate(const std::string& path, double barrier, int threads) {
  Recorder recorder(threads);
  const auto run_jobs = [&](std::span<const Job> jobs, std::byte* scratch) {
    const FlushDenormals flush;
    for (const Job& job : jobs) {
      recorder.record(job.kernel, job.tasks, [&](Index task) { job.run(task, scratch); });
    }
  };
  Engine engine({.cpu = allowed_cpu(), .threads = threads, .run_jobs = run_jobs});
  ThreadPool loaders(2);
  ir::Module module = ir::read_onnx(path);
  Obstacles obstacles = prepare(module, engine.machine(), loaders);
  const Schedule schedule("", std::move(module), engine, loaders, obstacles);
  if (!obstacles.empty()) refuse("{}: {}", path, obstacles.text());
  const ModelHeader header = ModelFile(path).header();
  const Tensors inputs =
      generate_inputs(header, choose_shapes(header, {}, 1), ferry::Integers::by_name);
  double spent = 0;
  for (int run = 0; run < 7 || spent < 3e5; ++run)
    spent += microseconds_of([&] { recorder.time_run([&] { schedule.run(inputs, recorder); }); });

  std::map<std::string, std::pair<double, double>> kinds{
      {"serial", {recorder.serial, recorder.serial}}};
  for (const Phase& phase : recorder.phases) {
    kinds[phase.kernel].first += phase.replay(threads) + (threads > 1 ? barrier : 0);
    kinds[phase.kernel].second += std::reduce(phase.tasks.begin(), phase.tasks.end());
  }
  double total = 0;
  std::string slowest;
  for (const auto& [kernel, times] : kinds) total += times.first;
  for (const auto& [kernel, times] : kinds) {
    if (times.first > total / 50)
      slowest +=
          fmt::format("; {} {:.0f} us for {:.0f} of work", kernel, times.first, times.second);
  }
  fmt::print("{:.4f} ms on {}{}\n", total / 1000, threads, slowest);
}

}  // namespace
}  // namespace ferry::cpu

int main(int count, char** words) try {
  for (int i = 3; i < count; ++i)
    ferry::cpu::simulate(words[1], std::stod(words[2]), std::stoi(words[i]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
