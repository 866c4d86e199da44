// Flags from the fields() of a struct of options.
#pragma once

#include <deque>
#include <filesystem>
#include <stdexcept>

#include "ferry/fields.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"
#include "flags.h"

namespace ferry::cli {

/// It must outlive the parsing, as must the options.
class OptionFlags {
 public:
  template <typename Options>
  void declare(Command& command, Options& options) {
    const auto add_one = [&](const auto& option) {
      if (!option.info.flag || *option.info.flag != '\0') add(command, option.info, option.value);
    };
    std::apply([&](const auto&... each) { (add_one(each), ...); }, options.fields());
  }

  /// Call after parsing. Loads what the flags name, such as a recipe.
  void finish() const;

 private:
  void add(Command& command, const OptionInfo& info, auto& value) {
    flags::add(command, info, value);
  }
  void add(Command& command, const OptionInfo& info, std::filesystem::path& path);
  void add(Command& command, const OptionInfo& info, std::optional<Recipe>& recipe);
  void add(Command& command, const OptionInfo& info, Meaning& meaning);
  // No flag can take these, so they are declared without_flag().
  template <typename T>
    requires std::same_as<T, std::vector<Tensors>> || std::same_as<T, std::size_t>
  void add(Command& /*command*/, const OptionInfo& info, T& /*value*/) {
    throw std::logic_error(std::string("no flag can take ") + info.name);
  }

  std::deque<std::string> texts_;
  flags::MeaningWords meaning_;
  std::vector<std::function<void()>> finishers_;
};

/// The arguments common to every command that runs a step.
template <typename Options>
struct StepArguments {
  std::string input;
  std::string output;
  bool json = false;
  Options options;
  OptionFlags flags;

  void declare_options(Command& command) {
    flags.declare(command, options);
    cli::flags::json(command, json);
  }

  Options& chosen() {
    flags.finish();
    return options;
  }
};

}  // namespace ferry::cli
