#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/bench.h"
#include "bench/generated_inputs.h"
#include "model/image_feeder.h"

namespace ferry {

/// What a model is timed on: the user's images or arrays, or else generated inputs.
class Workload {
 public:
  Workload(const ModelHeader& header, const BenchSettings& settings);

  /// The batch that the model, the shapes or the data fix, or else 1.
  int natural_batch() const { return batch_of(1); }

  /// Refuses a batch that the inputs cannot have.
  void check_batch(int batch) const;

  /// The same inputs every time.
  Tensors inputs(int batch, Integers integers) const;

  /// Nothing, unless the data are images.
  std::optional<ImageTimes> time_images() const;

 private:
  void take_data(const BenchSettings& settings);
  void take_arrays(Tensors arrays);
  void take_image_shape(Shape image);
  int batch_of(int wanted) const;
  Tensors image_batch(int batch) const;

  const ModelHeader& header_;
  InputShapes shapes_;
  bool lacks_batch_axis_ = false;
  std::optional<ImageFeeder> feeder_;
  std::vector<std::string> images_;
  std::optional<Tensors> arrays_;
};

}  // namespace ferry
