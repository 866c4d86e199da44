// Checks NVIDIA's stack against what the provider's own library needs, and against the tables.
#include <fmt/ranges.h>

#include <algorithm>

#include "doctor/compatibility.h"
#include "doctor/examinations.h"
#include "doctor/fixes.h"
#include "os/platform.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

using Libraries = std::vector<NeededLibrary>;

int needed_cuda(const NvidiaStack& stack) {
  for (const NeededLibrary& library : stack.cuda_needs) {
    if (stem_of(library.soname) == "cudart") return major_of(library.soname);
  }
  return stack.cuda.path.empty() ? 0 : major_of(stack.cuda.soname);
}

bool is_wsl() { return is_there(system_path("/dev/dxg")) || is_there(system_path("/usr/lib/wsl")); }

/// Of the wheel that holds the provider, by its library's name; else zeros.
Version wheel_version(const std::filesystem::path& provider_library) {
  constexpr std::string_view start = "libonnxruntime.so.";
  if (provider_library.parent_path().filename() != "capi" || own_architecture() != "x86_64")
    return {};
  for (const std::filesystem::path& file : list_folder(provider_library.parent_path())) {
    const std::string name = file.filename().string();
    if (name.starts_with(start)) return Version::parse(name.substr(start.size()));
  }
  return {};
}

/// Takes the libraries of one stem out of a list.
Words take(Words& sonames, const char* stem) {
  const auto rest =
      std::ranges::stable_partition(sonames, [&](auto& each) { return stem_of(each) != stem; });
  Words taken(rest.begin(), rest.end());
  sonames.erase(rest.begin(), rest.end());
  return taken;
}

Words take_toolkit(const Version& cuda) {
  if (is_jetson()) return {install_jetpack};
  if (is_windows()) {
    const std::string home = fmt::format("$env:CUDA_PATH_V{}_{}", cuda.major, cuda.minor);
    return {fmt::format("winget install Nvidia.CUDA --version {}.{}", cuda.major, cuda.minor),
            set("CUDA_PATH", home), set("PATH", fmt::format(R"("{}\bin;$env:PATH")", home))};
  }
  const std::string toolkit = fmt::format("/usr/local/cuda-{}.{}", cuda.major, cuda.minor);
  Words cure = {fmt::format("export CUDA_HOME={0} PATH=\"{0}/bin:$PATH\"", toolkit)};
  if (!is_there(system_path(toolkit) / "bin" / "nvcc"))
    cure.insert(cure.begin(),
                fmt::format("sudo apt install cuda-toolkit-{}-{}", cuda.major, cuda.minor));
  return cure;
}

class Judge {
 public:
  Judge(const NvidiaStack& stack, const std::string& provider, Findings& findings)
      : stack_(stack), provider_(provider), findings_(findings), cuda_(needed_cuda(stack)) {}

  void run() {
    judge_access();
    if (stack_.provider_library.empty() && (!provider_.empty() || !stack_.gpus.empty())) {
      add("no_gpu_build",
          variable("FERRY_ORT_LIBRARY").empty()
              ? "no ONNX Runtime that was found has the CUDA provider"
              : "FERRY_ORT_LIBRARY names an ONNX Runtime without the CUDA provider",
          variable("FERRY_ORT_LIBRARY").empty() ? plan() : Words{unset("FERRY_ORT_LIBRARY")});
    }
    judge_driver_and_gpu();
    judge_libraries(stack_.cuda_needs);
    judge_cudnn();
    if (provider_ == "tensorrt" || !stack_.tensorrt.path.empty()) judge_tensorrt();
    judge_toolkit();
  }

 private:
  void add(const char* kind, std::string cause, Words cure, bool is_fault = true) {
    findings_.push_back({kind, std::move(cause), std::move(cure), is_fault});
  }

  Words plan(const std::string& provider = "") const {
    const std::string& wanted = provider.empty() ? provider_ : provider;
    const auto found = plan_for(stack_, wanted.empty() ? "cuda" : wanted);
    return found ? found->commands
                 : Words{
                       "ferry run MODEL INPUT --provider ferry  # no set of versions suits this "
                       "GPU and driver"};
  }

  Words install(const Words& sonames, const std::string& verb = "install") const {
    return install_libraries(sonames, cuda_, stack_, verb);
  }

  static std::string install_driver(const CudaRelease* release) {
    if (release == nullptr) release = cuda_release(version_sets().front().cuda);
    if (is_jetson()) return install_jetpack;
    if (is_wsl())
      return fmt::format("# install driver {} or later in Windows, and none inside WSL",
                         release->least_driver);
    if (is_windows())
      return fmt::format("# install driver {} or later, from nvidia.com/drivers",
                         release->least_driver);
    return fmt::format(
        "sudo apt install nvidia-driver-{} && sudo reboot  # or a later one, on the host",
        Version::parse(release->least_driver).major);
  }

