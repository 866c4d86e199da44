#include "ferry/simplify.h"

#include <memory>

#include "analysis/read.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "formats/npy.h"
#include "option_flags.h"
#include "report.h"
#include "steps/simplify.h"
#include "steps/simplify_report.h"

namespace ferry::cli {
namespace {

/// onnxsim's flags that do not map directly to a field of SimplifyOptions.
struct OnnxsimArguments {
  std::string output;
  std::vector<std::string> shapes;
  std::vector<std::string> old_style_shapes;
  std::vector<std::string> arrays;
  std::vector<std::string> skip;
  bool skip_fuse_bn = false;
  bool skip_constant_folding = false;
  bool skip_shape_inference = false;
  bool dynamic_input_shape = false;
  bool include_subgraph = false;
  std::vector<std::string> largest_tensor;
};

struct Arguments : StepArguments<SimplifyOptions> {
  OnnxsimArguments onnxsim;
};

void declare_onnxsim_arguments(Command& command, OnnxsimArguments& onnxsim,
                               SimplifyOptions& options) {
  const std::string group = "As in onnxsim";
  const auto list = [&](const char* name, auto& values, const char* word, const char* help) {
    return command.add(name, values, help).placeholder(word).several().group(group);
  };
  const auto flag = [&](const char* name, bool& value, const char* help) {
    command.flag(name, value, help).group(group);
  };
  command.add("out", onnxsim.output, "The same as -o").placeholder("OUT");
  command.add("check_n", options.sample_count, "The least number of samples to check on")
      .between(0, 10000)
      .placeholder("CHECK_N");
  list("--overwrite-input-shape", onnxsim.shapes, "NAME:1,3,224,224", "The same as --shape");
  list("--input-shape", onnxsim.old_style_shapes, "NAME:1,3,224,224", "Its older name");
  list("--test-input-shape", options.test_shapes, "NAME:1,3,224,224",
       "Also check at these sizes, and leave the axes dynamic");
  list("--input-data-path", onnxsim.arrays, "NAME:FILE.npy", "Also check on these arrays");
  list("--unused-output", options.unused_outputs, "NAME", "Outputs to drop");
  flag("--skip-fuse-bn", onnxsim.skip_fuse_bn, "Keep BatchNormalization");
  flag("--skip-constant-folding", onnxsim.skip_constant_folding, "Fold no constants");
  flag("--skip-shape-inference", onnxsim.skip_shape_inference, "Infer no shapes");
  flag("--mutable-initializer", options.mutable_initializers,
       "An initializer that is also an input stays one");
  flag("--save-as-external-data", options.external_data, "Put the weights in OUT.data");
  flag("--dynamic-input-shape", onnxsim.dynamic_input_shape,
       "Makes --input-shape mean --test-input-shape");
  flag("--include-subgraph", onnxsim.include_subgraph, "Always so");
  // Given without a value, these hold one empty string.
  list("--no-large-tensor", onnxsim.largest_tensor, "[SIZE]",
       "Fold into no tensor over this size (1KB)")
      .may_be_bare();
  list("--skip-optimization,--skip-optimizer", onnxsim.skip, "[RULE]",
       "Leave out these rules; with none, all but constant folding")
      .may_be_bare();
}

Tensors read_arrays(const std::vector<std::string>& arguments, OutputWriter& writer) {
  Tensors arrays;
  for (const std::string& argument : arguments) {
    const std::size_t colon = argument.rfind(':');
    if (colon == std::string::npos) {
      refuse("--input-data-path {}: say which input, as in NAME:{}", argument, argument);
    }
    arrays[argument.substr(0, colon)] = read_npy(argument.substr(colon + 1));
    writer.protect(argument.substr(colon + 1), "part of the data");
  }
  return arrays;
}

SimplifyOptions options_of(Arguments& arguments, OutputWriter& writer) {
  const OnnxsimArguments& onnxsim = arguments.onnxsim;
  SimplifyOptions options = arguments.chosen();
  options.shapes.insert(options.shapes.end(), onnxsim.shapes.begin(), onnxsim.shapes.end());
  auto& old_style = onnxsim.dynamic_input_shape ? options.test_shapes : options.shapes;
  old_style.insert(old_style.end(), onnxsim.old_style_shapes.begin(),
                   onnxsim.old_style_shapes.end());
  options.skip = onnxsim.skip;
  std::erase(options.skip, "");
  options.optimize = onnxsim.skip.empty() || !options.skip.empty();
  if (onnxsim.skip_fuse_bn) options.skip.emplace_back("fuse_batch_norm");
  options.fold_constants = !onnxsim.skip_constant_folding;
  for (const std::string& size : onnxsim.largest_tensor) {
    options.largest_folded_bytes = parse_byte_size(size.empty() ? "1KB" : size);
  }
  options.infer_shapes = !onnxsim.skip_shape_inference;
  if (!onnxsim.arrays.empty()) options.samples.push_back(read_arrays(onnxsim.arrays, writer));

  return options;
}

const std::string& output_of(const Arguments& arguments) {
  const std::string& positional = arguments.onnxsim.output;
  if (arguments.output.empty() && positional.empty()) refuse("say where to write, with -o FILE");
  if (!arguments.output.empty() && !positional.empty()) {
    refuse("both {} and {} were given as the output", positional, arguments.output);
  }
  return positional.empty() ? arguments.output : positional;
}

}  // namespace

Command::Action declare_simplify(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  SimplifyOptions& options = arguments->options;
  flags::model(command, arguments->input);
  flags::output(command, arguments->output);
  arguments->declare_options(command);
  declare_onnxsim_arguments(command, arguments->onnxsim, options);

  return [arguments] {
    const std::string& output = output_of(*arguments);
    OutputWriter writer;
    const SimplifyOptions chosen = options_of(*arguments, writer);
    const SimplifyReport report = steps::simplify_to_file(analysis::read_model(arguments->input),
                                                          arguments->input, output, chosen, writer);
    return print_report(report, arguments->json, steps::to_text, output);
  };
}

}  // namespace ferry::cli
