#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferry/detection.h"
#include "ferry/image.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// One of a model's inputs or outputs, as its file declares it.
struct TensorInfo {
  std::string name;
  ElementType type = ElementType::float32;
  std::optional<Shape> shape;  ///< -1 is a dynamic axis. Absent if even the rank is unknown.
  std::vector<std::string> axis_names;  ///< One for each axis: "batch", or empty.
};

/// How a model is loaded and run.
struct Options {
  enum class Optimization { none, basic, extended, all };
  enum class LogLevel { verbose, info, warning, error, fatal };

  /// "ferry" for ferry's CPU kernels, "cpu" for ONNX Runtime's, "cuda", "tensorrt" or another of
  /// docs/providers.md, a plugin library's path, or "auto" for the best that works.
  std::string provider = "auto";
  std::map<std::string, std::string> provider_options;
  std::string device;   ///< Of the provider's: a number, or "cpu", "gpu" or "npu". Else its first.
  bool strict = false;  ///< Refuse to leave nodes to the cpu provider, shape arithmetic aside.

  /// For providers that compile a model for a range of sizes, as TensorRT does.
  int largest_batch = 0;                        ///< 0 means 8.
  std::map<std::string, Shape> largest_shapes;  ///< Of inputs with other dynamic axes, by name.

  int threads = 0;           ///< Within a layer. 0 is one for each CPU that the process may use.
  int inter_op_threads = 1;  ///< More than 1 runs independent branches side by side.
  Optimization optimization = Optimization::all;
  LogLevel log_level = LogLevel::fatal;  ///< ONNX Runtime's own log. Errors are thrown anyway.

  /// Where a trace of every run goes, in Chrome's format, when the model is destroyed.
  std::filesystem::path profile;

  std::optional<Recipe> recipe;     ///< In place of the model's own.
  std::vector<std::string> labels;  ///< In place of the recipe's.
  Meaning meaning;                  ///< Likewise.
};

/// Why a model runs where it does, and what part of it does not.
struct Placement {
  std::string reason;                  ///< For the choice of provider.
  std::vector<std::string> cpu_nodes;  ///< Left to the cpu provider, shape arithmetic aside.
};

struct Prediction {
  int index = 0;      ///< The class's number.
  std::string label;  ///< Its name, or its number if the model has no labels.
  float probability = 0;
};

/// One of the numbers that a regression model gives, in its own units.
struct Measurement {
  int index = 0;
  std::string label;  ///< Its name, or its number if the model has no labels.
  double value = 0;
};

using Embedding = std::vector<float>;

/// A loaded ONNX model. Any number of threads may use it at once. Copies share the weights.
class Model {
 public:
  explicit Model(const std::filesystem::path& path, const Options& options = {});

  /// Loads a model from a file's bytes, which are not needed afterwards.
  static Model from_memory(std::span<const std::uint8_t> bytes, const Options& options = {});

  const std::vector<TensorInfo>& inputs() const noexcept;
  const std::vector<TensorInfo>& outputs() const noexcept;
  const std::optional<Recipe>& recipe() const noexcept;
  const std::string& provider() const noexcept;  ///< The one in use; never "auto".
  const Placement& placement() const noexcept;

  /// Neither the inputs nor the outputs are copied. The outputs may outlive the model.
  Tensors run(const Tensors& inputs) const;

  /// The `top` likeliest classes, best first; also for a multi-label model. A file is decoded as
  /// the recipe says.
  std::vector<Prediction> classify(const ImageView& image, int top = 5) const;
  std::vector<Prediction> classify(const std::filesystem::path& source, int top = 5) const;

  /// The same for several images, in batches where the model allows.
  std::vector<std::vector<Prediction>> classify(std::span<const ImageView> images,
                                                int top = 5) const;
  std::vector<std::vector<Prediction>> classify(std::span<const std::filesystem::path> sources,
                                                int top = 5) const;
  std::vector<std::vector<Prediction>> classify(
      std::initializer_list<std::filesystem::path> sources, int top = 5) const {
    return classify(std::span(sources.begin(), sources.size()), top);
  }

  /// Every label of a multi-label model whose own probability reaches `threshold`, best first.
  std::vector<Prediction> multilabel(const ImageView& image, double threshold = 0.5) const;
  std::vector<Prediction> multilabel(const std::filesystem::path& source,
                                     double threshold = 0.5) const;
  std::vector<std::vector<Prediction>> multilabel(std::span<const ImageView> images,
                                                  double threshold = 0.5) const;
  std::vector<std::vector<Prediction>> multilabel(std::span<const std::filesystem::path> sources,
                                                  double threshold = 0.5) const;

  /// A regression model's numbers, in its order.
  std::vector<Measurement> regress(const ImageView& image) const;
  std::vector<Measurement> regress(const std::filesystem::path& source) const;
  std::vector<std::vector<Measurement>> regress(std::span<const ImageView> images) const;
  std::vector<std::vector<Measurement>> regress(
      std::span<const std::filesystem::path> sources) const;

  /// An image's vector, as the model gives it.
  Embedding embed(const ImageView& image) const;
  Embedding embed(const std::filesystem::path& source) const;
  std::vector<Embedding> embed(std::span<const ImageView> images) const;
  std::vector<Embedding> embed(std::span<const std::filesystem::path> sources) const;

  /// The objects in an image, best first, with their masks if the model gives any.
  std::vector<Detection> detect(const ImageView& image, const DetectOptions& options = {}) const;
  std::vector<Detection> detect(const std::filesystem::path& source,
                                const DetectOptions& options = {}) const;
  std::vector<std::vector<Detection>> detect(std::span<const ImageView> images,
                                             const DetectOptions& options = {}) const;
  std::vector<std::vector<Detection>> detect(std::span<const std::filesystem::path> sources,
                                             const DetectOptions& options = {}) const;

  /// The class of each pixel. A detector that gives masks will do too; `options` are for that.
  Segmentation segment(const ImageView& image, const DetectOptions& options = {}) const;
  Segmentation segment(const std::filesystem::path& source,
                       const DetectOptions& options = {}) const;
  std::vector<Segmentation> segment(std::span<const ImageView> images,
                                    const DetectOptions& options = {}) const;
  std::vector<Segmentation> segment(std::span<const std::filesystem::path> sources,
                                    const DetectOptions& options = {}) const;

 private:
  struct State;
  explicit Model(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace ferry
