#include "option_flags.h"

#include "image/recipe.h"

namespace ferry::cli {

void OptionFlags::finish() const {
  for (const auto& finisher : finishers_) finisher();
}

void OptionFlags::add(Command& command, const OptionInfo& info, std::filesystem::path& path) {
  std::string& text = texts_.emplace_back();
  flags::add(command, info, text);
  finishers_.emplace_back([&] { path = text; });
}

void OptionFlags::add(Command& command, const OptionInfo& info, std::optional<Recipe>& recipe) {
  std::string& text = texts_.emplace_back();
  flags::add(command, info, text);
  finishers_.emplace_back([&] {
    if (!text.empty()) recipe = load_recipe(text);
  });
}

void OptionFlags::add(Command& command, const OptionInfo& /*info*/, Meaning& meaning) {
  flags::meaning(command, meaning_);
  finishers_.emplace_back([&] { meaning = meaning_.chosen(); });
}

}  // namespace ferry::cli
