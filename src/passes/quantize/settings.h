// QuantizeOptions, checked and with its words resolved.
#pragma once

#include "ferry/quantize.h"

namespace ferry::passes::quantization {

enum class Mode { automatic, static_ranges, dynamic_ranges };
enum class RangeRule { least_error, min_max, percentile, entropy };

/// Where QuantizeLinear and DequantizeLinear go, and of which type.
enum class Form {
  whole_regions,  ///< uint8 around every operator that runtimes have a CPU kernel for.
  tensorrt,       ///< Symmetric int8 before layers, average pools and the shortcut of an Add.
  ncnn,           ///< Symmetric int8 before layers.
};

struct Settings {
  Mode mode = Mode::automatic;
  RangeRule ranges = RangeRule::least_error;
  double percentile = 100;
  Form form = Form::whole_regions;
  /// ferry's engine applies an activation, and factors for each channel, before it quantizes a
  /// layer's result. ONNX Runtime computes in int8 only if that is quantized at once.
  bool fuses_activations = true;
  bool rounds_every_result = false;  ///< Qualcomm's NPU has no int8 layer with a float result.
  bool compensates = true;
  bool may_saturate = true;  ///< The file may meet a CPU that adds pairs of products in 16 bits.
  bool reduces_range = false;
  int threads = 1;

  bool is_symmetric() const { return form != Form::whole_regions; }
};

/// Refuses a word that is not known, and options that exclude each other.
Settings settings_of(const QuantizeOptions& options);

}  // namespace ferry::passes::quantization
