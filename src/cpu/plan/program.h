// A region at one size of input, on its way to becoming a plan.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/graph.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// One use of a layer, with whatever has been fused into it.
struct Call {
  std::string name;
  std::string op;  ///< Such as "Conv+Add+Relu".
  std::shared_ptr<const Layer> layer;
  std::vector<ValueId> inputs;
  ValueId output = no_value;
  ValueId residual = no_value;
  Activation activation;

  std::vector<ValueId> reads() const {
    std::vector<ValueId> values = inputs;
    if (residual != no_value) values.push_back(residual);
    return values;
  }
};

struct Buffer {
  Dims dims;
  bool framed = false;  ///< See Layer::frame().
};

struct Program {
  std::vector<Call> calls;
  std::vector<Buffer> values;
};

/// Merges activations and residual additions into the layers before them, and makes each Concat
/// extend an earlier one where it can.
void fuse(Program& program);

/// Where every value lies within one block of memory, in floats.
struct MemoryLayout {
  struct Place {
    Index offset = 0;
    Index stride = 0;
  };
  std::vector<Place> places;
  Index size = 0;
};

/// Values whose lives do not overlap share memory, and a Concat's inputs lie inside its output.
MemoryLayout lay_out_memory(const Program& program, const Machine& machine);

}  // namespace ferry::cpu
