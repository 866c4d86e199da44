#include "backends/input_history.h"

#include <algorithm>

namespace ferry {
namespace {

constexpr std::size_t least_large_work = 3 * 512 * 512;
constexpr std::size_t ratio_of_unlike = 4;
constexpr std::size_t runs_remembered = 64;
constexpr int small_runs_before_release = 4;

}  // namespace

std::size_t work_of(const Tensors& inputs) {
  constexpr std::size_t elements_of_a_token = 256;
  std::size_t work = 0;
  for (const auto& [name, input] : inputs) {
    const bool holds_ids = input.type() == ElementType::int64 || input.type() == ElementType::int32;
    work += input.size() * (holds_ids ? elements_of_a_token : 1);
  }
  return work;
}

bool InputHistory::should_release_after(std::size_t work) {
  const std::scoped_lock lock(mutex_);
  const auto is_alike = [&](std::size_t earlier) { return earlier * ratio_of_unlike > work; };
  const bool is_surprise = work >= least_large_work && std::ranges::none_of(recent_, is_alike);
  recent_.push_front(work);
  if (recent_.size() > runs_remembered) recent_.pop_back();

  // An outlier stays in `held_`: its outputs are still in use when memory is released.
  held_ = std::max(held_, work);
  small_runs_ = held_ >= least_large_work && work * ratio_of_unlike <= held_ ? small_runs_ + 1 : 0;
  if (small_runs_ < small_runs_before_release) return is_surprise;
  held_ = small_runs_ = 0;
  return true;
}

}  // namespace ferry
