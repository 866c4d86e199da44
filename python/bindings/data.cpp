// `--data` for export, whose model is not yet an ONNX file, and the files that ferry.ray runs on.
#include "data/data.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "calls.h"
#include "data.h"
#include "ferry/error.h"
#include "image/recipe.h"
#include "model/pipeline/input_files.h"

namespace ferry::python {
namespace {

/// An input's name, an example array for its dtype, its shape, and its axis names.
using Input = std::tuple<std::string, nb::object, Shape, std::vector<std::string>>;

nb::bytes bytes_of(std::string_view text) { return nb::bytes(text.data(), text.size()); }

/// Each sample's title with its arrays in order, and the problems of those that cannot be read.
nb::tuple read_data(const std::vector<std::filesystem::path>& paths,
                    const std::vector<Input>& inputs, const std::optional<std::string>& recipe,
                    std::size_t most) {
  ModelHeader header{.name = "the model"};
  for (const auto& [name, example, shape, axes] : inputs) {
    header.inputs.push_back({name, to_tensor(example).type(), shape, axes});
  }
  verification::SampleSettings settings{.data = names_of(paths), .most_data = most};
  if (recipe) settings.recipe = parse_recipe(*recipe);
  std::vector<std::string> notes;
  nb::list samples;
  nb::list problems;
  for (const auto& sample : verification::read_data(header, settings, notes, /*largest_batch=*/1)) {
    try {
      const Tensors tensors = sample.inputs();
      nb::list arrays;
      for (const TensorInfo& input : header.inputs) arrays.append(to_array(tensors.at(input.name)));
      samples.append(nb::make_tuple(bytes_of(sample.title), arrays));
    } catch (const Error& error) {
      problems.append(bytes_of(error.what()));
    }
  }
  return nb::make_tuple(samples, problems);
}

nb::list list_input_paths(const std::vector<std::filesystem::path>& paths) {
  nb::list files;
  for (const InputFile& file : list_inputs(names_of(paths))) {
    const bool is_folder =
        file.kind == InputFile::Kind::unusable && is_directory(std::filesystem::path(file.path));
    if (is_folder) throw Error(file.problem);
    files.append(nb::bytes(file.path.data(), file.path.size()));
  }
  return files;
}

}  // namespace

void bind_data(nb::module_& module) {
  module.def("read_data", &read_data, nb::arg("paths"), nb::arg("inputs"), nb::arg("recipe").none(),
             nb::arg("most"));
  module.def("list_inputs", &list_input_paths);
}

}  // namespace ferry::python
