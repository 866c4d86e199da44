// TensorRT compiles a model into an engine, for a range of input sizes and one kind of GPU.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/ort/old_releases.h"
#include "backends/ort/ort.h"
#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/providers/nvidia.h"
#include "backends/ort/providers/tuning.h"
#include "base/error.h"
#include "base/log.h"
#include "image/preprocess.h"
#include "os/paths.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

constexpr const char* cache_layout = "tensorrt-1";  // The number is the format's version.
constexpr int usual_largest_batch = 8;
constexpr std::array profile_keys = {"trt_profile_min_shapes", "trt_profile_opt_shapes",
                                     "trt_profile_max_shapes"};

void choose_precision(ProviderSetup& setup, const Version& tensorrt) {
  ProviderSettings& settings = setup.settings;
  const bool is_quantized = setup.header.operators.contains("DequantizeLinear");
  const auto table = settings.find("trt_int8_calibration_table_name");
  if (table != settings.end()) {
    if (is_quantized) refuse("the model has its own scales; leave out {}", table->first);
    // ORT would look for it in the cache's folder.
    table->second = absolute_path(table->second).string();
  }
  const bool asks_int8 = is_on(settings, "trt_int8_enable");
  if (tensorrt.major >= 11 && (asks_int8 || is_on(settings, "trt_fp16_enable"))) {
    log::warning("TensorRT 11 takes its precision from the model's types, and ignores the options");
  }
  if (is_quantized || table != settings.end()) {
    settings.emplace("trt_int8_enable", "1");
  } else if (asks_int8) {
    refuse(
        "int8 needs scales, and the model has none; run `ferry quantize` on it, or give "
        "trt_int8_calibration_table_name");
  }
}

/// The size of every axis but the first, where the options, the recipe or the model give it.
Shape known_sizes(const ProviderSetup& setup, const TensorInfo& input) {
  Shape given;
  if (const auto entry = setup.options.largest_shapes.find(input.name);
      entry != setup.options.largest_shapes.end()) {
    given = entry->second;
    if (given.size() != input.shape->size()) {
      refuse("the largest shape of input \"{}\" has {} axes, and the input takes {}", input.name,
             given.size(), describe(input));
    }
  } else if (const auto recipe = image_recipe(setup.header, setup.options)) {
    const Shape wide = preprocessed_shape(1024, 768, *recipe);
    if (wide == preprocessed_shape(500, 700, *recipe)) given = wide;
    if (!given.empty()) given.front() = -1;
  }
  Shape sizes = *input.shape;
  for (std::size_t i = 0; i < sizes.size() && given.size() == sizes.size(); ++i) {
    if (sizes[i] < 0) sizes[i] = given[i];
  }
  return sizes;
}

/// Without a profile, ORT builds an engine for the first sizes that it meets, and again for larger.
ProviderSettings work_out_profile(const ProviderSetup& setup) {
  const int batch = setup.options.largest_batch;
  ProviderSettings profile;
  for (const TensorInfo& input : setup.header.inputs) {
    if (input.shape && std::ranges::count(*input.shape, -1) == 0) continue;
    if (!input.shape || input.name.find_first_of(":,") != std::string::npos) return {};
    Shape most = known_sizes(setup, input);
    Shape best = most;
    if (most.front() < 0) {
      most.front() = batch > 0 ? batch : usual_largest_batch;
      best.front() = std::max(batch, 1);
    }
    if (std::ranges::count(most, -1) > 0) return {};
    // A sequence may be of any length, but an image of one pixel gets through few networks.
    Shape least = most;
    for (std::size_t i = 0; i < least.size(); ++i) {
      if ((*input.shape)[i] < 0 && (i == 0 || least.size() < 4)) least[i] = 1;
    }
    for (std::size_t i = 0; const Shape& shape : {least, best, most}) {
      std::string& list = profile[profile_keys.at(i++)];
      list += fmt::format("{}{}:{}", list.empty() ? "" : ",", input.name, fmt::join(shape, "x"));
    }
  }
  return profile;
}

/// Everything that a cached engine depends on, except the settings.
std::string engine_key(const ProviderSetup& setup, const Version& tensorrt) {
  const NvidiaDriver driver = ask_driver(LibrarySearch().find(nvidia_library("cuda")));
  const int device = setup.memory->device;
  if (driver.gpus.empty()) refuse("{}", driver.obstacle());
  if (device >= std::ssize(driver.gpus)) {
    refuse("there is no GPU {}; the last is {}", device, driver.gpus.size() - 1);
  }
  const Gpu& gpu = driver.gpus[device];
  return fmt::format("{} {} {} {} {} {}", setup.model_digest(), setup.loaded.ort.version,
                     to_string(tensorrt),
                     to_string(ask_version(library_named(setup.loaded, "cudart"))), gpu.name,
                     to_string(gpu.capability));
}

void use_cache(ProviderSetup& setup, const Version& tensorrt) {
  ProviderSettings& settings = setup.settings;
  if (!is_on(settings, "trt_engine_cache_enable", true)) return;
  const auto chosen = settings.extract("trt_engine_cache_path");
  const std::filesystem::path root = chosen ? std::filesystem::path(chosen.mapped()) : cache_root();
  const std::string key = engine_key(setup, tensorrt);
  try {
    setup.cache =
        std::make_shared<EngineCache>(root / cache_layout, key, fmt::format("{}", settings));
  } catch (const Error& error) {
    if (chosen) throw;
    settings.erase("trt_engine_cache_enable");
    return log::warning(fmt::format(
        "{}; the engine is built anew each time, unless you set FERRY_CACHE_DIR", error.what()));
  }
  settings["trt_engine_cache_enable"] = "1";
  settings["trt_engine_cache_path"] = setup.cache->engine_folder().string();
  settings.emplace("trt_timing_cache_enable", "1");
  if (ort_has(setup.loaded.ort, OrtFeature::timing_cache_path))
    settings.emplace("trt_timing_cache_path", setup.cache->timing_folder().string());
  if (setup.cache->is_empty())
    log::note("building a TensorRT engine, which can take minutes, once");
}

}  // namespace

void tune_tensorrt(ProviderSetup& setup) {
  ProviderSettings& settings = setup.settings;
  tune_cuda(setup);
  setup.settings_behind = settings;
  std::erase_if(setup.settings_behind, [](auto& entry) { return entry.first.starts_with("trt_"); });
  std::erase_if(settings, [](auto& entry) {
    return !entry.first.starts_with("trt_") && entry.first != "device_id";
  });

  const Version tensorrt = ask_version(library_named(setup.loaded, "nvinfer"));
  spell_out_size(settings, "trt_max_workspace_size");
  choose_precision(setup, tensorrt);
  const auto given =
      std::ranges::count_if(profile_keys, [&](auto key) { return settings.contains(key); });
  if (given % 3 != 0) refuse("give all of {}, or none", fmt::join(profile_keys, ", "));
  if (given == 0) settings.merge(work_out_profile(setup));
  use_cache(setup, tensorrt);

  setup.recover = [&setup, is_our_profile = given == 0](std::string_view error) {
    const auto says = [&](const char* words) {
      return error.find(words) != std::string_view::npos;
    };
    if (says("deserialize") && setup.cache && !setup.cache->is_empty()) {
      setup.cache->discard();
      return true;
    }
    // Where TensorRT gets only parts of a model, it wants a profile for the values between them.
    if (!says("profile") || !is_our_profile) return false;
    std::size_t erased = 0;
    for (const char* key : profile_keys) erased += setup.settings.erase(key);
    return erased > 0;
  };
}

}  // namespace ferry