  /// Why a GPU that is wanted, or that is there, cannot be reached.
  void judge_access() {
    if (!stack_.driver.gpus.empty()) return;
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool is_expected = !provider_.empty() || !stack_.provider_library.empty() ||
                             !variable("NVIDIA_VISIBLE_DEVICES").empty() || stack_.is_gpu_on_bus;
    const bool has_driver = stack_.libcuda.is_usable();
    if (has_driver && stack_.driver.error == NvidiaDriver::kernel_mismatch) {
      add("driver_mismatch", stack_.driver.obstacle(),
          {std::string(is_windows() ? "Restart-Computer" : "sudo reboot") +
           "  # the driver was updated while in use"});
    } else if (has_driver && stack_.driver.error == NvidiaDriver::stub) {
      add("stub_driver",
          fmt::format("{}: is the CUDA toolkit's stub, which is only for linking",
                      stack_.libcuda.path.string()),
          {fmt::format("unset LD_LIBRARY_PATH  # or take {} off it",
                       shell_word(stack_.libcuda.path.parent_path().string()))});
    } else if (visible != nullptr && !stack_.gpus.empty()) {
      add("hidden_gpu",
          fmt::format("CUDA_VISIBLE_DEVICES is \"{}\", which hides every GPU", visible),
          {unset("CUDA_VISIBLE_DEVICES")}, !provider_.empty());
    } else if (is_in_container() && is_expected && !has_nvidia_device()) {
      add("container_without_gpu", "this container was started without a GPU",
          {"docker run --gpus all ...  # the host needs the NVIDIA Container Toolkit"});
    } else if (!has_driver && (stack_.is_gpu_on_bus || has_nvidia_device())) {
      add("no_driver",
          stack_.libcuda.problem.empty()
              ? fmt::format("there is an NVIDIA GPU, but no {}, which comes with its driver",
                            nvidia_library("cuda"))
              : stack_.libcuda.problem,
          {is_in_container()
               ? "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility ..."
               : install_driver(cuda_release(cuda_))});
    } else if (!provider_.empty() || (has_driver && stack_.is_gpu_on_bus)) {
      add("no_gpu", has_driver ? stack_.driver.obstacle() : "this machine has no NVIDIA GPU",
          {!stack_.is_gpu_on_bus ? "ferry run MODEL INPUT --provider auto  # runs on the CPU"
           : is_windows() ? "nvidia-smi  # and see whether Device Manager has disabled the GPU"
                          : "sudo modprobe nvidia nvidia_uvm && nvidia-smi"});
    }
  }

  void judge_driver_and_gpu() {
    const CudaRelease* release = cuda_release(cuda_);
    if (stack_.driver.cuda && stack_.driver.cuda.major < cuda_) {
      add("old_driver",
          fmt::format(
              "the driver{} serves CUDA up to {}, and CUDA {} needs {}",
              stack_.driver_release.empty() ? "" : ", " + stack_.driver_release + ",",
              to_string(stack_.driver.cuda), cuda_,
              release ? fmt::format("driver {} or later", release->least_driver) : "a later one"),
          {install_driver(release),
           "ferry doctor --plan cuda  # or keep the driver, with an older CUDA"});
    }
    if (release != nullptr)
      judge_gpus(fmt::format("CUDA {}", cuda_), release->least_capability, "cuda");
    judge_kernels();
  }

  void judge_kernels() {
    if (stack_.gpus.empty() || std::ranges::count(findings_, "old_gpu", &Finding::kind) > 0) return;
    const Gpu& gpu = stack_.gpus.front();
    const Version ort = wheel_version(stack_.provider_library);
    if (!gpu.capability || !lacks_kernels(ort, gpu.capability)) return;
    add("no_kernels",
        fmt::format("{} has compute capability {}, and onnxruntime-gpu {} has no kernels for it",
                    gpu.name, to_string(gpu.capability), to_string(ort)),
        plan());
  }

  void judge_gpus(const std::string& software, const Version& least, const std::string& provider) {
    const auto is_old = [&](const Gpu& gpu) { return gpu.capability && gpu.capability < least; };
    for (const Gpu& gpu : stack_.gpus) {
      if (!is_old(gpu)) continue;
      const bool is_first = &gpu == &stack_.gpus.front();
      add("old_gpu",
          fmt::format("{} has compute capability {}, and {} needs {}", gpu.name,
                      to_string(gpu.capability), software, to_string(least)),
          is_first ? plan(provider) : Words{set("CUDA_VISIBLE_DEVICES", "0")}, is_first);
    }
  }

