// A layer of headers over ferry/c_api.h, so that it suits any compiler from C++17 on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ferry/answers.h"
#include "ferry/detail/model_calls.h"
#include "ferry/detection.h"
#include "ferry/image.h"
#include "ferry/options.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// A loaded ONNX model. Any number of threads may use it at once. Copies share the weights.
///
/// Each task takes pixels, or a file, which is decoded as the recipe says. Several of either run in
/// batches where the model allows.
class Model {
 public:
  using Images = Span<const ImageView>;
  using Paths = Span<const std::filesystem::path>;

  explicit Model(const std::filesystem::path& path, const Options& options = {})
      : Model(detail::open_model(options, ferry_model_open, detail::to_utf8(path).c_str())) {}

  /// Loads a model from a file's bytes, which are not needed afterwards.
  static Model from_memory(Span<const std::uint8_t> bytes, const Options& options = {}) {
    return Model(detail::open_model(options, ferry_model_from_memory, bytes.data(), bytes.size()));
  }

  const std::vector<TensorInfo>& inputs() const noexcept { return state_->inputs; }
  const std::vector<TensorInfo>& outputs() const noexcept { return state_->outputs; }
  const std::optional<Recipe>& recipe() const noexcept { return state_->recipe; }
  const std::string& provider() const noexcept { return state_->provider; }  ///< Never "auto".
  const Placement& placement() const noexcept { return state_->placement; }

  /// Neither the inputs nor the outputs are copied. The outputs may outlive the model.
  Tensors run(const Tensors& inputs) const {
    return detail::run(*state_->handle, inputs, outputs().size());
  }

  /// The `top` likeliest classes, best first; also for a multi-label model.
  std::vector<Prediction> classify(const ImageView& image, int top = 5) const {
    return std::move(classify(Images(&image, 1), top).front());
  }
  std::vector<Prediction> classify(const std::filesystem::path& source, int top = 5) const {
    return std::move(classify(Paths(&source, 1), top).front());
  }
  std::vector<std::vector<Prediction>> classify(Images images, int top = 5) const {
    return predict<std::vector<Prediction>>(FERRY_CLASSIFY, images, detail::task_options(top));
  }
  std::vector<std::vector<Prediction>> classify(Paths sources, int top = 5) const {
    return predict<std::vector<Prediction>>(FERRY_CLASSIFY, sources, detail::task_options(top));
  }
  std::vector<std::vector<Prediction>> classify(
      std::initializer_list<std::filesystem::path> sources, int top = 5) const {
    return classify(Paths(sources.begin(), sources.size()), top);
  }

  /// Every label of a multi-label model whose own probability reaches `threshold`, best first.
  std::vector<Prediction> multilabel(const ImageView& image, double threshold = 0.5) const {
    return std::move(multilabel(Images(&image, 1), threshold).front());
  }
  std::vector<Prediction> multilabel(const std::filesystem::path& source,
                                     double threshold = 0.5) const {
    return std::move(multilabel(Paths(&source, 1), threshold).front());
  }
  std::vector<std::vector<Prediction>> multilabel(Images images, double threshold = 0.5) const {
    return predict<std::vector<Prediction>>(FERRY_MULTILABEL, images,
                                            detail::task_options({}, threshold));
  }
  std::vector<std::vector<Prediction>> multilabel(Paths sources, double threshold = 0.5) const {
    return predict<std::vector<Prediction>>(FERRY_MULTILABEL, sources,
                                            detail::task_options({}, threshold));
  }

  /// A regression model's numbers, in its order.
  std::vector<Measurement> regress(const ImageView& image) const {
    return std::move(regress(Images(&image, 1)).front());
  }
  std::vector<Measurement> regress(const std::filesystem::path& source) const {
    return std::move(regress(Paths(&source, 1)).front());
  }
  std::vector<std::vector<Measurement>> regress(Images images) const {
    return predict<std::vector<Measurement>>(FERRY_REGRESS, images, detail::task_options({}));
  }
  std::vector<std::vector<Measurement>> regress(Paths sources) const {
    return predict<std::vector<Measurement>>(FERRY_REGRESS, sources, detail::task_options({}));
  }

