// How options and reports describe themselves, so that each field is declared once. The flag, the
// Python keyword, the stub and the JSON all come from a struct's fields().
//
// The options' fields() gives an Option for each member. A report's gives a JSON key and a member
// in turn; a key that ends in "?" is null when the member is empty, and "*" stands for the member's
// own keys.
#pragma once

#include <tuple>

namespace ferry {

struct OptionInfo {
  /// What a string or a list of them stands for.
  enum class Form { words, paths, data, shapes, device };

  const char* name;  ///< The Python keyword. With dashes for its underscores, it is the flag.
  const char* word =
      "";  ///< Stands for the value in --help. A comma in it allows a list with commas.
  const char* help = "";  ///< The choices follow it, and then the default, unless it ends in ")".
  const char* choices = "";  ///< With "|" between them.
  Form form = Form::words;
  const char* flag = nullptr;  ///< Another spelling for the command line, or "" for none.
  double least = 0;            ///< With `most`, the range that the flag takes, if they differ.
  double most = 0;
  bool is_required = false;
  bool is_keyword = true;

  template <typename T>
  constexpr OptionInfo changed(T OptionInfo::* member, T value) const {
    OptionInfo copy = *this;
    copy.*member = value;
    return copy;
  }

  constexpr OptionInfo with_help(const char* text) const {
    return changed(&OptionInfo::help, text);
  }
  constexpr OptionInfo as(Form other) const { return changed(&OptionInfo::form, other); }
  constexpr OptionInfo spelled(const char* text) const { return changed(&OptionInfo::flag, text); }
  constexpr OptionInfo without_flag() const { return spelled(""); }
  constexpr OptionInfo without_keyword() const { return changed(&OptionInfo::is_keyword, false); }
  constexpr OptionInfo required() const { return changed(&OptionInfo::is_required, true); }
  constexpr OptionInfo between(double low, double high) const {
    return changed(&OptionInfo::least, low).changed(&OptionInfo::most, high);
  }
};

template <typename T>
struct Option {
  Option(T& member, const OptionInfo& about) : value(member), info(about) {}

  T& value;
  OptionInfo info;
};

/// Those that mean the same wherever they appear.
namespace common_options {

using Form = OptionInfo::Form;

constexpr auto data =
    OptionInfo{"data", "PATH",
               "Samples: images, a .txt of texts, .npy, .npz, or test_data_set_N folders"}
        .as(Form::data);
/// In Python they are the dicts among `data`.
constexpr auto samples = OptionInfo{"samples"}.without_flag().without_keyword();
constexpr auto shapes =
    OptionInfo{"shapes", "NAME:1,3,224,224",
               "An input's shape, once for each input; a word is a dynamic axis"}
        .as(Form::shapes)
        .spelled("--shape");
constexpr OptionInfo recipe{"recipe", "PRESET|FILE",
                            "Prepare images so, instead of by the model's recipe"};
constexpr OptionInfo outputs{"outputs", "A,B", "Cut the graph at these values"};
constexpr OptionInfo force{"force", "",
                           "Write the result even if it is slower, past the budget or unchecked"};
constexpr auto max_drop =
    OptionInfo{"max_drop", "POINTS", "The most top-1 accuracy that may be lost"}.between(0, 100);
constexpr auto min_snr = OptionInfo{"min_snr_db", "DB"}.spelled("--min-snr").between(0, 300);
constexpr auto threads =
    OptionInfo{"threads", "N", "Threads in all (one for each usable CPU)"}.between(1, 1024);
constexpr OptionInfo provider{
    "provider", "NAME",
    "ferry, cpu for ONNX Runtime's own, cuda, tensorrt, openvino, dnnl, xnnpack, "
    "qnn, cann, a plugin's path, or auto for the best that works (auto)"};
constexpr auto providers =
    OptionInfo{"providers", "NAME,...", "The providers (all that are available)"}.spelled(
        "--provider");
constexpr auto device =
    OptionInfo{"device", "DEVICE",
               "Which of the provider's devices: a number, or cpu, gpu or npu (its first)"}
        .as(Form::device);
constexpr auto provider_options =
    OptionInfo{"provider_options", "KEY=VALUE", "A setting of the provider, once for each"}.spelled(
        "--provider-option");

// In Python these take objects, so the functions name them themselves.
constexpr auto checkpoint =
    OptionInfo{"checkpoint", "FILE", "Your weights: .pth, .pt, .ckpt, .safetensors"}
        .without_keyword();
constexpr auto weights =
    OptionInfo{"weights", "KEY", "Which set of weights, in a checkpoint that has several"}
        .without_keyword();
constexpr auto transform = OptionInfo{"transform", "FILE.py:NAME",
                                      "The validation transform, from which the recipe is read"}
                               .without_keyword();
constexpr auto depth = OptionInfo{"depth", "BITS", "How many bits of a 16-bit image are used"}
                           .between(8, 16)
                           .without_keyword();

}  // namespace common_options
}  // namespace ferry
