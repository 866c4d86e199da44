#include "model/pipeline/input_files.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/packing.h"
#include "base/tensor.h"
#include "formats/npy.h"
#include "image/decode/decode.h"
#include "model_file/input_check.h"
#include "os/paths.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using enum InputFile::Kind;

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

bool is_named_as_arrays(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".npy" || extension == ".npz";
}

bool starts_as_image(const fs::path& path) {
  std::array<char, 32> start{};
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), start.size());
  return is_image(as_bytes({start.data(), static_cast<std::size_t>(file.gcount())}));
}

class FolderWalk {
 public:
  static void append(const fs::path& folder, std::vector<InputFile>& inputs) {
    FolderWalk walk((folder / "").string().size());
    walk.visit(folder);
    const auto is = [](InputFile::Kind kind) {
      return [kind](const InputFile& file) { return file.kind == kind; };
    };
    std::vector<InputFile>& found = walk.found_;
    if (std::ranges::any_of(found, is(image))) walk.skipped_ += std::erase_if(found, is(arrays));
    if (found.empty()) walk.add_problem(folder, "holds no images and no .npy or .npz files");
    if (walk.skipped_ > 0) {
      log::detail(fmt::format("{}: passed over {} other files", folder.string(), walk.skipped_));
    }
    std::ranges::move(found, std::back_inserter(inputs));
  }

 private:
  explicit FolderWalk(std::size_t name_start) : name_start_(name_start) {}

  void visit(const fs::path& folder) {
    std::error_code error;
    const fs::path real = real_path(folder, error);
    if (std::ranges::count(ancestors_, real) > 0) return;  // A link has led back up.
    std::vector<std::string> names;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
      names.push_back(entry->path().filename().string());
    }
    if (error) add_problem(folder, "cannot be read: " + error.message());
    std::ranges::sort(names);
    ancestors_.push_back(real);
    for (const std::string& name : names) {
      if (!name.starts_with('.')) take(folder / name);
    }
    ancestors_.pop_back();
  }

  void take(const fs::path& path) {
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    if (is_directory(status)) return visit(path);
    const bool is_file = !is_other(status);  // Reading a pipe could wait for ever.
    if (is_file && is_named_as_arrays(path)) {
      found_.push_back({arrays, path.string(), name_start_});
    } else if (is_file && (is_named_as_image(path) || starts_as_image(path))) {
      found_.push_back({image, path.string(), name_start_});
    } else {
      ++skipped_;
    }
  }

  void add_problem(const fs::path& path, const std::string& problem) {
    found_.push_back({unusable, path.string(), 0, fmt::format("{}: {}", path.string(), problem)});
  }

  std::size_t name_start_;
  std::vector<fs::path> ancestors_;
  std::vector<InputFile> found_;
  std::size_t skipped_ = 0;
};

}  // namespace

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

bool is_named_as_image(const fs::path& path) {
  static constexpr auto extensions = std::to_array<std::string_view>(
      {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".heic",
       ".heif", ".avif", ".jxl", ".jp2", ".ppm", ".pgm"});
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

std::vector<InputFile> list_inputs(const std::vector<std::string>& paths) {
  std::vector<InputFile> inputs;
  for (const std::string& path : paths) {
    std::error_code error;
    if (fs::is_directory(path, error)) {
      FolderWalk::append(path, inputs);
    } else if (error) {
      inputs.push_back(
          {unusable, path, 0, fmt::format("{}: cannot be read: {}", path, error.message())});
    } else {
      inputs.push_back({is_named_as_arrays(path) ? arrays : image, path,
                        path.size() - fs::path(path).filename().string().size()});
    }
  }
  return inputs;
}

Tensors read_arrays(const fs::path& path, const ModelHeader& header) {
  Tensors tensors;
  if (extension_of(path) == ".npz") {
    tensors = read_npz(path);
  } else if (header.inputs.size() == 1) {
    tensors[""] = read_npy(path);
  } else {
    refuse("{}: holds one array, but {} takes {}; save them by name with numpy.savez",
           path.string(), header.name, describe(header.inputs));
  }
  if (tensors.size() == 1 && header.inputs.size() == 1) {
    tensors = {{header.inputs.front().name, tensors.begin()->second}};
  }
  // The file has only the bits of a small type that NumPy lacks; the model knows which it is.
  for (const TensorInfo& input : header.inputs) {
    const auto found = tensors.find(input.name);
    if (found != tensors.end() && found->second.type() == ElementType::uint8 &&
        !is_numpy_type(input.type) && bits_per_element(input.type) <= 8) {
      found->second = pack_bytes(found->second, input.type);
    }
  }
  return tensors;
}

std::vector<std::string> output_paths(const std::vector<InputFile>& inputs, const fs::path& folder,
                                      const std::string& extension) {
  // Some file systems ignore case.
  const auto key_of = [](const fs::path& path) {
    std::error_code error;
    const fs::path real = resolved_path(path, error);
    return lower_case((error ? path : real).string());
  };
  std::unordered_set<std::string> taken;
  for (const InputFile& input : inputs) {
    if (input.kind == (extension == ".png" ? image : arrays)) taken.insert(key_of(input.path));
  }
  std::unordered_map<std::string, int> repeats;
  std::vector<std::string> paths(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == unusable) continue;
    const std::string stem =
        (folder / inputs[i].path.substr(inputs[i].name_start)).replace_extension().string();
    paths[i] = stem + extension;
    while (!taken.insert(key_of(paths[i])).second) {
      paths[i] = fmt::format("{}-{}{}", stem, ++repeats[stem] + 1, extension);
    }
  }
  return paths;
}

}  // namespace ferry
