#include "model/version.h"

#include "backends/ort/about.h"
#include "base/error.h"
#include "os/cpu_info.h"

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
                     or_why_not([] { return ort_version().empty() ? "left out" : ort_version(); }),
                     or_why_not([] { return std::string(to_string(best_isa())); }));
}

}  // namespace ferry
