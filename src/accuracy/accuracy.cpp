#include "accuracy/accuracy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "accuracy/evidence.h"
#include "accuracy/signal_meter.h"
#include "accuracy/top1.h"
#include "base/error.h"
#include "os/progress.h"

namespace ferry::verification {
namespace {

/// With fewer samples, there are too few near ties to trust the predicted drop alone.
constexpr std::size_t fewest_to_predict = 32;

/// Collects the limits, and finds the one that is closest to being broken.
class Budget {
 public:
  Budget(double max_drop, Accuracy& accuracy) : max_drop_(max_drop), accuracy_(accuracy) {}

  /// `samples` counts all the data, since the held-out part grows with it.
  void hold_drop(const Accuracy::Top1& top1, std::size_t samples) {
    std::string breach = fmt::format("top-1 is expected to drop {:.3g} points, and {:g} is allowed",
                                     top1.expected_drop, max_drop_);
    if (const auto needed = samples_to_tell(top1, samples, max_drop_)) {
      breach = fmt::format(
          "top-1 is expected to drop {:.2g} points, but {} samples cannot rule out {:.3g}, and "
          "{:g} "
          "is allowed; about {} would tell",
          top1.expected_drop, samples, top1.drop_high, max_drop_, *needed);
    } else if (top1.expected_drop <= max_drop_) {
      breach = fmt::format(
          "top-1 may drop {:.3g} points, though {:.2g} is expected, and {:g} is allowed",
          top1.drop_high, top1.expected_drop, max_drop_);
    }
    hold(top1.drop_high, max_drop_, fmt::format("top-1 drops {:g} {} at most", max_drop_, unit()),
         std::move(breach));
  }

  /// The drop grows as the square of the share of answers that change.
  void hold_agreement(std::string_view what, double agreement) {
    const double least = least_share();
    hold(std::pow(1 - agreement, 2), std::pow(1 - least, 2),
         fmt::format("{:.3g}% of answers stay the same", 100 * least),
         fmt::format("{:.1f}% of {} stay the same, and {:.3g}% must", 100 * agreement, what,
                     100 * least));
  }

  void hold_boxes(const Accuracy::Boxes& boxes) {
    hold_share(boxes.agreement, "the share of boxes that match");
    hold_share(boxes.overlap, "the mean IoU of matched boxes");
    if (boxes.mask_overlap) hold_share(*boxes.mask_overlap, "the mean IoU of matched masks");
    if (boxes.keypoint_similarity)
      hold_share(*boxes.keypoint_similarity, "the mean OKS of matched keypoints");
  }

  void hold_masks(const Accuracy::Masks& masks) {
    hold_share(masks.overlap, "the classes' mean IoU");
  }

  void hold_flags(const Accuracy::Flags& flags) {
    const double changed = 100.0 * (flags.lost + flags.added) / flags.count;
    hold(changed, max_drop_, fmt::format("{:g}% of flags change at most", max_drop_),
         fmt::format("{:.3g}% of flags change, and {:g}% may", changed, max_drop_));
    // F1 of the raised flags, since plain agreement would hide the loss of rare labels.
    const auto kept = static_cast<double>(flags.before - flags.lost);
    if (flags.before + flags.added == 0) return;
    hold_share(2 * kept / (2 * kept + flags.lost + flags.added),
               "the share of raised flags that match");
  }

  /// A value with a large mean and a small variance would pass any SNR floor.
  void hold_value(const Accuracy::Value& value, std::optional<double> max_error) {
    if (max_error) {
      return hold(std::pow(value.largest_error, 2), std::pow(*max_error, 2),
                  fmt::format("no value moves by more than {:g}", *max_error),
                  fmt::format("value \"{}\" moves by up to {:.3g}, and may by {:g}", value.label,
                              value.largest_error, *max_error));
    }
    const double share = 0.1 * std::sqrt(max_drop_);
    hold(std::pow(value.rms_error, 2), std::pow(share * value.spread, 2),
         fmt::format("each value's error is {:.3g}% of its spread at most", 100 * share),
         fmt::format(
             "value \"{}\" has an RMS error of {:.3g} beside a spread of {:.3g}, and may have "
             "{:.3g}; --max-error states a limit in its own units",
             value.label, value.rms_error, value.spread, share * value.spread));
  }

