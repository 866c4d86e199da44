#include "runtime/version.h"

#include "base/error.h"
#include "base/isa.h"
#include "runtime/ort.h"

namespace ferry {
namespace {

std::string or_why_not(std::string (*find)()) {
  try {
    return find();
  } catch (const Error& error) {
    return fmt::format("unknown ({})", error.what());
  }
}

}  // namespace

std::string describe_versions() {
  return fmt::format("ferry {}\nONNX Runtime {}\ninstruction set {}", FERRY_VERSION,
                     or_why_not([] { return ort_library().version; }),
                     or_why_not([] { return std::string(to_string(best_isa())); }));
}

}  // namespace ferry
