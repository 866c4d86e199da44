#include "command.h"

#include <CLI/CLI.hpp>

#include <map>

#include "base/log.h"
#include "runtime/version.h"

namespace ferry::cli {
namespace {

template <typename T>
Argument add_list(CLI::App& app, const std::string& name, std::vector<T>& values,
                  const std::string& help) {
  CLI::Option* option = app.add_option(name, values, help);
  if (option->nonpositional()) option->allow_extra_args(false);
  return Argument(option);
}

}  // namespace

Argument& Argument::required() {
  option_->required();
  return *this;
}

Argument& Argument::placeholder(const std::string& word) {
  option_->type_name(word);
  return *this;
}

Argument& Argument::help(const std::string& text) {
  option_->description(text);
  return *this;
}

Argument& Argument::one_of(const std::vector<std::string>& words) {
  option_->check(CLI::IsMember(words));
  return *this;
}

Argument& Argument::between(double least, double most) {
  option_->check(CLI::Range(least, most).description(""));
  return *this;
}

Argument& Argument::comma_separated() {
  option_->delimiter(',');
  return *this;
}

Argument& Argument::several() {
  option_->allow_extra_args(true);
  return *this;
}

Argument& Argument::may_be_bare() {
  option_->expected(0, option_->get_expected_max());
  return *this;
}

Argument& Argument::group(const std::string& heading) {
  option_->group(heading);
  return *this;
}

Argument Command::add(const std::string& name, std::string& value, const std::string& help) {
  return Argument(app_->add_option(name, value, help));
}

Argument Command::add(const std::string& name, int& value, const std::string& help) {
  return Argument(app_->add_option(name, value, help));
}

Argument Command::add(const std::string& name, double& value, const std::string& help) {
  return Argument(app_->add_option(name, value, help));
}

Argument Command::add(const std::string& name, std::optional<double>& value,
                      const std::string& help) {
  return Argument(
      app_->add_option_function<double>(name, [&value](double given) { value = given; }, help));
}

Argument Command::add(const std::string& name, std::vector<std::string>& values,
                      const std::string& help) {
  return add_list(*app_, name, values, help);
}

Argument Command::add(const std::string& name, std::vector<int>& values, const std::string& help) {
  return add_list(*app_, name, values, help);
}

Argument Command::add(const std::string& name, std::map<std::string, std::string>& pairs,
                      const std::string& help) {
  const auto store = [name, &pairs](const std::vector<std::string>& given) {
    for (const std::string& pair : given) {
      const std::size_t equals = pair.find('=');
      if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(name, "expected KEY=VALUE, got \"" + pair + "\"");
      }
      pairs[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  return Argument(app_->add_option_function<std::vector<std::string>>(name, store, help)
                      ->allow_extra_args(false));
}

Argument Command::flag(const std::string& name, bool& value, const std::string& help) {
  return Argument(app_->add_flag(name, value, help));
}

Status dispatch(const std::vector<CommandEntry>& commands, int argc, char** argv) {
  CLI::App app("Takes a PyTorch model to fast, checked C++ inference.", "ferry");
  app.set_version_flag("--version", describe_versions,
                       "Print the versions of ferry and ONNX Runtime, and the instruction set");
  app.require_subcommand(0, 1);

  bool verbose = false;
  std::map<const CLI::App*, Command::Action> actions;
  for (const CommandEntry& entry : commands) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    Command command(subcommand);
    actions[subcommand] = entry.declare(command);
    command.flag("-v,--verbose", verbose, "Say what is being done");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Status::done;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const std::string name = chosen.empty() ? "" : chosen.front()->get_name() + " ";
    log::error(std::string(error.what()) + "; see `ferry " + name + "--help`");
    return Status::bad_input;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return Status::bad_input;
  }
  log::set_verbose(verbose);
  return actions.at(app.get_subcommands().front())();
}

}  // namespace ferry::cli
