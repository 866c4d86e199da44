#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "text/encoder.h"

namespace ferry::python {

/// A text in UTF-8, and the second of its pair.
using TextArgument = std::pair<nanobind::bytes, std::optional<nanobind::bytes>>;

inline std::vector<TextView> views_of(const std::vector<TextArgument>& texts) {
  std::vector<TextView> views;
  for (const auto& [first, second] : texts) {
    TextView& view = views.emplace_back(TextView{as_text(bytes_of(first))});
    if (second) view.second = as_text(bytes_of(*second));
  }
  return views;
}

}  // namespace ferry::python
