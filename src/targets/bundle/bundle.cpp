#include "ferry/bundle.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "accuracy/stored_recipe.h"
#include "analysis/read.h"
#include "backends/backend.h"
#include "backends/native/native_backend.h"
#include "backends/ort/about.h"
#include "backends/ort/exact_int8.h"
#include "backends/ort/save_optimized.h"
#include "compare/tolerance.h"
#include "data/sources.h"
#include "ir/onnx/io.h"
#include "model_file/run_limits.h"
#include "os/lines.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "os/platform.h"
#include "os/process.h"
#include "self_test/self_test.h"
#include "targets/bundle/answers.h"
#include "targets/bundle/files.h"
#include "targets/bundle/folder.h"
#include "targets/bundle/minimal.h"
#include "targets/bundle/onnxruntime.h"
#include "targets/bundle/runtime.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using namespace bundling;

/// A bundle may be made anew from its own model, which it keeps.
OutputWriter writer_for(const fs::path& model, const ir::Module& module, const fs::path& folder,
                        const BundleOptions& options) {
  OutputWriter writer;
  verification::protect_data(writer, options.data, options.recipe);
  if (std::error_code ignored; !equivalent(model, folder / "model.onnx", ignored)) {
    verification::protect_model(writer, model, module);
  }
  return writer;
}

bool is_for_texts(const std::string& name) {
  const std::string file = fs::path(name).filename().string();
  return std::ranges::any_of(
      std::array{"ferry_text.", "libferry_text.", "libferry-pcre2", "libferry-utf8proc"},
      [&](const char* start) { return file.starts_with(start); });
}

class Bundler {
 public:
  Bundler(const fs::path& model, const fs::path& folder, const BundleOptions& options)
      : options_(options),
        file_(model),
        module_(analysis::read_model(model)),
        draft_(folder, writer_for(model, module_, folder, options)),
        manifest_{.target = options.target},
        report_{.folder = folder.string(),
                .target = options.target,
                .standalone = is_standalone(options.target, options.standalone)} {}

  BundleReport run() {
    if (report_.standalone) check_runs_alone();
    place_runtime(options_, draft_.path(), report_);
    fit_text_support();
    if (!report_.standalone) {
      ort_ = examine_ort(at(layout_.onnxruntime), options_.target);
      check_reads(ort_, file_.header());
      report_.onnxruntime = ort_.version;
    }
    add_model();
    if (options_.minimal || ort_.is_minimal) add_minimal();
    if (layout_.is_for_windows) {
      write_text("self-test.cmd", self_test_cmd_template);
      write_text("README.txt", windows_txt_template);
    } else {
      write_text("self-test", self_test_template);
      write_text("README.txt", report_.standalone ? standalone_txt_template : readme_txt_template);
    }
    list_files();
    if (can_test_here()) test_bundle();
    if (!report_.tested && loads_here_) test_models();
    draft_.publish();
    return std::move(report_);
  }

 private:
  fs::path at(const std::string& name) const { return draft_.path() / name; }

  /// Only a text model gets the tokenizer, with Unicode's tables.
  void fit_text_support() const {
    const std::optional<Recipe> recipe = find_recipe(file_.header(), {});
    const bool takes_texts = recipe && recipe->input == Recipe::Input::text;
    bool has_tokenizer = false;
    for (const std::string& name : files_under(draft_.path())) {
      if (!is_for_texts(name)) continue;
      has_tokenizer = true;
      if (!takes_texts) fs::remove(at(name));
    }
    if (takes_texts && !has_tokenizer)
      refuse("{}: takes texts, and the runtime was built without FERRY_TEXT", file_.header().name);
  }

  void check_runs_alone() const {
    if (RunLimits::of(file_.header()).avoided_provider == "ferry") {
      refuse("{}: it cannot run without ONNX Runtime: its {} rules out the ferry provider",
             file_.header().name, RunLimits::metadata_key);
    }
    insist_on_native_backend(file_, {.threads = 1});
  }

  void add_model() {
    ModelHeader header = file_.header();
    if (options_.recipe) {
      verification::store_recipe(module_, header.name, {.recipe = options_.recipe});
      header.metadata = {module_.info.metadata.begin(), module_.info.metadata.end()};
    }
    if (options_.recipe || !header.external_files.empty()) {
      ir::write_onnx(module_, at("model.onnx"));
    } else {
      copy_contents(header.name, at("model.onnx"));
    }
    if (!ort_.is_minimal) manifest_.models.emplace_back("model.onnx");

    loads_here_ = check_loads();
    if (!loads_here_) return;
    for (std::string& warning :
         store_answers(module_, header, options_, draft_.path(), manifest_)) {
      report_.warnings.push_back(std::move(warning));
    }
    report_.samples = static_cast<int>(manifest_.samples.size());
  }

  /// The default runtime has this machine's ONNX Runtime. Another may have more operators.
  bool check_loads() {
    try {
      const auto backend = open_backend(file_, {.provider = "cpu", .threads = 1});
      return true;
    } catch (const Error& error) {
      rethrow_if_ours(error);
      if (options_.ort_library.empty() || options_.minimal || ort_.is_minimal) {
        refuse(
            "{}; the bundled runtime could not run it either. Export it without that operator, "
            "or give an ONNX Runtime that has it with --ort-library",
            error.what());
      }
      report_.warnings.push_back(fmt::format(
          "the self-test will only load the model, and check no answer: {}", error.what()));
      return false;
    }
  }

