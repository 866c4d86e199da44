#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "backends/backend.h"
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
  OrtBackend(const ModelFile& file, const Options& options, const LoadedProvider& provider,
             Voice voice);
  ~OrtBackend() override;

  const std::string& provider() const override;
  std::string version() const override;
  bool takes_one_shape() const override;
  std::string memory() const override;
  Tensor to_device(const Tensor& tensor) const override;
  Tensor to_host(const Tensor& tensor) const override;
  Tensors run_on_device(const Tensors& inputs) const override;
  bool is_placement_known() const override { return is_placement_known_; }

 private:
  void open(const ModelFile& file, const Options& options, const LoadedProvider& provider);
  const OrtLibrary& library() const;
  Tensors run_once(const Tensors& inputs, bool releases) const override;
  Tensors run_in_place(const Tensors& inputs, const OrtRunOptions* options) const;
  Tensors with_cache(const Tensors& inputs, const std::function<Tensors()>& run) const;
  Tensor lasting(Tensor on_device) const;
  void write_profile() const;

  Voice voice_;
  const LoadedProvider* provider_ = nullptr;
  bool is_placement_known_ = true;
  std::vector<const char*> output_names_;
  std::filesystem::path profile_path_;
  OutputWriter profile_writer_;
  std::unique_ptr<TemporaryFolder> profile_folder_;
  std::shared_ptr<EngineCache> cache_;
  std::shared_ptr<OrtMemoryInfo> cpu_memory_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<BoundRunner> bound_runner_;
  mutable std::mutex shapes_mutex_;
  mutable std::set<std::vector<Shape>> shapes_met_;
};

}  // namespace ferry
