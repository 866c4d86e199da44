#include "help.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <string_view>
#include <utility>

namespace ferry::cli {
namespace {

struct Guide {
  std::string_view command;
  std::string_view heading;
  std::string_view page;
  std::string_view examples;  ///< Each line is a command, without "ferry".
};

/// In the order of `ferry --help`.
constexpr Guide guides[] = {
    {"deploy", "From PyTorch", "deploy",
     "deploy timm:resnet18.a1_in1k -o resnet18 --data photos/\n"
     "deploy train.py:Net --checkpoint best.pth --transform train.py:val_transform --task classify "
     "-o out\n"
     "deploy net.onnx --data photos/ --target aarch64 -o board"},
    {"export", "From PyTorch", "export",
     "export timm:resnet18.a1_in1k -o resnet18.onnx\n"
     "export train.py:Net --checkpoint best.pth --transform train.py:val_transform --task classify "
     "-o net.onnx"},
    {"run", "Run a model", "running",
     "run net.onnx cat.jpg photos/ --top 3\n"
     "run net.onnx inputs.npz --save outputs/\n"
     "run minilm --text \"A sentence.\" --json"},
    {"serve", "Run a model", "serve", "serve net.onnx --port 8000"},
    {"bench", "Run a model", "running",
     "bench net.onnx --threads 1,2 --batch 1,8\n"
     "bench net.onnx --provider ferry --profile"},
    {"simplify", "Make it smaller or faster", "simplify",
     "simplify net.onnx -o small.onnx\n"
     "simplify net.onnx -o fixed.onnx --shape input:1,3,224,224"},
    {"optimize", "Make it smaller or faster", "optimize",
     "optimize bert.onnx -o fused.onnx\n"
     "optimize bert.onnx -o half.onnx --target cuda --fp16 --data samples.npz"},
    {"quantize", "Make it smaller or faster", "quantize",
     "quantize net.onnx -o int8.onnx --data photos/\n"
     "quantize bert.onnx -o int8.onnx --dynamic"},
    {"prune", "Make it smaller or faster", "prune",
     "prune net.onnx -o pruned.onnx --data photos/ --speedup 1.2 --max-drop 5"},
    {"bundle", "Take it to another machine", "bundle", "bundle net.onnx --target aarch64 -o board"},
    {"convert", "Take it to another machine", "ncnn",
     "convert net.onnx --to ncnn -o net\n"
     "convert net.onnx --to rknn --soc rk3588 --shape input:1,3,224,224"},
    {"onnx2ncnn", "Take it to another machine", "ncnn", "onnx2ncnn net.onnx net.param net.bin"},
    {"inspect", "Look and check", "inspect", "inspect net.onnx --html net.html"},
    {"eval", "Look and check", "eval",
     "eval net.onnx photos/ --html report.html\n"
     "eval net.onnx small.onnx photos/"},
    {"verify", "Look and check", "verify",
     "verify net.onnx small.onnx --data photos/\n"
     "verify net.onnx --provider cpu,ferry"},
    {"preprocess", "Look and check", "images",
     "preprocess net.onnx cat.jpg -o input.npy\n"
     "preprocess net.onnx cat.jpg --compare input.npy"},
    {"doctor", "Look and check", "doctor",
     "doctor net.onnx\n"
     "doctor --provider cuda"},
    {"self-test", "Look and check", "bundle", "self-test board --no-timing"},
};

constexpr std::size_t page_width = 100;

/// A term, with its text wrapped in a column beside it.
std::string row(const std::string& term, const std::string& text, std::size_t column) {
  std::string rows;
  std::string line = "  " + term;
  const auto end_line = [&] { rows += std::exchange(line, "") + '\n'; };
  if (line.size() + 2 > column) end_line();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > page_width) end_line();
    line.resize(std::max(column, line.size() + 1), ' ');
    line += word;
  }
  return rows + line + '\n';
}

std::string term_of(const ArgumentHelp& argument) {
  if (argument.names.empty()) return argument.placeholder + (argument.is_list ? "..." : "");
  return fmt::format("{}{}{}", fmt::join(argument.names, ", "),
                     argument.placeholder.empty() ? "" : " ", argument.placeholder);
}

/// Levenshtein distance.
std::size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(costs[i], std::min({changed, costs[i] + 1, costs[i - 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace

std::string program_help(const std::vector<CommandHelp>& commands) {
  constexpr std::size_t column = 14;
  std::string text = "Takes a PyTorch model to fast, checked C++ inference.\n\n";
  text += "Usage: ferry COMMAND [ARGUMENTS]\n";
  std::string_view heading;
  for (const Guide& guide : guides) {
    const auto command = std::ranges::find(commands, guide.command, &CommandHelp::name);
    if (command == commands.end()) continue;  // A bundle's ferry has only some.
    if (guide.heading != heading) text += fmt::format("\n{}:\n", heading = guide.heading);
    text += row(command->name, command->summary, column);
  }
  return text +
         "\n`ferry COMMAND --help` gives a command's options and examples, and `ferry --version` "
         "the versions.\nExit status: 0 when done, 1 if a check or an input failed, 2 for wrong "
         "usage or a bad model.\n";
}

std::string usage_line(const CommandHelp& command) {
  std::string positionals;
  std::string options;
  for (const ArgumentHelp& argument : command.arguments) {
    if (argument.names.empty()) {
      positionals +=
          argument.is_required ? " " + term_of(argument) : " [" + term_of(argument) + "]";
    } else if (argument.is_required) {
      options += fmt::format(" {} {}", argument.names.front(), argument.placeholder);
    }
  }
  return fmt::format("ferry {}{}{} [OPTIONS]", command.name, positionals, options);
}

std::string command_help(const CommandHelp& command) {
  constexpr std::size_t column = 28;
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, usage_line(command));
  std::vector<std::string> headings = {"Arguments", "Options"};
  for (const ArgumentHelp& argument : command.arguments) {
    if (std::ranges::count(headings, argument.heading) == 0) headings.push_back(argument.heading);
  }
  for (const std::string& heading : headings) {
    std::string rows;
    for (const ArgumentHelp& argument : command.arguments) {
      if (argument.heading == heading) rows += row(term_of(argument), argument.text, column);
    }
    if (!rows.empty()) text += fmt::format("\n{}:\n{}", heading, rows);
  }
  const Guide* guide = std::ranges::find(guides, command.name, &Guide::command);
  if (guide == std::end(guides)) return text;
  text += "\nExamples:\n";
  std::istringstream examples{std::string(guide->examples)};
  for (std::string line; std::getline(examples, line);) text += fmt::format("  ferry {}\n", line);
  return text + fmt::format("\nDefaults are in parentheses. The manual's page is docs/{}.md.\n",
                            guide->page);
}

std::string suggestion(const std::string& word, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& name) { return edit_distance(word, name); };
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest == known.end() || distance(*closest) > std::min<std::size_t>(2, word.size() / 3)) {
    return {};
  }
  return fmt::format("; did you mean {}?", *closest);
}

}  // namespace ferry::cli
