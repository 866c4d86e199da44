#include "accuracy/accuracy_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/difference.h"
#include "base/json.h"
#include "base/report_json.h"
#include "base/text.h"

namespace ferry::verification {
namespace {

std::string samples_text(const Accuracy& accuracy) {
  const std::string_view kind = accuracy.is_generated  ? "generated"
                                : accuracy.is_held_out ? "held-out"
                                                       : "calibration";
  return counted(accuracy.samples, fmt::format("{} sample", kind));
}

Json top1_json(const Accuracy::Top1& top1) {
  Json changes = Json::array();
  for (const Accuracy::Change& change : top1.changes) {
    changes.push_back({{"sample", change.sample},
                       {"before", change.before},
                       {"after", change.after},
                       {"label", or_null(change.label)},
                       {"probability_before", change.probability_before},
                       {"probability_after", change.probability_after}});
  }
  const auto if_labelled = [&](double share) { return top1.labelled > 0 ? Json(share) : Json(); };
  return {{"agreement", top1.agreement},
          {"expected_agreement", top1.expected_agreement},
          {"expected_drop", top1.expected_drop},
          {"drop_low", top1.drop_low},
          {"drop_high", top1.drop_high},
          {"labelled", top1.labelled},
          {"before", if_labelled(top1.before)},
          {"after", if_labelled(top1.after)},
          {"changes", changes}};
}

std::string boxes_text(const Accuracy::Boxes& boxes) {
  if (boxes.before == 0) {
    return fmt::format("the original finds no object to match, and this finds {}", boxes.added);
  }
  const std::string masks = boxes.mask_overlap ? fmt::format(" (masks {:.3f})", *boxes.mask_overlap)
                            : boxes.keypoint_similarity
                                ? fmt::format(" (keypoints {:.3f})", *boxes.keypoint_similarity)
                                : "";
  const std::size_t kept = boxes.before - boxes.lost;
  return fmt::format(
      "keeps {} of {} boxes{}, and adds {}", kept, boxes.before,
      kept > 0 ? fmt::format(" at a mean IoU of {:.3f}{}", boxes.overlap, masks) : "", boxes.added);
}

std::string masks_text(const Accuracy::Masks& masks) {
  return fmt::format("same class on {:.2f}% of pixels, mean IoU {:.3f}", 100 * masks.agreement,
                     masks.overlap);
}

std::string flags_text(const Accuracy::Flags& flags) {
  return fmt::format(
      "{} of {} flags change (it keeps {} of the {} raised, and adds {}), and a "
      "probability by up to {:.2g}",
      flags.lost + flags.added, flags.count, flags.before - flags.lost, flags.before, flags.added,
      flags.largest_error);
}

std::string values_text(const Accuracy& accuracy) {
  const Accuracy::Value& worst = worst_value(accuracy);
  return fmt::format(
      "value \"{}\"{} has an RMS error of {:.3g}, and {:.3g} at most, beside a spread of {:.3g}",
      worst.label, accuracy.values.size() > 1 ? ", the worst," : "", worst.rms_error,
      worst.largest_error, worst.spread);
}

std::string task_text(const Accuracy& accuracy) {
  if (accuracy.boxes) return boxes_text(*accuracy.boxes);
  if (accuracy.masks) return masks_text(*accuracy.masks);
  if (accuracy.flags) return flags_text(*accuracy.flags);
  if (accuracy.cosine)
    return fmt::format("the embedding has a mean cosine of {:.4f}", *accuracy.cosine);
  return accuracy.values.empty() ? "" : values_text(accuracy);
}

Json flags_json(const Accuracy::Flags& flags) {
  return {{"count", flags.count},
          {"before", flags.before},
          {"lost", flags.lost},
          {"added", flags.added},
          {"largest_error", flags.largest_error}};
}

Json values_json(const std::vector<Accuracy::Value>& values) {
  Json list;
  for (const auto& [label, rms_error, largest_error, spread] : values) {
    list.push_back({{"label", label},
                    {"rms_error", rms_error},
                    {"largest_error", largest_error},
                    {"spread", spread}});
  }
  return list;
}

Json boxes_json(const Accuracy::Boxes& boxes) {
  return {{"before", boxes.before},
          {"lost", boxes.lost},
          {"added", boxes.added},
          {"agreement", boxes.agreement},
          {"overlap", boxes.overlap},
          {"mask_overlap", or_null(boxes.mask_overlap)},
          {"keypoint_similarity", or_null(boxes.keypoint_similarity)}};
}

Json masks_json(const Accuracy::Masks& masks) {
  return {{"agreement", masks.agreement}, {"overlap", masks.overlap}};
}

}  // namespace

const Accuracy::Value& worst_value(const Accuracy& accuracy) {
  return *std::ranges::max_element(accuracy.values, {}, [](const Accuracy::Value& value) {
    return value.rms_error == 0 ? 0 : value.rms_error / value.spread;
  });
}

std::string describe(const Accuracy& accuracy) {
  if (accuracy.outputs.empty()) return "fails: " + accuracy.reason;
  const std::string signal =
      accuracy.snr_db >= most_decibels ? "no error" : fmt::format("SNR {:.1f} dB", accuracy.snr_db);
  if (const std::string text = task_text(accuracy); !text.empty()) {
    return fmt::format("{}, on {}; {}", text, samples_text(accuracy), signal);
  }
  if (!accuracy.top1) {
    const double cosine = std::ranges::min(accuracy.outputs, {}, &Accuracy::Output::cosine).cosine;
    return fmt::format("{}, mean cosine {:.4f}, on {}", signal, cosine, samples_text(accuracy));
  }
  const Accuracy::Top1& top1 = *accuracy.top1;
  const std::string counted = top1.labelled == 0 ? ""
                                                 : fmt::format(" (top-1 {:.1f}% to {:.1f}%)",
                                                               100 * top1.before, 100 * top1.after);
  return fmt::format(
      "top-1 is expected to drop {:.2f} points (90% sure: {:.2f} to {:.2f}); same answer on {} of "
      "{}{}; {}",
      top1.expected_drop, top1.drop_low, top1.drop_high, accuracy.samples - top1.changes.size(),
      samples_text(accuracy), counted, signal);
}

Json to_json(const Accuracy& accuracy) {
  Json outputs = Json::array();
  for (const Accuracy::Output& output : accuracy.outputs) {
    outputs.push_back({{"name", output.name},
                       {"snr_db", output.snr_db},
                       {"cosine", output.cosine},
                       {"agreement", or_null(output.agreement)}});
  }
  return {{"within_budget", accuracy.is_within_budget},
          {"budget_used", accuracy.budget_used},
          {"budget", accuracy.budget},
          {"reason", accuracy.reason},
          {"samples", accuracy.samples},
          {"held_out", accuracy.is_held_out},
          {"generated", accuracy.is_generated},
          {"snr_db", accuracy.snr_db},
          {"outputs", outputs},
          {"top1", accuracy.top1 ? top1_json(*accuracy.top1) : Json()},
          {"boxes", accuracy.boxes ? boxes_json(*accuracy.boxes) : Json()},
          {"masks", accuracy.masks ? masks_json(*accuracy.masks) : Json()},
          {"flags", accuracy.flags ? flags_json(*accuracy.flags) : Json()},
          {"values", values_json(accuracy.values)},
          {"cosine", or_null(accuracy.cosine)}};
}

}  // namespace ferry::verification

void ferry::to_json(Json& json, const Accuracy& accuracy) {
  json = verification::to_json(accuracy);
}
