// PNG files that hold the class of each pixel.
#pragma once

#include <array>
#include <cstdint>

#include "model/pipeline/input_files.h"

namespace ferry::evaluation {

constexpr std::array<std::string_view, 5> mask_folders = {"masks", "labels", "annotations",
                                                          "Annotations", "SegmentationClass"};

/// Whether it lies in one of those within the data, or in one of the `stated` folders.
bool is_among_masks(const InputFile& file, const std::vector<std::string>& stated);

/// The grey levels, or the palette's indices, row by row. Refuses a mask of another size.
std::vector<std::uint16_t> read_label_mask(const std::filesystem::path& path, int width,
                                           int height);

}  // namespace ferry::evaluation
