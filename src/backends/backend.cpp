#include "backends/backend.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "model_file/input_check.h"
#include "os/cpus.h"
#include "os/service.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

constexpr int most_threads = 1024;

int thread_count(int wanted, std::string_view option) {
  if (wanted < 0 || wanted > most_threads) {
    refuse("{} is {}, expected 1 to {}, or 0 for one on each core", option, wanted, most_threads);
  }
  return wanted == 0 ? default_threads() : wanted;
}

}  // namespace

Backend::Backend(ModelHeader header)
    : header_(std::move(header)), batch_limit_(ultralytics_batch_limit(header_)) {}

Tensors Backend::run(const Tensors& inputs) const {
  const bool may_vary = std::ranges::any_of(header_.inputs, has_dynamic_axis);
  return run(inputs, may_vary && history_.should_release_after(work_of(inputs)));
}

Tensors Backend::run(const Tensors& inputs, bool releases) const {
  releases = releases && is_on_cpu(provider());
  Tensors outputs = about(header_.name, [&] {
    check_inputs(header_, inputs);
    return run_within_batch_limit(inputs, batch_limit_,
                                  [&](const Tensors& rows) { return run_once(rows, releases); });
  });
  if (releases) return_free_memory();
  return outputs;
}

Tensor Backend::copy_of(const Tensor& tensor) {
  Tensor copy(tensor.type(), tensor.shape());
  std::copy_n(static_cast<const char*>(tensor.data()), tensor.byte_size(),
              static_cast<char*>(copy.data()));
  return copy;
}

Options checked_options(Options options, const ModelHeader& header) {
  options.threads = thread_count(options.threads, "threads");
  options.inter_op_threads = thread_count(options.inter_op_threads, "inter_op_threads");
  if (options.largest_batch < 0)
    refuse("largest_batch is {}, expected 0 or more", options.largest_batch);
  for (const auto& [name, shape] : options.largest_shapes) {
    about(header.name, [&, &input = name] { input_named(header, input); });
  }
  return options;
}

void report_placement(const Backend& backend, const Options& options, bool is_usual) {
  (is_usual || options.provider != "auto" ? log::detail : log::note)(
      fmt::format("{}: on the {} provider, with {}: {}", backend.header().name, backend.provider(),
                  counted(options.threads, "intra-op thread"), backend.placement().reason));
}

}  // namespace ferry
