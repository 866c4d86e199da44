#include "serve/metrics.h"

#include <fmt/format.h>

#include "os/service.h"

namespace ferry::serve {
namespace {

std::string label_value(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

class Exposition {
 public:
  explicit Exposition(const std::vector<ModelReading>& models) : models_(models) {}

  /// `write` adds one model's samples.
  void family(std::string_view name, std::string_view type, std::string_view help,
              const std::function<void(const ModelReading&)>& write) {
    text_ += fmt::format("# HELP ferry_{0} {1}\n# TYPE ferry_{0} {2}\n", name, help, type);
    name_ = name;
    for (const ModelReading& model : models_) {
      model_ = label_value(model.name);
      write(model);
    }
  }

  void sample(auto value, std::string_view label = "", std::string_view suffix = "") {
    text_ += fmt::format("ferry_{}{}{{model=\"{}\"{}{}}} {}\n", name_, suffix, model_,
                         label.empty() ? "" : ",", label, value);
  }

  const std::string& text() const { return text_; }

 private:
  const std::vector<ModelReading>& models_;
  std::string text_;
  std::string_view name_;
  std::string model_;
};

void write_histogram(Exposition& page, const ModelMetrics::Counts& counts) {
  for (std::size_t i = 0; i < ModelMetrics::bounds.size(); ++i) {
    page.sample(counts.answered_within[i], fmt::format("le=\"{}\"", ModelMetrics::bounds[i]),
                "_bucket");
  }
  page.sample(counts.by_status.at(200), "le=\"+Inf\"", "_bucket");
  page.sample(counts.answer_seconds, "", "_sum");
  page.sample(counts.by_status.at(200), "", "_count");
}

}  // namespace

void ModelMetrics::count_request(int status, double seconds) {
  const std::lock_guard lock(mutex_);
  ++counts_.by_status[status];
  if (status != 200) return;
  counts_.answer_seconds += seconds;
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (seconds <= bounds[i]) ++counts_.answered_within[i];
  }
}

void ModelMetrics::count_reload(bool has_succeeded) {
  const std::lock_guard lock(mutex_);
  ++(has_succeeded ? counts_.reloads : counts_.refused_reloads);
}

ModelMetrics::Counts ModelMetrics::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

std::string metrics_text(const std::vector<ModelReading>& models) {
  using Model = const ModelReading&;
  Exposition page(models);
  page.family("requests_total", "counter", "Inference requests, by HTTP status.", [&](Model model) {
    for (const auto& [status, count] : model.requests.by_status) {
      page.sample(count, fmt::format("code=\"{}\"", status));
    }
  });
  page.family("request_duration_seconds", "histogram", "From a request's headers to its answer.",
              [&](Model model) { write_histogram(page, model.requests); });
  page.family("requests_accepted", "gauge", "Requests that hold a place in the queue.",
              [&](Model model) { page.sample(model.accepted); });
  page.family("requests_waiting", "gauge", "Those of them that wait for a run.",
              [&](Model model) { page.sample(model.batcher.waiting); });
  page.family("runs_total", "counter", "Runs of the model.",
              [&](Model model) { page.sample(model.batcher.runs); });
  page.family("rows_total", "counter", "Rows in those runs.",
              [&](Model model) { page.sample(model.batcher.rows); });
  page.family("wait_seconds_total", "counter", "Time that requests waited for a run.",
              [&](Model model) { page.sample(model.batcher.wait_seconds); });
  page.family("run_seconds_total", "counter", "Time that runs took.",
              [&](Model model) { page.sample(model.batcher.run_seconds); });
  page.family("reloads_total", "counter", "Replacements of the model's file.", [&](Model model) {
    page.sample(model.requests.reloads, "result=\"loaded\"");
    page.sample(model.requests.refused_reloads, "result=\"refused\"");
  });
  return fmt::format("{0}# HELP {1} Resident memory.\n# TYPE {1} gauge\n{1} {2}\n", page.text(),
                     "process_resident_memory_bytes", resident_memory_bytes());
}

}  // namespace ferry::serve
