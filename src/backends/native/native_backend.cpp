#include "backends/native/native_backend.h"

#include <fmt/ranges.h>

#include "backends/native/prepare.h"
#include "backends/native/schedule.h"
#include "ir/onnx/io.h"
#include "ir/ort_format/reader.h"
#include "model_file/input_check.h"
#include "os/cpus.h"
#include "os/service.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

void refuse_any(const auto& obstacles) {
  if (!obstacles.empty())
    fail("the native provider cannot run it, so use ferry: {}", fmt::join(obstacles, "; "));
}

int thread_count(const Options& options) {
  if (options.threads < 0 || options.threads > 1024)
    refuse("threads is {}, expected 1 to 1024, or 0 for one on each CPU", options.threads);
  return options.threads > 0 ? options.threads : default_threads();
}

ir::Module read_prepared(const ModelFile& file, ThreadPool& pool) {
  if (ir::is_ort_format(file.bytes())) refuse_any(std::array{"it is in ONNX Runtime's own format"});
  ir::Module module =
      file.path().empty() ? ir::parse_onnx(file.bytes()) : ir::read_onnx(file.path());
  refuse_any(native::prepare(module, cpu::Machine(allowed_cpu()), pool));
  return module;
}

class NativeBackend final : public Backend {
 public:
  NativeBackend(const ModelFile& file, const Options& options)
      : header_(file.header()),
        batch_limit_(ultralytics_batch_limit(header_)),
        pool_(thread_count(options)),
        schedule_(read_prepared(file, pool_), {.cpu = allowed_cpu(), .threads = pool_.threads()},
                  pool_) {
    refuse_any(schedule_.obstacles());
  }

  const ModelHeader& header() const override { return header_; }
  const std::string& provider() const override { return provider_; }
  const Placement& placement() const override { return placement_; }
  const std::string& version() const override { return version_; }
  bool takes_one_shape() const override { return false; }

  Tensors run(const Tensors& inputs) const override {
    return about(header_.name, [&] {
      check_inputs(header_, inputs);
      return run_within_batch_limit(inputs, batch_limit_,
                                    [&](const Tensors& rows) { return schedule_.run(rows); });
    });
  }

  Tensors run_and_release(const Tensors& inputs) const override {
    Tensors outputs = run(inputs);
    schedule_.release_idle_memory();
    return_free_memory();
    return outputs;
  }

 private:
  ModelHeader header_;
  std::string provider_{native_provider};
  std::string version_;
  Placement placement_{"it was asked for"};
  std::size_t batch_limit_;
  ThreadPool pool_;
  native::Schedule schedule_;
};

}  // namespace

std::unique_ptr<Backend> open_native_backend(const ModelFile& file, const Options& options) {
  if (!options.provider_options.empty() || !options.profile.empty() ||
      !(options.device.empty() || options.device == "cpu")) {
    refuse("the native provider takes no options, device or profile");
  }
  return about(file.header().name, [&] { return std::make_unique<NativeBackend>(file, options); });
}

}  // namespace ferry
