#include <exception>

#include "backends/ort/providers/discovery.h"
#include "base/error.h"
#include "base/log.h"
#include "command.h"
#include "os/crash.h"
#include "os/entry.h"
#include "os/interrupt.h"
#include "os/isolate.h"
#include "results.h"

#ifndef FERRY_RUNTIME_ONLY
#include "bridge/interpreter.h"
#endif

namespace ferry::cli {

// Each is defined in the file of its name, and onnx2ncnn in convert.cpp.
using Declaration = Command::Action(Command& command);
Declaration declare_bench, declare_bundle, declare_convert, declare_onnx2ncnn, declare_deploy,
    declare_doctor, declare_eval, declare_export, declare_inspect, declare_optimize,
    declare_preprocess, declare_prune, declare_quantize, declare_run, declare_self_test,
    declare_serve, declare_simplify, declare_verify;

namespace {

Status run_command_line(int argc, char** argv) {
  const std::vector<CommandEntry> commands = {
      {"preprocess", "Write the tensor that a model is fed, or compare yours with it",
       declare_preprocess},
      {"run", "Run a model on images, texts, camera frames or arrays", declare_run},
      {"serve", "Serve models over HTTP, by the Open Inference Protocol", declare_serve},
      {"bench", "Time a model on each provider", declare_bench},
#ifdef FERRY_ONNXRUNTIME
      {"doctor", "Say what is installed, whether it fits together, and how to fix it",
       declare_doctor},
#endif
      {"self-test", "Check a bundle on this machine, and rank the providers", declare_self_test},
#ifndef FERRY_RUNTIME_ONLY
      {"deploy", "Export, simplify, quantize and time a model, and keep the best", declare_deploy},
      {"eval", "Say how good a model is on labelled data, or compare two", declare_eval},
      {"export", "Write a PyTorch model as ONNX, checked against PyTorch", declare_export},
      {"inspect", "Describe a model: its inputs, operators, cost and problems", declare_inspect},
      {"simplify", "Write a model with fewer nodes and the same answers", declare_simplify},
      {"optimize", "Fuse a transformer's attention and norms, or convert to float16",
       declare_optimize},
      {"quantize", "Write an int8 model that keeps its accuracy", declare_quantize},
      {"prune", "Write a faster model with fewer channels, and say what it costs", declare_prune},
      {"verify", "Compare two models, or one model on two providers", declare_verify},
      {"bundle", "Write a folder that runs a model on a board or a server", declare_bundle},
      {"convert", "Write a model for ncnn or a Rockchip NPU, checked by running it there",
       declare_convert},
      {"onnx2ncnn", "Convert to ncnn, with the arguments of its old converter", declare_onnx2ncnn},
#endif
  };
#ifndef FERRY_RUNTIME_ONLY
  use_python(python_interpreter());
#endif
  try {
    const Status status = dispatch(commands, argc, argv);
    flush_results();
    return status;
  } catch (const Error& error) {
    log::error(error.what());
    return error.kind() == Error::Kind::bad_input ? Status::bad_input : Status::failed;
  } catch (const std::bad_alloc&) {
    log::error(no_memory_mark);
  } catch (const std::system_error& error) {
    log::error(std::ferror(stdout) != 0 ? unwritten_results(error.code()) : error.what());
  } catch (const std::exception& error) {
    log::error(std::string(internal_error_mark) + error.what());
  }
  return Status::failed;
}

}  // namespace
}  // namespace ferry::cli

int ferry_command(int count, char** words) {
  ferry::Question::answer_if_asked({words, words + count});
  ferry::explain_model_crashes();
  ferry::clean_up_when_interrupted();
  return static_cast<int>(ferry::cli::run_command_line(count, words));
}
