// Built under ThreadSanitizer, which sees a missing acquire or release on any CPU.
#include "cpu/plan/team.h"

#include <gtest/gtest.h>

#include <ctime>
#include <random>
#include <thread>

namespace ferry::cpu {
namespace {

/// Each task sums all that the job before it wrote, in plain memory and by way of its scratch.
class Stages {
 public:
  explicit Stages(std::mt19937& random) : values_(1 + random() % 12) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      values_[i].resize(1 + random() % 20);
      jobs.push_back(
          {.tasks = std::ssize(values_[i]), .run = [this, i](Index task, std::byte* scratch) {
             auto& sum = *reinterpret_cast<std::uint64_t*>(scratch);
             sum = task + 1;
             for (std::size_t j = 0; i > 0 && j < values_[i - 1].size(); ++j)
               sum += values_[i - 1][j];
             if (task % 3 == 0) std::this_thread::yield();
             values_[i][task] += sum;
           }});
    }
  }

  std::vector<std::vector<std::uint64_t>> take_values() {
    auto taken = values_;
    for (auto& stage : values_) std::ranges::fill(stage, 0);
    return taken;
  }

  std::vector<Job> jobs;

 private:
  std::vector<std::vector<std::uint64_t>> values_;
};

TEST(Team, RunsEachTaskOnceAndEachJobInTurnHoweverManyThreadsTurnUp) {
  std::mt19937 random(1);
  Team team;
  for (int trial = 0; trial < 300; ++trial) {
    Stages stages(random);
    const int threads = 1 + trial % 16;
    std::vector<std::uint64_t> scratch(threads);
    auto* room = reinterpret_cast<std::byte*>(scratch.data());
    for (const Job& job : stages.jobs) {
      for (Index task = 0; task < job.tasks; ++task) job.run(task, room);
    }
    const auto expected = stages.take_values();

    std::vector<Team::Clock::duration> times(trial % 2 == 0 ? stages.jobs.size() : 0);
    team.start(stages.jobs, 1 + static_cast<int>(random() % 16), room, sizeof scratch[0], times);
    std::vector<std::jthread> helpers;
    for (int i = 1; i < threads; ++i) helpers.emplace_back([&] { team.work(); });
    team.work();
    // Before the helpers have left, as the engine reads its results.
    ASSERT_EQ(stages.take_values(), expected) << "trial " << trial;
  }
}

TEST(Team, ThreadsSleepThroughALongTask) {
  const auto nap = [](Index, std::byte*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
  };
  const std::vector<Job> jobs{{.tasks = 1, .run = nap}};
  Team team;
  team.start(jobs, 8, nullptr, 0, {});
  const std::clock_t before = std::clock();
  {
    std::vector<std::jthread> threads;
    while (threads.size() < 8) threads.emplace_back([&] { team.work(); });
  }
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 5);  // One that spun would take twice that.
}

}  // namespace
}  // namespace ferry::cpu
