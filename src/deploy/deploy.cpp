#include "deploy/deploy.h"

#include <algorithm>
#include <map>
#include <utility>

#include "accuracy/stored_recipe.h"
#include "analysis/read.h"
#include "backends/native/native_backend.h"
#include "backends/ort/about.h"
#include "base/error.h"
#include "base/report_json.h"
#include "base/rows.h"
#include "bench/timing.h"
#include "compare/tolerance.h"
#include "data/sources.h"
#include "deploy/choice.h"
#include "deploy/destination.h"
#include "deploy/example.h"
#include "deploy/export.h"
#include "deploy/page.h"
#include "deploy/race.h"
#include "deploy/report.h"
#include "deploy/targets.h"
#include "evaluate/evaluate.h"
#include "ir/onnx/io.h"
#include "model_file/input_check.h"
#include "model_file/model_file.h"
#include "os/cpu_info.h"
#include "os/cpus.h"
#include "os/file.h"
#include "os/output.h"
#include "os/temporary_folder.h"
#include "passes/common/trial.h"
#include "steps/model_output.h"
#include "steps/step.h"
#include "targets/bundle/folder.h"
#include "targets/bundle/runtime.h"
#include "tasks/model_recipe.h"

namespace ferry::deployment {
namespace {

namespace fs = std::filesystem;

Precision precision_in(const ir::Module& module) {
  if (verification::is_quantized(module)) return Precision::int8;
  switch (verification::float_precision(module)) {
    case verification::Precision::float16: return Precision::fp16;
    case verification::Precision::bfloat16: return Precision::bf16;
    default: return Precision::fp32;
  }
}

/// Everything is made in a temporary folder, and published at the end.
class Deployment {
 public:
  Deployment(const std::string& source, const fs::path& folder, DeployOptions options)
      : options_(std::move(options)), target_(target_named(options_.target)) {
    report_ = {.source = source, .folder = folder.string(), .target = options_.target};
    report_.max_drop = options_.accuracy.max_drop;
    report_.threads = options_.threads > 0 ? options_.threads : default_threads();
    report_.instruction_set = to_string(best_isa());
    report_.onnxruntime = ort_version();
  }

  /// Calls `work`. The names of its temporary files would mean nothing to the user.
  DeployReport in_users_terms(const std::function<DeployReport()>& work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw Error(without_temporary_names(error.what()), error.kind());
    }
  }

  DeployReport export_and_run() {
    const fs::path file = work_.path() / "exported.onnx";
    take("exporting", [&] { return export_step(report_.source, file, options_); });
    return run_exported(file);
  }

  DeployReport run_exported(const fs::path& file) {
    // The export has already applied these.
    options_.shapes.clear();
    options_.opset = 0;
    options_.accuracy.recipe.reset();
    return run(file);
  }

  DeployReport run(const fs::path& file) {
    ir::Module original = analysis::read_model(file);
    OutputWriter writer;
    verification::protect_model(writer, file, original);
    Destination(report_.folder).check_unprotected(writer);
    report_.source_bytes = ModelFile(file).byte_size();
    context_.emplace(report_.source, options_.accuracy, options_.threads,
                     steps::Context::Use::chained);
    take("simplifying", [&] { return simplify_step(std::move(original), *context_, options_); });
    ir::Module& simplified = context_->simplified();
    add_form(simplified);
    target_options_ = options_;
    if (!target_.own_model.empty())
      options_.precisions = {std::string(word_for(forms_.front().precision))};
    if (report_.steps.back().outcome == Step::Outcome::unchecked) {
      const std::string& why = report_.steps.back().check;
      report_.reason = "the model cannot be checked here, so it was neither timed nor quantized";
      if (!allows(options_, forms_.front().precision)) {
        fail("{}: {}; {}", report_.source, report_.reason, why);
      }
      if (!options_.force) {
        fail("{}: nothing was written, since it is {}; --force deploys it as it is", report_.source,
             why);
      }
      report_.warnings.push_back("the model is not checked: " + why);
      keep(forms_.front(), "auto");
      return publish();
    }
    compete(simplified);
    return publish();
  }

  void record(Made& made) {
    report_.steps.push_back(made.step);
    std::ranges::move(made.warnings, std::back_inserter(report_.warnings));
  }

