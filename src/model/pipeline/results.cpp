#include "model/pipeline/results.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "base/error.h"

namespace ferry {
namespace {

constexpr std::size_t most_values_shown = 1024;

OutputSummary summary_of(const std::string& name, const Tensor& tensor) {
  std::vector<double> values = to_doubles(tensor);
  OutputSummary summary{name, tensor.type(), tensor.shape(), NAN, NAN, NAN};
  if (!values.empty() && std::ranges::none_of(values, [](double v) { return std::isnan(v); })) {
    summary.least = std::ranges::min(values);
    summary.most = std::ranges::max(values);
    summary.mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  }
  if (values.size() <= most_values_shown) summary.values = std::move(values);
  return summary;
}

}  // namespace

void attempt(RunResult& result, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    result = {result.input, error.what()};
  } catch (const std::bad_alloc&) {
    result = {result.input, "there is not enough memory for it"};
  }
  if (!result.error.empty() && !result.error.starts_with(result.input + ": ")) {
    result.error = fmt::format("{}: {}", result.input, result.error);
  }
}

std::vector<OutputSummary> summarize(const ModelHeader& header, const Tensors& outputs) {
  std::vector<OutputSummary> summaries;
  summaries.reserve(header.outputs.size());
  for (const TensorInfo& output : header.outputs)
    summaries.push_back(summary_of(output.name, outputs.at(output.name)));
  return summaries;
}

}  // namespace ferry
