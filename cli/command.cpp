#include "command.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "help.h"
#include "model/version.h"
#include "os/paths.h"

namespace ferry::cli {
namespace {

template <typename T>
Argument add_list(CLI::App& app, const std::string& name, std::vector<T>& values,
                  const std::string& help) {
  CLI::Option* option = app.add_option(name, values, help);
  if (option->nonpositional()) option->allow_extra_args(false);
  return Argument(option);
}

CommandHelp help_of(const CLI::App& command) {
  CommandHelp help = {command.get_name(), command.get_description(), {}};
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr() || option->get_description().empty()) continue;
    ArgumentHelp& argument = help.arguments.emplace_back();
    for (const std::string& name : option->get_snames()) argument.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) argument.names.push_back("--" + name);
    argument.placeholder = option->get_type_name();
    argument.text = option->get_description();
    argument.heading = option->get_positional()           ? "Arguments"
                       : option->get_group() == "OPTIONS" ? "Options"
                                                          : option->get_group();
    argument.is_required = option->get_required();
    argument.is_list = option->get_expected_max() > 1;
  }
  return help;
}

/// The named subcommand's help, or else the program's.
std::string help_text(const CLI::App& app) {
  if (!app.get_subcommands().empty()) return command_help(help_of(*app.get_subcommands().front()));
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(help_of(*command));
  return program_help(commands);
}

/// An unknown word is reported first, since it is often why something else seems to be missing.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  std::vector<std::string> known;
  if (app.get_subcommands().empty()) {
    if (app.remaining().empty()) return std::string(error.what()) + "; see `ferry --help`";
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    const std::string word = app.remaining().front();
    return "there is no command \"" + word + "\"" + suggestion(word, known) +
           "\n`ferry --help` lists the commands.";
  }
  const CLI::App& command = *app.get_subcommands().front();
  const CommandHelp help = help_of(command);
  std::string message = error.what();
  if (message.starts_with(help.name + ": ")) message.erase(0, help.name.size() + 2);
  for (const std::string& word : command.remaining()) {
    if (!word.starts_with('-') || word == "--") continue;
    for (const ArgumentHelp& argument : help.arguments) {
      known.insert(known.end(), argument.names.begin(), argument.names.end());
    }
    const std::string name = word.substr(0, word.find('='));
    message = help.name + " has no option " + name + suggestion(name, known);
    break;
  }
  return message + "\nUsage: " + usage_line(help) + "; see `ferry " + help.name + " --help`.";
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
  option_->check(CLI::IsMember(words).description(""));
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

Argument Command::add_paths(const std::string& name, std::vector<std::string>& paths,
                            const std::string& word, const std::string& help) {
  const auto store = [&paths](const std::vector<std::string>& given) {
    paths = expand_wildcards(given);
  };
  CLI::Option* option = app_->add_option_function<std::vector<std::string>>(name, store, help);
  if (option->nonpositional()) option->allow_extra_args(false);
  return Argument(option).placeholder(word);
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
  CLI::App app("", "ferry");
  app.set_version_flag("--version", describe_versions);
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // A path may begin with a slash.

  bool verbose = false;
  std::map<const CLI::App*, Command::Action> actions;
  for (const CommandEntry& entry : commands) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    Command command(subcommand);
    actions[subcommand] = entry.declare(command);
    command.flag("-v,--verbose", verbose, "Say what is being done");
  }

  // CLI11 wants the arguments reversed. `ferry help run` is `ferry run --help`.
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::cout << help_text(app);
    return Status::done;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Status::done;
  } catch (const CLI::ParseError& error) {
    log::error(explain(app, error));
    return Status::bad_input;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << help_text(app);
    return Status::bad_input;
  }
  log::set_verbose(verbose);
  return actions.at(app.get_subcommands().front())();
}

}  // namespace ferry::cli