 private:
  std::string without_temporary_names(std::string text) const {
    const auto replace = [&](const fs::path& path, const std::string& name) {
      const std::string old = path.string();
      for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += name.size())
        text.replace(at, old.size(), name);
    };
    for (const Form& form : forms_) replace(form.file, report_.source);
    replace(work_.path() / "exported.onnx", report_.source);
    replace(made_, report_.folder);
    return text;
  }

  void announce(const std::string& doing) const {
    if (options_.on_step) options_.on_step(doing);
  }

  std::optional<ir::Module> take(const std::string& doing, const std::function<Made()>& step) {
    announce(doing);
    Made made;
    const double milliseconds = milliseconds_of([&] { made = step(); });
    made.step.seconds = milliseconds / 1000;
    record(made);
    return std::move(made.module);
  }

  Form& add_form(const ir::Module& module, bool is_fused = false, bool is_pruned = false) {
    const fs::path file = work_.path() / std::to_string(forms_.size()) / "model.onnx";
    fs::create_directory(file.parent_path());
    const std::uint64_t bytes = ir::write_onnx(module, file, ir::ExternalData::only_if_too_large);
    Form& form = forms_.emplace_back(
        Form{precision_in(module), file, bytes, is_fused, is_pruned, providers_to_try(options_)});
    // It cannot run ONNX Runtime's fused operators, nor the int8 that is made for CPUs.
    if (forms_.size() > 1 && options_.target != "tensorrt" &&
        (is_fused || form.precision == Precision::int8))
      std::erase(form.providers, "tensorrt");
    if (bundling::is_standalone(options_.target, options_.standalone)) check_runs_alone(form);
    return form;
  }

  /// A later form that needs ONNX Runtime is left out of the race.
  void check_runs_alone(Form& form) {
    const std::string why =
        why_refused({.file = form.file, .provider_options = {{backend_option, "native"}}}, "ferry");
    if (why.empty()) return;
    if (forms_.size() == 1) refuse("{}: {}", report_.source, why);
    report_.warnings.push_back(fmt::format("{}{} is left out, since {}",
                                           form.is_fused ? "fused " : "", word_for(form.precision),
                                           why));
    form.providers.clear();
  }

  void compete(ir::Module& simplified) {
    announce("running the model on the data");
    const verification::Judge& judge = context_->judge();
    std::ranges::copy(judge.warnings(), std::back_inserter(report_.warnings));
    if (!judge.names_from_data().empty()) {
      verification::store_recipe(
          simplified, report_.source,
          {.labels = judge.names_from_data(), .meaning = {.task = judge.task()}});
      forms_.clear();
      add_form(simplified);
    }
    if (!judge.unchecked().empty()) {
      report_.warnings.push_back("accuracy was not judged, since " + judge.unchecked());
    }
    const bool can_be_judged =
        !verification::has_random_operators(simplified) && judge.unchecked().empty();

    std::optional<ir::Module> fused =
        take("fusing", [&] { return optimize_step(simplified, *context_, options_); });
    if (fused && add_form(*fused, /*is_fused=*/true).providers.empty()) {
      forms_.pop_back();
      fused.reset();
    }
    const ir::Module& base = fused ? *fused : simplified;
    if (can_be_judged && forms_.front().precision == Precision::fp32) {
      add_bf16(forms_.back());
      add_fp16(base, fused.has_value());
    }
    add_int8(base, fused.has_value(), /*is_pruned=*/false);
    if (can_be_judged && forms_.front().precision == Precision::fp32) add_for_tensorrt(simplified);
    if (options_.speedup > 0) add_pruned(simplified);

    announce("timing the candidates");
    std::optional<Tensors> inputs;
    if (judge.is_generated()) inputs = passes::usual_inputs(simplified, options_.threads);
    const Race race(forms_, judge, options_,
                    in_batch(inputs ? *inputs : judge.judged().front().inputs()));
    race.run(can_be_judged, report_);
    const DeployReport::Candidate& kept = choose_and_keep(why_no_other());
    evaluate_kept();
    report_.slowest_layers = race.slowest_layers(form_of(kept), kept.provider);
    if (precision_of(kept) == Precision::int8) {
      std::ranges::move(int8_warnings_[kept.is_pruned], std::back_inserter(report_.warnings));
    }
    if (options_.speedup > 0 && !kept.is_pruned) {
      report_.warnings.emplace_back(
          "the model that was kept is not pruned; the step \"prune\" and the candidates show why");
    }
  }

