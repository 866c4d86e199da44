#pragma once

#include <string>

#include "accuracy/accuracy.h"
#include "ferry/quantize.h"
#include "graph/graph.h"

namespace ferry::passes {

struct Quantized {
  graph::Module module;
  QuantizeReport report;  ///< Without timing, objections, or the judge's own warnings.
};

/// An int8 form of a simplified model, with as few layers left float as the budget allows. If it
/// holds for none, all are int8 and the report's accuracy says so. Nothing is timed or written, and
/// `judge` stands for the options' `accuracy` and `shapes`.
///
/// Throws for a model that is already quantized, has no layer to quantize, or needs data that the
/// judge lacks. `name` stands for the model in messages.
Quantized quantize(const graph::Module& simplified, const verification::Judge& judge,
                   const QuantizeOptions& options, const std::string& name);

}  // namespace ferry::passes
