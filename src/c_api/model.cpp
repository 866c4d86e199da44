#include "c_api/model.h"

#include "image/recipe.h"

using namespace ferry;         // NOLINT(google-build-using-namespace)
using namespace ferry::c_api;  // NOLINT(google-build-using-namespace)

namespace {

template <typename Enum>
void take(Enum& member, std::int32_t number, const char* name, std::int32_t first = 0) {
  member = choice<Enum>(number, words_for(member).size(), name, first);
}

Meaning meaning_of(const ferry_options& given) {
  Meaning meaning{.answer = given.answer != nullptr ? given.answer : ""};
  if (given.task != 0) take(meaning.task.emplace(), given.task, "task", FERRY_CLASSIFY);
  take(meaning.scores, given.scores, "scores");
  take(meaning.head, given.head, "head");
  take(meaning.boxes.form, given.box_form, "box_form");
  take(meaning.boxes.units, given.box_units, "box_units");
  return meaning;
}

Options options_of(const ferry_options* pointer) {
  if (pointer == nullptr) return {};
  const ferry_options given = versioned(pointer, "options");
  Options options{.strict = given.strict != 0,
                  .largest_batch = given.largest_batch,
                  .threads = given.threads == FERRY_EACH_CPU ? 0 : given.threads,

                  .meaning = meaning_of(given)};
  if (given.provider != nullptr) options.provider = given.provider;
  if (given.device != nullptr) options.device = given.device;
  if (given.profile != nullptr) options.profile = detail::path_from_utf8(given.profile);
  if (given.labels != nullptr)
    options.labels = texts_of(versioned(given.labels, "labels"), "labels");
  if (given.recipe != nullptr) options.recipe = given.recipe->value;
  if (const int threads = given.inter_op_threads)
    options.inter_op_threads = threads == FERRY_EACH_CPU ? 0 : threads;
  if (given.optimization != 0)
    options.optimization = choice<Options::Optimization>(given.optimization, 4, "optimization", 1);
  if (given.ort_log_level != 0)
    options.log_level = choice<Options::LogLevel>(given.ort_log_level, 5, "ort_log_level", 1);
  const std::vector<std::string> settings =
      texts_of({.count = 2 * given.provider_option_count, .texts = given.provider_options},
               "provider_options");
  for (std::size_t i = 0; i < settings.size(); i += 2)
    options.provider_options[settings[i]] = settings[i + 1];
  for (std::size_t i = 0; i < given.largest_shape_count; ++i) {
    const ferry_tensor largest = versioned(given.largest_shapes, "largest_shapes", i);
    options.largest_shapes[required(largest.name, "a largest shape's name")] = shape_of(largest);
  }
  return options;
}

/// `memory` is where its elements must be; empty for the host's.
Tensor view_of(const ferry_tensor& tensor, const std::string& memory) {
  const std::string_view stated = tensor.memory != nullptr ? tensor.memory : "";
  if (stated != memory) {
    const auto in_words = [](std::string_view name) {
      return name.empty() ? "the host's memory" : fmt::format("the memory \"{}\"", name);
    };
    refuse("it is in {}, expected {}; move it with to_device and to_host", in_words(stated),
           in_words(memory));
  }
  return Tensor::view(static_cast<ElementType>(tensor.type), shape_of(tensor), tensor.data);
}

Tensors views_of(const ferry_tensor* inputs, std::size_t count, const std::string& memory) {
  Tensors views;
  for (std::size_t i = 0; i < count; ++i) {
    const ferry_tensor input = versioned(inputs, "inputs", i);
    const char* name = required(input.name, "an input's name");
    const Tensor view =
        about(fmt::format("input \"{}\"", name), [&] { return view_of(input, memory); });
    if (!views.emplace(name, view).second) refuse("input \"{}\" is given twice", name);
  }
  return views;
}

ferry_status run(const ferry_model* model, const ferry_tensor* inputs, size_t input_count,
                 ferry_tensor** outputs, size_t output_count, bool is_on_device) {
  return hand_over_all(outputs, output_count, [&] {
    const Backend& backend = required(model, "model")->predictor.backend();
    const std::vector<TensorInfo>& infos = backend.header().outputs;
    if (output_count != infos.size())
      refuse("output_count is {}, but the model gives {}", output_count, infos.size());
    const std::string memory = is_on_device ? backend.memory() : "";
    const Tensors views = views_of(inputs, input_count, memory);
    const Tensors results = is_on_device ? backend.run_on_device(views) : backend.run(views);
    std::vector<std::unique_ptr<OwnedTensor>> made;
    made.reserve(infos.size());
    for (const TensorInfo& info : infos)
      made.push_back(std::make_unique<OwnedTensor>(info.name, results.at(info.name), memory));
    return made;
  });
}

}  // namespace

