// From the paths on a command line to the files that a model is run on.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "model_file/header.h"

namespace ferry {

struct InputFile {
  enum class Kind { image, arrays, unusable };

  Kind kind = Kind::image;
  std::string path;
  std::size_t name_start = 0;  ///< Where the path leaves the folder that the user named.
  std::string problem;         ///< Why it is unusable.
};

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// Formats that ferry does not read count too, so that they are reported and not passed over.
bool is_named_as_image(const std::filesystem::path& path);

/// The files in the order given, with each folder walked in sorted order. Of a folder, the images
/// are taken, or if it has none, the .npy and .npz files. Hidden files and folders are passed over.
std::vector<InputFile> list_inputs(const std::vector<std::string>& paths);

/// The model's inputs from a .npy file, if it has just one, or by name from a .npz file.
Tensors read_arrays(const std::filesystem::path& path, const ModelHeader& header);

/// For each input, a file under `folder` that is named after it, and that is neither another's nor
/// an input itself.
std::vector<std::string> output_paths(const std::vector<InputFile>& inputs,
                                      const std::filesystem::path& folder,
                                      const std::string& extension);

}  // namespace ferry
