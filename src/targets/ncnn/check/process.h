// Real ncnn: PyPI's module, in a child Python, where a crash costs only that child.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "os/temporary_folder.h"

namespace ferry {
class PythonChild;
}

namespace ferry::verification {

class NcnnProcess {
 public:
  /// Refuses files that ncnn cannot load, or that do not belong together.
  NcnnProcess(const std::filesystem::path& param, const std::filesystem::path& bin, int threads);
  ~NcnnProcess();

  /// Takes other files, and refuses them likewise.
  void load(const std::filesystem::path& param, const std::filesystem::path& bin);

  /// Files that are loaded from now on run there. Gives the GPU's name, or refuses.
  std::string use_vulkan();

  /// Why ncnn cannot be run here; empty if it can.
  const std::string& absence() const { return absence_; }
  bool has_float16_weights() const { return has_float16_weights_; }

  /// Starts a run. The inputs are float32 or int32, with ncnn's dims. Unless it `keeps_blobs`, each
  /// is freed once it has been read, as it is in an application. The `halved` blobs, in topological
  /// order, are rounded to float16.
  void feed(const Tensors& inputs, bool keeps_blobs, const std::vector<std::string>& halved = {});
  std::vector<Tensor> extract(const std::vector<std::string>& blobs);

 private:
  int threads_;
  TemporaryFolder folder_;
  std::unique_ptr<PythonChild> child_;
  std::string absence_;
  bool has_float16_weights_ = false;
};

}  // namespace ferry::verification