ferry_model::ferry_model(const ModelFile& file, const Options& options)
    : predictor(file, options), recipe_{predictor.recipe().value_or(Recipe())} {
  const Backend& backend = predictor.backend();
  info.input_count = backend.header().inputs.size();
  info.inputs = describe(backend.header().inputs);
  info.output_count = backend.header().outputs.size();
  info.outputs = describe(backend.header().outputs);
  info.recipe = predictor.recipe() ? &recipe_ : nullptr;
  info.provider = backend.provider().c_str();
  info.reason = backend.placement().reason.c_str();
  info.cpu_node_count = backend.placement().cpu_nodes.size();
  info.cpu_nodes = text_lists_.emplace_back(backend.placement().cpu_nodes).texts;
}

const ferry_port* const* ferry_model::describe(const std::vector<TensorInfo>& infos) {
  std::vector<const ferry_port*>& list = port_lists_.emplace_back();
  for (const auto& [name, type, shape, axis_names] : infos) {
    list.push_back(&ports_.emplace_back(
        ferry_port{sizeof(ferry_port), name.c_str(), static_cast<std::int32_t>(type),
                   shape ? static_cast<std::int32_t>(shape->size()) : -1,
                   shape ? shape->data() : nullptr, text_lists_.emplace_back(axis_names).texts}));
  }
  return list.data();
}

ferry_status ferry_model_open(const char* path, const ferry_options* options, ferry_model** model) {
  return hand_over(model, [&] {
    const ModelFile file(model_in(detail::path_from_utf8(required(path, "path"))));
    return std::make_unique<ferry_model>(file, options_of(options));
  });
}

ferry_status ferry_model_from_memory(const void* bytes, size_t size, const ferry_options* options,
                                     ferry_model** model) {
  return hand_over(model, [&] {
    if (size > 0) required(bytes, "bytes");
    const ModelFile file(Bytes(static_cast<const std::uint8_t*>(bytes), size));
    return std::make_unique<ferry_model>(file, options_of(options));
  });
}

void ferry_model_release(ferry_model* model) { delete model; }

const ferry_model_info* ferry_model_describe(const ferry_model* model) {
  return model != nullptr ? &model->info : nullptr;
}

ferry_status ferry_run(const ferry_model* model, const ferry_tensor* inputs, size_t input_count,
                       ferry_tensor** outputs, size_t output_count) {
  return run(model, inputs, input_count, outputs, output_count, /*is_on_device=*/false);
}

ferry_status ferry_run_on_device(const ferry_model* model, const ferry_tensor* inputs,
                                 size_t input_count, ferry_tensor** outputs, size_t output_count) {
  return run(model, inputs, input_count, outputs, output_count, /*is_on_device=*/true);
}

ferry_status ferry_to_device(const ferry_model* model, const ferry_tensor* tensor,
                             ferry_tensor** copy) {
  return hand_over(copy, [&] {
    const Backend& backend = required(model, "model")->predictor.backend();
    return std::make_unique<OwnedTensor>(
        "", backend.to_device(view_of(versioned(tensor, "tensor"), "")), backend.memory());
  });
}

ferry_status ferry_to_host(const ferry_model* model, const ferry_tensor* tensor,
                           ferry_tensor** copy) {
  return hand_over(copy, [&] {
    const Backend& backend = required(model, "model")->predictor.backend();
    return std::make_unique<OwnedTensor>(
        "", backend.to_host(view_of(versioned(tensor, "tensor"), backend.memory())));
  });
}
