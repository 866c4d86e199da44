#pragma once

#include <string>

#include "accuracy/accuracy.h"
#include "base/declined.h"
#include "ferry/quantize.h"
#include "ir/graph.h"

namespace ferry::passes {

struct Quantized {
  ir::Module module;
  QuantizeReport report;  ///< Without timing, objections, or the judge's own warnings.
};

/// An int8 form of a simplified model, with as few layers left float as the budget allows. If it
/// holds for none, all are int8 and the report's accuracy says so. Nothing is timed or written, and
/// `judge` stands for the options' `accuracy` and `shapes`.
///
/// Declines a model with no layer to quantize. Throws for one that is already quantized, or needs
/// data that the judge lacks. `name` stands for the model in messages.
OrDeclined<Quantized> quantize(const ir::Module& simplified, const verification::Judge& judge,
                               const QuantizeOptions& options, const std::string& name);

}  // namespace ferry::passes
