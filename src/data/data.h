// Reads `--data`.
#pragma once

#include <string>
#include <vector>

#include "data/samples.h"
#include "model_file/header.h"

namespace ferry::verification {

/// A stack of arrays is cut into batches of this many, if the model's batch axis is dynamic.
constexpr std::int64_t usual_batch = 16;

/// The samples in images, files of texts, NumPy files, test_data_set_N folders, and folders of any
/// of those. Arrays that do not suit the model are refused; an image is not opened until it is
/// needed. Those of `settings.given` come first, and must be whole.
std::vector<Sample> list_samples(const ModelHeader& header, const SampleSettings& settings);

/// Every file that those would be read from. None is opened.
std::vector<std::filesystem::path> files_in_data(const std::vector<std::string>& data);

/// Those of `settings.data` alone, and no more than `settings.most_data`.
std::vector<Sample> read_data(const ModelHeader& header, const SampleSettings& settings,
                              std::vector<std::string>& notes,
                              std::int64_t largest_batch = usual_batch);

/// The first sample of `settings.data`, unless it is an image. A batch is left whole.
std::optional<Tensors> first_arrays(const ModelHeader& header, const SampleSettings& settings);

}  // namespace ferry::verification
