#include "backends/rknn/rknn_backend.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/rknn/runtime.h"
#include "base/error.h"
#include "model_file/rknn_file.h"
#include "os/platform.h"
#include "os/shared_library.h"

namespace ferry {
namespace {

using namespace rknn;  // NOLINT(google-build-using-namespace)

Runtime load_runtime() try {
  const std::string chosen = variable("FERRY_RKNN_LIBRARY");
  const std::string library = chosen.empty() ? "librknnrt.so" : chosen;
  const auto take = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(load_symbol(library, name));
    if (function == nullptr) refuse("{}: has no {}", library, name);
  };
  Runtime runtime{};
  take(runtime.init, "rknn_init");
  take(runtime.destroy, "rknn_destroy");
  take(runtime.query, "rknn_query");
  take(runtime.set_core_mask, "rknn_set_core_mask");
  take(runtime.inputs_set, "rknn_inputs_set");
  take(runtime.run, "rknn_run");
  take(runtime.outputs_get, "rknn_outputs_get");
  take(runtime.outputs_release, "rknn_outputs_release");
  return runtime;
} catch (const Error& error) {
  refuse(
      "{}; a .rknn file runs only on a Rockchip board, with Rockchip's librknnrt.so in /usr/lib or "
      "in FERRY_RKNN_LIBRARY",
      error.what());
}

Type type_for(const TensorInfo& info) {
  switch (info.type) {
    case ElementType::float32: return Type::float32;
    case ElementType::int8: return Type::int8;
    case ElementType::uint8: return Type::uint8;
    case ElementType::int32: return Type::int32;
    case ElementType::int64: return Type::int64;
    default: refuse("\"{}\" is {}, which librknnrt does not take", info.name, describe(info));
  }
}

/// The runtime converts an image's type, but takes it only with its channels last.
Tensor with_channels_last(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  Tensor moved(tensor.type(), {shape[0], shape[2], shape[3], shape[1]});
  const auto move = [&]<std::size_t Size>() {
    const auto* from = static_cast<const std::array<char, Size>*>(tensor.data());
    auto* to = static_cast<std::array<char, Size>*>(moved.data());
    const std::int64_t channels = shape[1], pixels = shape[2] * shape[3];
    for (std::int64_t image = 0; image < shape[0]; ++image, from += channels * pixels) {
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (std::int64_t channel = 0; channel < channels; ++channel)
          *to++ = from[channel * pixels + pixel];
      }
    }
  };
  const std::size_t size = tensor.byte_size() / tensor.size();
  size == 1 ? move.operator()<1>() : size == 4 ? move.operator()<4>() : move.operator()<8>();
  return moved;
}

void check(int status, const char* doing) {
  if (status != 0) fail("librknnrt failed to {}, with error {}", doing, status);
}

class RknnBackend final : public Backend {
 public:
  RknnBackend(const ModelFile& file, const std::string& core_mask)
      : Backend(file.header()), runtime_(load_runtime()) {
    explain_start(runtime_.init(&context_, file.bytes().data(), file.bytes().size(), 0, nullptr));
    owner_.reset(&context_,
                 [destroy = runtime_.destroy](const Context* context) { destroy(*context); });
    if (!core_mask.empty()) {
      if (core_mask.size() != 1 || core_mask.find_first_not_of("012347") != std::string::npos)
        refuse("core_mask is \"{}\"; expected 1, 2 or 4 for one core, 3 for two, 7 for all, or 0",
               core_mask);
      check(runtime_.set_core_mask(context_, core_mask[0] - '0'), "choose its cores");
    }
    Counts counts{};
    check(runtime_.query(context_, Query::counts, &counts, sizeof counts), "describe the model");
    inputs_ = pair_up(Query::input, counts.inputs, header().inputs);
    outputs_ = pair_up(Query::output, counts.outputs, header().outputs);
  }

  const std::string& provider() const override { return name_; }

 private:
  struct End {
    Port port;
    const TensorInfo* info;
  };

