#include "passes/common/model_output.h"

#include "data/sources.h"

namespace ferry::passes {

ModelOutput::ModelOutput(std::filesystem::path output, const std::filesystem::path& input,
                         const graph::Module& source, Step step, OutputWriter writer,
                         graph::ExternalData external)
    : path_(std::move(output)), writer_(std::move(writer)), external_(external) {
  // Another hard link is not the same place: the input's own name would keep the old graph.
  std::error_code ignored;
  const bool is_in_place =
      exists(input, ignored) && canonical(input, ignored) == canonical(path_, ignored);
  if (step == Step::lossy || !is_in_place) verification::protect_model(writer_, input, source);
  writer_.check(path_);
  using enum graph::ExternalData;
  if (external == always || (external == as_needed && !source.info.weight_files.empty())) {
    graph::check_weights_file(path_, writer_);
  }
}

std::uint64_t ModelOutput::write(const graph::Module& module) const {
  return graph::write_onnx(module, path_, external_, writer_);
}

OutputWriter writer_for(const AccuracyOptions& options) {
  OutputWriter writer;
  verification::protect_data(writer, options);
  return writer;
}

}  // namespace ferry::passes