  /// Copies of the first row, as many as --batch asks for.
  Tensors in_batch(const Tensors& inputs) const {
    if (options_.batch == 0) return inputs;
    if (count_rows(inputs) == 0)
      refuse("{}: its inputs share no batch axis; leave out --batch", report_.source);
    Tensors batch = join_rows(std::vector(options_.batch, slice_rows(inputs, 0, 1)));
    about(fmt::format("{}: at --batch {}", report_.source, options_.batch),
          [&] { check_inputs(read_header(forms_.front().file), batch); });
    return batch;
  }

  /// The budget was judged on parts of the data. The accuracy that is reported is `ferry eval`'s,
  /// on all of it, for the first candidate and the kept one.
  void evaluate_kept() {
    std::vector<evaluation::Entrant> entrants;
    std::vector<Accuracy::Top1*> figures;
    for (DeployReport::Candidate& each : report_.candidates) {
      if (!each.accuracy || !each.accuracy->top1 ||
          std::exchange(each.accuracy->top1->labelled, 0) == 0)
        continue;
      if (!each.is_kept && &each != &report_.candidates.front()) continue;
      entrants.push_back({form_of(each).file,
                          name_of(each),
                          {.provider = each.provider,
                           .provider_options = each.provider_options,
                           .threads = options_.threads}});
      figures.push_back(&*each.accuracy->top1);
    }
    if (entrants.empty()) return;
    announce("evaluating on the labelled data");
    const AccuracyOptions& given = options_.accuracy;
    const bool has_test = !given.test_data.empty();
    const EvaluateReport evaluated = evaluation::evaluate_all(
        entrants, {.data = has_test ? given.test_data : given.data,
                   .samples = has_test ? std::vector<Tensors>() : given.samples,
                   .labels = given.labels,
                   .meaning = {.task = Recipe::Task::classify}});
    for (Accuracy::Top1* top1 : figures) {
      const Evaluation& own = top1 == figures.front() ? evaluated.first : *evaluated.second;
      std::tie(top1->labelled, top1->before, top1->after) =
          std::tie(own.samples, *evaluated.first.top1, *own.top1);
    }
  }

  /// bf16 is the float32 file, with an option for ferry's provider.
  void add_bf16(Form form) {
    if (!allows(options_, Precision::bf16)) return;
    form.precision = Precision::bf16;
    form.provider_options = {{"precision", "bf16"}};
    std::erase_if(form.providers, [](const std::string& name) { return name != "ferry"; });
    const std::string why = !options_.target.empty() ? "bf16 is tried only for this machine"
                            : form.providers.empty() ? "bf16 needs the ferry provider"
                                                     : why_refused(form, "ferry");
    if (!why.empty()) {
      // Most CPUs lack bf16, so report the skip only if it was asked for.
      if (!options_.precisions.empty())
        report_.steps.push_back({"bf16", Step::Outcome::skipped, why});
      return;
    }
    forms_.push_back(std::move(form));
  }

  void add_fp16(const ir::Module& module, bool is_fused) {
    if (!allows(options_, Precision::fp16)) return;
    const std::optional<ir::Module> half =
        take("converting to float16", [&] { return half_step(module, *context_, options_); });
    if (!half) return;
    Form& form = add_form(*half, is_fused);
    form.precision = Precision::fp16;
    std::erase(form.providers, "ferry");  // It would leave every node to ONNX Runtime.
  }

  void add_int8(const ir::Module& module, bool is_fused, bool is_pruned) {
    if (!allows(options_, Precision::int8)) return;
    const std::optional<ir::Module> quantized = take("quantizing", [&] {
      Made made = quantize_step(module, *context_, options_);
      if (is_pruned) made.step.result = "once pruned, " + made.step.result;
      if (made.module) int8_warnings_[is_pruned].swap(made.warnings);
      return made;
    });
    if (quantized) add_form(*quantized, is_fused, is_pruned);
  }

  /// TensorRT makes float16 of the float32 file itself, and takes int8 only in a form of its own.
  void add_for_tensorrt(const ir::Module& simplified) {
    if (!options_.target.empty() || std::ranges::count(forms_.front().providers, "tensorrt") == 0)
      return;
    if (allows(options_, Precision::fp16)) {
      Form half = forms_.front();
      half.precision = Precision::fp16;
      half.providers = {"tensorrt"};
      half.provider_options = {{"trt_fp16_enable", "1"}};
      forms_.push_back(std::move(half));
    }
    if (!allows(options_, Precision::int8)) return;
    DeployOptions options = options_;
    options.target = "tensorrt";
    const std::optional<ir::Module> quantized = take("quantizing for TensorRT", [&] {
      Made made = quantize_step(simplified, *context_, options);
      made.step.result = "for TensorRT, " + made.step.result;
      return made;
    });
    if (quantized) add_form(*quantized).providers = {"tensorrt"};
  }

