#include "steps/model_output.h"

#include "data/sources.h"
#include "os/paths.h"

namespace ferry::steps {

ModelOutput::ModelOutput(std::filesystem::path output, const std::filesystem::path& input,
                         const ir::Module& source, Change change, OutputWriter writer,
                         ir::ExternalData external)
    : path_(std::move(output)), writer_(std::move(writer)), external_(external) {
  // Another hard link is not the same place: the input's own name would keep the old graph.
  std::error_code ignored;
  const bool is_in_place =
      exists(input, ignored) && real_path(input, ignored) == real_path(path_, ignored);
  if (change == Change::lossy || !is_in_place) verification::protect_model(writer_, input, source);
  writer_.check(path_);
  using enum ir::ExternalData;
  if (external == always || (external == as_needed && !source.info.weight_files.empty())) {
    ir::check_weights_file(path_, writer_);
  }
}

std::uint64_t ModelOutput::write(const ir::Module& module) const {
  return ir::write_onnx(module, path_, external_, writer_);
}

OutputWriter writer_for(const AccuracyOptions& options) {
  OutputWriter writer;
  verification::protect_data(writer, options);
  return writer;
}

}  // namespace ferry::steps
