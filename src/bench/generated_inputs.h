// Inputs for a model when there is no data: seeded, and valid as far as names and types tell.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "model_file/header.h"

namespace ferry {

/// By input. -1 is a dynamic axis.
using InputShapes = std::map<std::string, Shape>;

/// Reads `--shape` arguments such as "image:batch,3,224,224". A model's only input needs no name.
InputShapes parse_shapes(const std::vector<std::string>& arguments, const ModelHeader& header);

/// A size for every axis: the model's, or else the one in `given`, or else that of another
/// axis of the same name, or else `batch` for a first axis and a usual size for any other.
InputShapes choose_shapes(const ModelHeader& header, const InputShapes& given, std::int64_t batch);

/// What an integer input holds. If a model refuses one, the next is likelier to suit it.
enum class Integers { by_name, ones, zeros };

Tensors generate_inputs(const ModelHeader& header, const InputShapes& shapes, Integers integers,
                        unsigned seed = 1);

}  // namespace ferry
