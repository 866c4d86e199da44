// Judges a detector by its boxes, and a segmentation model by its masks, summed over many samples.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "accuracy/signal_meter.h"
#include "data/samples.h"
#include "ferry/accuracy.h"
#include "tasks/answer.h"

namespace ferry::verification {

class TaskMeter {
 public:
  /// Refuses a model whose outputs for `sample` fit no layout.
  TaskMeter(const ModelHeader& header, const Recipe& recipe, const Sample& sample,
            const Tensors& outputs);

  /// The model sorts its rows, so its outputs cannot be compared element by element.
  bool has_sorted_rows() const { return has_sorted_rows_; }

  void add(const Sample& sample, const Tensors& inputs, const Tensors& before,
           const Tensors& after);

  /// Sets `boxes` or `masks`, and for sorted rows adds their best scores as an output.
  void report(Accuracy& accuracy) const;

  /// Whether the original found enough for those figures to stand alone.
  bool has_seen_enough() const;

 private:
  struct Pixels {
    std::int64_t before = 0, after = 0, both = 0;
  };

  void add_objects(const Tensors& before, const Tensors& after, const Geometry& geometry);
  void add_classes(const Tensors& before, const Tensors& after, const Geometry& geometry);
  Accuracy::Masks masks() const;

  OutputReader reader_;
  Recipe recipe_;
  bool finds_objects_ = false;
  bool has_sorted_rows_ = false;

  Accuracy::Boxes boxes_;
  std::size_t pairs_ = 0, mask_pairs_ = 0, pose_pairs_ = 0;
  double overlaps_ = 0, mask_overlaps_ = 0, similarities_ = 0;
  SignalMeter best_scores_{std::nullopt};

  std::map<int, Pixels> classes_;
  std::int64_t pixels_ = 0;
};

}  // namespace ferry::verification
