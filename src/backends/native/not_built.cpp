#include "backends/native/native_backend.h"
#include "base/error.h"

namespace ferry {

std::unique_ptr<Backend> open_native_backend(const ModelFile& /*file*/,
                                             const Options& /*options*/) {
  refuse("a bundle's runtime has no native provider; use ferry");
}

}  // namespace ferry
