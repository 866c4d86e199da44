// How a model must be run to give the right answers, where a check has found that the default
// would not. docs/verify.md has the format.
#pragma once

#include <string>
#include <string_view>

#include "model_file/header.h"

namespace ferry {

struct RunLimits {
  static constexpr const char* metadata_key = "ferry.limits";

  Options::Optimization optimization = Options::Optimization::all;  ///< The highest that is right.
  std::string avoided_provider;                                     ///< "auto" passes over it.

  /// Those in the model's metadata. Limits that cannot be read are refused.
  static RunLimits of(const ModelHeader& header);
  std::string to_json() const;
};

/// "basic"
std::string_view to_string(Options::Optimization level);

}  // namespace ferry
