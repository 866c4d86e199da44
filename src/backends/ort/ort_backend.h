#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/ort/input_history.h"
#include "os/temporary_folder.h"

struct OrtRunOptions;
struct OrtSession;

struct OrtMemoryInfo;

namespace ferry {

class BoundRunner;
class EngineCache;
struct LoadedProvider;
struct OrtLibrary;

/// A session of ONNX Runtime's.
class OrtBackend final : public Backend {
 public:
  OrtBackend(const ModelFile& file, Options options, Voice voice);
  ~OrtBackend() override;

  const ModelHeader& header() const override { return header_; }
  const std::string& provider() const override;
  const Placement& placement() const override { return placement_; }
  const std::string& version() const override;
  bool takes_one_shape() const override;
  Tensors run(const Tensors& inputs) const override;
  Tensors run_and_release(const Tensors& inputs) const override;

 private:
  void open_on_best_provider(const ModelFile& file, const Options& options);
  void open(const ModelFile& file, const Options& options, const LoadedProvider& provider);
  const OrtLibrary& library() const;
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
