// Whether one model suits this machine: its versions, its operators and its memory.
#include <fmt/ranges.h>

#include "backends/backend.h"
#include "backends/ort/about.h"
#include "backends/ort/providers.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "bench/isolated_run.h"
#include "bench/workload.h"
#include "doctor/compatibility.h"
#include "doctor/examinations.h"
#include "doctor/fixes.h"
#include "os/platform.h"
#include "os/usage.h"

namespace ferry::doctor {
namespace {

constexpr unsigned seconds_for_a_model = 1800;

/// Of a provider, an opset and an IR version.
Words ask_limits(const Words& words) {
  const Provider& provider = provider_named(words[0]);
  return Words{ort_version(provider), std::to_string(newest_opset(provider, std::stoll(words[1]))),
               reads_ir_version(provider, std::stoll(words[2])) ? "reads" : ""};
}
const Question what_it_reads("versions", ask_limits);

/// The number of nodes on the CPU and what they are, the peak memory, and why it did not run.
Words load_and_run(const Words& arguments) {
  const IsolatedRun run(arguments);
  const auto backend = open_backend(run.file, run.options);
  const Words& left = backend->placement().cpu_nodes;
  Words words = {std::to_string(left.size()), describe_nodes(left), "0", ""};
  try {
    const Workload workload(run.file.header(), {});
    backend->run(workload.inputs(workload.natural_batch(), Integers::by_name));
    words[2] = std::to_string(peak_memory_bytes());
  } catch (const Error& error) {
    words[3] = error.what();
  }
  return words;
}
const Question how_it_runs("model", load_and_run);

class Fitting {
 public:
  Fitting(const ModelFile& file, const Options& options, Report& report)
      : file_(file), options_(options), report_(report), name_(shell_word(file.header().name)) {
    const ModelHeader& header = file.header();
    fit_ = {.path = header.name,
            .provider = options.provider,
            .ir_version = header.ir_version,
            .weight_bytes = file.byte_size()};
    if (header.opsets.contains("")) fit_.opset = header.opsets.at("");
    for (const auto& [op, count] : header.operators) fit_.nodes += count;
  }

  ModelFit run() {
    if (versions_fit() && weights_fit()) try_model();
    return fit_;
  }

 private:
  void add(const char* kind, const std::string& cause, Words cure, bool is_fault = true) {
    report_.findings.push_back({kind, cause, std::move(cure), is_fault});
  }

  bool versions_fit() {
    const Answer answer = probe(what_it_reads, {options_.provider, std::to_string(fit_.opset),
                                                std::to_string(fit_.ir_version)});
    if (!answer.is_given()) {
      fit_.note = "it was not tried, since the provider does not start";
      return false;
    }
    fit_.onnxruntime = answer.words[0];
    const std::int64_t newest = std::stoll(answer.words[1]);
    const bool reads_file = !answer.words[2].empty();
    if (newest >= fit_.opset && reads_file) return true;
    const std::string first = first_ort_for(fit_.ir_version, fit_.opset);
    const std::string newer =
        fmt::format("{}  # {}", choose_ort(),
                    first.empty() ? "a later one, once there is one" : first + " or later");
    if (newest < fit_.opset) {
      add("opset",
          fmt::format("{} has opset {}, and ONNX Runtime {} runs up to {}", fit_.path, fit_.opset,
                      fit_.onnxruntime, newest),
          {fmt::format("ferry simplify {} --opset {} -o converted.onnx  # or:", name_, newest),
           newer});
    } else {
      add("ir_version",
          fmt::format("{} has IR version {}, which ONNX Runtime {} cannot read", fit_.path,
                      fit_.ir_version, fit_.onnxruntime),
          {newer});
    }
    return false;
  }

  bool fits(std::size_t bytes, const char* what, std::size_t room, const std::string& where) {
    if (room == 0 || bytes <= room) return true;
    add("memory",
        fmt::format("{} needs {} {}, and {} has {}", fit_.path, size_text(bytes), what, where,
                    size_text(room)),
        {fmt::format("ferry quantize {} --data samples/ -o int8.onnx  # its weights take a quarter",
                     name_)});
    return false;
  }

  bool weights_fit() {
    const std::vector<Gpu>& gpus = report_.nvidia.driver.gpus;
    const std::size_t device = Version::parse(options_.device).major;
    if (provider_named(options_.provider).needs_nvidia && device < gpus.size() &&
        !fits(fit_.weight_bytes, "for its weights", gpus[device].memory_bytes, gpus[device].name)) {
      return false;
    }
    return fits(fit_.weight_bytes, "for its weights", report_.host.available_memory_bytes,
                "this machine");
  }

  void try_model() {
    const Answer answer = probe(how_it_runs, words_of(options_, file_), seconds_for_a_model);
    if (!answer.is_given()) {
      return add(
          answer.crash.empty() ? "cannot_load" : "crash",
          answer.crash.empty() ? answer.error : fmt::format("{}: {}", fit_.path, answer.crash),
          {"ferry inspect " + name_ + "  # names the operators, and what to do"});
    }
    fit_.loads = true;
    fit_.cpu_nodes = std::stoull(answer.words[0]);
    fit_.peak_memory_bytes = std::stoull(answer.words[2]);
    const std::string& failure = answer.words[3];
    if (failure.find("allocate") != std::string::npos ||
        failure.find("out of memory") != std::string::npos) {
      add("memory", failure,
          {fmt::format("ferry bench {} --shape NAME:SIZES  # with smaller inputs", name_)});
    } else if (!failure.empty()) {
      fit_.note = "it does not run on generated inputs, so its memory is not measured: " + failure;
    }
    fits(fit_.peak_memory_bytes, "to run", report_.host.available_memory_bytes, "this machine");
    if (fit_.cpu_nodes > 0 && !provider_named(options_.provider).shares_cpu()) {
      add("cpu_nodes",
          fmt::format("{}: the {} provider leaves to the cpu provider {}", fit_.path, fit_.provider,
                      answer.words[1]),
          {fmt::format("ferry simplify {} -o simple.onnx  # may remove them", name_)}, false);
    }
  }

  const ModelFile& file_;
  const Options& options_;
  Report& report_;
  const std::string name_;  ///< For commands.
  ModelFit fit_;
};

}  // namespace

ModelFit examine_model(const ModelFile& file, const Options& options, Report& report) {
  return Fitting(file, options, report).run();
}

}  // namespace ferry::doctor
