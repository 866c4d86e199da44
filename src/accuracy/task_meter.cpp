#include "accuracy/task_meter.h"

#include <algorithm>

#include "base/error.h"
#include "base/tensor.h"
#include "model/image_feeder.h"
#include "tasks/matching.h"

namespace ferry::verification {
namespace {

/// With fewer, one box is several percent.
constexpr std::size_t fewest_boxes = 32;
/// A class with a smaller share of the pixels is a few specks, whose overlap is chance.
constexpr double least_share = 0.005;

const Tensor& image_input(const Tensors& inputs) {
  if (inputs.empty()) refuse("it takes no image");
  return std::ranges::max_element(inputs, {},
                                  [](const auto& input) { return input.second.shape().size(); })
      ->second;
}

std::size_t rows_in(const Tensor& input) {
  return input.shape().size() == 4 ? input.shape()[0] : 1;
}

Tensors outputs_for(const Tensors& batch, std::size_t row, std::size_t rows) {
  if (rows == 1) return batch;
  Tensors outputs;
  for (const auto& [name, output] : batch) {
    if (!has_rows(output, rows)) {
      fail("output \"{}\" is {}, which has no row for each of {} images", name, describe(output),
           rows);
    }
    outputs[name] = row_of(output, row);
  }
  return outputs;
}

}  // namespace

TaskMeter::TaskMeter(const ModelHeader& header, const Recipe& recipe, const Sample& sample,
                     const Tensors& outputs)
    : reader_(header, recipe), recipe_(recipe) {
  const Tensor input = image_input(sample.inputs());
  const Tensors first = outputs_for(outputs, 0, rows_in(input));
  reader_.read(first, geometry_of_input(input, recipe), {});
  const std::vector<DetectorLayout> layouts = reader_.detector_layouts(first);
  finds_objects_ = !layouts.empty();
  has_sorted_rows_ = finds_objects_ && layouts.front().traits().is_sorted;
}

void TaskMeter::add(const Sample& sample, const Tensors& inputs, const Tensors& before,
                    const Tensors& after) {
  const Tensor& input = image_input(inputs);
  const Geometry geometry = geometry_of_input(input, recipe_);
  const std::size_t rows = rows_in(input);
  // A fixed batch is filled with copies of one image.
  for (std::size_t row = 0; row < (sample.is_image ? 1 : rows); ++row) {
    const Tensors was = outputs_for(before, row, rows);
    const Tensors is = outputs_for(after, row, rows);
    finds_objects_ ? add_objects(was, is, geometry) : add_classes(was, is, geometry);
  }
}

void TaskMeter::add_objects(const Tensors& before, const Tensors& after, const Geometry& geometry) {
  const Matching matching = match_objects(reader_, before, after, geometry);
  boxes_.before += matching.before;
  boxes_.lost += matching.lost;
  boxes_.added += matching.added;
  pairs_ += matching.pairs.size();
  overlaps_ += matching.overlaps;
  for (const auto& [was, is] : matching.pairs) {
    if (!was.keypoints.empty()) {
      ++pose_pairs_;
      similarities_ += keypoint_similarity(was, is);
    }
    if (!was.mask || !is.mask) continue;
    ++mask_pairs_;
    mask_overlaps_ += iou_of(*was.mask, *is.mask);
  }
  if (has_sorted_rows_) best_scores_.add(best_scores(reader_, before), best_scores(reader_, after));
}

void TaskMeter::add_classes(const Tensors& before, const Tensors& after, const Geometry& geometry) {
  const Segmentation was = reader_.segment(before, geometry, {});
  const Segmentation is = reader_.segment(after, geometry, {});
  for (const auto& segment : was.segments) classes_[segment.index].before += segment.pixels;
  for (const auto& segment : is.segments) classes_[segment.index].after += segment.pixels;
  std::vector<std::int64_t> kept(classes_.empty() ? 0 : classes_.rbegin()->first + 1);
  for (std::size_t i = 0; i < was.classes.size(); ++i) {
    if (was.classes[i] >= 0 && was.classes[i] == is.classes[i]) ++kept[was.classes[i]];
    pixels_ += was.classes[i] >= 0 || is.classes[i] >= 0;
  }
  for (auto& [index, pixels] : classes_) pixels.both += kept[index];
}

Accuracy::Masks TaskMeter::masks() const {
  double kept = 0, overlaps = 0, weights = 0;
  for (const auto& [index, pixels] : classes_) {
    const auto either = static_cast<double>(pixels.before + pixels.after - pixels.both);
    const double weight = std::min(1.0, either / (least_share * pixels_));
    kept += pixels.both;
    overlaps += weight * (pixels.both / either);
    weights += weight;
  }
  return pixels_ == 0 ? Accuracy::Masks() : Accuracy::Masks{kept / pixels_, overlaps / weights};
}

void TaskMeter::report(Accuracy& accuracy) const {
  if (!finds_objects_) {
    accuracy.masks = masks();
    return;
  }
  Accuracy::Boxes& boxes = accuracy.boxes.emplace(boxes_);
  const std::size_t all = 2 * pairs_ + boxes.lost + boxes.added;
  if (all > 0) boxes.agreement = 2.0 * pairs_ / all;
  if (pairs_ > 0) boxes.overlap = overlaps_ / pairs_;
  if (mask_pairs_ > 0) boxes.mask_overlap = mask_overlaps_ / mask_pairs_;
  if (pose_pairs_ > 0) boxes.keypoint_similarity = similarities_ / pose_pairs_;
  if (has_sorted_rows_) accuracy.outputs.push_back(best_scores_.result("best scores"));
}

bool TaskMeter::has_seen_enough() const {
  if (finds_objects_) return boxes_.before >= fewest_boxes;
  return std::ranges::count_if(classes_, [&](const auto& each) {
           return each.second.before >= least_share * pixels_;
         }) > 1;
}

}  // namespace ferry::verification
