#include <fmt/format.h>

#include <memory>

#include "base/byte_size.h"
#include "base/log.h"
#include "base/text.h"
#include "flags.h"
#include "json.h"
#include "os/cpus.h"
#include "os/paths.h"
#include "os/service.h"
#include "results.h"
#include "serve/server.h"
#include "serve/token.h"
#include "serve/trial.h"
#include "tasks/model_recipe.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::vector<std::string> models;
  serve::Settings settings;
  std::string token_file;
  std::string memory;
  std::string recipe;
  std::string labels;
  flags::MeaningWords meaning;
  bool check = false;
  bool is_trial = false;
  bool json = false;
};

/// Passes on only the flags that affect inference. The recipe and label files are not needed, and
/// may be gone by the time of a reload.
std::vector<std::string> trial_command(const Arguments& arguments) {
  const Options& options = arguments.settings.options;
  std::vector<std::string> words = {own_program().string(), "serve", "--trial"};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("{}={}", flag, value));
  };
  add("--provider", options.provider);
  add("--device", options.device);
  for (const auto& [key, value] : options.provider_options) {
    add("--provider-option", fmt::format("{}={}", key, value));
  }
  if (options.largest_batch > 0) add("--batch", std::to_string(options.largest_batch));
  words.insert(words.end(), {"--threads=1", "--"});
  return words;
}

void print_json(const std::vector<serve::ModelSummary>& models, const std::string& url) {
  Json json = Json::object();
  if (!url.empty()) json["url"] = url;
  for (const serve::ModelSummary& model : models) {
    Json entry = {{"name", model.name},
                  {"provider", model.provider},
                  {"takes_pictures", model.takes_images},
                  {"takes_texts", model.takes_texts},
                  {"batch", model.largest_batch}};
    if (model.largest_batch == 0) entry["not_batched_because"] = model.batch_problem;
    json["models"].push_back(entry);
  }
  print_line(json);
}

void print_text(const std::vector<serve::ModelSummary>& models, const std::string& url) {
  for (const serve::ModelSummary& model : models) {
    fmt::print("{}: takes {} on the {} provider, {}\n", printable(model.name),
               model.takes_images  ? "images and tensors"
               : model.takes_texts ? "texts and tensors"
                                   : "tensors",
               printable(model.provider),
               model.largest_batch > 0 ? fmt::format("in batches of up to {}", model.largest_batch)
                                       : "unbatched: " + printable(model.batch_problem));
  }
  if (!url.empty()) fmt::print("Serving at {}\n", printable(url));
}

Status run(const Arguments& arguments) {
  serve::Settings settings = arguments.settings;
  settings.models.assign(arguments.models.begin(), arguments.models.end());
  if (arguments.is_trial) {
    serve::exit_with_parent();
    serve::check_models(settings);
    return Status::done;
  }
  const Options for_images = recipe_options(arguments.recipe, arguments.labels);
  settings.options.recipe = for_images.recipe;
  settings.options.labels = for_images.labels;
  settings.options.meaning = arguments.meaning.chosen();
  const auto print = arguments.json ? print_json : print_text;
  if (arguments.check) {
    print(serve::check_models(settings), "");
    return Status::done;
  }
  settings.token = serve::find_token(arguments.token_file);
  if (!arguments.memory.empty()) settings.memory = parse_byte_size(arguments.memory);
  settings.trial_command = trial_command(arguments);

  limit_heaps(1 + default_threads() / 8);  // Only so many threads allocate at once.
  catch_stop_signals();
  const serve::Server server(settings);
  print(server.models(), server.url());
  flush_results();
  wait_for_stop_signal();
  log::note("finishing the requests that were accepted");
  return Status::done;
}

}  // namespace

Command::Action declare_serve(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  serve::Settings& settings = arguments->settings;
  command
      .add_paths("models", arguments->models, "MODEL",
                 "ONNX models, or folders from `ferry deploy`, each served under its name")
      .required();
  command.add("--port", settings.port, "N", "The port, or 0 for any that is free (8000)")
      .between(0, 65535);
  command.add("--host", settings.host, "ADDRESS",
              "The address to listen on; 0.0.0.0 is all of this machine's (127.0.0.1)");
  command.add("--token-file", arguments->token_file, "FILE",
              "Holds the bearer token that clients must send ($FERRY_TOKEN, or none)");
  command.flag("--no-auth", settings.may_be_open, "Serve beyond loopback without a token");
  command.add("--allow-host", settings.allowed_hosts, "NAME",
              "On loopback, a name besides this machine's that requests may be addressed to");
  command.add("--memory", arguments->memory, "SIZE",
              "What the requests under way may take, as in 2GB (half of what is free)");
  command
      .add("--batch", settings.options.largest_batch, "N",
           "The most rows in one run of a model; a larger request is split (8)")
      .between(1, 4096);
  command
      .add("--queue", settings.queue, "N",
           "The requests that a model accepts at once; more get status 503 (128)")
      .between(1, 1000);
  command
      .add("--timeout", settings.timeout_seconds, "S",
           "A client's seconds to send a request, to take the reply, or to stay idle (30)")
      .between(0.1, 86400);
  command.flag("--check", arguments->check, "Load and check the models, and serve nothing");
  command.flag("--trial", arguments->is_trial, "");
  flags::running(command, settings.options);
  flags::recipe(command, arguments->recipe);
  flags::labels(command, arguments->labels);
  flags::meaning(command, arguments->meaning);
  flags::json(command, arguments->json)
      .help("Print the address and the models as JSON, once ready");
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
