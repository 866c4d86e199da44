// The flags that mean the same in every command. One whose default differs says so with help().
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "command.h"

namespace ferry {
struct Meaning;
struct Options;
}  // namespace ferry

namespace ferry::cli::flags {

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

/// `--checkpoint`, `--weights`, `--transform` and `--depth`, for a command that exports.
void source(Command& command, std::string& checkpoint, std::string& weights, std::string& transform,
            int& depth);
Argument data(Command& command, std::vector<std::string>& paths);

Argument force(Command& command, bool& force);
Argument max_drop(Command& command, double& points);
Argument max_drop(Command& command, std::optional<double>& points);

}  // namespace ferry::cli::flags
