// Fills an options struct from Python keywords, which _arguments.py has already normalized.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "calls.h"
#include "ferry/fields.h"

namespace ferry::python {

template <typename T>
T cast_keyword(const OptionInfo& info, nanobind::handle given) {
  T value{};
  if (nanobind::try_cast(given, value)) return value;
  throw nanobind::type_error(
      (std::string(info.name) + " cannot be " + nanobind::repr(given).c_str()).c_str());
}

template <typename T>
void assign(const Option<T>& option, nanobind::handle given) {
  const OptionInfo& info = option.info;
  if constexpr (std::is_same_v<T, std::vector<Tensors>>) {
    using Samples = std::vector<std::map<std::string, nanobind::object>>;
    for (const auto& arrays : cast_keyword<Samples>(info, given))
      option.value.push_back(to_tensors(arrays));
    return;
  } else {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // Through paths, since a file's name need not be UTF-8.
      if (info.form == OptionInfo::Form::paths || info.form == OptionInfo::Form::data) {
        option.value = names_of(cast_keyword<std::vector<std::filesystem::path>>(info, given));
        return;
      }
    }
    option.value = cast_keyword<T>(info, given);
  }
}

template <typename Options>
Options options_from(const nanobind::dict& keywords) {
  Options options;
  const auto take = [&](const auto& option) {
    if (keywords.contains(option.info.name)) assign(option, keywords[option.info.name]);
  };
  std::apply([&](const auto&... each) { (take(each), ...); }, options.fields());
  return options;
}

}  // namespace ferry::python