  /// An image's vector, as the model gives it.
  Embedding embed(const ImageView& image) const {
    return std::move(embed(Images(&image, 1)).front());
  }
  Embedding embed(const std::filesystem::path& source) const {
    return std::move(embed(Paths(&source, 1)).front());
  }
  std::vector<Embedding> embed(Images images) const {
    return predict<Embedding>(FERRY_EMBED, images, detail::task_options({}));
  }
  std::vector<Embedding> embed(Paths sources) const {
    return predict<Embedding>(FERRY_EMBED, sources, detail::task_options({}));
  }

  /// The objects in an image, best first, with their masks if the model gives any.
  std::vector<Detection> detect(const ImageView& image, const DetectOptions& options = {}) const {
    return std::move(detect(Images(&image, 1), options).front());
  }
  std::vector<Detection> detect(const std::filesystem::path& source,
                                const DetectOptions& options = {}) const {
    return std::move(detect(Paths(&source, 1), options).front());
  }
  std::vector<std::vector<Detection>> detect(Images images,
                                             const DetectOptions& options = {}) const {
    return predict<std::vector<Detection>>(
        FERRY_DETECT, images, detail::task_options(options.top, options.threshold, options.iou));
  }
  std::vector<std::vector<Detection>> detect(Paths sources,
                                             const DetectOptions& options = {}) const {
    return predict<std::vector<Detection>>(
        FERRY_DETECT, sources, detail::task_options(options.top, options.threshold, options.iou));
  }

  /// The class of each pixel. A detector that gives masks will do too; `options` are for that.
  Segmentation segment(const ImageView& image, const DetectOptions& options = {}) const {
    return std::move(segment(Images(&image, 1), options).front());
  }
  Segmentation segment(const std::filesystem::path& source,
                       const DetectOptions& options = {}) const {
    return std::move(segment(Paths(&source, 1), options).front());
  }
  std::vector<Segmentation> segment(Images images, const DetectOptions& options = {}) const {
    return predict<Segmentation>(FERRY_SEGMENT, images,
                                 detail::task_options(options.top, options.threshold, options.iou));
  }
  std::vector<Segmentation> segment(Paths sources, const DetectOptions& options = {}) const {
    return predict<Segmentation>(FERRY_SEGMENT, sources,
                                 detail::task_options(options.top, options.threshold, options.iou));
  }

 private:
  struct State {
    detail::Owned<ferry_model> handle;
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> outputs;
    std::optional<Recipe> recipe;
    std::string provider;
    Placement placement;
  };

  explicit Model(detail::Owned<ferry_model> handle) {
    const ferry_model_info& info = *ferry_model_describe(handle.get());
    const auto state = std::make_shared<State>();
    state->handle = std::move(handle);
    state->inputs = detail::infos_of(info.inputs, info.input_count);
    state->outputs = detail::infos_of(info.outputs, info.output_count);
    if (info.recipe != nullptr) state->recipe = detail::receive_recipe<Recipe>(*info.recipe);
    state->provider = info.provider;
    state->placement = {info.reason, {info.cpu_nodes, info.cpu_nodes + info.cpu_node_count}};
    state_ = state;
  }

  template <typename Found>
  std::vector<Found> predict(int task, Images views, const ferry_task_options& options) const {
    std::vector<ferry_image> images;
    for (const ImageView& view : views) images.push_back(detail::image_of(view));
    return detail::predict<Found>(*state_->handle, task, images, options);
  }

  template <typename Found>
  std::vector<Found> predict(int task, Paths paths, const ferry_task_options& options) const {
    std::vector<std::string> names(paths.size());
    std::vector<ferry_image> images(paths.size(), detail::blank<ferry_image>());
    for (std::size_t i = 0; i < paths.size(); ++i)
      images[i].path = (names[i] = detail::to_utf8(paths[i])).c_str();
    return detail::predict<Found>(*state_->handle, task, images, options);
  }

  std::shared_ptr<const State> state_;
};

}  // namespace ferry
