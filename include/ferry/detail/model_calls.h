// Model's options and answers, to and from the C interface's structs.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ferry/answers.h"
#include "ferry/detail/calls.h"
#include "ferry/detection.h"
#include "ferry/device_tensor.h"
#include "ferry/options.h"

namespace ferry::detail {

inline ferry_tensor tensor_named(const std::string& name, const Shape& shape) {
  auto tensor = blank<ferry_tensor>();
  tensor.name = name.c_str();
  tensor.rank = static_cast<std::int32_t>(shape.size());
  tensor.shape = shape.data();
  return tensor;
}

/// Calls `open(arguments..., options, &model)`.
template <typename Open, typename... Arguments>
Owned<ferry_model> open_model(const Options& options, Open open, Arguments... arguments) {
  std::vector<const char*> settings;
  for (const auto& [key, value] : options.provider_options)
    settings.insert(settings.end(), {key.c_str(), value.c_str()});
  std::vector<ferry_tensor> shapes;
  shapes.reserve(options.largest_shapes.size());
  for (const auto& [name, shape] : options.largest_shapes)
    shapes.push_back(tensor_named(name, shape));
  const TextList labels(options.labels);
  const Owned<ferry_recipe> recipe = options.recipe ? send_recipe(*options.recipe) : nullptr;
  const std::string profile = to_utf8(options.profile);
  const Meaning& meaning = options.meaning;

  auto sent = blank<ferry_options>();
  sent.provider = options.provider.c_str();
  sent.threads = options.threads;
  sent.strict = options.strict;
  sent.device = options.device.c_str();
  sent.provider_options = settings.data();
  sent.provider_option_count = options.provider_options.size();
  sent.recipe = recipe.get();
  sent.labels = &labels;
  sent.answer = meaning.answer.c_str();
  sent.task = meaning.task ? static_cast<int>(*meaning.task) + FERRY_CLASSIFY : 0;
  sent.scores = static_cast<int>(meaning.scores);
  sent.head = static_cast<int>(meaning.head);
  sent.box_form = static_cast<int>(meaning.boxes.form);
  sent.box_units = static_cast<int>(meaning.boxes.units);
  sent.largest_batch = options.largest_batch;
  sent.largest_shapes = shapes.data();
  sent.largest_shape_count = shapes.size();
  sent.inter_op_threads =
      options.inter_op_threads == 0 ? int{FERRY_EACH_CPU} : options.inter_op_threads;
  sent.optimization = static_cast<int>(options.optimization) + FERRY_OPTIMIZE_NONE;
  sent.profile = profile.c_str();
  sent.ort_log_level = static_cast<int>(options.log_level) + 1;
  return make<ferry_model>(open, arguments..., &sent);
}

inline std::vector<TensorInfo> infos_of(const ferry_port* const* ports, std::size_t count) {
  std::vector<TensorInfo> infos(count);
  for (std::size_t i = 0; i < count; ++i) {
    const ferry_port& port = *ports[i];
    infos[i].name = port.name;
    infos[i].type = static_cast<ElementType>(port.type);
    if (port.rank < 0) continue;
    infos[i].shape.emplace(port.shape, port.shape + port.rank);
    infos[i].axis_names.assign(port.axis_names, port.axis_names + port.rank);
  }
  return infos;
}

inline ferry_tensor view_of(const std::string& name, const Tensor& tensor) {
  ferry_tensor view = tensor_named(name, tensor.shape());
  view.type = static_cast<std::int32_t>(tensor.type());
  view.data = tensor.data();
  return view;
}

inline ferry_tensor view_of(const std::string& name, const DeviceTensor& tensor) {
  ferry_tensor view = tensor_named(name, tensor.shape());
  view.type = static_cast<std::int32_t>(tensor.type());
  view.data = tensor.address();
  view.memory = tensor.memory().c_str();
  return view;
}

inline void receive(Owned<ferry_tensor> made, Tensor& tensor) {
  tensor = tensor_of(std::move(made));
}

inline void receive(Owned<ferry_tensor> made, DeviceTensor& tensor) {
  const ferry_tensor view = *made;
  tensor = {view.memory, static_cast<ElementType>(view.type),
            Shape(view.shape, view.shape + view.rank), view.data, std::move(made)};
}

/// `copy` is ferry_to_device or ferry_to_host.
template <typename To, typename From, typename Copy>
To copied(Copy copy, const ferry_model& model, const From& from) {
  const std::string name;
  const ferry_tensor view = view_of(name, from);
  To to;
  receive(make<ferry_tensor>(copy, &model, &view), to);
  return to;
}

/// `function` is ferry_run or ferry_run_on_device.
template <typename Named, typename Function>
Named run(Function function, const ferry_model& model, const Named& inputs,
          std::size_t output_count) {
  std::vector<ferry_tensor> views;
  views.reserve(inputs.size());
  for (const auto& [name, tensor] : inputs) views.push_back(view_of(name, tensor));
  std::vector<ferry_tensor*> results(output_count);
  std::vector<Owned<ferry_tensor>> owned(output_count);
  check(function(&model, views.data(), views.size(), results.data(), output_count));
  for (std::size_t i = 0; i < output_count; ++i) owned[i].reset(results[i]);
  Named outputs;
  for (std::size_t i = 0; i < output_count; ++i) {
    auto& output = outputs[results[i]->name];
    receive(std::move(owned[i]), output);
  }
  return outputs;
}

inline ferry_task_options task_options(std::optional<int> top, std::optional<double> threshold = {},
                                       std::optional<double> iou = {}) {
  if (top && *top < 1) throw Error("top is " + std::to_string(*top) + ", expected 1 or more");
  auto options = blank<ferry_task_options>();
  options.top = top.value_or(0);
  options.has_threshold = threshold.has_value();
  options.threshold = threshold.value_or(0);
  options.has_iou = iou.has_value();
  options.iou = iou.value_or(0);
  return options;
}

inline ferry_task_options task_options(const DetectOptions& options) {
  return task_options(options.top, options.threshold, options.iou);
}

/// For overloads that take a string itself, and not the path that it could become.
template <typename T>
using IfString = std::enable_if_t<std::is_convertible_v<const T&, std::string_view>>;

inline std::string label_of(const ferry_item& item) { return {item.label, item.label_size}; }

inline Box box_of(const ferry_item& item) {
  return {item.box[0], item.box[1], item.box[2], item.box[3]};
}

inline void receive(const ferry_item& item, Prediction& found) {
  found = {item.index, label_of(item), static_cast<float>(item.value)};
}

inline void receive(const ferry_item& item, Measurement& found) {
  found = {item.index, label_of(item), item.value};
}

inline void receive(const ferry_item& item, Segmentation::Segment& found) {
  found = {item.index, label_of(item), static_cast<std::int64_t>(item.value), box_of(item)};
}

inline void receive(const ferry_item& item, Detection& found) {
  found = {item.index, label_of(item), static_cast<float>(item.value), box_of(item), std::nullopt};
  if (item.has_mask == 0) return;
  const std::uint8_t* end = item.mask + std::ptrdiff_t{item.mask_width} * item.mask_height;
  found.mask = Mask{item.mask_x, item.mask_y, item.mask_width, item.mask_height, {item.mask, end}};
}

inline void receive(const ferry_item& item, Pose& found) {
  found = {item.index, label_of(item), static_cast<float>(item.value), box_of(item), {}};
  for (std::size_t i = 0; i < 3 * item.keypoint_count; i += 3)
    found.keypoints.push_back({item.keypoints[i], item.keypoints[i + 1], item.keypoints[i + 2]});
}

inline void receive(const ferry_item& item, OrientedDetection& found) {
  const float* box = item.oriented_box;
  found = {item.index,
           label_of(item),
           static_cast<float>(item.value),
           {box[0], box[1], box[2], box[3], box[4]}};
}

template <typename Item>
void receive(const ferry_answer& answer, std::vector<Item>& found) {
  found.resize(answer.item_count);
  for (std::size_t i = 0; i < found.size(); ++i) receive(*answer.items[i], found[i]);
}

inline void receive(const ferry_answer& answer, Embedding& found) {
  found.assign(answer.embedding, answer.embedding + answer.embedding_size);
}

inline void receive(const ferry_answer& answer, Segmentation& found) {
  found.width = answer.width;
  found.height = answer.height;
  found.classes.assign(answer.classes, answer.classes + std::ptrdiff_t{found.width} * found.height);
  receive(answer, found.segments);
}

/// Calls `predict(arguments..., answers)` for `count` answers.
template <typename Found, typename Predict, typename... Arguments>
std::vector<Found> answers_from(std::size_t count, Predict predict, Arguments... arguments) {
  std::vector<Found> found(count);
  std::vector<ferry_answer*> answers(count);
  std::vector<Owned<ferry_answer>> owned(count);
  check(predict(arguments..., answers.data()));
  for (std::size_t i = 0; i < owned.size(); ++i) owned[i].reset(answers[i]);
  for (std::size_t i = 0; i < owned.size(); ++i) {
    receive(*owned[i], found[i]);
    owned[i].reset();
  }
  return found;
}

}  // namespace ferry::detail
