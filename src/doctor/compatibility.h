// The tables of compatibility.json, newest first where the order matters.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "backends/ort/providers/nvidia.h"

namespace ferry::doctor {

struct CudaRelease {
  int major = 0;
  std::string least_driver;
  Version least_capability;
  std::map<std::string, std::string> packages;  ///< pip's, by the stem of a library in them.
};

struct VersionSet {
  int cuda = 0;
  std::string onnxruntime, cudnn, tensorrt;
  Version least_capability;
  std::vector<std::string> packages;
  std::string tensorrt_package;
  std::string archive;  ///< Of a release whose wheel has no C library.
};

/// Null for a major that the tables do not know.
const CudaRelease* cuda_release(int major);

/// The oldest GPU that this TensorRT takes. Zeros if the tables do not know.
Version least_capability_for_tensorrt(const Version& tensorrt);

/// Whether that release's wheel for x86-64 is known to have no kernels that this GPU can run.
bool lacks_kernels(const Version& onnxruntime, const Version& capability);

/// The first ONNX Runtime that reads such a model, or an empty string.
std::string first_ort_for(std::int64_t ir_version, std::int64_t opset);

const std::vector<VersionSet>& version_sets();

}  // namespace ferry::doctor
