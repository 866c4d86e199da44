// Where a step writes its model.
#pragma once

#include <cstdint>
#include <filesystem>

#include "ferry/accuracy.h"
#include "ir/onnx/io.h"
#include "os/output.h"

namespace ferry::steps {

class ModelOutput {
 public:
  /// An exact step may rewrite its model in place. A lossy one would lose the original.
  enum class Change { exact, lossy };

  /// Refuses, before any work, an output that cannot be written or that would replace a file that
  /// the step reads: `source`, read from `input`, or what `writer` protects already.
  ModelOutput(std::filesystem::path output, const std::filesystem::path& input,
              const ir::Module& source, Change change, OutputWriter writer,
              ir::ExternalData external = ir::ExternalData::as_needed);

  /// Returns the bytes written.
  std::uint64_t write(const ir::Module& module) const;

 private:
  std::filesystem::path path_;
  OutputWriter writer_;
  ir::ExternalData external_;
};

/// One that protects the data, the labels and the recipe.
OutputWriter writer_for(const AccuracyOptions& options);

}  // namespace ferry::steps
