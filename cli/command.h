// How a command declares its arguments. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace ferry::cli {

/// The process's exit status.
enum class Status { done = 0, failed = 1, bad_input = 2 };

class Argument {
 public:
  explicit Argument(CLI::Option* option) : option_(option) {}

  Argument& required();
  Argument& placeholder(const std::string& word);  ///< Stands for the value in --help.
  Argument& help(const std::string& text);         ///< Replaces the declared help text.
  Argument& one_of(const std::vector<std::string>& words);
  Argument& between(double least, double most);
  Argument& comma_separated();
  Argument& several();      ///< A list takes every value that follows it.
  Argument& may_be_bare();  ///< Its value is optional, and empty if left out.
  Argument& group(const std::string& heading);

 private:
  CLI::Option* option_;
};

/// A name with dashes ("-o,--output") is an option, and one without is positional. One with no help
/// text is internal, and hidden from --help.
class Command {
 public:
  using Action = std::function<Status()>;

  explicit Command(CLI::App* app) : app_(app) {}

  Argument add(const std::string& name, std::string& value, const std::string& help);
  Argument add(const std::string& name, int& value, const std::string& help);
  Argument add(const std::string& name, double& value, const std::string& help);
  Argument add(const std::string& name, std::optional<double>& value, const std::string& help);
  /// An option with a list takes one value each time that it is given.
  Argument add(const std::string& name, std::vector<std::string>& values, const std::string& help);
  Argument add(const std::string& name, std::vector<int>& values, const std::string& help);
  /// Takes KEY=VALUE each time that it is given.
  Argument add(const std::string& name, std::map<std::string, std::string>& pairs,
               const std::string& help);
  /// Any of the above, with `word` as its placeholder in --help.
  Argument add(const std::string& name, auto& value, const std::string& word,
               const std::string& help) {
    return add(name, value, help).placeholder(word);
  }
  /// A list in which wildcards are expanded, where no shell does that.
  Argument add_paths(const std::string& name, std::vector<std::string>& paths,
                     const std::string& word, const std::string& help);

  Argument flag(const std::string& name, bool& value, const std::string& help);

 private:
  CLI::App* app_;
};

/// `declare` adds the command's arguments, and returns what to do once they are parsed.
struct CommandEntry {
  const char* name;
  const char* summary;
  Command::Action (*declare)(Command&);
};

/// Parses the command line and runs the command that it names. Every command gets `-v`.
Status dispatch(const std::vector<CommandEntry>& commands, int argc, char** argv);

}  // namespace ferry::cli
