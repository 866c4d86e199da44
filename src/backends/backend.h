// The interface through which Model, the checks and the benchmark run a graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ferry/model.h"
#include "model_file/model_file.h"

namespace ferry {

/// A model that is open on one provider: tensors in, tensors out.
class Backend {
 public:
  /// A quiet backend leaves reporting its placement to the caller.
  enum class Voice { usual, quiet };

  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual const ModelHeader& header() const = 0;
  virtual const std::string& provider() const = 0;
  virtual const Placement& placement() const = 0;
  virtual const std::string& version() const = 0;  ///< Of ONNX Runtime; empty without it.

  /// Whether every run must have the shapes of the first, as with a single CUDA graph.
  virtual bool takes_one_shape() const = 0;

  /// Safe from many threads. The memory of an unusually large run goes back to the system.
  virtual Tensors run(const Tensors& inputs) const = 0;

  /// The same, and gives back all the memory that no run is using.
  virtual Tensors run_and_release(const Tensors& inputs) const = 0;
};

/// ferry's engine alone, with no ONNX Runtime.
constexpr std::string_view native_provider = "native";

/// On the provider that the options name. The file is not needed afterwards.
std::unique_ptr<Backend> open_backend(const ModelFile& file, const Options& options,
                                      Backend::Voice voice = Backend::Voice::usual);

/// Whether it is ferry's kernels or ONNX Runtime's own: float32 on this process's threads.
inline bool is_on_cpu(std::string_view provider) {
  return provider == "ferry" || provider == native_provider || provider == "cpu";
}

struct LayerTime {
  std::string name;
  std::string op;
  std::string provider;     ///< The one that ran it.
  std::string kernel;       ///< Empty for ONNX Runtime's own layers.
  double microseconds = 0;  ///< In one run of the model, on average.
  // The work of one run, each 0 if it is not known.
  double flops = 0;
  double executed_flops = 0;  ///< Fewer than `flops` for Winograd.
  double bytes = 0;           ///< Memory traffic, weights included.
  std::string arithmetic;     ///< "f32", "bf16" or "int8".
};

/// Profiles the model on the provider that the options name. Layers come in execution order, and a
/// fused region is broken into its layers if the provider reports them.
std::vector<LayerTime> time_layers(const ModelFile& file, Options options, const Tensors& inputs,
                                   int runs);

}  // namespace ferry
