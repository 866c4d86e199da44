#include "model.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <bit>

#include "ferry/model.h"
#include "images.h"

namespace ferry::python {
namespace {

DecodeOptions decode_options(const std::optional<Recipe>& recipe) {
  return recipe ? recipe->decode : DecodeOptions();
}

nb::dict run(const Model& model, const std::map<std::string, nb::object>& arrays) {
  const Tensors inputs = to_tensors(arrays);
  const Tensors outputs = without_gil([&] { return model.run(inputs); });
  nb::dict results;
  for (const TensorInfo& output : model.outputs()) {
    results[nb::cast(output.name)] = to_array(outputs.at(output.name));
  }
  return results;
}

DeviceTensor view_on_device(std::string memory, nb::handle dtype, Shape shape,
                            std::uintptr_t address) {
  const ElementType type = to_tensor(nb::module_::import_("numpy").attr("empty")(0, dtype)).type();
  return {std::move(memory), type, std::move(shape), std::bit_cast<const void*>(address)};
}

/// Calls `action` with views of the images, without the GIL.
template <typename Action>
auto on_images(const Model& model, const nb::list& values, Action action) {
  std::vector<ImageArgument> images;
  for (const nb::handle value : values) images.emplace_back(value);
  return without_gil([&] {
    std::vector<Image> decoded(images.size());
    std::vector<ImageView> views;
    views.reserve(images.size());
    for (const ImageArgument& image : images) {
      views.push_back(image.view(decode_options(model.recipe()), decoded[views.size()]));
    }
    return action(std::span<const ImageView>(views));
  });
}

/// The same, or for a text model with its strings, which come as UTF-8.
template <typename Action>
auto on_inputs(const Model& model, const nb::list& values, Action action) {
  if (!model.recipe() || model.recipe()->input != Recipe::Input::text)
    return on_images(model, values, action);
  std::vector<std::string> texts;
  for (const nb::handle value : values)
    texts.emplace_back(as_text(bytes_of(nb::cast<nb::bytes>(value))));
  return without_gil([&] { return action(Model::Strings(texts)); });
}

std::vector<TextPair> pairs_of(const std::vector<std::pair<nb::bytes, nb::bytes>>& values) {
  std::vector<TextPair> pairs;
  pairs.reserve(values.size());
  for (const auto& [first, second] : values)
    pairs.push_back(
        {std::string(as_text(bytes_of(first))), std::string(as_text(bytes_of(second)))});
  return pairs;
}

std::vector<std::vector<Prediction>> classify(const Model& model, const nb::list& values, int top) {
  return on_inputs(model, values, [&](auto inputs) { return model.classify(inputs, top); });
}

std::vector<std::vector<Prediction>> classify_pairs(
    const Model& model, const std::vector<std::pair<nb::bytes, nb::bytes>>& values, int top) {
  return without_gil([&, pairs = pairs_of(values)] { return model.classify_pairs(pairs, top); });
}

std::vector<double> score(const Model& model,
                          const std::vector<std::pair<nb::bytes, nb::bytes>>& values) {
  return without_gil([&, pairs = pairs_of(values)] { return model.score(pairs); });
}

std::vector<std::vector<Prediction>> multilabel(const Model& model, const nb::list& values,
                                                double threshold) {
  return on_inputs(model, values, [&](auto inputs) { return model.multilabel(inputs, threshold); });
}

std::vector<std::vector<Measurement>> regress(const Model& model, const nb::list& values) {
  return on_inputs(model, values, [&](auto inputs) { return model.regress(inputs); });
}

nb::list embed(const Model& model, const nb::list& values) {
  nb::list rows;
  for (Embedding& row :
       on_inputs(model, values, [&](auto inputs) { return model.embed(inputs); })) {
    const auto kept = std::make_shared<Embedding>(std::move(row));
    rows.append(
        to_array(Tensor::view(ElementType::float32, {std::ssize(*kept)}, kept->data(), kept)));
  }
  return rows;
}

nb::tuple tuple_of(const Box& box) { return nb::make_tuple(box.x0, box.y0, box.x1, box.y1); }

template <typename T>
nb::object plane_of(std::vector<T> values, int width, int height) {
  const auto kept = std::make_shared<std::vector<T>>(std::move(values));
  return to_array(Tensor::view(element_type_of<T>(), {height, width}, kept->data(), kept));
}

/// For each image, a list with the fields of each ferry.Detection.
nb::list detect(const Model& model, const nb::list& values, std::optional<double> threshold,
                std::optional<double> iou, int top) {
  std::vector<ImageView> sizes;
  auto found = on_images(model, values, [&](auto views) {
    sizes.assign(views.begin(), views.end());
    return model.detect(views, {threshold, iou, top});
  });
  nb::list results;
  for (std::size_t i = 0; i < found.size(); ++i) {
    nb::list objects;
    for (auto& [index, label, score, box, mask] : found[i]) {
      nb::object part = nb::none();
      if (mask) {
        part = nb::make_tuple(mask->x, mask->y,
                              plane_of(std::move(mask->pixels), mask->width, mask->height));
      }
      objects.append(nb::make_tuple(index, label, score, tuple_of(box), part,
                                    nb::make_tuple(sizes[i].height, sizes[i].width)));
    }
    results.append(objects);
  }
  return results;
}

nb::tuple fields_of(const Pose& pose) {
  nb::list points;
  for (const auto& [x, y, score] : pose.keypoints) points.append(nb::make_tuple(x, y, score));
  return nb::make_tuple(pose.index, pose.label, pose.score, tuple_of(pose.box), points);
}

nb::tuple fields_of(const OrientedDetection& object) {
  const auto [x, y, width, height, angle] = object.box;
  nb::list corners;
  for (const auto [across, down] : object.box.corners())
    corners.append(nb::make_tuple(across, down));
  return nb::make_tuple(object.index, object.label, object.score, nb::make_tuple(x, y),
                        nb::make_tuple(width, height), angle, corners);
}

/// For each image, a list with the fields of each ferry.Pose or ferry.OrientedDetection.
template <typename Found,
          std::vector<std::vector<Found>> (Model::*Find)(Model::Images, const DetectOptions&) const>
nb::list find(const Model& model, const nb::list& values, std::optional<double> threshold,
              std::optional<double> iou, int top) {
  nb::list results;
  for (const auto& found : on_images(model, values, [&](auto views) {
         return (model.*Find)(views, {threshold, iou, top});
       })) {
    nb::list objects;
    for (const Found& each : found) objects.append(fields_of(each));
    results.append(objects);
  }
  return results;
}

/// For each image, its classes and a list with the fields of each ferry.Segment.
nb::list segment(const Model& model, const nb::list& values, std::optional<double> threshold,
                 std::optional<double> iou, int top) {
  nb::list results;
  for (Segmentation& found : on_images(model, values, [&](auto views) {
         return model.segment(views, {threshold, iou, top});
       })) {
    nb::list segments;
    for (const auto& [index, label, pixels, box] : found.segments) {
      segments.append(nb::make_tuple(index, label, pixels, tuple_of(box)));
    }
    results.append(
        nb::make_tuple(plane_of(std::move(found.classes), found.width, found.height), segments));
  }
  return results;
}

void bind_options(nb::module_& module) {
  nb::enum_<Options::Optimization>(module, "Optimization")
      .value("none", Options::Optimization::none)
      .value("basic", Options::Optimization::basic)
      .value("extended", Options::Optimization::extended)
      .value("all", Options::Optimization::all);
  nb::enum_<Options::LogLevel>(module, "LogLevel")
      .value("verbose", Options::LogLevel::verbose)
      .value("info", Options::LogLevel::info)
      .value("warning", Options::LogLevel::warning)
      .value("error", Options::LogLevel::error)
      .value("fatal", Options::LogLevel::fatal);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("provider", &Options::provider)
      .def_rw("provider_options", &Options::provider_options)
      .def_rw("device", &Options::device)
      .def_rw("strict", &Options::strict)
      .def_rw("largest_batch", &Options::largest_batch)
      .def_rw("largest_shapes", &Options::largest_shapes)
      .def_rw("threads", &Options::threads)
      .def_rw("inter_op_threads", &Options::inter_op_threads)
      .def_rw("optimization", &Options::optimization)
      .def_rw("log_level", &Options::log_level)
      .def_rw("profile", &Options::profile)
      .def_rw("labels", &Options::labels)
      .def_rw("meaning", &Options::meaning)
      .def_rw("recipe", &Options::recipe);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_options(module);
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro("type", [](const TensorInfo& info) { return to_string(info.type); })
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("axis_names", &TensorInfo::axis_names);
  nb::class_<Prediction>(module, "Prediction")
      .def_ro("index", &Prediction::index)
      .def_ro("label", &Prediction::label)
      .def_ro("probability", &Prediction::probability);
  nb::class_<Measurement>(module, "Measurement")
      .def_ro("index", &Measurement::index)
      .def_ro("label", &Measurement::label)
      .def_ro("value", &Measurement::value);
  nb::class_<DeviceTensor>(module, "DeviceTensor")
      .def_static("view", &view_on_device)
      .def_prop_ro("memory", &DeviceTensor::memory)
      .def_prop_ro("dtype", [](const DeviceTensor& tensor) { return to_string(tensor.type()); })
      .def_prop_ro("shape",
                   [](const DeviceTensor& tensor) { return nb::tuple(nb::cast(tensor.shape())); })
      .def_prop_ro("address", [](const DeviceTensor& tensor) {
        return reinterpret_cast<std::uintptr_t>(tensor.address());
      });

  nb::class_<Model>(module, "Model")
      .def(nb::init<const std::filesystem::path&, const Options&>(),
           nb::call_guard<nb::gil_scoped_release>())
      .def_static("from_memory",
                  [](const nb::bytes& bytes, const Options& options) {
                    const Bytes contents = bytes_of(bytes);
                    return without_gil([&] { return Model::from_memory(contents, options); });
                  })
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def_prop_ro("provider", &Model::provider)
      .def_prop_ro("reason", [](const Model& model) { return text_of(model.placement().reason); })
      .def_prop_ro("cpu_nodes",
                   [](const Model& model) {
                     nb::list nodes;
                     for (const std::string& node : model.placement().cpu_nodes)
                       nodes.append(text_of(node));
                     return nodes;
                   })
      .def_prop_ro("recipe",
                   [](const Model& model) {
                     return model.recipe() ? std::optional(model.recipe()->to_json())
                                           : std::nullopt;
                   })
      .def("run", &run)
      .def("run_on_device", &Model::run_on_device, nb::call_guard<nb::gil_scoped_release>())
      .def("to_device",
           [](const Model& model, nb::handle array) {
             return without_gil([&, tensor = to_tensor(array)] { return model.to_device(tensor); });
           })
      .def("to_host",
           [](const Model& model, const DeviceTensor& tensor) {
             return to_array(without_gil([&] { return model.to_host(tensor); }));
           })
      .def("classify", &classify)
      .def("classify_pairs", &classify_pairs)
      .def("score", &score)
      .def("multilabel", &multilabel)
      .def("regress", &regress)
      .def("embed", &embed)
      .def("detect", &detect, nb::arg("images"), nb::arg("threshold").none(), nb::arg("iou").none(),
           nb::arg("top"))
      .def("pose", &find<Pose, &Model::pose>, nb::arg("images"), nb::arg("threshold").none(),
           nb::arg("iou").none(), nb::arg("top"))
      .def("obb", &find<OrientedDetection, &Model::obb>, nb::arg("images"),
           nb::arg("threshold").none(), nb::arg("iou").none(), nb::arg("top"))
      .def("segment", &segment, nb::arg("images"), nb::arg("threshold").none(),
           nb::arg("iou").none(), nb::arg("top"));
}

}  // namespace ferry::python