  void judge_libraries(const Libraries& needs) {
    Words missing;
    for (const NeededLibrary& library : needs) {
      if (library.soname == nvidia_library("cuda")) continue;
      if (library.path.empty()) missing.push_back(library.soname);
      if (!library.problem.empty()) add_unreadable(library);
    }
    const auto add_missing = [&](const char* kind, const Words& sonames, const std::string& name,
                                 const NvidiaLibrary& found) {
      if (sonames.empty()) return;
      const bool is_other =
          !found.path.empty() && major_of(found.soname) != major_of(sonames.front());
      add(kind,
          fmt::format("ONNX Runtime's provider needs {} {} ({}), {}", name,
                      major_of(sonames.front()), fmt::join(sonames, ", "),
                      is_other ? fmt::format("but {} is {} {}", found.path.string(), name,
                                             major_of(found.soname))
                               : "which is missing"),
          install(sonames));
    };
    add_missing("missing_cudnn", take(missing, "cudnn"), "cuDNN", stack_.cudnn);
    Words tensorrt = take(missing, "nvinfer");
    std::ranges::move(take(missing, "nvonnxparser"), std::back_inserter(tensorrt));
    add_missing("missing_tensorrt", tensorrt, "TensorRT", stack_.tensorrt);
    if (missing.empty()) return;
    if (!stack_.cuda.path.empty() && major_of(stack_.cuda.soname) != cuda_) {
      add("wrong_cuda_major",
          fmt::format("{} is built for CUDA {} and needs {}, but {} is CUDA {}",
                      stack_.provider_library.string(), cuda_, fmt::join(missing, ", "),
                      stack_.cuda.path.string(), major_of(stack_.cuda.soname)),
          stack_.driver.cuda && stack_.driver.cuda.major < cuda_ ? plan() : install(missing));
    } else {
      add("missing_libraries",
          fmt::format("ONNX Runtime's provider needs {}, which {} missing",
                      fmt::join(missing, ", "), missing.size() == 1 ? "is" : "are"),
          install(missing));
    }
  }

  void add_unreadable(const NeededLibrary& library) {
    const bool is_forbidden = library.problem.ends_with("Permission denied");
    const std::string file = shell_word(real_path(library.path).string());
    add("unreadable_library", library.problem,
        is_forbidden ? Words{is_windows() ? "icacls " + file + " /reset" : "sudo chmod a+r " + file}
                     : install({library.soname}, "install --force-reinstall"));
  }

  void judge_cudnn() {
    const NvidiaLibrary& cudnn = stack_.cudnn;
    const bool is_needed =
        std::ranges::count(stack_.cuda_needs, cudnn.soname, &NeededLibrary::soname) > 0;
    if (!is_needed && !cudnn.problem.empty()) add_unreadable(cudnn);
    if (!cudnn.built_for_cuda || cuda_ == 0 || cudnn.built_for_cuda.major == cuda_) return;
    add("wrong_cuda_major",
        fmt::format("{} is built for CUDA {}, and is used with CUDA {}", cudnn.path.string(),
                    cudnn.built_for_cuda.major, cuda_),
        install({cudnn.soname}, "install --force-reinstall"));
  }

  void judge_tensorrt() {
    const std::size_t first = findings_.size();
    if (!stack_.provider_library.empty() && stack_.tensorrt_needs.empty()) {
      add("no_gpu_build", "the ONNX Runtime that has the CUDA provider lacks TensorRT's",
          plan("tensorrt"));
    }
    judge_libraries(stack_.tensorrt_needs);
    const Version& version = stack_.tensorrt.version;
    judge_gpus("TensorRT " + to_string(version), least_capability_for_tensorrt(version),
               "tensorrt");
    for (Finding& finding : std::span(findings_).subspan(first)) {
      finding.is_fault = finding.is_fault && provider_ == "tensorrt";
    }
  }

  /// ferry compiles nothing, but the user's own CUDA code would be built for other libraries.
  void judge_toolkit() {
    const auto judge = [&](const char* name, const Component& part, const NvidiaLibrary& library,
                           const Words& cure) {
      const Version own = Version::parse(part.version);
      if (!own || !library.version || own == Version{library.version.major, library.version.minor})
        return;
      add("toolkit_mismatch",
          fmt::format("{} {} ({}) is not of the library's version, {} ({}); that matters to code "
                      "that you compile",
                      name, part.version, part.path.string(), to_string(library.version),
                      library.path.string()),
          cure, false);
    };
    const Words cure = take_toolkit(stack_.cuda.version);
    judge("nvcc", stack_.nvcc, stack_.cuda, cure);
    judge("CUDA's header of", stack_.cuda_headers, stack_.cuda, cure);
    const Version& cudnn = stack_.cudnn.version;
    judge("cuDNN's header of", stack_.cudnn_headers, stack_.cudnn,
          {is_windows()
               ? fmt::format("# install cuDNN {}.{}, from developer.nvidia.com", cudnn.major,
                             cudnn.minor)
               : fmt::format("sudo apt install 'libcudnn{0}-dev{2}={0}.{1}.*'", cudnn.major,
                             cudnn.minor, cudnn.major < 9 ? "" : fmt::format("-cuda-{}", cuda_))});
  }

  const NvidiaStack& stack_;
  const std::string& provider_;
  Findings& findings_;
  const int cuda_;  ///< The major that the provider needs, or else the one that is installed.
};

}  // namespace

void judge_nvidia(const NvidiaStack& stack, const std::string& provider, Findings& findings) {
  Judge(stack, provider, findings).run();
}

}  // namespace ferry::doctor
