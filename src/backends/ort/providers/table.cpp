#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <sstream>

#include "backends/ort/old_releases.h"
#include "backends/ort/ort.h"
#include "backends/ort/providers.h"
#include "backends/ort/providers/discovery.h"
#include "backends/ort/providers/setup.h"
#include "backends/ort/providers/tuning.h"
#include "base/error.h"
#include "os/file.h"
#include "os/paths.h"
#include "os/shared_library.h"
#include "os/system.h"

namespace ferry {
namespace {

std::vector<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// For a provider whose options are a struct with functions of its own in ORT's API.
template <typename Struct, auto Create, auto Update, auto Append, auto Release>
void append_with_struct(const OrtLibrary& ort, OrtSessionOptions* session,
                        const ProviderSettings& settings) {
  Struct* options = nullptr;
  ort.check((ort.api.*Create)(&options));
  const OrtPointer<Struct> owner(options, ort.api.*Release);
  const KeysAndValues pairs(settings);
  ort.check((ort.api.*Update)(options, pairs.keys.data(), pairs.values.data(), settings.size()));
  ort.check((ort.api.*Append)(session, options));
}

void append_by_name(const char* name, const OrtLibrary& ort, OrtSessionOptions* session,
                    const ProviderSettings& settings) {
  const KeysAndValues pairs(settings);
  ort.check(ort->SessionOptionsAppendExecutionProvider(session, name, pairs.keys.data(),
                                                       pairs.values.data(), settings.size()));
}

void append_openvino(const OrtLibrary& ort, OrtSessionOptions* session,
                     const ProviderSettings& settings) {
  if (!ort_has(ort, OrtFeature::openvino_options_by_key))
    return append_by_name("OpenVINO", ort, session, settings);
  const KeysAndValues pairs(settings);
  ort.check(ort->SessionOptionsAppendExecutionProvider_OpenVINO_V2(
      session, pairs.keys.data(), pairs.values.data(), settings.size()));
}

/// For a provider that is no part of ORT's API, and that a build with it exports a function for.
template <typename... Arguments>
void append_by_export(const char* function, const OrtLibrary& ort, OrtSessionOptions* session,
                      Arguments... arguments) {
  void* append = load_symbol(ort.path, function);
  if (append == nullptr) refuse("{} has no {}", ort.path.string(), function);
  ort.check(reinterpret_cast<OrtStatus* (*)(OrtSessionOptions*, Arguments...)>(append)(
      session, arguments...));
}

void append_directml(const OrtLibrary& ort, OrtSessionOptions* session,
                     const ProviderSettings& settings) {
  load_library(ort.path.parent_path() / "DirectML.dll");  // Before System32's older one is found.
  // It takes neither of the two.
  ort.check(ort->DisableMemPattern(session));
  ort.check(ort->SetSessionExecutionMode(session, ORT_SEQUENTIAL));
  const int device = settings.contains("device_id") ? std::stoi(settings.at("device_id")) : 0;
  try {
    append_by_export("OrtSessionOptionsAppendExecutionProvider_DML", ort, session, device);
  } catch (const Error& error) {
    // All that it says is a line of its source, and one of DXGI's numbers.
    if (std::string_view(error.what()).find(" 887A000") == std::string_view::npos) throw;
    refuse("there is no GPU {} with DirectX 12; choose another with --device, or update the driver",
           device);
  }
}

constexpr const char* cuda_options =
    "gpu_mem_limit arena_extend_strategy cudnn_conv_algo_search cudnn_conv_use_max_workspace "
    "cudnn_conv1d_pad_to_nc1d use_tf32 prefer_nhwc enable_cuda_graph do_copy_in_default_stream "
    "use_ep_level_unified_stream fuse_conv_bias sdpa_kernel enable_skip_layer_norm_strict_mode "
    "tunable_op_enable tunable_op_tuning_enable tunable_op_max_tuning_duration_ms device_id";

constexpr const char* tensorrt_options =
    "trt_fp16_enable trt_bf16_enable trt_int8_enable trt_int8_calibration_table_name "
    "trt_int8_use_native_calibration_table trt_max_workspace_size trt_profile_min_shapes "
    "trt_profile_opt_shapes trt_profile_max_shapes trt_engine_cache_enable trt_engine_cache_path "
    "trt_engine_cache_prefix trt_timing_cache_enable trt_timing_cache_path trt_force_timing_cache "
    "trt_builder_optimization_level trt_build_heuristics_enable trt_sparsity_enable "
    "trt_tactic_sources trt_auxiliary_streams trt_cuda_graph_enable trt_dla_enable trt_dla_core "
    "trt_layer_norm_fp32_fallback trt_context_memory_sharing_enable trt_engine_hw_compatible "
    "trt_extra_plugin_lib_paths trt_op_types_to_exclude trt_min_subgraph_size "
    "trt_max_partition_iterations trt_force_sequential_engine_build trt_preview_features "
    "trt_detailed_build_log trt_dump_subgraphs";

std::vector<Provider> make_table() {
  return {
      {.name = "cuda",
       .ort_name = "CUDAExecutionProvider",
       .hardware = "gpu",
       .is_automatic = true,
       .library = library_file("onnxruntime_providers_cuda"),
       .how_to_get = "install onnxruntime-gpu, as `ferry doctor --plan cuda` says",
       .needs_nvidia = true,
       .options = words(cuda_options),
       .tune = tune_cuda,
       .append = append_with_struct<OrtCUDAProviderOptionsV2, &OrtApi::CreateCUDAProviderOptions,
                                    &OrtApi::UpdateCUDAProviderOptions,
                                    &OrtApi::SessionOptionsAppendExecutionProvider_CUDA_V2,
                                    &OrtApi::ReleaseCUDAProviderOptions>},
      {.name = "tensorrt",
       .ort_name = "TensorrtExecutionProvider",
       .hardware = "gpu",
       .library = library_file("onnxruntime_providers_tensorrt"),
       .how_to_get = "install onnxruntime-gpu, as `ferry doctor --plan tensorrt` says",
       .rewrites_off = {"WeightBiasQuantization"},  // It takes a float bias, and no int32.
       .needs_nvidia = true,
       .behind = "cuda",
       .options = words(fmt::format("{} {}", tensorrt_options, cuda_options)),
       .tune = tune_tensorrt,
       .append =
           append_with_struct<OrtTensorRTProviderOptionsV2, &OrtApi::CreateTensorRTProviderOptions,
                              &OrtApi::UpdateTensorRTProviderOptions,
                              &OrtApi::SessionOptionsAppendExecutionProvider_TensorRT_V2,
                              &OrtApi::ReleaseTensorRTProviderOptions>},
      {.name = "webgpu",
       .ort_name = "WebGpuExecutionProvider",
       .hardware = "gpu",
       .is_automatic = true,
       .plugin_package = "onnxruntime_ep_webgpu",
       .how_to_get = "run `pip install onnxruntime-ep-webgpu`",
       .runs_one_at_a_time = true,
       .check_machine = check_webgpu_adapter,
       .options = words("adapterIndex powerPreference dawnBackendType preferredLayout enableInt64 "
                        "enableGraphCapture enableMatmulFp32Accumulation forceCpuNodeNames "
                        "validationMode storageBufferCacheMode maxStorageBufferBindingSize"),
       .tune = tune_webgpu},
      {.name = "directml",
       .ort_name = "DmlExecutionProvider",
       .hardware = "gpu",
       .library = "DirectML.dll",
       .how_to_get = "on Windows, run `pip install onnxruntime-directml`",
       .runs_one_at_a_time = true,
       .options = words("device_id"),
       .tune = tune_directml,
       .append = append_directml},
      {.name = "openvino",
       .ort_name = "OpenVINOExecutionProvider",
       .plugin_package = "onnxruntime_ep_openvino",
       .library = library_file("onnxruntime_providers_openvino"),
       .how_to_get = "run `pip install onnxruntime-ep-openvino`",
       .options = words("device_type cache_dir load_config precision num_of_threads num_streams "
                        "model_priority reshape_input layout disable_dynamic_shapes "
                        "enable_qdq_optimizer enable_opencl_throttling"),
       .tune = tune_openvino,
       .append = append_openvino},
      {.name = "qnn",
       .ort_name = "QNNExecutionProvider",
       .plugin_package = "onnxruntime_qnn",
       .library = library_file("onnxruntime_providers_qnn"),
       .how_to_get = "install onnxruntime-qnn, or build ONNX Runtime with --use_qnn",
       .options = words("backend_type backend_path htp_performance_mode htp_arch soc_model "
                        "htp_graph_finalization_optimization_mode enable_htp_fp16_precision "
                        "offload_graph_io_quantization vtcm_mb rpc_control_latency "
                        "qnn_context_priority profiling_level profiling_file_path device_id "
                        "context_cache"),
       .tune = tune_qnn,
       .append = [](auto& ort, auto* session,
                    auto& settings) { append_by_name("QNN", ort, session, settings); }},
      {.name = "cann",
       .ort_name = "CANNExecutionProvider",
       .hardware = "npu",
       .library = library_file("onnxruntime_providers_cann"),
       .how_to_get = "install onnxruntime-cann, or build ONNX Runtime with --use_cann",
       .options = words("npu_mem_limit arena_extend_strategy enable_cann_graph precision_mode "
                        "op_select_impl_mode optypelist_for_implmode dump_graphs device_id"),
       .tune = tune_cann,
       .append = append_with_struct<OrtCANNProviderOptions, &OrtApi::CreateCANNProviderOptions,
                                    &OrtApi::UpdateCANNProviderOptions,
                                    &OrtApi::SessionOptionsAppendExecutionProvider_CANN,
                                    &OrtApi::ReleaseCANNProviderOptions>},
      {.name = "rknpu",
       .ort_name = "RknpuExecutionProvider",
       .hardware = "npu",
       .how_to_get = "set FERRY_ORT_LIBRARY to an ONNX Runtime built with --use_rknpu",
       .options = words(""),
       .append =
           [](auto& ort, auto* session, auto&) {
             append_by_export("OrtSessionOptionsAppendExecutionProvider_Rknpu", ort, session);
           }},
      {.name = "vsinpu",
       .ort_name = "VSINPUExecutionProvider",
       .hardware = "npu",
       .how_to_get = "set FERRY_ORT_LIBRARY to an ONNX Runtime built with --use_vsinpu",
       .options = words(""),
       .append =
           [](auto& ort, auto* session, auto&) {
             append_by_export("OrtSessionOptionsAppendExecutionProvider_VSINPU", ort, session);
           }},
      {.name = "dnnl",
       .ort_name = "DnnlExecutionProvider",
       .hardware = "cpu",
       .library = library_file("onnxruntime_providers_dnnl"),
       .how_to_get = "set FERRY_ORT_LIBRARY to an ONNX Runtime built with --use_dnnl",
       .options = words("use_arena"),
       .append = append_with_struct<OrtDnnlProviderOptions, &OrtApi::CreateDnnlProviderOptions,
                                    &OrtApi::UpdateDnnlProviderOptions,
                                    &OrtApi::SessionOptionsAppendExecutionProvider_Dnnl,
                                    &OrtApi::ReleaseDnnlProviderOptions>},
      {.name = "xnnpack",
       .ort_name = "XnnpackExecutionProvider",
       .hardware = "cpu",
       .how_to_get = "set FERRY_ORT_LIBRARY to an ONNX Runtime built with --use_xnnpack",
       .options = words("intra_op_num_threads"),
       .tune = tune_xnnpack,
       .append = [](auto& ort, auto* session,
                    auto& settings) { append_by_name("XNNPACK", ort, session, settings); }},
      {.name = "ferry",
       .ort_name = plugin_name,
       .hardware = "cpu",
       .is_automatic = true,
       .plugin = plugin_path(),
       .tune = tune_ferry,
       .explains_itself = true},
      // ONNX Runtime adds its CPU provider to every session.
      {.name = "cpu",
       .ort_name = "CPUExecutionProvider",
       .hardware = "cpu",
       .is_automatic = true,
       .options = words("")},
  };
}

const Provider& plugin_provider(std::string_view name, const std::filesystem::path& library) {
  static auto& plugins = *new std::map<std::string, Provider>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Provider provider{.name = std::string(name), .plugin = absolute_path(library)};
  return plugins.try_emplace(provider.name + '\n' + provider.plugin.string(), provider)
      .first->second;
}

}  // namespace

std::span<const Provider> all_providers() {
  static const auto& table = *new std::vector(make_table());
  return table;
}

const Provider& provider_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Provider& provider : all_providers()) {
    if (provider.name == name) return provider;
    names.push_back(provider.name);
  }
  if (name.find_first_of("/\\") != std::string_view::npos ||
      name.find(".so") != std::string_view::npos || name.ends_with(".dll")) {
    return plugin_provider(name, name);
  }
  for (const auto& [package, library] : find_plugin_packages()) {
    if (package == name) return plugin_provider(name, library);
    if (std::ranges::count(names, package) == 0) names.push_back(package);
  }
  refuse("there is no provider \"{}\"; choose one of auto, {}, or give a plugin library's path",
         name, fmt::join(names, ", "));
}

std::filesystem::path plugin_path() { return library_folder() / library_file("ferry_cpu"); }

}  // namespace ferry
