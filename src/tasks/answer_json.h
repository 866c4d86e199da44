// The JSON that `ferry run` and `ferry serve` share.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tasks/answer.h"

namespace ferry {

/// Adds the key "top", "detections", "segments", "values" or "embedding" to an object.
void add_answer(nlohmann::ordered_json& object, const Answer& answer);

}  // namespace ferry
