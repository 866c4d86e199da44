#pragma once

#include "analysis/read.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "steps/model_output.h"
#include "steps/step.h"

namespace ferry::steps {

struct FileRules {
  ModelOutput::Change change = ModelOutput::Change::lossy;
  ir::ExternalData external = ir::ExternalData::as_needed;
  bool simplifies_on_data = false;
};

/// A whole command: reads, guards the output, simplifies, runs the step, and writes its result
/// unless there are objections to it. A step that declines is an Error.
template <typename Options, typename Report>
Report run_on_files(const Step<Options, Report>& step, const std::filesystem::path& input,
                    const std::filesystem::path& output, const Options& options,
                    const FileRules& rules = {}) {
  if (step.check_options) step.check_options(options);
  loaded_provider(options.provider);
  ir::Module original = analysis::read_model(input);
  const ModelOutput destination(output, input, original, rules.change, writer_for(options.accuracy),
                                rules.external);
  if (step.check_model) about(input.string(), [&] { step.check_model(original); });

  Context context(input.string(), options.accuracy, options.threads, Context::Use::alone);
  context.simplify(std::move(original), {.shapes = options.shapes}, rules.simplifies_on_data);
  OrDeclined<Result<Report>> result = step.run(context.simplified(), context, options);
  if (!result) fail("{}: {}", context.name(), result.declined().reason);

  Report& report = result->report;
  report.bytes_before = context.simplify_report().before.bytes;
  const std::vector<std::string> shared = context.warnings();
  report.warnings.insert(report.warnings.begin(), shared.begin(), shared.end());
  report.is_written = report.objections.empty() || options.force;
  if (report.is_written) report.bytes_after = destination.write(result->module);
  return std::move(report);
}

}  // namespace ferry::steps
