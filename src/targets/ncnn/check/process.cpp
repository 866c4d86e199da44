// The other end is python/ferry/_ncnn_runner.py.
#include "targets/ncnn/check/process.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "bridge/python.h"
#include "formats/npy.h"

namespace ferry::verification {

NcnnProcess::NcnnProcess(const std::filesystem::path& param, const std::filesystem::path& bin,
                         int threads)
    : threads_(threads) {
  try {
    child_ = std::make_unique<PythonChild>();
    absence_ = child_->call("ncnn import", nlohmann::json::object());
  } catch (const Error& error) {
    absence_ =
        fmt::format("ncnn is run in a Python that has had `pip install ncnn` ({})", error.what());
  }
  if (absence_.empty()) load(param, bin);
}

void NcnnProcess::load(const std::filesystem::path& param, const std::filesystem::path& bin) {
  try {
    has_float16_weights_ =
        child_->call("ncnn loading",
                     {{"param", param.string()}, {"weights", bin.string()}, {"threads", threads_}});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed) throw;
    refuse("ncnn cannot load {} with {}: {}", param.string(), bin.string(), error.what());
  }
}

NcnnProcess::~NcnnProcess() = default;

std::string NcnnProcess::use_vulkan() {
  return child_->call("ncnn search for a GPU", nlohmann::json::object());
}

void NcnnProcess::feed(const Tensors& inputs, bool keeps_blobs,
                       const std::vector<std::string>& halved) {
  std::vector<std::string> blobs;
  Tensors numbered;
  for (const auto& [blob, tensor] : inputs) {
    numbered[std::to_string(blobs.size())] = tensor;
    blobs.push_back(blob);
  }
  const std::filesystem::path file = folder_.path() / "inputs.npz";
  write_npz(file, numbered);
  child_->call("ncnn input", {{"blobs", blobs},
                              {"file", file.string()},
                              {"keeps_blobs", keeps_blobs},
                              {"halved", halved}});
}

std::vector<Tensor> NcnnProcess::extract(const std::vector<std::string>& blobs) {
  const std::filesystem::path file = folder_.path() / "outputs.npz";
  child_->call("ncnn run", {{"blobs", blobs}, {"file", file.string()}});
  const Tensors numbered = read_npz(file);
  std::vector<Tensor> tensors;
  while (tensors.size() < blobs.size()) {
    tensors.push_back(numbered.at(fmt::format("arr_{}", tensors.size())));
  }
  return tensors;
}

}  // namespace ferry::verification