  void hold_cosine(const Accuracy::Output& output) {
    const double least = 1 - max_drop_ / 100;
    hold(std::max(0.0, 1 - output.cosine - 1e-8), 1 - least,
         fmt::format("the mean cosine is {:g} or more", least),
         fmt::format("output \"{}\" has a mean cosine of {:.4f}, and must have {:g}", output.name,
                     output.cosine, least));
  }

  /// `decibels` is the floor for a drop of one point. Float32's own rounding always passes.
  void hold_signal(const Accuracy::Output& output, double decibels) {
    const double least = std::min(80.0, decibels - 10 * std::log10(max_drop_));
    hold(std::pow(10, -output.snr_db / 10), std::pow(10, -least / 10),
         fmt::format("SNR is {:.0f} dB or more", least),
         fmt::format("output \"{}\" has an SNR of {:.1f} dB, and must have {:.1f}", output.name,
                     output.snr_db, least));
  }

  void close() {
    accuracy_.budget = fmt::to_string(fmt::join(floors_, ", and "));
    accuracy_.is_within_budget = accuracy_.budget_used <= 1;
    if (accuracy_.is_within_budget) accuracy_.reason.clear();
  }

 private:
  std::string_view unit() const { return max_drop_ == 1 ? "point" : "points"; }

  double least_share() const { return std::max(0.0, 1 - 0.1 * std::sqrt(max_drop_)); }

  /// Float32's own rounding moves a box's edge, or a pixel between two classes, and always passes.
  void hold_share(double share, std::string_view what) {
    const double least = least_share();
    hold(std::pow(std::max(0.0, 1 - share - 1e-4), 2), std::pow(1 - least, 2),
         fmt::format("{} is {:.3g} or more", what, least),
         fmt::format("{} is {:.3f}, and must be {:.3g}", what, share, least));
  }

  void hold(double loss, double allowed, std::string floor, std::string breach) {
    if (std::ranges::count(floors_, floor) == 0) floors_.push_back(std::move(floor));
    const double used = loss <= 0 ? 0 : loss / allowed;
    if (used <= accuracy_.budget_used) return;
    accuracy_.budget_used = used;
    accuracy_.reason = std::move(breach);
  }

  double max_drop_;
  Accuracy& accuracy_;
  std::vector<std::string> floors_;
};

Accuracy::Change change_of(const Sample& sample, std::size_t row, const LabelledLogits& before,
                           const Logits& after, const ClassNames& classes) {
  const int was = best_class(before.logits);
  const int is = best_class(after);
  return {.sample = sample.rows > 1 ? fmt::format("{} + {}", sample.title, row) : sample.title,
          .is_picture = sample.is_image,
          .before = classes.name(was),
          .after = classes.name(is),
          .label = before.label ? classes.name(*before.label) : "",
          .probability_before = static_cast<float>(probability_of(before.logits, was)),
          .probability_after = static_cast<float>(probability_of(after, is))};
}

}  // namespace

struct Judge::State {
  State(Evidence gathered, const AccuracyOptions& options)
      : evidence(std::move(gathered)),
        max_drop(options.max_drop),
        max_error(options.max_error),
        predictor(evidence.logit_rows()) {
    constexpr std::size_t most_looked_at = 16;
    if (evidence.task_meter && evidence.task_meter->has_sorted_rows()) return;
    for (const auto& [name, unused] : judged().outputs.front()) {
      std::vector<Tensor> some;
      for (const Tensors& outputs : judged().outputs) {
        if (some.size() < most_looked_at) some.push_back(outputs.at(name));
      }
      meters.emplace(name, is_scores(name) ? std::nullopt : find_quiet_channels(some));
    }
  }

