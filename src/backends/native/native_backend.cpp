#include "backends/native/native_backend.h"

#include <list>
#include <mutex>

#include "cpu/schedule/prepare.h"
#include "cpu/schedule/schedule.h"
#include "ir/onnx/io.h"
#include "ir/ort_format/reader.h"

namespace ferry {
namespace {

std::optional<Declined> check_request(const ModelFile& file, const Options& options) {
  for (const auto& [key, value] : options.provider_options) {
    if (key != backend_option && key != "precision")
      return Declined{fmt::format("only the plugin could have the option {}", key)};
  }
  if (!options.profile.empty()) return Declined{"only ONNX Runtime writes a trace"};
  if (options.inter_op_threads > 1) return Declined{"only ONNX Runtime has inter-op threads"};
  if (!options.device.empty() && options.device != "cpu" && options.device != "0")
    return Declined{fmt::format("it has no device \"{}\"", options.device)};
  if (ir::is_ort_format(file.bytes())) return Declined{"it is in ONNX Runtime's own format"};
  return std::nullopt;
}

cpu::EngineOptions engine_options(const Options& options, bool profiles) {
  cpu::EngineOptions engine{.cpu = allowed_cpu(), .threads = options.threads, .profile = profiles};
  const auto precision = options.provider_options.find("precision");
  if (precision != options.provider_options.end())
    engine.precision = cpu::precision_named(precision->second, engine.cpu);
  return engine;
}

ModelHeader without_optional_inputs(ModelHeader header) {
  header.optional_inputs.clear();
  return header;
}

struct Compiled {
  Compiled(const ModelFile& file, const Options& options, bool profiles = false)
      : engine(engine_options(options, profiles)) {
    ThreadPool pool(options.threads);
    ir::Module module =
        file.path().empty() ? ir::parse_onnx(file.bytes()) : ir::read_onnx(file.path());
    obstacles = cpu::prepare(module, engine.machine(), pool);
    if (obstacles.empty()) schedule.emplace("", std::move(module), engine, pool, obstacles);
  }

  cpu::Engine engine;
  cpu::Obstacles obstacles;  ///< If there are any, it cannot run.
  std::optional<cpu::Schedule> schedule;
};

class NativeBackend final : public Backend {
 public:
  /// Callers beyond the `lanes` share the first one's threads.
  NativeBackend(const ModelHeader& header, std::shared_ptr<const Compiled> compiled, int threads,
                int lanes = 1)
      : Backend(without_optional_inputs(header)), compiled_(std::move(compiled)) {
    while (std::ssize(lanes_) < lanes) lanes_.emplace_back(threads);
  }

  const std::string& provider() const override { return provider_; }

  std::unique_ptr<Backend> in_lanes(int threads, int lanes) const override {
    return std::make_unique<NativeBackend>(header(), compiled_, threads, lanes);
  }

 private:
  struct Lane {
    explicit Lane(int threads) : pool(threads) {}

    ThreadPool pool;
    std::mutex taken;
  };

  Tensors run_once(const Tensors& inputs, bool releases) const override {
    std::unique_lock<std::mutex> turn;
    const auto free = std::ranges::find_if(lanes_, [&](Lane& lane) {
      return (turn = std::unique_lock(lane.taken, std::try_to_lock)).owns_lock();
    });
    Tensors outputs = compiled_->schedule->run(inputs, (turn ? *free : lanes_.front()).pool);
    if (releases) compiled_->schedule->release_idle_memory();
    return outputs;
  }

  std::string provider_ = "ferry";
  std::shared_ptr<const Compiled> compiled_;
  mutable std::list<Lane> lanes_;
};

OrDeclined<std::unique_ptr<Backend>> open(const ModelFile& file, const Options& options) {
  if (const auto declined = check_request(file, options)) return *declined;
  const auto compiled = std::make_shared<Compiled>(file, options);
  if (!compiled->obstacles.empty()) return Declined{compiled->obstacles.text()};
  return std::unique_ptr<Backend>(
      std::make_unique<NativeBackend>(file.header(), compiled, options.threads));
}

}  // namespace

std::string_view wanted_backend(const Options& options) {
  const auto found = options.provider_options.find(backend_option);
  if (found == options.provider_options.end()) return "auto";
  const std::string& word = found->second;
  if (word == "auto" || word == "native" || word == "plugin") return word;
  refuse("the provider option backend is \"{}\"; expected auto, native or plugin", word);
}

OrDeclined<std::unique_ptr<Backend>> open_native_backend(const ModelFile& file,
                                                         const Options& options) {
  // Before version 4, every weight had to be listed as an input.
  if (file.header().ir_version >= 4 && !file.header().optional_inputs.empty())
    return Declined{"its weights are inputs too; `ferry simplify` makes them constants"};
  try {
    return open(file, options);
  } catch (const Error& error) {
    // ONNX Runtime may still find sense in it.
    if (error.kind() == Error::Kind::no_resources) throw;
    return Declined{error.what()};
  }
}

std::unique_ptr<Backend> insist_on_native_backend(const ModelFile& file, const Options& options) {
  return about(file.header().name, [&] {
    OrDeclined<std::unique_ptr<Backend>> backend = open(file, options);
    if (!backend) refuse("it cannot run without ONNX Runtime: {}", backend.declined().reason);
    return *std::move(backend);
  });
}

std::vector<LayerTime> time_native_layers(const ModelFile& file, const Options& options,
                                          const Tensors& inputs, int runs) {
  const Options checked = checked_options(options, file.header());
  const auto compiled = std::make_shared<Compiled>(file, checked, /*profiles=*/true);
  const NativeBackend backend(file.header(), compiled, checked.threads);
  backend.run(inputs);
  const std::vector<cpu::LayerProfile> first = compiled->engine.profile();
  for (int run = 0; run < runs; ++run) backend.run(inputs);
  std::vector<LayerTime> layers;
  for (const cpu::LayerProfile& layer : compiled->engine.profile()) {
    const cpu::LayerProfile& before = first.at(layers.size());
    const double calls = static_cast<double>(layer.calls - before.calls) / runs;
    layers.push_back({layer.name, layer.op, backend.provider(), layer.kernel,
                      (layer.microseconds - before.microseconds) / runs, layer.flops * calls,
                      layer.executed_flops * calls, layer.bytes * calls, layer.arithmetic});
  }
  return layers;
}

}  // namespace ferry
