#include "doctor/doctor.h"

#include <memory>

#include "base/error.h"
#include "flags.h"
#include "json.h"

namespace ferry::cli {
namespace {

using namespace doctor;

struct Arguments {
  std::string model;
  Options options;
  std::string plan;
  bool json = false;
};

Json to_json(const Component& found) {
  if (found.path.empty()) return {};
  return {{"version", or_null(found.version)}, {"path", found.path.string()}};
}

Json to_json(const Board& board) {
  Json cores = Json::array();
  for (const auto& [name, count] : board.cores) cores.push_back({{"name", name}, {"count", count}});
  Json npus = Json::array();
  for (const auto& [name, provider, needs] : board.npus) {
    npus.push_back({{"name", name}, {"provider", or_null(provider)}, {"needs", needs}});
  }
  return {{"name", or_null(board.name)},
          {"cores", cores},
          {"default_threads", board.default_threads},
          {"npus", npus}};
}

void add_host(const Report& report, Json& json) {
  const Host& host = report.host;
  json["system"] = {{"name", host.system},
                    {"kernel", host.kernel},
                    {"architecture", host.architecture},
                    {"container", host.is_container},
                    {"available_memory_bytes", host.available_memory_bytes}};
  json["cpu"] = {{"name", host.cpu},
                 {"features", host.features},
                 {"isa", host.isa},
                 {"usable_cores", host.usable_cores}};
  json["board"] = to_json(report.board);
  for (const RuntimeBuild& build : report.onnxruntimes) {
    Json entry = to_json(build);
    entry.update({{"providers", build.providers},
                  {"used_for", build.used_for},
                  {"problem", or_null(build.problem)}});
    json["onnxruntime"].push_back(entry);
  }
  json["python"] = to_json(report.python);
  json["torch"] = to_json(report.python.torch);
  json["onnx"] = to_json(report.python.onnx);
}

void add_nvidia(const NvidiaStack& stack, Json& json) {
  json["gpus"] = Json::array();
  for (const Gpu& gpu : stack.gpus) {
    json["gpus"].push_back({{"name", gpu.name},
                            {"capability", to_string(gpu.capability)},
                            {"memory_bytes", gpu.memory_bytes}});
  }
  json["driver"] = to_json({stack.driver_release, stack.libcuda.path});
  if (!stack.libcuda.path.empty())
    json["driver"]["cuda"] = or_null(stack.driver.cuda ? to_string(stack.driver.cuda) : "");
  json["cuda"] = to_json(stack.cuda.component());
  json["cudnn"] = to_json(stack.cudnn.component());
  json["tensorrt"] = to_json(stack.tensorrt.component());
  json["nvcc"] = to_json(stack.nvcc);
  json["cuda_headers"] = to_json(stack.cuda_headers);
  json["cudnn_headers"] = to_json(stack.cudnn_headers);
}

Json to_json(const ModelFit& model) {
  return {
      {"path", model.path},
      {"provider", model.provider},
      {"onnxruntime", or_null(model.onnxruntime)},
      {"opset", model.opset},
      {"ir_version", model.ir_version},
      {"nodes", model.nodes},
      {"loads", model.loads},
      {"cpu_nodes", model.cpu_nodes},
      {"weight_bytes", model.weight_bytes},
      {"peak_memory_bytes", model.peak_memory_bytes > 0 ? Json(model.peak_memory_bytes) : Json()},
      {"note", or_null(model.note)}};
}

Json to_json(const Report& report) {
  Json json = {{"healthy", report.is_healthy()}};
  add_host(report, json);
  add_nvidia(report.nvidia, json);
  json["providers"] = Json::array();
  for (const Trial& trial : report.trials) {
    const bool has_run =
        trial.result == Trial::Result::works || trial.result == Trial::Result::wrong;
    json["providers"].push_back({{"name", trial.provider},
                                 {"result", to_string(trial.result)},
                                 {"snr_db", has_run ? Json(rounded(trial.snr_db, 4)) : Json()},
                                 {"problem", or_null(trial.problem)}});
  }
  json["auto"] = {{"provider", or_null(report.automatic)},
                  {"reason", or_null(report.automatic_reason)}};
  if (report.model) json["model"] = to_json(*report.model);
  json["findings"] = Json::array();
  for (const Finding& finding : report.findings) {
    json["findings"].push_back({{"kind", finding.kind},
                                {"severity", finding.is_fault ? "fault" : "warning"},
                                {"cause", finding.cause},
                                {"cure", finding.cure}});
  }
  return json;
}

Json to_json(const StackPlan& plan) {
  return {{"provider", plan.provider},
          {"basis", plan.basis},
          {"least_driver", plan.least_driver},
          {"cuda", plan.cuda},
          {"cudnn", plan.cudnn},
          {"tensorrt", or_null(plan.tensorrt)},
          {"onnxruntime", plan.onnxruntime},
          {"commands", plan.commands}};
}

Status run(const Arguments& arguments) {
  const auto print = [&](const auto& result) {
    arguments.json ? print_line(to_json(result)) : fmt::print("{}", to_text(result));
  };
  if (!arguments.plan.empty()) {
    if (!arguments.model.empty())
      refuse("a plan does not depend on a model; give one or the other");
    print(make_plan(arguments.plan));
    return Status::done;
  }
  const Report report = examine(arguments.options, arguments.model);
  print(report);
  return report.is_healthy() ? Status::done : Status::failed;
}

}  // namespace

Command::Action declare_doctor(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  Options& options = arguments->options;
  command.add("model", arguments->model, "MODEL", "Also say whether this model suits the machine");
  flags::provider(command, options.provider).help("A provider that must work");
  flags::device(command, options.device);
  flags::provider_option(command, options.provider_options);
  command.add("--plan", arguments->plan, "PROVIDER",
              "Only list the versions to install for cuda or tensorrt, on this driver");
  flags::json(command, arguments->json);
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
