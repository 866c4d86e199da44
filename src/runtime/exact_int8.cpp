#include "runtime/exact_int8.h"

#include "runtime/ort.h"

namespace ferry {

bool ort_int8_saturates() {
#ifdef __x86_64__
  // ORT has its own test, but that takes a CPU with VNNI for one without, and slows it for nothing.
  if (__builtin_cpu_supports("x86-64-v4")) return !__builtin_cpu_supports("avx512vnni");
  return !__builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

void keep_int8_exact(OrtSessionOptions* session) {
  if (!ort_int8_saturates()) return;
  check(ort().AddSessionConfigEntry(session, "session.x64quantprecision", "1"));
}

}  // namespace ferry
