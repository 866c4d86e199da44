// What is installed, whether it fits together, and how to fix it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/ort/providers/nvidia.h"
#include "doctor/board.h"
#include "ferry/options.h"

namespace ferry::doctor {

struct Finding {
  std::string kind;  ///< For programs; docs/doctor.md lists them.
  std::string cause;
  std::vector<std::string> cure;  ///< Lines for a shell.
  bool is_fault = true;           ///< It stops something that was asked for, or that should work.
};
using Findings = std::vector<Finding>;

/// Something that is installed. The path is empty if it is not.
struct Component {
  std::string version;
  std::filesystem::path path;
};

struct Host {
  std::string system;
  std::string kernel;
  std::string architecture;
  bool is_container = false;
  std::size_t available_memory_bytes = 0;

  std::string cpu;
  std::vector<std::string> features;  ///< Those that matter to inference.
  std::string isa;                    ///< The one that ferry's kernels use.
  int usable_cores = 0;
};

struct RuntimeBuild : Component {
  std::vector<std::string> providers;  ///< That it was built with.
  std::vector<std::string> used_for;
  std::string problem;  ///< Why it does not load.
};

struct Python : Component {
  Component torch;
  Component onnx;
};

/// One of NVIDIA's libraries, and what it said when it was loaded.
struct NvidiaLibrary : NeededLibrary {
  Version version;
  Version built_for_cuda;  ///< Of cuDNN.

  Component component() const { return {version ? to_string(version) : "", path}; }
};

struct NvidiaStack {
  bool is_gpu_on_bus = false;
  NeededLibrary libcuda;
  NvidiaDriver driver;
  std::string driver_release;  ///< "580.65.06"
  std::vector<Gpu> gpus;       ///< The driver's, or else those that it hides from CUDA.

  std::filesystem::path provider_library;  ///< CUDA's, if an ONNX Runtime has it.
  std::vector<NeededLibrary> cuda_needs;
  std::vector<NeededLibrary> tensorrt_needs;  ///< Beyond those.

  /// The one that the provider needs if that is there, and else any other.
  NvidiaLibrary cuda, cudnn, tensorrt;
  Component nvcc, cuda_headers, cudnn_headers;
};

/// A small model on one provider.
struct Trial {
  enum class Result { works, unavailable, fails, wrong, crashes };

  std::string provider;
  Result result = Result::unavailable;
  double snr_db = 0;
  std::string problem;
};

struct ModelFit {
  std::string path;
  std::string provider;
  std::string onnxruntime;
  std::int64_t opset = 0;
  std::int64_t ir_version = 0;
  std::size_t nodes = 0;
  bool loads = false;
  std::size_t cpu_nodes = 0;  ///< Left to the cpu provider.
  std::size_t weight_bytes = 0;
  std::size_t peak_memory_bytes = 0;  ///< Of a process that ran it once; 0 if none did.
  std::string note;
};

struct Report {
  Host host;
  Board board;
  std::vector<RuntimeBuild> onnxruntimes;
  Python python;
  NvidiaStack nvidia;
  std::vector<Trial> trials;
  std::string automatic;  ///< The provider that "auto" takes.
  std::string automatic_reason;
  std::optional<ModelFit> model;
  Findings findings;

  bool is_healthy() const;
};

/// Of `options`, the provider must work, with its device and options. `model` may be empty.
/// Every probe is a fork, so call it before any model is loaded or thread started.
Report examine(const Options& options, const std::filesystem::path& model);

/// Versions that work together on this machine's driver and GPU.
struct StackPlan {
  std::string provider;
  std::string basis;  ///< What it was chosen for.
  std::string least_driver, cuda, cudnn, tensorrt, onnxruntime;
  std::vector<std::string> commands;
};

/// For "cuda" or "tensorrt". It fails if the GPU is too old for any.
StackPlan make_plan(const std::string& provider);

std::string to_text(const Report& report);
std::string to_text(const StackPlan& plan);
std::string_view to_string(Trial::Result result);

}  // namespace ferry::doctor
