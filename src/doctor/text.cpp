#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/byte_size.h"
#include "base/text.h"
#include "doctor/doctor.h"

namespace ferry::doctor {
namespace {

class Screen {
 public:
  template <typename... Args>
  void row(std::string_view label, fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format("{:<13} {}\n", printable(label),
                         printable(fmt::format(format, std::forward<Args>(args)...)));
  }

  void component(std::string_view label, const Component& found, std::string_view note = "") {
    if (found.path.empty()) return row(label, "not found");
    row(label, "{:<9} {}{}", found.version.empty() ? "?" : found.version, found.path.string(),
        note.empty() ? "" : fmt::format("  ({})", note));
  }

  void line(std::string_view text = "") { text_ += printable(text) + '\n'; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void show_board(const Board& board, Screen& screen) {
  std::vector<std::string> kinds;
  kinds.reserve(board.cores.size());
  for (const auto& [name, count] : board.cores)
    kinds.push_back(fmt::format("{} x {}", count, name));
  if (!kinds.empty()) {
    screen.row("", "{}; the default is {}", fmt::join(kinds, " and "),
               counted(board.default_threads, "thread"));
  }
  if (!board.name.empty()) screen.row("Board", "{}", board.name);
  for (const Board::Npu& npu : board.npus) {
    const std::string way = npu.provider.empty() ? "ONNX Runtime has no provider for it"
                                                 : "use --provider " + npu.provider;
    screen.row("NPU", "{}: {}", npu.name, way);
    screen.row("", "it needs {}", npu.needs);
  }
}

void show_host(const Report& report, Screen& screen) {
  const Host& host = report.host;
  screen.row("System", "{}{}{} on {}{}, {} of memory free", host.system,
             host.system.empty() ? "" : ", ", host.kernel, host.architecture,
             host.is_container ? ", in a container" : "", size_text(host.available_memory_bytes));
  screen.row("CPU", "{}{}{}", host.cpu, host.cpu.empty() ? "" : ", ",
             counted(host.usable_cores, "usable core"));
  screen.row("", "{}{}ferry's kernels use {}", fmt::join(host.features, " "),
             host.features.empty() ? "" : "; ", host.isa);
  show_board(report.board, screen);
  for (const RuntimeBuild& build : report.onnxruntimes) {
    const char* label = &build == &report.onnxruntimes.front() ? "ONNX Runtime" : "";
    if (!build.problem.empty()) {
      screen.row(label, "{}", build.problem);
    } else {
      screen.component(label, build,
                       build.used_for.empty()
                           ? fmt::format("not used; has {}", fmt::join(build.providers, ", "))
                           : fmt::format("used for {}", fmt::join(build.used_for, ", ")));
    }
  }
  screen.component("Python", report.python);
  screen.component("PyTorch", report.python.torch);
  screen.component("onnx", report.python.onnx);
}

void show_nvidia(const NvidiaStack& stack, Screen& screen) {
  if (stack.gpus.empty())
    screen.row("GPU", "{}",
               stack.is_gpu_on_bus ? "an NVIDIA GPU that cannot be reached" : "no NVIDIA GPU");
  for (std::size_t i = 0; i < stack.gpus.size(); ++i) {
    const Gpu& gpu = stack.gpus[i];
    screen.row(fmt::format("GPU {}", i), "{}, compute capability {}, {}", gpu.name,
               to_string(gpu.capability), size_text(gpu.memory_bytes));
  }
  screen.component("Driver", {stack.driver_release, stack.libcuda.path},
                   stack.driver.cuda ? "serves CUDA up to " + to_string(stack.driver.cuda) : "");
  screen.component("CUDA", stack.cuda.component());
  screen.component("cuDNN", stack.cudnn.component());
  screen.component("TensorRT", stack.tensorrt.component());
  if (!stack.nvcc.path.empty()) screen.component("nvcc", stack.nvcc);
}

void show_trials(const Report& report, Screen& screen) {
  for (const Trial& trial : report.trials) {
    if (trial.result == Trial::Result::works) {
      screen.row(trial.provider, "works: {:.0f} dB of SNR on a small model{}", trial.snr_db,
                 trial.provider == report.automatic ? "; auto takes it" : "");
      continue;
    }
    // The advice at its end is to run this command, and its start is the row's label.
    std::string problem = trial.problem.substr(0, trial.problem.find("; `ferry doctor"));
    if (problem.starts_with("the " + trial.provider + " provider"))
      problem.erase(0, problem.find(": ") + 2);
    screen.row(trial.provider, "{}: {}", to_string(trial.result), problem);
  }
}

void show_model(const ModelFit& model, Screen& screen) {
  screen.row("Model", "{}", model.path);
  screen.row("  opset", "{}, IR version {}{}", model.opset, model.ir_version,
             model.loads ? ": ONNX Runtime " + model.onnxruntime + " runs it" : "");
  if (model.loads) {
    screen.row("  operators", "{}, on the {} provider{}", counted(model.nodes, "node"),
               model.provider,
               model.cpu_nodes == 0
                   ? ""
                   : fmt::format(", which leaves {} to the cpu provider", model.cpu_nodes));
  }
  screen.row("  memory", "{} of weights{}", size_text(model.weight_bytes),
             model.peak_memory_bytes == 0
                 ? ""
                 : "; a process that runs it once takes " + size_text(model.peak_memory_bytes));
  if (!model.note.empty()) screen.row("", "{}", model.note);
}

}  // namespace

std::string_view to_string(Trial::Result result) {
  constexpr std::array words = {"works", "unavailable", "fails", "wrong", "crashes"};
  return words.at(static_cast<std::size_t>(result));
}

std::string to_text(const Report& report) {
  Screen screen;
  show_host(report, screen);
  screen.line();
  show_nvidia(report.nvidia, screen);
  screen.line();
  show_trials(report, screen);
  if (report.model) {
    screen.line();
    show_model(*report.model, screen);
  }
  for (const Finding& finding : report.findings) {
    screen.line();
    screen.line((finding.is_fault ? "Fault: " : "Warning: ") + finding.cause);
    for (const std::string& command : finding.cure) screen.line("    " + command);
  }
  const auto faults = std::ranges::count_if(report.findings, &Finding::is_fault);
  screen.line();
  screen.line(faults == 0 ? "Healthy." : counted(faults, "fault") + ".");
  return screen.text();
}

std::string to_text(const StackPlan& plan) {
  Screen screen;
  screen.line(fmt::format("For {}:", plan.basis));
  screen.line();
  screen.row("Driver", "{} or later", plan.least_driver);
  screen.row("CUDA", "{}", plan.cuda);
  screen.row("cuDNN", "{}", plan.cudnn);
  if (!plan.tensorrt.empty()) screen.row("TensorRT", "{}", plan.tensorrt);
  screen.row("ONNX Runtime", "{}", plan.onnxruntime);
  screen.line();
  for (const std::string& command : plan.commands) screen.line("    " + command);
  screen.line("    ferry doctor --provider " + plan.provider);
  return screen.text();
}

}  // namespace ferry::doctor
