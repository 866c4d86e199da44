#include "doctor/probe.h"

#include "ferry/error.h"
#include "os/isolate.h"
#include "os/process.h"

namespace ferry::doctor {

Answer probe(const std::function<Words()>& question, unsigned seconds) {
  try {
    // The last word is the error, if any.
    Words words = run_isolated_for_words([&]() -> Words {
      confine_child(seconds);
      try {
        Words answer = question();
        answer.emplace_back();
        return answer;
      } catch (const std::exception& error) {
        return {error.what()};
      }
    });
    std::string error = std::move(words.back());
    words.pop_back();
    return {std::move(words), std::move(error)};
  } catch (const Error& error) {
    return {.crash = error.what()};
  }
}

Words output_of(const Words& command) {
  const auto run = [&] {
    Words arguments = {"/bin/sh", "-c", R"(exec "$0" "$@" >&3 </dev/null)"};
    arguments.insert(arguments.end(), command.begin(), command.end());
    ChildProcess child(arguments);
    Words lines;
    while (auto line = child.read_line()) lines.push_back(*line);
    child.wait();
    return lines;
  };
  return probe(run).words;
}

}  // namespace ferry::doctor
