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

/// Two texts that a model reads together, such as a query and a passage.
struct TextPair {
  std::string first;
  std::string second;
};

/// A loaded ONNX model. Any number of threads may use it at once. Copies share the weights.
///
/// Each task takes pixels, or a file, which is decoded as the recipe says. Several of either run in
/// batches where the model allows. A string is a text for a text model, and otherwise a file.
class Model {
 public:
  using Images = Span<const ImageView>;
  using Paths = Span<const std::filesystem::path>;
  using Strings = Span<const std::string>;
  using TextPairs = Span<const TextPair>;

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
    return detail::run(ferry_run, *state_->handle, inputs, outputs().size());
  }

  /// The same for tensors that stay on the model's GPU, as between two models. On a provider that
  /// has no memory of its own, the device is the CPU.
  DeviceTensors run_on_device(const DeviceTensors& inputs) const {
    return detail::run(ferry_run_on_device, *state_->handle, inputs, outputs().size());
  }
  DeviceTensor to_device(const Tensor& tensor) const {
    return detail::copied<DeviceTensor>(ferry_to_device, *state_->handle, tensor);
  }
  Tensor to_host(const DeviceTensor& tensor) const {
    return detail::copied<Tensor>(ferry_to_host, *state_->handle, tensor);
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
  template <typename String, typename = detail::IfString<String>>
  std::vector<Prediction> classify(const String& text, int top = 5) const {
    return std::move(classify(list_of(text), top).front());
  }
  std::vector<std::vector<Prediction>> classify(Strings texts, int top = 5) const {
    return predict<std::vector<Prediction>>(FERRY_CLASSIFY, texts, detail::task_options(top));
  }
  std::vector<std::vector<Prediction>> classify_pairs(TextPairs pairs, int top = 5) const {
    return predict<std::vector<Prediction>>(FERRY_CLASSIFY, pairs, detail::task_options(top));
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
                                            detail::task_options(std::nullopt, threshold));
  }
  std::vector<std::vector<Prediction>> multilabel(Paths sources, double threshold = 0.5) const {
    return predict<std::vector<Prediction>>(FERRY_MULTILABEL, sources,
                                            detail::task_options(std::nullopt, threshold));
  }
  template <typename String, typename = detail::IfString<String>>
  std::vector<Prediction> multilabel(const String& text, double threshold = 0.5) const {
    return std::move(multilabel(list_of(text), threshold).front());
  }
  std::vector<std::vector<Prediction>> multilabel(Strings texts, double threshold = 0.5) const {
    return predict<std::vector<Prediction>>(FERRY_MULTILABEL, texts,
                                            detail::task_options(std::nullopt, threshold));
  }

  /// A regression model's numbers, in its order.
  std::vector<Measurement> regress(const ImageView& image) const {
    return std::move(regress(Images(&image, 1)).front());
  }
  std::vector<Measurement> regress(const std::filesystem::path& source) const {
    return std::move(regress(Paths(&source, 1)).front());
  }
  std::vector<std::vector<Measurement>> regress(Images images) const {
    return predict<std::vector<Measurement>>(FERRY_REGRESS, images,
                                             detail::task_options(std::nullopt));
  }
  std::vector<std::vector<Measurement>> regress(Paths sources) const {
    return predict<std::vector<Measurement>>(FERRY_REGRESS, sources,
                                             detail::task_options(std::nullopt));
  }
  template <typename String, typename = detail::IfString<String>>
  std::vector<Measurement> regress(const String& text) const {
    return std::move(regress(list_of(text)).front());
  }
  std::vector<std::vector<Measurement>> regress(Strings texts) const {
    return predict<std::vector<Measurement>>(FERRY_REGRESS, texts,
                                             detail::task_options(std::nullopt));
  }

  /// A reranker's score for each pair, as the model gives it. A higher one is a better match.
  std::vector<double> score(TextPairs pairs) const {
    std::vector<double> scores;
    for (const auto& row : predict<std::vector<Measurement>>(FERRY_REGRESS, pairs,
                                                             detail::task_options(std::nullopt))) {
      if (row.size() != 1)
        throw Error("the model gives " + std::to_string(row.size()) +
                    " numbers for a pair, expected one score");
      scores.push_back(row.front().value);
    }
    return scores;
  }
  std::vector<double> score(const std::string& query, Strings passages) const {
    std::vector<TextPair> pairs;
    for (const std::string& passage : passages) pairs.push_back({query, passage});
    return score(pairs);
  }

  /// An image's or a text's vector, as the model gives it.
  Embedding embed(const ImageView& image) const {
    return std::move(embed(Images(&image, 1)).front());
  }
  Embedding embed(const std::filesystem::path& source) const {
    return std::move(embed(Paths(&source, 1)).front());
  }
  std::vector<Embedding> embed(Images images) const {
    return predict<Embedding>(FERRY_EMBED, images, detail::task_options(std::nullopt));
  }
  std::vector<Embedding> embed(Paths sources) const {
    return predict<Embedding>(FERRY_EMBED, sources, detail::task_options(std::nullopt));
  }
  template <typename String, typename = detail::IfString<String>>
  Embedding embed(const String& text) const {
    return std::move(embed(list_of(text)).front());
  }
  std::vector<Embedding> embed(Strings texts) const {
    return predict<Embedding>(FERRY_EMBED, texts, detail::task_options(std::nullopt));
  }
  std::vector<Embedding> embed(std::initializer_list<const char*> texts) const {
    return embed(std::vector<std::string>(texts.begin(), texts.end()));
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
    return predict<std::vector<Detection>>(FERRY_DETECT, images, detail::task_options(options));
  }
  std::vector<std::vector<Detection>> detect(Paths sources,
                                             const DetectOptions& options = {}) const {
    return predict<std::vector<Detection>>(FERRY_DETECT, sources, detail::task_options(options));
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
    return predict<Segmentation>(FERRY_SEGMENT, images, detail::task_options(options));
  }
  std::vector<Segmentation> segment(Paths sources, const DetectOptions& options = {}) const {
    return predict<Segmentation>(FERRY_SEGMENT, sources, detail::task_options(options));
  }

  /// The objects with their keypoints, best first.
  std::vector<Pose> pose(const ImageView& image, const DetectOptions& options = {}) const {
    return std::move(pose(Images(&image, 1), options).front());
  }
  std::vector<Pose> pose(const std::filesystem::path& source,
                         const DetectOptions& options = {}) const {
    return std::move(pose(Paths(&source, 1), options).front());
  }
  std::vector<std::vector<Pose>> pose(Images images, const DetectOptions& options = {}) const {
    return predict<std::vector<Pose>>(FERRY_POSE, images, detail::task_options(options));
  }
  std::vector<std::vector<Pose>> pose(Paths sources, const DetectOptions& options = {}) const {
    return predict<std::vector<Pose>>(FERRY_POSE, sources, detail::task_options(options));
  }

  /// The objects with their oriented boxes, best first.
  std::vector<OrientedDetection> obb(const ImageView& image,
                                     const DetectOptions& options = {}) const {
    return std::move(obb(Images(&image, 1), options).front());
  }
  std::vector<OrientedDetection> obb(const std::filesystem::path& source,
                                     const DetectOptions& options = {}) const {
    return std::move(obb(Paths(&source, 1), options).front());
  }
  std::vector<std::vector<OrientedDetection>> obb(Images images,
                                                  const DetectOptions& options = {}) const {
    return predict<std::vector<OrientedDetection>>(FERRY_OBB, images,
                                                   detail::task_options(options));
  }
  std::vector<std::vector<OrientedDetection>> obb(Paths sources,
                                                  const DetectOptions& options = {}) const {
    return predict<std::vector<OrientedDetection>>(FERRY_OBB, sources,
                                                   detail::task_options(options));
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

  static std::vector<std::string> list_of(std::string_view text) { return {std::string(text)}; }

  bool takes_texts() const { return recipe() && recipe()->input == Recipe::Input::text; }

  template <typename Found>
  std::vector<Found> predict_images(int task, const std::vector<ferry_image>& images,
                                    const ferry_task_options& options) const {
    return detail::answers_from<Found>(images.size(), ferry_predict, state_->handle.get(), task,
                                       images.data(), images.size(), &options);
  }

  template <typename Found>
  std::vector<Found> predict_texts(int task, const std::vector<std::string>& texts,
                                   const ferry_texts* seconds,
                                   const ferry_task_options& options) const {
    const detail::TextList firsts(texts);
    return detail::answers_from<Found>(texts.size(), ferry_predict_texts, state_->handle.get(),
                                       task, &firsts, seconds, &options);
  }

  template <typename Found>
  std::vector<Found> predict(int task, Images views, const ferry_task_options& options) const {
    std::vector<ferry_image> images;
    for (const ImageView& view : views) images.push_back(detail::image_of(view));
    return predict_images<Found>(task, images, options);
  }

  /// A list in braces comes here too, whichever its strings are.
  template <typename Found>
  std::vector<Found> predict(int task, Paths paths, const ferry_task_options& options) const {
    std::vector<std::string> names;
    for (const std::filesystem::path& path : paths) names.push_back(detail::to_utf8(path));
    if (takes_texts()) return predict_texts<Found>(task, names, nullptr, options);
    std::vector<ferry_image> images(names.size(), detail::blank<ferry_image>());
    for (std::size_t i = 0; i < names.size(); ++i) images[i].path = names[i].c_str();
    return predict_images<Found>(task, images, options);
  }

  template <typename Found>
  std::vector<Found> predict(int task, Strings texts, const ferry_task_options& options) const {
    if (takes_texts())
      return predict_texts<Found>(task, {texts.begin(), texts.end()}, nullptr, options);
    const std::vector<std::filesystem::path> paths(texts.begin(), texts.end());
    return predict<Found>(task, Paths(paths), options);
  }

  template <typename Found>
  std::vector<Found> predict(int task, TextPairs pairs, const ferry_task_options& options) const {
    std::vector<std::string> firsts, seconds;
    for (const TextPair& pair : pairs) {
      firsts.push_back(pair.first);
      seconds.push_back(pair.second);
    }
    const detail::TextList list(seconds);
    return predict_texts<Found>(task, firsts, &list, options);
  }

  std::shared_ptr<const State> state_;
};

}  // namespace ferry
