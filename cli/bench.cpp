#include "bench/bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "base/text.h"
#include "flags.h"
#include "json.h"
#include "os/progress.h"
#include "tasks/model_recipe.h"
#ifndef FERRY_RUNTIME_ONLY
#include "data/data.h"
#include "model_file/model_file.h"
#endif

namespace ferry::cli {
namespace {

struct Arguments {
  std::string model;
  BenchSettings settings;
  double seconds = 0;
  std::string recipe;
  bool json = false;
};

double mebibytes(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }
double figure(double value) { return rounded(value, 5); }

Json to_json(const LayerTime& layer, const Limit& limit) {
  const bool has_limit = limit.microseconds > 0 && layer.microseconds > 0;
  return {{"name", layer.name},
          {"op", layer.op},
          {"provider", layer.provider},
          {"kernel", layer.kernel},
          {"microseconds", figure(layer.microseconds)},
          {"flops", std::round(layer.flops)},
          {"executed_flops", std::round(layer.executed_flops)},
          {"bytes", std::round(layer.bytes)},
          {"bound", has_limit ? Json(limit.bound) : Json()},
          {"of_peak", has_limit ? Json(figure(limit.microseconds / layer.microseconds)) : Json()}};
}

Json to_json(const Candidate& candidate) {
  const Latency& latency = candidate.latency;
  Json json = {{"provider", candidate.provider},
               {"onnxruntime", candidate.onnxruntime},
               {"cpu_nodes", candidate.cpu_nodes},
               {"threads", candidate.threads},
               {"batch", candidate.batch},
               {"rank", candidate.rank},
               {"inputs", candidate.inputs},
               {"load_ms", figure(candidate.footprint.load_ms)},
               {"first_run_ms", figure(candidate.footprint.first_run_ms)},
               {"peak_memory_mib", figure(mebibytes(candidate.footprint.peak_memory_bytes))},
               {"runs", latency.runs},
               {"mean_ms", figure(latency.mean)},
               {"p50_ms", figure(latency.p50)},
               {"p90_ms", figure(latency.p90)},
               {"p99_ms", figure(latency.p99)},
               {"throughput", figure(candidate.throughput)},
               {"speedup", candidate.speedup ? Json(figure(*candidate.speedup)) : Json()},
               {"snr_db", figure(candidate.error.snr_db)},
               {"largest_error", figure(candidate.error.largest)}};
  const std::optional<double> ipc = candidate.footprint.instructions_per_cycle;
  json["instructions_per_cycle"] = ipc ? Json(figure(*ipc)) : Json();
  for (const LayerTime& layer : candidate.layers) {
    json["layers"].push_back(to_json(layer, limit_of(layer, candidate.peaks)));
  }
  for (const auto& [arithmetic, rate] : candidate.peaks.operations) {
    json["peaks"]["operations_per_second"][arithmetic] = figure(rate * 1e6);
  }
  for (const auto& [bytes, rate] : candidate.peaks.bytes) {
    json["peaks"]["bytes_per_second"][std::to_string(bytes)] = figure(rate * 1e6);
  }
  return json;
}

void print_json(const BenchReport& report) {
  Json json = {{"model", report.model}, {"onnxruntime", report.onnxruntime}, {"cpus", report.cpus}};
  json["exact_int8_mode"] = report.exact_int8_mode;
  for (const Candidate& candidate : report.candidates)
    json["results"].push_back(to_json(candidate));
  json["unavailable"] = report.unavailable;
  if (const auto& images = report.images) {
    json["pictures"] = {{"count", images->decode.runs},
                        {"decode_ms", figure(images->decode.mean)},
                        {"preprocess_ms", figure(images->preprocess.mean)}};
  }
  print_line(json);
}

void print_peaks(const Peaks& peaks) {
  std::vector<std::string> rates;
  rates.reserve(peaks.operations.size() + peaks.bytes.size());
  for (const auto& [arithmetic, rate] : peaks.operations) {
    rates.push_back(fmt::format("{} {:.0f} GOP/s", arithmetic, rate / 1000));
  }
  for (const auto& [bytes, rate] : peaks.bytes) {
    rates.push_back(fmt::format("{:g} MiB {:.0f} GB/s", mebibytes(bytes), rate / 1000));
  }
  if (!rates.empty()) fmt::print("Peaks: {}\n", fmt::join(rates, ", "));
}

/// Sorted by time lost against the roofline; layers with no known limit come last.
void print_layers(const Candidate& candidate) {
  std::vector<LayerTime> layers = candidate.layers;
  std::ranges::stable_sort(layers, std::greater(), [&](const LayerTime& layer) {
    const double least = limit_of(layer, candidate.peaks).microseconds;
    return std::pair(least > 0, layer.microseconds - least);
  });
  double total = 0;
  std::size_t op_width = 2;
  std::size_t kernel_width = 6;
  for (const LayerTime& layer : layers) {
    total += layer.microseconds;
    op_width = std::max(op_width, layer.op.size());
    kernel_width = std::max(kernel_width, layer.kernel.size());
  }
  fmt::print("\nLayers on {}, threads {}, batch {}: {:.3f} ms in all\n", candidate.provider,
             candidate.threads, candidate.batch, total / 1000);
  print_peaks(candidate.peaks);
  const auto print = [&](const auto&... cells) {
    fmt::print("{0:>9} {1:>6} {2:>8} {3:>7} {4:>7} {5:<9}  {6:<8}  {7:<{10}}  {8:<{11}}  {9}\n",
               cells..., op_width, kernel_width);
  };
  print("ms", "share", "GFLOP/s", "ms lost", "of peak", "in", "provider", "op", "kernel", "name");
  for (const LayerTime& layer : layers) {
    const double time = layer.microseconds;
    const Limit limit = limit_of(layer, candidate.peaks);
    const bool has_rate = layer.flops > 0 && time > 0;
    const bool has_limit = limit.microseconds > 0 && time > 0;
    print(fmt::format("{:.3f}", time / 1000),
          fmt::format("{:.1f}%", total > 0 ? 100 * time / total : 0),
          has_rate ? fmt::format("{:.1f}", layer.flops / time / 1000) : "",
          has_limit ? fmt::format("{:.3f}", (time - limit.microseconds) / 1000) : "",
          has_limit ? fmt::format("{:.0f}%", 100 * limit.microseconds / time) : "", limit.bound,
          layer.provider, printable(layer.op), printable(layer.kernel), printable(layer.name));
  }
}

void print_row(const Candidate& candidate, std::size_t name_width) {
  const Latency& latency = candidate.latency;
  const int digits = latency.p50 < 1 ? 4 : 2;
  const auto time = [&](double ms) { return fmt::format("{:.{}f}", ms, digits); };
  const double snr = candidate.error.snr_db;
  const std::optional<double> ipc = candidate.footprint.instructions_per_cycle;
  fmt::print("{:<{}} {:7} {:5} {:>8} {:>8} {:>8} {:10.1f} {:>7} {:7.0f} {:8.0f} {:>6}{}\n",
             printable(candidate.provider), name_width, candidate.threads, candidate.batch,
             time(latency.p50), time(latency.p90), time(latency.p99), candidate.throughput,
             candidate.speedup ? fmt::format("{:.2f}x", *candidate.speedup) : "",
             candidate.footprint.load_ms, mebibytes(candidate.footprint.peak_memory_bytes),
             std::isnan(snr)        ? ""
             : snr == most_decibels ? "exact"
                                    : fmt::format("{:.1f}", snr),
             ipc ? fmt::format(" {:5.2f}", *ipc) : "");
}

void print_text(const BenchReport& report) {
  fmt::print(
      "{} {}, with {}\n", printable(report.model),
      report.onnxruntime.empty() ? "without ONNX Runtime" : "on ONNX Runtime " + report.onnxruntime,
      counted(report.cpus, "usable CPU"));
  for (const auto& [name, shape] : report.candidates.front().inputs) {
    fmt::print("  {} {}\n", printable(name), describe(shape));
  }
  std::size_t name_width = 8;
  for (const Candidate& each : report.candidates)
    name_width = std::max(name_width, each.provider.size());
  fmt::print(
      "\n{:<{}} threads batch   p50 ms   p90 ms   p99 ms per second speedup load ms peak MiB SNR "
      "dB{}\n",
      "provider", name_width,
      report.candidates.front().footprint.instructions_per_cycle ? "   IPC" : "");
  for (const Candidate& candidate : report.candidates) print_row(candidate, name_width);
  if (report.exact_int8_mode) {
    fmt::print(
        "\nThis CPU has no VNNI, so ONNX Runtime is in its exact int8 mode. Its default mode is "
        "faster, but saturates.\n");
  }
  if (const auto& images = report.images) {
    fmt::print(
        "\nBefore the model, an image takes {:.2f} ms to decode and {:.2f} ms to preprocess "
        "(mean of {}).\n",
        images->decode.mean, images->preprocess.mean, images->decode.runs);
  }
  for (const Candidate& candidate : report.candidates) {
    if (!candidate.layers.empty()) print_layers(candidate);
  }
}

BenchReport measure(Arguments arguments) {
  BenchSettings& settings = arguments.settings;
  if (arguments.seconds > 0 && settings.budget.runs > 0)
    refuse("give --seconds or --runs, not both");
  if (arguments.seconds > 0) settings.budget.seconds = arguments.seconds;
  settings.options.recipe = recipe_options(arguments.recipe, "").recipe;
#ifndef FERRY_RUNTIME_ONLY
  settings.read_sample = [&](const ModelHeader& header) {
    return verification::first_arrays(header,
                                      {.data = settings.data, .recipe = settings.options.recipe});
  };
#endif
  Progress progress("steps");
  return bench(model_in(arguments.model), settings,
               [&](auto done, auto total) { progress.update(done, total); });
}

Status run(const Arguments& arguments) {
  const BenchReport report = measure(arguments);
  for (const auto& [provider, reason] : report.unavailable) {
    log::warning(fmt::format("{} is left out: {}", provider, reason));
  }
  (arguments.json ? print_json : print_text)(report);
  return Status::done;
}

}  // namespace

Command::Action declare_bench(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  BenchSettings& settings = arguments->settings;
  flags::model(command, arguments->model);
  flags::provider(command, settings.providers);
  flags::device(command, settings.options.device);
  flags::provider_option(command, settings.options.provider_options);
  flags::strict(command, settings.options.strict);
  flags::threads(command, settings.threads);
  command.add("--batch", settings.batches, "Batch sizes (the model's own, or 1)")
      .placeholder("N,...")
      .comma_separated()
      .between(1, 65536);
  flags::shape(command, settings.shapes);
  flags::data(command, settings.data);
  flags::recipe(command, arguments->recipe);
  command.add("--seconds", arguments->seconds, "Time each candidate for this long (2)")
      .placeholder("S")
      .between(0.001, 3600);
  command.add("--runs", settings.budget.runs, "Time each candidate for this many runs instead")
      .placeholder("N")
      .between(1, 1e8);
  command.flag("--profile", settings.profile, "Also give each layer's time and share of the peak");
  flags::json(command, arguments->json);
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