  void add_pruned(const ir::Module& simplified) {
    const std::optional<ir::Module> pruned =
        take("pruning", [&] { return prune_step(simplified, *context_, options_); });
    if (!pruned) return;
    const bool is_within_budget = report_.steps.back().outcome == Step::Outcome::passed;
    const Made fused = optimize_step(*pruned, *context_, options_);
    for (const std::string& warning : fused.warnings)
      report_.warnings.push_back("once pruned, " + warning);
    const ir::Module& base = fused.module ? *fused.module : *pruned;
    add_form(base, fused.module.has_value(), /*is_pruned=*/true);
    if (is_within_budget) add_int8(base, fused.module.has_value(), /*is_pruned=*/true);
  }

  /// Why there is no faster candidate, from the first of int8, bf16 and fp16 that gave none.
  std::string why_no_other() const {
    for (const auto& [precision, name] : {std::pair{Precision::int8, "quantize"},
                                          {Precision::bf16, "bf16"},
                                          {Precision::fp16, "fp16"}}) {
      const auto step = std::ranges::find(report_.steps, name, &Step::name);
      if (step == report_.steps.end()) continue;
      if (std::ranges::count(forms_.begin() + 1, forms_.end(), precision, &Form::precision) == 0) {
        return step->result;
      }
      if (std::ranges::count(report_.candidates, precision, precision_of) == 0) {
        return fmt::format("{} runs on none of the providers", word_for(precision));
      }
    }
    return allows(options_, forms_.front().precision)
               ? "no form that would be faster here was asked for"
               : fmt::format("none can be made from a model that is {}",
                             word_for(forms_.front().precision));
  }

  /// A target may refuse int8 and still take the float model.
  const DeployReport::Candidate& choose_and_keep(const std::string& why_no_other) {
    const Choice choice = choose(report_.candidates, options_, why_no_other);
    DeployReport::Candidate& candidate = report_.candidates[choice.candidate];
    try {
      keep(form_of(candidate), options_.target.empty() ? candidate.provider : "auto");
    } catch (const Error& error) {
      rethrow_if_ours(error);
      const DeployReport::Candidate first = report_.candidates.front();
      if (is_exact(candidate, first) || !allows(options_, precision_of(first))) throw;
      const std::string why =
          fmt::format("{} fails for {}: {}", candidate.precision, options_.target, error.what());
      std::erase_if(report_.candidates, [&](const auto& each) { return !is_exact(each, first); });
      return choose_and_keep(why);
    }
    candidate.is_kept = true;
    report_.reason = target_.own_model.empty()
                         ? choice.reason
                         : "it is the source for the NPU, where " + report_.steps.back().result;
    return candidate;
  }

  const Form& form_of(const DeployReport::Candidate& candidate) const {
    return *std::ranges::find_if(forms_, [&](const Form& form) {
      return form.precision == precision_of(candidate) && form.is_fused == candidate.is_fused &&
             form.is_pruned == candidate.is_pruned &&
             form.provider_options == candidate.provider_options &&
             std::ranges::count(form.providers, candidate.provider) > 0;
    });
  }

  void keep(const Form& form, const std::string& provider) {
    fs::remove_all(made_);
    fs::create_directory(made_);
    if (target_.finish != nullptr) {
      take("preparing for " + options_.target, [&] {
        Made made;
        made.step = target_.finish(form.file, made_, target_options_, made.warnings);
        return made;
      });
    }
    for (const fs::path& file : fs::directory_iterator(form.file.parent_path())) {
      if (!exists(made_ / file.filename())) bundling::copy_contents(file, made_ / file.filename());
    }
    report_.precision = word_for(form.precision);
    report_.provider = provider;
    report_.provider_options = form.provider_options;
    report_.bytes = form.bytes;
  }