  void explain_start(int status) const {
    if (status == 0) return;
    const std::string& soc = header().metadata.at(soc_key);
    if (status == no_device)
      refuse("the NPU is not available; load its driver, and let this user open /dev/dri");
    if (status == old_driver)
      refuse("the NPU's driver is too old for this librknnrt; update the board's kernel");
    refuse("it is compiled for the {}, and {}; convert it with the board's --soc{}", soc,
           status == other_chip ? "this board has another chip"
                                : fmt::format("librknnrt refuses it here, with error {}", status),
           status == other_chip ? "" : ", and use the librknnrt of the toolkit's version");
  }

  std::vector<End> pair_up(Query query, std::uint32_t count,
                           const std::vector<TensorInfo>& infos) const {
    if (count != infos.size())
      fail("librknnrt finds {} inputs or outputs, expected {}", count, infos.size());
    std::vector<End> ends;
    for (std::uint32_t index = 0; index < count; ++index) {
      Port port{.index = index};
      check(runtime_.query(context_, query, &port, sizeof port), "describe the model");
      port.name.back() = '\0';
      const auto info = std::ranges::find(infos, port.name.data(), &TensorInfo::name);
      // It converts any input, and an output only to float.
      const bool fits = info != infos.end() &&
                        port.elements == detail::element_count(*info->shape, 8) &&
                        (query == Query::input ||
                         (port.layout != Layout::nhwc &&
                          (type_for(*info) == Type::float32 || type_for(*info) == port.type)));
      if (!fits)
        fail("librknnrt's \"{}\" is not as the model's description has it", port.name.data());
      ends.push_back({port, &*info});
    }
    return ends;
  }

  Tensors run_once(const Tensors& given, bool /*releases*/) const override {
    std::vector<Tensor> kept;
    std::vector<Input> inputs;
    for (const auto& [port, info] : inputs_) {
      const Tensor& own = given.at(info->name);
      const Tensor& sent = kept.emplace_back(
          port.layout == Layout::nhwc && own.shape().size() == 4 ? with_channels_last(own) : own);
      inputs.push_back({port.index, sent.data(), static_cast<std::uint32_t>(sent.byte_size()),
                        false, type_for(*info), port.layout});
    }
    Tensors results;
    std::vector<Output> outputs;
    for (const auto& [port, info] : outputs_) {
      Tensor& result = results[info->name] = Tensor(info->type, *info->shape);
      outputs.push_back({info->type == ElementType::float32, true, port.index, result.data(),
                         static_cast<std::uint32_t>(result.byte_size())});
    }
    const std::scoped_lock turn(turn_);
    check(runtime_.inputs_set(context_, inputs.size(), inputs.data()), "take the inputs");
    check(runtime_.run(context_, nullptr), "run it");
    check(runtime_.outputs_get(context_, outputs.size(), outputs.data(), nullptr),
          "give the outputs");
    runtime_.outputs_release(context_, outputs.size(), outputs.data());
    return results;
  }

  const std::string name_ = "rknn";
  const Runtime runtime_;
  Context context_ = 0;
  std::shared_ptr<Context> owner_;
  std::vector<End> inputs_, outputs_;
  mutable std::mutex turn_;
};

}  // namespace

std::unique_ptr<Backend> open_rknn_backend(const ModelFile& file, const Options& options) {
  return about(file.header().name, [&] {
    if (options.provider != "auto" && options.provider != "rknn")
      refuse("a .rknn file runs only on the rknn provider; for {}, give the ONNX model",
             options.provider);
    auto settings = options.provider_options;
    const auto mask = settings.extract("core_mask");
    if (!settings.empty())
      refuse("the rknn provider has no option \"{}\"; it has core_mask", settings.begin()->first);
    if (!options.device.empty() && options.device != "npu" && options.device != "0")
      refuse("the rknn provider has no device {}; choose its cores with core_mask", options.device);
    auto backend = std::make_unique<RknnBackend>(file, mask ? mask.mapped() : "");
    backend->set_reason("it is a .rknn file");
    return backend;
  });
}

}  // namespace ferry
