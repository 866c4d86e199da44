// The steps' options and reports in Python's terms. _arguments.py converts keywords by these, and
// scripts/declare_python.py writes _declared.py from them.
#pragma once

#include <filesystem>

#include "base/report_json.h"
#include "ferry/convert.h"
#include "ferry/evaluate.h"
#include "ferry/simplify.h"

namespace ferry::python {

/// The parts of reports that are classes. Any other is a dict.
template <typename T>
constexpr const char* class_name = nullptr;
template <>
inline constexpr const char* class_name<ConvertReport::Blob> = "Blob";
template <>
inline constexpr const char* class_name<SimplifyReport::Summary> = "ModelSummary";
template <>
inline constexpr const char* class_name<OutputComparison> = "OutputComparison";
template <>
inline constexpr const char* class_name<NodeDifference> = "NodeDifference";
template <>
inline constexpr const char* class_name<Evaluation> = "Evaluation";

struct Declarations {
  Json options =
      Json::object();  ///< By struct: each option's name, type, choices, default and help.
  Json classes = Json::object();  ///< By struct: each field's type.

  template <typename Options>
  void add_options(const std::string& name) {
    Options defaults;
    std::apply([&](const auto&... each) { (add_option(options[name], each), ...); },
               defaults.fields());
  }

  template <typename Report>
  void add_class(const std::string& name) {
    Json fields;
    add_fields<Report>(fields);
    classes[name] = std::move(fields);
  }

 private:
  template <typename T>
  void add_option(Json& list, const Option<T>& option) {
    static constexpr std::array forms = {"", "Paths", "Dataset", "Shapes", "int | str"};
    const OptionInfo& info = option.info;
    if (!info.is_keyword) return;
    Json entry = {{"name", info.name},
                  {"type", forms.at(static_cast<std::size_t>(info.form))},
                  {"choices", info.choices},
                  {"help", info.help},
                  {"required", info.is_required},
                  {"default", nullptr}};
    if constexpr (std::is_same_v<T, Meaning>) {
      entry["type"] = "Meaning";
    } else if constexpr (std::is_same_v<T, std::optional<Recipe>>) {
      entry["type"] = "RecipeSource";
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      entry["type"] = "FilePath";
    } else if (entry["type"] == Json("")) {
      entry["type"] = type_of<T>();
    }
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
      entry["default"] = option.value;
    list.push_back(std::move(entry));
  }

  template <typename Report>
  void add_fields(Json& fields) {
    for_each_field(Report(),
                   [&]<typename T>(const std::string& key, const T& /*member*/, bool may_be_null) {
                     if constexpr (HasFields<T>) {
                       if (key == "*") return add_fields<T>(fields);
                     }
                     fields[key] = type_of<T>() + (may_be_null ? " | None" : "");
                   });
  }

  template <typename T>
  std::string type_of() {
    if constexpr (class_name<T> != nullptr) {
      add_class<T>(class_name<T>);
      return class_name<T>;
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
    } else if constexpr (std::is_enum_v<T> || std::is_same_v<T, std::string>) {
      return "str";
    } else if constexpr (requires { typename T::mapped_type; }) {
      return "dict[str, " + type_of<typename T::mapped_type>() + "]";
    } else if constexpr (requires(T maybe) { maybe.has_value(); }) {
      return type_of<typename T::value_type>() + " | None";
    } else if constexpr (requires(T list) { list.front(); }) {
      return "list[" + type_of<typename T::value_type>() + "]";
    } else {
      return "dict[str, Any]";
    }
  }
};

}  // namespace ferry::python
