// Of the layouts that a detector's shapes allow, those that its values allow too.
#pragma once

#include <map>
#include <optional>

#include "model_file/output_range.h"
#include "tasks/detector_layout.h"
#include "tasks/floats.h"

namespace ferry {

/// One or more, each with its units and its kind of scores settled. Refuses values that fit none.
std::vector<DetectorLayout> layouts_by_value(std::vector<DetectorLayout> layouts,
                                             const FloatOutputs& outputs, const Recipe& recipe,
                                             const std::map<std::string, OutputRange>& ranges);

/// Picks the one layout. Several will do if they give the same objects, as for an empty image;
/// otherwise the error lists them.
DetectorLayout only_layout(const std::vector<DetectorLayout>& layouts, const FloatOutputs& outputs,
                           std::optional<double> threshold);

/// "--head ssd,xyxy,fractions or --head dense,xyxy,fractions"
std::string flags_that_state(const std::vector<DetectorLayout>& layouts);

}  // namespace ferry