  const Answers& judged() const { return evidence.judged(); }

  bool is_scores(const std::string& output) const {
    return evidence.scores && evidence.scores->is_certain && evidence.scores->name == output;
  }

  /// Fills in the figures, on `most` of the samples spread evenly.
  void measure(const Runner& candidate, const Answers& part, std::size_t most,
               std::optional<TaskMeter>& task_meter, Accuracy& accuracy) const {
    std::map<std::string, SignalMeter> filled = meters;
    std::optional<RowMeter> row_meter = evidence.row_meter;
    std::vector<LabelledLogits> before;
    std::vector<Logits> after;
    std::vector<Accuracy::Change> changes;
    const std::size_t count = std::clamp<std::size_t>(most, 1, part.samples.size());
    Progress progress("samples");
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t place = i * part.samples.size() / count;
      const Sample& sample = part.samples[place];
      const Tensors inputs = about("on " + sample.title, sample.inputs);
      const Tensors outputs = about("on " + sample.title, [&] { return candidate(inputs); });
      for (auto& [name, meter] : filled) {
        if (!outputs.contains(name)) fail("it has no output \"{}\"", name);
        about(fmt::format("output \"{}\" on {}", name, sample.title),
              [&] { meter.add(part.outputs[place].at(name), outputs.at(name)); });
      }
      if (task_meter) {
        about("on " + sample.title,
              [&] { task_meter->add(sample, inputs, part.outputs[place], outputs); });
      }
      if (row_meter) {
        about("on " + sample.title, [&] { row_meter->add(sample, part.outputs[place], outputs); });
      }
      accuracy.samples += sample.rows;
      progress.update(i + 1, count);
      if (!evidence.scores) continue;
      std::vector<LabelledLogits> were = evidence.scores->logit_rows(sample, part.outputs[place]);
      std::vector<LabelledLogits> are = evidence.scores->logit_rows(sample, outputs);
      for (std::size_t row = 0; row < were.size(); ++row) {
        const LabelledLogits& was = before.emplace_back(std::move(were[row]));
        const Logits& is = after.emplace_back(std::move(are[row].logits));
        if (best_class(was.logits) == best_class(is)) continue;
        changes.push_back(change_of(sample, row, was, is, evidence.scores->classes));
      }
    }
    for (const auto& [name, meter] : filled) accuracy.outputs.push_back(meter.result(name));
    if (task_meter) task_meter->report(accuracy);
    if (row_meter) row_meter->report(accuracy);
    for (const Accuracy::Output& output : accuracy.outputs) {
      accuracy.snr_db = std::min(accuracy.snr_db, output.snr_db);
    }
    if (before.empty()) return;
    accuracy.samples = before.size();
    accuracy.top1 = predictor.predict(before, after);
    accuracy.top1->changes = std::move(changes);
  }

