#include "bench/layer_times.h"

#include "backends/native/native_backend.h"
#include "backends/ort/open.h"

namespace ferry {

std::vector<LayerTime> time_layers(const ModelFile& file, const Options& options,
                                   const Tensors& inputs, int runs) {
  const bool is_native = open_backend(file, options, Backend::Voice::quiet)->version().empty();
  return is_native ? time_native_layers(file, options, inputs, runs)
                   : time_ort_layers(file, options, inputs, runs);
}

}  // namespace ferry
