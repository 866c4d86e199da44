// What --help prints, and suggestions for mistyped words.
#pragma once

#include <string>
#include <vector>

namespace ferry::cli {

struct ArgumentHelp {
  std::vector<std::string> names;  ///< With their dashes. A positional argument has none.
  std::string placeholder;
  std::string text;
  std::string heading;
  bool is_required = false;
  bool is_list = false;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::vector<ArgumentHelp> arguments;
};

std::string program_help(const std::vector<CommandHelp>& commands);
std::string command_help(const CommandHelp& command);

/// As in "ferry quantize MODEL -o FILE [OPTIONS]".
std::string usage_line(const CommandHelp& command);

/// "; did you mean NAME?" if one of `known` is close to `word`, and otherwise nothing.
std::string suggestion(const std::string& word, const std::vector<std::string>& known);

}  // namespace ferry::cli
