#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/ort/input_history.h"
#include "ferry/model.h"
#include "model_file/header.h"
#include "model_file/model_file.h"
#include "os/temporary_folder.h"

struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtMemoryInfo;

namespace ferry {

class BoundRunner;
class EngineCache;
struct LoadedProvider;
struct OrtLibrary;

/// A model that ONNX Runtime has opened on one provider: tensors in, tensors out.
class Session {
 public:
  /// A quiet one leaves it to the caller to tell the user of its placement.
  enum class Voice { usual, quiet };

  Session(const ModelFile& file, Options options, Voice voice = Voice::usual);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const ModelHeader& header() const { return header_; }
  const std::string& provider() const;
  const Placement& placement() const { return placement_; }
  const OrtLibrary& library() const;

  /// Whether every run must have the shapes of the first, as one CUDA graph makes it.
  bool takes_one_shape() const;

  /// Safe from many threads. The memory of an unusually large run goes back to the system.
  Tensors run(const Tensors& inputs) const;

  /// The same, and gives back all the memory that no run is using.
  Tensors run_and_release(const Tensors& inputs) const;

 private:
  void open_on_best_provider(const ModelFile& file, const Options& options);
  void open(const ModelFile& file, const Options& options, const LoadedProvider& provider);
  void create(const ModelFile& file, Bytes replacement, const OrtSessionOptions* settings);
  void check_strictly() const;
  void report(const Options& options) const;
  Tensors run(const Tensors& inputs, bool releases) const;
  Tensors run_once(const Tensors& inputs, bool releases) const;
  Tensors run_in_place(const Tensors& inputs, const OrtRunOptions* options) const;
  void write_profile() const;

  ModelHeader header_;
  Voice voice_;
  std::size_t batch_limit_;
  const LoadedProvider* provider_ = nullptr;
  Placement placement_;
  bool is_placement_known_ = true;
  std::vector<const char*> output_names_;
  std::filesystem::path profile_path_;
  OutputWriter profile_writer_;
  std::unique_ptr<TemporaryFolder> profile_folder_;
  std::shared_ptr<EngineCache> cache_;
  std::shared_ptr<OrtMemoryInfo> cpu_memory_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<BoundRunner> bound_runner_;
  mutable InputHistory history_;
};

}  // namespace ferry
