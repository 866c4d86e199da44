// How a step is called from Python, and how its report comes back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <string>

#include "os/file.h"

namespace ferry::python {

auto without_gil(const auto& work) {
  const nanobind::gil_scoped_release release;
  return work();
}

inline Bytes bytes_of(const nanobind::bytes& bytes) {
  return {static_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

inline std::vector<std::string> names_of(const std::vector<std::filesystem::path>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::filesystem::path& path : paths) names.push_back(path.string());
  return names;
}

/// A message may hold a name that is not UTF-8.
inline nanobind::object text_of(std::string_view message) {
  const auto size = static_cast<Py_ssize_t>(message.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is passed.
  return nanobind::steal(PyUnicode_DecodeUTF8(message.data(), size, "backslashreplace"));
}

/// The text may hold names that are not UTF-8.
inline nanobind::tuple json_and_text(const std::string& json, const std::string& text) {
  return nanobind::make_tuple(json, nanobind::bytes(text.data(), text.size()));
}

}  // namespace ferry::python