  void add_minimal() {
    save_ort_format(ModelFile(at("model.onnx")), options_.target == "aarch64", at("model.ort"));
    manifest_.models.emplace_back("model.ort");
    const ir::OperatorVersions operators =
        ir::operators_of_ort_model(MappedFile(at("model.ort")).bytes());
    const fs::path built_from = options_.ort_library.parent_path() / operator_config;
    if (!options_.ort_library.empty() && fs::exists(built_from)) {
      check_operators(operators, built_from);
    }
    write_file(at(operator_config), {as_bytes(to_config(operators))});
    write_text("build-onnxruntime.sh", build_onnxruntime_sh_template);
    if (ort_.version != ort_version()) {
      report_.warnings.push_back(fmt::format(
          "model.ort is made by ONNX Runtime {}, and the bundle has another release; to "
          "match them, set FERRY_ORT_LIBRARY to that release for this machine",
          ort_version()));
    }
  }

  void write_text(const std::string& name, std::string_view form) const {
    std::string text(form);
    const auto fill = [&](std::string_view blank, const std::string& value) {
      for (std::size_t i = 0; (i = text.find(blank)) != std::string::npos;) {
        text.replace(i, blank.size(), value);
      }
    };
    fill("{target}", options_.target);
    fill("{bits}", options_.target == "armv7" ? "32" : "64");
    fill("{glibc}", report_.glibc);
    fill("{onnxruntime}", ort_version());
    fill("{model}", ort_.is_minimal ? "model.ort" : "model.onnx");
    fill("{needs}", report_.standalone ? "It needs nothing else, and reads JPEG, PNG and BMP."
                                       : fmt::format("ONNX Runtime needs Visual C++'s runtime: {}",
                                                     install_visual_cpp_runtime));
    if (layout_.is_for_windows) text = fmt::to_string(fmt::join(split_at(text, '\n'), "\r\n"));
    write_file(at(name), {as_bytes(text)});
    if (text.starts_with("#!")) make_executable(at(name));
  }

  void list_files() {
    for (const std::string& name : files_under(draft_.path())) {
      const std::uint64_t bytes = (manifest_.files[name] = measure_file(at(name))).bytes;
      const bool is_of_model = name.starts_with("model.") || name.starts_with(answers_folder);
      (is_of_model ? report_.model_bytes : report_.runtime_bytes) += bytes;
      if (name == layout_.command || name == layout_.runtime || name == layout_.plugin ||
          name.starts_with("lib/libferry_"))
        report_.ferry_bytes += bytes;
    }
    write_manifest(draft_.path(), manifest_);
    report_.runtime_bytes += fs::file_size(at(Manifest::file_name));
  }

  bool can_test_here() const {
    // Without the script, nothing would clear the variable.
    if (is_windows() && !report_.standalone && !variable("FERRY_ORT_LIBRARY").empty()) return false;
    return layout_.architecture == own_architecture() && layout_.is_for_windows == is_windows();
  }

  /// Runs the bundle's own self-test, which shows what its own ONNX Runtime makes of the model.
  void test_bundle() {
    // Not through cmd.exe, which would read a folder's name as commands.
    const std::vector<std::string> command =
        is_windows()
            ? std::vector<std::string>{at(layout_.command).string(), "self-test", "--no-timing"}
            : std::vector<std::string>{"/bin/sh", at("self-test").string(), "--no-timing"};
    ChildProcess test(command, ChildProcess::Output::to_channel);
    std::string output;
    while (const auto line = test.channel().read_line()) output += "\n  " + *line;
    const ChildProcess::Ending ending = test.wait();
    constexpr int cannot_start = 2;
    if (ending.exit_status == cannot_start) {
      report_.warnings.push_back("the bundle's self-test cannot run on this machine:" + output);
    } else if (ending.exit_status != 0 || ending.signal != 0) {
      fail("{}: nothing was written, since the bundle's self-test {}:{}", file_.header().name,
           describe(ending), output);
    } else {
      report_.tested = true;
    }
  }

  /// The next best: the bundle's models and answers, on this machine's runtime.
  void test_models() {
    // The exact mode is an optimizer's, and model.ort has been through those for another CPU.
    const bool may_saturate = ort_int8_saturates() && verification::is_quantized(module_);
    for (const auto& result :
         self_test(draft_.path(), {.providers = {report_.standalone ? "ferry" : "cpu"}}).results) {
      if (result.failure.empty()) continue;
      if (!may_saturate || result.model != "model.ort") {
        fail("{}: nothing was written, since {} fails the self-test here: {}", file_.header().name,
             result.model, result.failure);
      }
      report_.warnings.emplace_back(
          "model.ort is unchecked, since this CPU cannot run its int8 exactly; run the self-test");
    }
  }

  const BundleOptions& options_;
  const Layout layout_ = Layout::of(options_.target);
  const ModelFile file_;
  ir::Module module_;
  Draft draft_;
  Manifest manifest_;
  BundleReport report_;
  RuntimeBuild ort_;
  bool loads_here_ = false;
};

}  // namespace

BundleReport bundle(const fs::path& model, const fs::path& folder, const BundleOptions& options) {
  return with_file_errors([&] { return Bundler(model, folder, options).run(); });
}

}  // namespace ferry
