#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/fields.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// How one output differs between two models, over all samples.
struct OutputComparison {
  std::string name;
  bool agrees = true;
  double largest_error = 0;
  double snr_db = 300;                   ///< On the worst sample; 300 if equal.
  std::optional<double> top1_agreement;  ///< From 0 to 1, if the output is shaped as class scores.

  auto fields() const {
    return std::tie("name", name, "agrees", agrees, "largest_error?", largest_error, "snr_db",
                    snr_db, "top1_agreement", top1_agreement);
  }
};

struct Comparison {
  enum class Verdict { agrees, differs, unchecked };

  Verdict verdict = Verdict::unchecked;
  std::string reason;                ///< What differs, or why nothing could be checked.
  std::vector<std::string> samples;  ///< Each one's file, or the sizes it was generated at.
  std::vector<OutputComparison> outputs;
  double largest_error = 0;        ///< Of all outputs.
  double snr_db = 300;             ///< Of the worst output.
  std::string precision;           ///< The coarsest arithmetic in the models, such as "float16".
  double min_snr_db = 0;           ///< The tolerance.
  std::vector<std::string> notes;  ///< What the check left out or allowed for.

  auto fields() const {
    return std::tie("verdict", verdict, "reason", reason, "largest_error?", largest_error,
                    "snr_db?", snr_db, "precision", precision, "min_snr_db", min_snr_db, "outputs",
                    outputs, "samples", samples, "notes", notes);
  }
};

struct VerifyOptions {
  /// For both sides, or for the second alone. "reference", the default, is ONNX Runtime's CPU
  /// provider with its optimizer off. A model that is compared with itself runs on "auto".
  std::vector<std::string> providers;
  std::map<std::string, std::string> provider_options;  ///< Of the second side's provider.
  std::string device;                                   ///< Likewise.
  int threads = 0;

  /// Images, .npy and .npz files, and folders of those or of test_data_set_N folders.
  std::vector<std::string> data;
  std::vector<Tensors> samples;     ///< Without these or `data`, inputs are generated.
  std::vector<std::string> shapes;  ///< Sizes for generated inputs, as in "image:1,3,224,224".
  std::optional<Recipe> recipe;     ///< For images, in place of the first model's own.

  std::optional<double> min_snr_db;  ///< In place of the one that suits the models' precision.

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(
            providers,
            OptionInfo{
                "providers", "[NAME,]NAME",
                "For A and B, or for B alone; \"reference\" is ONNX Runtime with its optimizer off"}
                .spelled("--provider")),
        Option(device, common::device), Option(provider_options, common::provider_options),
        Option(data, common::data), Option(samples, common::samples),
        Option(shapes, common::shapes), Option(recipe, common::recipe),
        Option(min_snr_db, common::min_snr.with_help(
                               "The least SNR that passes (by precision: 80 for float32)")),
        Option(threads, common::threads));
  }
};

/// The earliest node of the second model whose result leads to the output that differs.
struct NodeDifference {
  std::string node;  ///< Its name, which may be empty.
  std::string op;
  std::string value;   ///< The name of its output.
  std::string reason;  ///< How that differs.

  auto fields() const { return std::tie("node", node, "op", op, "value", value, "reason", reason); }
};

struct VerifyReport {
  struct Side {
    std::string model;
    std::string provider;

    auto fields() const { return std::tie("model", model, "provider", provider); }
  };

  Side first;
  Side second;
  Comparison comparison;
  std::optional<NodeDifference> first_difference;

  auto fields() const {
    return std::tie("first", first, "second", second, "*", comparison, "first_difference",
                    first_difference);
  }
};

/// Runs two models on the same inputs and compares their outputs. With `second` empty, it compares
/// one model on two providers. A mismatch is reported, not thrown. Needs ferry::tools.
VerifyReport verify(const std::filesystem::path& first, const std::filesystem::path& second,
                    const VerifyOptions& options = {});

}  // namespace ferry