  DeployReport publish() {
    for (std::string& warning : report_.warnings) warning = without_temporary_names(warning);
    for (Step& step : report_.steps) {
      step.result = without_temporary_names(step.result);
      step.check = without_temporary_names(step.check);
    }
    report_.reason = without_temporary_names(report_.reason);
    const Destination destination(report_.folder);
    std::vector<std::string> spared;
    for (const auto& [name, text] : example_files(read_header(made_ / "model.onnx"), report_)) {
      if (!fs::exists(made_ / name)) write_file(made_ / name, {as_bytes(text)});
      if (!destination.is_edited(name)) continue;
      spared.push_back(name);
      report_.warnings.push_back(
          fmt::format("{} has been edited, so it was left as it is; remove it to get a new one",
                      (fs::path(report_.folder) / name).string()));
    }
    std::set<std::string> names = {"report.html", "report.json"};
    for (const fs::path& entry : fs::directory_iterator(made_)) {
      const std::string name = entry.filename().string();
      if (!name.starts_with('.')) names.insert(is_directory(entry) ? name + "/" : name);
    }
    report_.files.assign(names.begin(), names.end());
    write_file(made_ / "report.json", {as_bytes(json_text(report_, /*is_indented=*/true) + "\n")});
    std::optional<DecodeOptions> thumbnails;
    if (options_.include_samples) {
      thumbnails = image_recipe(read_header(made_ / "model.onnx"), {}).value_or(Recipe()).decode;
    }
    write_file(made_ / "report.html", {as_bytes(to_html(report_, thumbnails))});
    destination.publish(made_, spared);
    return std::move(report_);
  }

  DeployOptions options_;
  DeployOptions target_options_;  ///< With the precisions that were asked for.
  const Target& target_;
  const TemporaryFolder work_;
  const fs::path made_ = work_.path() / "made";
  std::optional<steps::Context> context_;
  std::vector<Form> forms_;
  std::map<bool, std::vector<std::string>> int8_warnings_;  // By whether it is pruned.
  DeployReport report_;
};

}  // namespace

void check_request(const fs::path& folder, const DeployOptions& options) {
  if (options.batch < 0) refuse("batch is {}, expected 1 or more", options.batch);
  if (options.threads < 0) refuse("threads is {}, expected 0 or more", options.threads);
  if (!(options.seconds > 0 && options.seconds <= 3600)) {
    refuse("the time for each candidate is {} seconds, expected up to 3600", options.seconds);
  }
  for (const std::string& word : options.precisions) precision_named(word);
  if (options.speedup != 0) steps::prune_step.check_options({.speedup = options.speedup});
  const Target& target = target_named(options.target);
  if (target.prepare != nullptr) {
    target.prepare(options);
  } else if (!options.runtime.empty() || options.standalone) {
    refuse("--{} is for --target aarch64, armv7, x86_64, windows and rk3588",
           options.standalone ? "standalone" : "runtime");
  }
  providers_to_try(options);
  const Destination destination(folder);
  OutputWriter writer = steps::writer_for(options.accuracy);
  writer.protect(options.checkpoint, "the checkpoint");
  destination.check_unprotected(writer);
  for (const char* name :
       {"model.onnx", "report.html", "report.json", "example.cpp", "CMakeLists.txt"}) {
    destination.check_room_for(name);
  }
}

DeployReport deploy_exported(const std::string& source, const fs::path& file, Made exported,
                             const fs::path& folder, const DeployOptions& options) {
  Deployment deployment(source, folder, options);
  deployment.record(exported);
  return deployment.in_users_terms([&] { return deployment.run_exported(file); });
}

}  // namespace ferry::deployment

namespace ferry {

DeployReport deploy(const std::string& source, const std::filesystem::path& folder,
                    const DeployOptions& options) {
  using namespace deployment;
  std::error_code ignored;
  if (equivalent(folder / "model.onnx", source, ignored)) {
    refuse("{}: would be replaced by its own result; name another folder", source);
  }
  check_request(folder, options);
  Deployment deployment(source, folder, options);
  if (!is_onnx_file(source))
    return deployment.in_users_terms([&] { return deployment.export_and_run(); });
  if (!options.checkpoint.empty() || !options.transform.empty() || !options.weights.empty() ||
      options.depth != 0) {
    refuse(
        "{}: is an ONNX file, and --checkpoint, --weights, --transform and --depth are for PyTorch "
        "models; give its "
        "preprocessing with --recipe",
        source);
  }
  return deployment.in_users_terms([&] { return deployment.run(source); });
}

}  // namespace ferry
