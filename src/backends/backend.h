// The interface through which Model, the checks and the benchmark run a graph.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/input_history.h"
#include "ferry/options.h"
#include "model_file/model_file.h"

namespace ferry {

/// A model that is open on one provider: tensors in, tensors out.
class Backend {
 public:
  /// A quiet backend leaves reporting its placement to the caller.
  enum class Voice { usual, quiet };

  explicit Backend(ModelHeader header);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const ModelHeader& header() const { return header_; }
  const Placement& placement() const { return placement_; }
  virtual bool is_placement_known() const { return true; }
  virtual const std::string& provider() const = 0;
  virtual std::string version() const { return {}; }  ///< Of ONNX Runtime; empty without it.

  /// Whether every run must have the shapes of the first, as with a single CUDA graph.
  virtual bool takes_one_shape() const { return false; }

  /// Safe from many threads. The memory of an unusually large run goes back to the system.
  Tensors run(const Tensors& inputs) const;

  /// The same, and gives back all the memory that no run is using.
  Tensors run_and_release(const Tensors& inputs) const { return run(inputs, true); }

  /// Where the next three keep tensors. Without memory of its own, a backend's device is the "cpu".
  virtual std::string memory() const { return "cpu"; }
  virtual Tensor to_device(const Tensor& tensor) const { return copy_of(tensor); }
  virtual Tensor to_host(const Tensor& tensor) const { return copy_of(tensor); }
  virtual Tensors run_on_device(const Tensors& inputs) const { return run(inputs); }

  /// The same weights, for `lanes` callers side by side, each with `threads` threads of its own.
  /// Null if this backend cannot share them.
  virtual std::unique_ptr<Backend> in_lanes(int /*threads*/, int /*lanes*/) const {
    return nullptr;
  }

  void set_reason(std::string reason) { placement_.reason = std::move(reason); }

 protected:
  /// The inputs suit the header.
  virtual Tensors run_once(const Tensors& inputs, bool releases) const = 0;

  static Tensor copy_of(const Tensor& tensor);
  void set_cpu_nodes(std::vector<std::string> nodes) { placement_.cpu_nodes = std::move(nodes); }

 private:
  Tensors run(const Tensors& inputs, bool releases) const;

  ModelHeader header_;
  Placement placement_;
  std::size_t batch_limit_;
  mutable InputHistory history_;
};

/// With a count of threads in place of each 0. Refuses what no provider could take.
Options checked_options(Options options, const ModelHeader& header);

/// Logs where the model runs, and why.
void report_placement(const Backend& backend, const Options& options, bool is_usual);

/// On the provider that the options name. The file is not needed afterwards.
std::unique_ptr<Backend> open_backend(const ModelFile& file, const Options& options,
                                      Backend::Voice voice = Backend::Voice::usual);

/// Whether it is ferry's kernels or ONNX Runtime's own: float32 on this process's threads.
inline bool is_on_cpu(std::string_view provider) {
  return provider == "ferry" || provider == "cpu";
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

}  // namespace ferry
