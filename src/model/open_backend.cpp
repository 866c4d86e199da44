#include "backends/native/native_backend.h"
#include "backends/ort/open.h"

namespace ferry {

std::unique_ptr<Backend> open_backend(const ModelFile& file, const Options& options,
                                      Backend::Voice voice) {
  return options.provider == native_provider ? open_native_backend(file, options)
                                             : open_ort_backend(file, options, voice);
}

}  // namespace ferry
