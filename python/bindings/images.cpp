// Images, recipes and labels.
#include "images.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "image/preprocess.h"
#include "image/recipe.h"
#include "tasks/model_recipe.h"
#include "text/tokenizer.h"
#include "texts.h"

namespace ferry::python {

void bind_images(nb::module_& module) {
  module.def(
      "read_image",
      [](nb::handle source, const std::optional<std::string>& recipe) {
        const ImageArgument argument(source);
        Image image;
        without_gil([&] {
          return argument.view(recipe ? parse_recipe(*recipe).decode : DecodeOptions(), image);
        });
        return to_array(std::move(image));
      },
      nb::arg("source"), nb::arg("recipe") = nb::none());
  module.def("preprocess", [](nb::handle source, std::string_view json) {
    const ImageArgument argument(source);
    return to_array(without_gil([&] {
      const Recipe recipe = parse_recipe(json);
      Image decoded;
      return input_tensor(argument.view(recipe.decode, decoded), recipe);
    }));
  });
  module.def("tokenize", [](const std::vector<TextArgument>& texts, std::string_view json) {
    const std::vector<TextView> views = views_of(texts);
    return without_gil([&] {
      const Recipe recipe = parse_recipe(json);
      if (recipe.input != Recipe::Input::text) refuse("the recipe has no tokenizer");
      const Tokenizer tokenizer(recipe.text);
      std::vector<std::vector<std::int32_t>> ids;
      ids.reserve(views.size());
      for (const TextView& text : views)
        ids.push_back(
            about(fmt::format("text {}", ids.size()), [&] { return tokenizer.encode(text).ids; }));
      return ids;
    });
  });
  module.def("read_labels", &read_labels);
  nb::class_<Recipe>(module, "Recipe")
      .def_static("load",
                  [](const std::filesystem::path& name) { return load_recipe(name.string()); })
      .def_static("from_json", &Recipe::from_json)
      .def("to_json", &Recipe::to_json)
      .def_prop_ro("states_task", &states_task);
  nb::class_<Meaning>(module, "Meaning")
      .def("__init__",
           [](Meaning* self, std::string_view task, std::string_view head, std::string_view scores,
              std::string answer) {
             Meaning meaning = parse_meaning(task, head, scores);
             meaning.answer = std::move(answer);
             new (self) Meaning(std::move(meaning));
           })
      .def("applied_to", [](const Meaning& meaning, const Recipe& recipe) {
        return *find_recipe({}, {.recipe = recipe, .meaning = meaning});
      });
}

}  // namespace ferry::python
