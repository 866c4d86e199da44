// A model, its options and its inputs as the arguments of a Question.
#pragma once

#include "ferry/options.h"
#include "model_file/model_file.h"
#include "os/isolate.h"

namespace ferry {

/// Only the options that a backend reads.
Words words_of(const Options& options);
Words words_of(const Options& options, const ModelFile& file, const Tensors& inputs = {});

Options options_in(const Words& words);

/// The words must outlive it.
struct IsolatedRun {
  explicit IsolatedRun(const Words& words);

  Options options;
  ModelFile file;
  Tensors inputs;
};

/// installed_providers(), with no ONNX Runtime loaded into this process.
extern const Question which_providers;

}  // namespace ferry
