#include "os/machine.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ferry {

#ifdef __x86_64__

FlushDenormals::FlushDenormals() : saved_(_mm_getcsr()) {
  constexpr std::uint32_t flush_results_and_inputs = 0x8040;
  _mm_setcsr(saved_ | flush_results_and_inputs);
}
FlushDenormals::~FlushDenormals() { _mm_setcsr(saved_); }
#else

// Denormals are not slow on ARM.
FlushDenormals::FlushDenormals() = default;
FlushDenormals::~FlushDenormals() = default;
#endif

}  // namespace ferry
