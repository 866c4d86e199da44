#include "compare/reference.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/elements.h"
#include "base/error.h"

namespace ferry::verification {
namespace {

using enum Comparison::Verdict;

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(to_doubles(tensor), [](double x) { return std::isfinite(x); });
}

void note(Comparison& comparison, std::string text) {
  if (std::ranges::count(comparison.notes, text) == 0) comparison.notes.push_back(std::move(text));
}

OutputComparison& row_for(const std::string& name, Comparison& comparison) {
  const auto found = std::ranges::find(comparison.outputs, name, &OutputComparison::name);
  return found != comparison.outputs.end()
             ? *found
             : comparison.outputs.emplace_back(OutputComparison{name});
}

}  // namespace

double Terms::snr_db() const {
  const double usual = min_snr_db(precision);
  return stated_snr_db.value_or(is_across_engines ? std::min(usual, least_snr_db_across_engines)
                                                  : usual);
}

Reference::Reference(const ir::Module& original, const SampleSettings& settings,
                     const Engine& engine, const std::string& name)
    : engine_(engine),
      agreement_(seeded(original), engine),
      recording_(record(agreement_.model(), name, settings, engine)) {}

Reference::Reference(const ir::Module& original, Recording recording)
    : agreement_(seeded(original), engine_), recording_(std::move(recording)) {}

Comparison Reference::compare(const ir::Module& candidate) const {
  return compare([&] { return open_runner(seeded(candidate), engine_); },
                 {float_precision(agreement_.model())});
}

std::vector<Reference::Excess> Reference::measure(const Runner& run, const Terms& terms,
                                                  Comparison& result) const {
  std::vector<Excess> excesses;
  std::map<std::string, Top1> top1;
  const std::size_t step = 1 + (recording_.answers.size() - 1) / terms.most_samples;
  for (std::size_t i = 0; i < recording_.answers.size(); ++i) {
    const Answer& answer = recording_.answers[i];
    const auto& [sample, wanted, only_for] = answer;
    if (i % step != 0 && only_for.empty()) continue;
    result.samples.push_back(sample.title);
    const Tensors outputs =
        about("on " + sample.title, [&] { return run(answer.sample.inputs()); });
    for (const OutputTraits& output : agreement_.outputs()) {
      const std::string& name = output.name;
      if (output.is_map || !(only_for.empty() || only_for.contains(name))) continue;
      if (!wanted.contains(name) || !outputs.contains(name)) {
        if (output.is_numeric) fail("it has no output \"{}\"", name);
        note(result,
             fmt::format("output \"{}\" is not a tensor of numbers, and is left out", name));
        continue;
      }
      const Tensor& expected = wanted.at(name);
      if (terms.skips_non_finite && !is_finite(expected)) continue;
      const Tensor actual =
          terms.conform ? terms.conform(outputs.at(name), expected) : outputs.at(name);
      Difference difference = Agreement::measure(output, expected, actual, result.min_snr_db);
      OutputComparison& row = row_for(name, result);
      row.largest_error = std::max(row.largest_error, difference.largest);
      row.snr_db = std::min(row.snr_db, difference.snr_db);
      result.largest_error = std::max(result.largest_error, row.largest_error);
      result.snr_db = std::min(result.snr_db, row.snr_db);
      if (const Top1 more = compare_top1(expected, actual); more.rows > 0) {
        const Top1 all = top1[name] = {top1[name].rows + more.rows, top1[name].equal + more.equal};
        row.top1_agreement = static_cast<double>(all.equal) / static_cast<double>(all.rows);
      }
      if (!difference.excess.empty()) excesses.push_back({&answer, &output, std::move(difference)});
    }
  }
  return excesses;
}

Comparison Reference::compare(const Opener& open, const Terms& terms,
                              std::optional<Mismatch>* mismatch) const {
  Comparison result{.reason = recording_.failure,
                    .precision = std::string(to_string(terms.precision)),
                    .min_snr_db = terms.snr_db(),
                    .notes = recording_.notes};
  if (!has_run()) return result;

  std::vector<Excess> excesses;
  try {
    excesses = measure(open(), terms, result);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    result.outputs.clear();
    result.verdict = differs;
    result.reason = fmt::format("the second model fails where the first runs: {}", error.what());
    return result;
  }

  for (const auto& [answer, output, difference] : excesses) {
    OutputComparison& row = row_for(output->name, result);
    if (!row.agrees) continue;
    const Tensors inputs = answer->sample.inputs();
    if (!terms.stated_snr_db && agreement_.is_rounding(*output, inputs, difference)) {
      note(result, fmt::format("output \"{}\" is past the tolerance, but rounding {}", row.name,
                               difference.unequal_share ? "can tip so few ties"
                                                        : "the inputs moves it about as far"));
      continue;
    }
    row.agrees = false;
    if (result.verdict == differs) continue;
    result.verdict = differs;
    result.reason =
        fmt::format("output \"{}\" on {}: {}", row.name, answer->sample.title, difference.excess);
    if (mismatch) *mismatch = {inputs, row.name};
  }
  if (result.verdict == differs || !result.reason.empty()) return result;
  if (result.outputs.empty()) {
    result.reason = "it has no output that can be compared";
  } else {
    result.verdict = agrees;
  }
  return result;
}

}  // namespace ferry::verification
