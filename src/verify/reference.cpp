#include "verify/reference.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/elements.h"
#include "base/error.h"
#include "graph/tensors.h"
#include "verify/convert.h"

namespace ferry::verification {
namespace {

using enum Comparison::Verdict;

/// The inputs with each float32 and float64 moved by a step or two of its last digit.
Tensors nudged(Tensors inputs) {
  std::mt19937 random(1);
  for (auto& [name, tensor] : inputs) {
    const bool is_double = tensor.type() == ElementType::float64;
    if (!is_double && tensor.type() != ElementType::float32) continue;
    const double step = std::ldexp(1, is_double ? -52 : -23);
    std::vector<double> numbers = to_doubles(tensor);
    for (double& number : numbers) {
      // Whole numbers are sizes, masks or ids, and moving those is no rounding.
      if (number != std::floor(number)) number *= random() % 2 == 0 ? 1 + step : 1 - step;
    }
    tensor = from_doubles(tensor.type(), tensor.shape(), numbers);
  }
  return inputs;
}

/// One row for each output, even if the graph lists it twice.
std::vector<OutputComparison> rows_for(const graph::Module& module) {
  std::vector<OutputComparison> rows;
  std::map<std::string_view, bool> seen;
  for (const graph::Value* output : module.graph().outputs()) {
    if (seen.emplace(output->name(), true).second) rows.push_back({.name = output->name()});
  }
  return rows;
}

}  // namespace

Reference::Reference(const graph::Module& original, const SampleSettings& settings, Engine engine,
                     const std::string& name)
    : original_(seeded(original)),
      engine_(std::move(engine)),
      recording_(record(original_, name, settings, engine_)) {}

Comparison Reference::compare(const graph::Module& candidate) const {
  return compare([&] { return open_runner(seeded(candidate), engine_); },
                 float_precision(original_));
}

Comparison Reference::compare(const Opener& open, Precision precision, std::optional<double> snr_db,
                              std::optional<Mismatch>* mismatch, Conform conform) const {
  const std::vector<Answer>& answers = recording_.answers;
  Comparison result{.reason = recording_.failure,
                    .precision = std::string(to_string(precision)),
                    .min_snr_db = snr_db.value_or(min_snr_db(precision)),
                    .notes = recording_.notes};
  if (answers.empty()) return result;
  result.verdict = agrees;
  for (const Answer& answer : answers) result.samples.push_back(answer.sample.title);

  struct Excess {
    std::size_t answer, row;
    Difference difference;
  };
  std::vector<Excess> excesses;
  std::vector<OutputComparison> rows = rows_for(original_);
  std::vector<Top1> top1(rows.size());
  try {
    const Runner run = open();
    for (std::size_t a = 0; a < answers.size(); ++a) {
      const Sample& sample = answers[a].sample;
      const Tensors outputs = about("on " + sample.title, [&] { return run(sample.inputs()); });
      for (std::size_t r = 0; r < rows.size(); ++r) {
        OutputComparison& row = rows[r];
        if (!outputs.contains(row.name)) fail("it has no output \"{}\"", row.name);
        const Tensor& expected = answers[a].outputs.at(row.name);
        const Tensor& given = outputs.at(row.name);
        const Tensor actual = conform ? conform(given, expected) : given;
        Difference difference = compare_tensors(expected, actual, result.min_snr_db);
        row.largest_error = std::max(row.largest_error, difference.largest);
        row.snr_db = std::min(row.snr_db, difference.snr_db);
        if (!difference.excess.empty()) excesses.push_back({a, r, std::move(difference)});
        const Top1 more = compare_top1(expected, actual);
        top1[r] = {top1[r].rows + more.rows, top1[r].equal + more.equal};
      }
    }
  } catch (const Error& error) {
    result.verdict = differs;
    result.reason = fmt::format("the second model fails where the first runs: {}", error.what());
    return result;
  }

  for (const auto& [a, r, difference] : excesses) {
    if (!snr_db && is_within_own_noise(a, rows[r].name, difference)) {
      const std::string note = fmt::format(
          "output \"{}\" is past the tolerance, but rounding the inputs moves it about as far",
          rows[r].name);
      if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(note);
      continue;
    }
    rows[r].agrees = false;
    if (result.verdict == differs) continue;
    result.verdict = differs;
    result.reason = fmt::format("output \"{}\" on {}: {}", rows[r].name, answers[a].sample.title,
                                difference.excess);
    if (mismatch) *mismatch = {answers[a].sample.inputs(), rows[r].name};
  }
  for (std::size_t r = 0; r < rows.size(); ++r) {
    result.largest_error = std::max(result.largest_error, rows[r].largest_error);
    result.snr_db = std::min(result.snr_db, rows[r].snr_db);
    if (top1[r].rows > 0) {
      rows[r].top1_agreement =
          static_cast<double>(top1[r].equal) / static_cast<double>(top1[r].rows);
    }
  }
  result.outputs = std::move(rows);
  return result;
}

/// Some outputs are mostly rounding error, such as a difference of near equals, and no correct
/// rewrite can keep them. The original tells which, by how far it moves when its inputs barely do.
bool Reference::is_within_own_noise(std::size_t answer, const std::string& output,
                                    const Difference& difference) const {
  constexpr double allowance = 8;
  const Tensor& expected = recording_.answers[answer].outputs.at(output);
  if (!graph::is_float(expected.type()) || !std::isfinite(difference.largest)) return false;
  if (!nudged_outputs_) {
    nudged_outputs_.emplace();
    try {
      const Runner run = open_runner(original_, engine_);
      constexpr std::size_t most_answers = 32;
      for (const Answer& each : recording_.answers) {
        if (nudged_outputs_->size() == most_answers) break;
        nudged_outputs_->push_back(run(nudged(each.sample.inputs())));
      }
    } catch (const Error&) {
      return false;
    }
  }
  if (answer >= nudged_outputs_->size()) return false;
  const Difference noise = compare_tensors(expected, (*nudged_outputs_)[answer].at(output), 0);
  return std::isfinite(noise.largest) && difference.largest <= allowance * noise.largest &&
         difference.snr_db >= noise.snr_db - 20 * std::log10(allowance);
}

}  // namespace ferry::verification
