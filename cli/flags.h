// The flags that mean the same in every command. One whose default differs says so with help().
#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "ferry/fields.h"

namespace ferry {
struct Meaning;
struct Options;
}  // namespace ferry

namespace ferry::cli::flags {

/// A flag's name, help and constraints, from an OptionInfo. `shown` is its default, or empty.
std::string name_of(const OptionInfo& info);
std::string help_of(const OptionInfo& info, const std::string& shown);
Argument refine(Argument argument, const OptionInfo& info);

template <typename T>
Argument add(Command& command, const OptionInfo& info, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return command.flag(name_of(info), value, info.help);
  } else {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      if (info.form == OptionInfo::Form::paths || info.form == OptionInfo::Form::data)
        return refine(command.add_paths(name_of(info), value, info.word, help_of(info, "")), info);
    }
    std::string shown;
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      if (value != T{}) shown = fmt::to_string(value);
    }
    return refine(command.add(name_of(info), value, info.word, help_of(info, shown)), info);
  }
}

Argument model(Command& command, std::string& path);  ///< Positional, and required.
Argument output(Command& command, std::string& path);
Argument json(Command& command, bool& json);

Argument threads(Command& command, int& count);
Argument threads(Command& command, std::vector<int>& counts);
Argument provider(Command& command, std::string& name);
Argument provider(Command& command, std::vector<std::string>& names);
Argument device(Command& command, std::string& device);
Argument provider_option(Command& command, std::map<std::string, std::string>& options);
Argument strict(Command& command, bool& strict);
/// The five above, for a command that runs a model on one provider.
void running(Command& command, Options& options);

Argument shape(Command& command, std::vector<std::string>& shapes);
Argument recipe(Command& command, std::string& preset_or_path);
Argument labels(Command& command, std::string& path);

/// `--task`, `--answer`, `--scores` and `--head`, as they were typed.
struct MeaningWords {
  std::string task, answer, scores, head;

  Meaning chosen() const;
};
void meaning(Command& command, MeaningWords& words);

Argument data(Command& command, std::vector<std::string>& paths);

Argument force(Command& command, bool& force);

}  // namespace ferry::cli::flags
