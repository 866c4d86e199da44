#pragma once

#include <string>
#include <vector>

#include "ferry/model.h"
#include "model_file/model_file.h"

namespace ferry {

struct LayerTime {
  std::string name;
  std::string op;
  std::string provider;     ///< The one that ran it.
  std::string kernel;       ///< Empty for ONNX Runtime's own layers.
  double microseconds = 0;  ///< In one run of the model, on average.
  // The work of one run, each 0 if it is not known.
  double flops = 0;
  double executed_flops = 0;  ///< Fewer than `flops` for Winograd.
  double bytes = 0;           ///< That it must read and write, its weights included.
  std::string arithmetic;     ///< "f32", "bf16" or "int8".
};

/// Runs the model under the profiler, on the provider that the options name. The layers come in the
/// order in which they run, with a provider's fused regions opened up where it tells of them.
std::vector<LayerTime> time_layers(const ModelFile& file, Options options, const Tensors& inputs,
                                   int runs);

}  // namespace ferry
