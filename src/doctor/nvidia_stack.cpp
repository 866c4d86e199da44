// Finds NVIDIA's driver, libraries and toolkit, and asks each for its version.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "backends/ort/providers.h"
#include "base/error.h"
#include "doctor/examinations.h"
#include "doctor/fixes.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int nvidia_on_pci = 0x10de;

void add_gpus(const std::vector<Gpu>& gpus, Words& words) {
  for (const Gpu& gpu : gpus) {
    words.insert(words.end(),
                 {gpu.name, to_string(gpu.capability), std::to_string(gpu.memory_bytes)});
  }
}

std::vector<Gpu> read_gpus(std::span<const std::string> words) {
  std::vector<Gpu> gpus;
  for (; words.size() >= 3; words = words.subspan(3)) {
    gpus.push_back({words[0], Version::parse(words[1]), std::stoull(words[2])});
  }
  return gpus;
}

/// A question's arguments are a library's name and path. It is loaded after what it needs.
NeededLibrary loaded(const Words& arguments) {
  NeededLibrary library{arguments[0], arguments[1]};
  for (const NeededLibrary& need : LibrarySearch(library.path).needs()) {
    if (need.is_usable()) load_library(need.path);
  }
  load_library(library.path);
  return library;
}

/// The driver's release, its CUDA, and the GPUs, even those that are hidden from CUDA.
Words ask_management_library(const Words& arguments) {
  const NeededLibrary nvml = loaded(arguments);
  if (call(nvml, "nvmlInit_v2") != 0) return {};
  std::array<char, 256> text{};
  const auto size = static_cast<unsigned>(text.size() - 1);
  int cuda = 0;
  unsigned count = 0;
  call(nvml, "nvmlSystemGetDriverVersion", text.data(), size);
  call(nvml, "nvmlSystemGetCudaDriverVersion_v2", &cuda);
  call(nvml, "nvmlDeviceGetCount_v2", &count);
  Words words = {text.data(), to_string(cuda_version(cuda))};
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (call(nvml, "nvmlDeviceGetHandleByIndex_v2", index, &device) != 0) continue;
    Gpu gpu;
    std::array<std::uint64_t, 3> total_free_used{};
    if (call(nvml, "nvmlDeviceGetName", device, text.data(), size) == 0) gpu.name = text.data();
    call(nvml, "nvmlDeviceGetCudaComputeCapability", device, &gpu.capability.major,
         &gpu.capability.minor);
    call(nvml, "nvmlDeviceGetMemoryInfo", device, total_free_used.data());
    gpu.memory_bytes = total_free_used.front();
    add_gpus({gpu}, words);
  }
  return words;
}

const Question about_management("nvml", ask_management_library);

Words ask_driver_library(const Words& arguments) {
  const NvidiaDriver said = ask_driver(loaded(arguments));
  Words words = {to_string(said.cuda), std::to_string(said.error)};
  add_gpus(said.gpus, words);
  return words;
}
const Question about_driver("driver", ask_driver_library);

/// Its version, and that of the CUDA that it was built for.
Words ask_library(const Words& arguments) {
  const NeededLibrary library = loaded(arguments);
  auto* built_for = function_in<std::size_t()>(library, "cudnnGetCudartVersion");
  const Version cuda = cuda_version(built_for == nullptr ? 0 : static_cast<int>(built_for()));
  return Words{to_string(ask_version(library)), to_string(cuda)};
}
const Question about_library("library", ask_library);

class Survey {
 public:
  explicit Survey(Findings& findings)
      : findings_(findings),
        stack_{.is_gpu_on_bus = has_display_adapter(nvidia_on_pci),
               .provider_library = find_files(provider_named("cuda")).library},
        search_(stack_.provider_library) {}

  NvidiaStack run() {
    read_needs();
    examine_driver();
    stack_.cuda = examine("cudart", {13, 12, 11});
    stack_.cudnn = examine("cudnn", {9, 8});
    stack_.tensorrt = examine("nvinfer", {10, 11, 8});
    examine_toolkit();
    return stack_;
  }

 private:
  void read_needs() {
    try {
      stack_.cuda_needs = needs_of(provider_named("cuda"));
      for (const NeededLibrary& library : needs_of(provider_named("tensorrt"))) {
        if (std::ranges::count(stack_.cuda_needs, library.soname, &NeededLibrary::soname) == 0) {
          stack_.tensorrt_needs.push_back(library);
        }
      }
    } catch (const Error& error) {
      findings_.push_back({"unreadable_library",
                           error.what(),
                           {pip("install --force-reinstall --no-deps", {"onnxruntime-gpu"},
                                stack_.provider_library)}});
    }
  }

  Answer ask(const NeededLibrary& library, const Question& question) {
    if (!library.is_usable()) return {.error = "missing"};
    const Answer answer = probe(question, {library.soname, library.path.string()});
    if (!answer.is_given()) failures_.emplace_back(library, answer);
    return answer;
  }

