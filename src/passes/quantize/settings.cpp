#include "passes/quantize/settings.h"

#include <initializer_list>

#include "base/error.h"
#include "os/cpus.h"

namespace ferry::passes::quantization {
namespace {

template <typename T>
T meaning_of(std::string_view option, std::string_view word,
             std::initializer_list<std::pair<std::string_view, T>> meanings) {
  std::string known;
  for (const auto& [name, meaning] : meanings) {
    if (name == word) return meaning;
    known.append(known.empty() ? "" : ", ").append(name);
  }
  refuse("{} is \"{}\"; expected one of {}", option, word, known);
}

Form form_for(const std::string& target) {
  if (target.empty()) return Form::whole_regions;
  return meaning_of<Form>("the target", target,
                          {{"x86_64", Form::whole_regions},
                           {"aarch64", Form::whole_regions},
                           {"openvino", Form::whole_regions},
                           {"qnn", Form::whole_regions},
                           {"tensorrt", Form::tensorrt},
                           {"ncnn", Form::ncnn}});
}

/// x86 CPUs without VNNI add pairs of products in 16 bits, in ONNX Runtime and in OpenVINO. A file
/// for no named target may be copied to one, whatever this machine is.
bool may_saturate_on(const std::string& target) {
  return target != "aarch64" && target != "tensorrt" && target != "ncnn" && target != "qnn";
}

}  // namespace

Settings settings_of(const QuantizeOptions& options) {
  Settings settings = {.mode = meaning_of<Mode>("the mode", options.mode,
                                                {{"auto", Mode::automatic},
                                                 {"static", Mode::static_ranges},
                                                 {"dynamic", Mode::dynamic_ranges}}),
                       .ranges = meaning_of<RangeRule>("the rule for ranges", options.ranges,
                                                       {{"least-error", RangeRule::least_error},
                                                        {"min-max", RangeRule::min_max},
                                                        {"percentile", RangeRule::percentile},
                                                        {"entropy", RangeRule::entropy}}),
                       .percentile = options.percentile,
                       .form = form_for(options.target),
                       .compensates = meaning_of<bool>("the rounding", options.rounding,
                                                       {{"compensated", true}, {"nearest", false}}),
                       .may_saturate = may_saturate_on(options.target),
                       .reduces_range = options.reduce_range,
                       .threads = options.threads > 0 ? options.threads : default_threads()};
  if (!(options.percentile > 50 && options.percentile <= 100)) {
    refuse("the percentile is {}; expected more than 50, up to 100", options.percentile);
  }
  settings.rounds_every_result = options.target == "qnn";
  settings.fuses_activations =
      !settings.is_symmetric() && options.provider != "cpu" && !settings.rounds_every_result;
  if (settings.is_symmetric() || settings.rounds_every_result) {
    if (settings.mode == Mode::dynamic_ranges) {
      refuse("{} cannot run dynamic quantization; leave out --dynamic, and give --data",
             options.target);
    }
    settings.mode = Mode::static_ranges;
  }
  return settings;
}

}  // namespace ferry::passes::quantization