  void hold_to_budget(const std::optional<TaskMeter>& task_meter, Accuracy& accuracy) const {
    // With a task metric in place, the SNR need only show that the scale is kept.
    constexpr double loose_db = 10;
    constexpr double strict_db = 20;
    Budget budget(max_drop, accuracy);
    if (const auto& top1 = accuracy.top1) {
      budget.hold_drop(*top1, evidence.rows());
      if (top1->labelled < fewest_to_predict) {
        budget.hold_agreement("answers are expected to", top1->expected_agreement);
      }
    }
    if (accuracy.boxes) budget.hold_boxes(*accuracy.boxes);
    if (accuracy.masks) budget.hold_masks(*accuracy.masks);
    if (accuracy.flags) budget.hold_flags(*accuracy.flags);
    for (Accuracy::Value value : accuracy.values) {
      if (accuracy.snr_db >= 110) value.rms_error = 0;  // Float32's own rounding always passes.
      budget.hold_value(value, max_error);
    }
    const bool can_predict = evidence.rows() >= fewest_to_predict;
    for (const Accuracy::Output& output : accuracy.outputs) {
      if (output.agreement) {
        budget.hold_agreement(fmt::format("the elements of \"{}\"", output.name),
                              *output.agreement);
      } else if (task_meter) {
        budget.hold_signal(output, task_meter->has_seen_enough() ? loose_db : strict_db);
      } else if (is_scores(output.name)) {
        budget.hold_signal(output, can_predict && accuracy.top1 ? loose_db : strict_db);
      } else if (!accuracy.values.empty() && output.name == evidence.row_meter->output()) {
        budget.hold_signal(output, loose_db);
      } else if (accuracy.flags && output.name == evidence.row_meter->output()) {
        budget.hold_signal(output,
                           accuracy.flags->before >= fewest_to_predict ? loose_db : strict_db);
      } else if (evidence.task == Recipe::Task::embed ||
                 (!evidence.has_recipe && is_named_as_embedding(output.name))) {
        budget.hold_cosine(output);
        budget.hold_signal(output, loose_db);
      } else {
        budget.hold_signal(output, strict_db);
      }
    }
    budget.close();
  }

  Accuracy judge(const Runner& candidate, const Answers& part, std::size_t most) const {
    Accuracy accuracy{.is_held_out = &part == &evidence.held_out,
                      .is_generated = evidence.is_generated};
    try {
      std::optional<TaskMeter> task_meter = evidence.task_meter;
      measure(candidate, part, most, task_meter, accuracy);
      hold_to_budget(task_meter, accuracy);
      if (!evidence.unchecked.empty()) {
        accuracy.is_within_budget = false;
        accuracy.reason = "nothing was compared, since " + evidence.unchecked;
      }
    } catch (const Error& error) {
      rethrow_if_ours(error);
      accuracy.budget_used = INFINITY;
      accuracy.snr_db = -300;
      accuracy.reason = error.what();
    }
    return accuracy;
  }

  Evidence evidence;
  double max_drop;
  std::optional<double> max_error;
  DropPredictor predictor;
  std::map<std::string, SignalMeter> meters;  ///< Empty ones, by output.
};

Judge::Judge(const ir::Module& original, const AccuracyOptions& options, int threads,
             const std::string& name) {
  if (!(options.max_drop >= 0 && options.max_drop <= 100)) {
    refuse("the largest drop is {} points, expected 0 to 100", options.max_drop);
  }
  if (options.max_error && !(*options.max_error > 0)) {
    refuse("the largest error is {}, expected more than 0", *options.max_error);
  }
  state_ = std::make_unique<State>(gather_evidence(original, options, threads, name), options);
}

Judge::~Judge() = default;

std::span<const Sample> Judge::calibration() const { return state_->evidence.calibration.samples; }
std::span<const Sample> Judge::judged() const { return state_->judged().samples; }
std::vector<Sample> Judge::all() const {
  std::vector<Sample> samples = state_->evidence.calibration.samples;
  std::ranges::copy(state_->evidence.held_out.samples, std::back_inserter(samples));
  return samples;
}
bool Judge::is_generated() const { return state_->evidence.is_generated; }
std::optional<Recipe::Task> Judge::task() const { return state_->evidence.task; }
const std::vector<std::string>& Judge::names_from_data() const {
  return state_->evidence.names_from_data;
}
const std::string& Judge::unchecked() const { return state_->evidence.unchecked; }
const std::vector<std::string>& Judge::warnings() const { return state_->evidence.warnings; }

Accuracy Judge::judge(const Runner& candidate, std::size_t most) const {
  return state_->judge(candidate, state_->judged(), most);
}

Accuracy Judge::probe(const Runner& candidate, std::size_t most) const {
  return state_->judge(candidate, state_->evidence.calibration, most);
}

}  // namespace ferry::verification
