// How a step is called from Python, and how its report comes back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <string>

namespace ferry::python {

auto without_gil(const auto& work) {
  const nanobind::gil_scoped_release release;
  return work();
}

/// The text may hold names that are not UTF-8.
inline nanobind::tuple json_and_text(const std::string& json, const std::string& text) {
  return nanobind::make_tuple(json, nanobind::bytes(text.data(), text.size()));
}

}  // namespace ferry::python
