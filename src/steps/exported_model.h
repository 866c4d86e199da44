// The part of an export that needs no PyTorch: Python supplies PyTorch's outputs to compare with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "compare/agreement.h"
#include "compare/coverage.h"
#include "compare/recording.h"
#include "os/output.h"

namespace ferry::steps {

class ExportedModel {
 public:
  /// Reads an exporter's file, and fixes the nodes where ONNX Runtime and PyTorch differ.
  explicit ExportedModel(const std::filesystem::path& path);

  /// Opens it on the reference engine, for `run`.
  void open();
  Tensors run(const std::string& title, const Tensors& inputs);

  /// By the rule that every command uses.
  verification::Difference compare(const std::string& output, const Tensors& inputs,
                                   const Tensor& expected, const Tensor& actual) const;
  const verification::OutputTraits& traits(const std::string& output) const;

  /// Of the answers that have been compared.
  verification::Coverage& coverage() { return coverage_; }

  /// Completes the model's recipe, if it has one, from the answers so far, and returns it as JSON.
  std::string settle_recipe(const std::string& name);

  /// Reruns the inputs with default options, and stores RunLimits if they differ. Returns warnings.
  std::vector<std::string> check_default_run();

  std::uint64_t write(const std::filesystem::path& path, const OutputWriter& writer) const;

 private:
  ir::Module module_;
  verification::Agreement agreement_;
  verification::Coverage coverage_;
  verification::Runner runner_;
  verification::Recording recording_;
  std::size_t recorded_bytes_ = 0;
};

}  // namespace ferry::steps
