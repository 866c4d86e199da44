// Checks an ncnn model, from any converter, against the ONNX model that it was made from.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compare/reference.h"
#include "compare/runner.h"
#include "data/samples.h"
#include "ferry/verify.h"
#include "ir/graph.h"
#include "targets/ncnn/check/param.h"
#include "targets/ncnn/check/process.h"

namespace ferry::verification {

struct NcnnCheck {
  std::filesystem::path param, bin;
  SampleSettings samples;
  Engine engine;
  std::optional<double> min_snr_db;
  /// The model whose values the blobs are named after, if it is not the one that is checked.
  const ir::Module* namesake = nullptr;
};

class NcnnChecker {
 public:
  /// `name` stands for the model in messages. Damaged files are refused.
  NcnnChecker(const ir::Module& model, NcnnCheck check, const std::string& name);

  /// In float32. Fills in the report's comparison and first difference; a missing ncnn is reported.
  void check(VerifyReport& report);

  /// With 16-bit storage, as on a phone, on a few of the samples. The files must be the checked
  /// ones, but for their layers' feature masks and the rounding of their weights.
  Comparison check_on_phone(const std::filesystem::path& param, const std::filesystem::path& bin);

  /// On the first GPU, in 16 bits where ncnn's defaults and the layers' masks allow.
  Comparison check_on_vulkan(const std::filesystem::path& param, const std::filesystem::path& bin);

 private:
  using Blobs = std::map<std::string, std::string>;  ///< By their ONNX names.

  Tensors run(const Tensors& sample, const std::vector<std::string>& halved);
  Comparison compare_in_16_bits(const std::vector<std::string>& halved);
  Terms terms_for(Precision precision) const;
  void find_first_difference(const std::optional<Mismatch>& mismatch, VerifyReport& report) const;

  NcnnCheck check_;
  NcnnParam param_;
  ir::Module single_;  // At a batch of 1.
  std::vector<std::string> notes_;
  Blobs inputs_, outputs_;
  std::optional<NcnnProcess> ncnn_;
  Precision precision_ = Precision::float32;
  std::optional<Reference> reference_;
  Tensors last_inputs_;
};

}  // namespace ferry::verification
