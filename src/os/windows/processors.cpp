#include "os/windows/processors.h"

#include <algorithm>
#include <tuple>

#include "os/windows/win32.h"

namespace ferry::win32 {
namespace {

using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

void for_each_record(LOGICAL_PROCESSOR_RELATIONSHIP kind, const auto& visit) {
  DWORD size = 0;
  ::GetLogicalProcessorInformationEx(kind, nullptr, &size);
  std::vector<std::byte> records(size);
  const auto at = [&](DWORD offset) { return reinterpret_cast<Record*>(records.data() + offset); };
  if (!::GetLogicalProcessorInformationEx(kind, at(0), &size)) return;
  for (DWORD offset = 0; offset < size; offset += at(offset)->Size) visit(*at(offset));
}

}  // namespace

std::vector<Processor> usable_processors() {
  // A mask that leaves some out is the user's, and is of the one group that the process is in.
  DWORD_PTR allowed = 0, all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  GROUP_AFFINITY own{};
  ::GetThreadGroupAffinity(::GetCurrentThread(), &own);

  std::vector<Processor> processors;
  for_each_record(RelationProcessorCore, [&](const Record& record) {
    const GROUP_AFFINITY& core = record.Processor.GroupMask[0];
    KAFFINITY mask = core.Mask;
    if (allowed != all) mask &= core.Group == own.Group ? allowed : 0;
    for (bool is_second = false; mask != 0; mask &= mask - 1, is_second = true)
      processors.push_back({core.Group, record.Processor.EfficiencyClass, is_second});
  });
  if (processors.empty()) processors.emplace_back();
  return processors;
}

std::vector<Processor> in_order_of_use(std::vector<Processor> processors) {
  std::ranges::stable_sort(processors, {}, [](const Processor& each) {
    return std::tuple(-each.efficiency_class, each.is_second_thread, each.group);
  });
  return processors;
}

int threads_for(const std::vector<Processor>& processors) {
  const int best = std::ranges::max(processors, {}, &Processor::efficiency_class).efficiency_class;
  return static_cast<int>(std::ranges::count_if(processors, [&](const Processor& each) {
    return each.efficiency_class == best && !each.is_second_thread;
  }));
}

std::size_t l2_bytes_of_first_core() {
  std::size_t bytes = 0;
  for_each_record(RelationCache, [&](const Record& record) {
    if (bytes == 0 && record.Cache.Level == 2) bytes = record.Cache.CacheSize;
  });
  return bytes;
}

}  // namespace ferry::win32