  void examine_driver() {
    stack_.libcuda = search_.find(nvidia_library("cuda"));
    const Answer driver = ask(stack_.libcuda, about_driver);
    if (driver.is_given()) {
      stack_.gpus = read_gpus(std::span(driver.words).subspan(2));
      stack_.driver = {Version::parse(driver.words[0]), stack_.gpus, std::stoi(driver.words[1])};
    }
    const NeededLibrary nvml = search_.find(nvidia_library("nvml"));
    const Words managed = ask(nvml, about_management).words;
    if (!managed.empty()) {
      stack_.driver_release = managed[0];
      if (!stack_.driver.cuda) stack_.driver.cuda = Version::parse(managed[1]);
      if (stack_.gpus.empty()) stack_.gpus = read_gpus(std::span(managed).subspan(2));
    }
    report_failures([](const NeededLibrary&) {
      return Words{is_windows() ? "# install NVIDIA's driver again, from nvidia.com/drivers"
                                : "sudo apt install --reinstall 'libnvidia-compute-*'  # or "
                                  "install NVIDIA's driver again"};
    });
  }

  NeededLibrary choose(const std::string& stem, const std::vector<int>& usual_majors) const {
    NeededLibrary chosen;
    const auto consider = [&](const NeededLibrary& library) {
      if (chosen.path.empty() && library.soname == nvidia_library(stem, major_of(library.soname)))
        chosen = library;
    };
    std::ranges::for_each(stack_.cuda_needs, consider);
    std::ranges::for_each(stack_.tensorrt_needs, consider);
    for (const int major : usual_majors) consider(search_.find(nvidia_library(stem, major)));
    return chosen;
  }

  NvidiaLibrary examine(const std::string& stem, const std::vector<int>& usual_majors) {
    NvidiaLibrary library{choose(stem, usual_majors)};
    const Answer answer = ask(library, about_library);
    if (answer.is_given()) {
      library.version = Version::parse(answer.words[0]);
      library.built_for_cuda = Version::parse(answer.words[1]);
      compare_copies(library);
    }
    const int cuda = major_of(stack_.cuda.soname.empty() ? library.soname : stack_.cuda.soname);
    report_failures([&](const NeededLibrary& failed) {
      return install_libraries({failed.soname}, cuda, stack_, "install --force-reinstall");
    });
    return library;
  }

  /// Copies of one version are alike, and harmless.
  void compare_copies(const NvidiaLibrary& used) {
    for (const fs::path& path : used.other_copies) {
      const Answer answer = probe(about_library, {used.soname, path.string()});
      if (!answer.is_given() || answer.words[0] == to_string(used.version)) continue;
      findings_.push_back(
          {"two_copies",
           fmt::format(
               "{} is {} in {}, which ferry takes, and {} in {}; a program that loads the other "
               "first, as PyTorch may, mixes them",
               used.soname, to_string(used.version), used.path.parent_path().string(),
               answer.words[0], path.parent_path().string()),
           {put_on_library_path(used.path.parent_path()) + "  # or remove one"},
           false});
    }
  }

  void report_failures(const std::function<Words(const NeededLibrary&)>& cure) {
    for (const auto& [library, answer] : std::exchange(failures_, {})) {
      const bool has_crashed = !answer.crash.empty();
      const bool is_optional =
          stem_of(library.soname) == "nvinfer" || library.soname == nvidia_library("nvml");
      findings_.push_back({has_crashed ? "crash" : "unreadable_library",
                           has_crashed
                               ? fmt::format("{}: crashes: {}", library.path.string(), answer.crash)
                               : answer.error,
                           cure(library), !is_optional});
    }
  }

  void examine_toolkit() {
    std::vector<fs::path> toolkits = {variable("CUDA_HOME"), variable("CUDA_PATH")};
    fs::path nvcc = find_program("nvcc");
    if (!nvcc.empty()) toolkits.push_back(real_path(nvcc).parent_path().parent_path());
    toolkits.insert(toolkits.end(), {variable("CONDA_PREFIX"), system_path("/usr/local/cuda"),
                                     system_path("/usr")});
    std::erase(toolkits, fs::path());
    for (const fs::path& toolkit : toolkits) {
      if (nvcc.empty()) nvcc = find_program(toolkit / "bin" / "nvcc");
      read_header(toolkit / "include" / "cuda_runtime_api.h", {"CUDART_VERSION"},
                  stack_.cuda_headers);
      read_header(toolkit / "include" / "cuda.h", {"CUDA_VERSION"}, stack_.cuda_headers);
      read_header(toolkit / "include" / "cudnn_version.h", {"CUDNN_MAJOR", "CUDNN_MINOR"},
                  stack_.cudnn_headers);
    }
    for (const std::string& line :
         nvcc.empty() ? Words() : output_of({nvcc.string(), "--version"})) {
      constexpr std::string_view mark = "release ";
      const std::size_t place = line.find(mark);
      if (place == std::string::npos) continue;
      stack_.nvcc = {to_string(Version::parse(line.substr(place + mark.size()))), nvcc};
    }
  }

  /// The version is one macro in CUDA's form, or a major and a minor.
  static void read_header(const fs::path& path, const Words& macros, Component& found) {
    if (!found.path.empty()) return;
    std::vector<int> numbers;
    for (const std::string& line : read_lines(path)) {
      const std::string start = fmt::format("#define {} ", macros[numbers.size()]);
      if (line.starts_with(start))
        numbers.push_back(Version::parse(line.substr(start.size())).major);
      if (numbers.size() < macros.size()) continue;
      found = {to_string(numbers.size() == 1 ? cuda_version(numbers[0])
                                             : Version{numbers[0], numbers[1]}),
               path};
      return;
    }
  }

  Findings& findings_;
  NvidiaStack stack_;
  const LibrarySearch search_;
  std::vector<std::pair<NeededLibrary, Answer>> failures_;
};

}  // namespace

NvidiaStack examine_nvidia(Findings& findings) { return Survey(findings).run(); }

}  // namespace ferry::doctor
