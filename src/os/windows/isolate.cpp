// The arguments go down the channel, and back come a verdict and the answer.
#include "os/isolate.h"

#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "os/paths.h"
#include "os/process.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

constexpr const char* flag = "--answer-question";
constexpr int hung_status = WAIT_TIMEOUT;
constexpr const char* answered = "answered";  // Any other verdict is the kind of an Error.

void send(const Channel& channel, const Words& words) {
  channel.write_line(std::to_string(words.size()));
  for (const std::string& word : words) {
    channel.write_line(std::to_string(word.size()));
    channel.write(word);
  }
}

std::optional<Words> receive(Channel& channel) {
  const std::optional<std::string> count = channel.read_line();
  if (!count) return std::nullopt;
  Words words(std::stoull(*count));
  for (std::string& word : words) {
    const std::optional<std::string> size = channel.read_line();
    std::optional<std::string> text = size ? channel.read(std::stoull(*size)) : std::nullopt;
    if (!text) return std::nullopt;
    word = *std::move(text);
  }
  return words;
}

/// No library's own ending is run, since it might hang or crash.
void end_with(int status) { ::TerminateProcess(::GetCurrentProcess(), status); }

/// The verdict is the last word.
Words answer(Question::Function function, const Words& arguments) {
  try {
    Words words = function(arguments);
    words.emplace_back(answered);
    return words;
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const Error::Kind kind = error != nullptr ? error->kind() : Error::Kind::failed;
    return {exception.what(), std::to_string(static_cast<int>(kind))};
  }
}

}  // namespace

Words Question::ask(const Words& arguments, unsigned seconds) const {
  using enum ChildProcess::Output;
  ChildProcess child({own_program().string(), flag, std::string(name_), std::to_string(seconds),
                      log::is_verbose() ? "verbose" : "quiet"},
                     seconds > 0 && !log::is_verbose() ? nowhere : to_stderr);
  send(child.channel(), arguments);
  std::optional<Words> words = receive(child.channel());
  const ChildProcess::Ending ending = child.wait();
  if (ending.exit_status == hung_status) throw LostProcess("hung");
  if (!words) throw LostProcess("ended early: it " + describe(ending));
  if (words->back() != answered)
    throw Error(words->front(), static_cast<Error::Kind>(std::stoi(words->back())));
  words->pop_back();
  return *std::move(words);
}

void Question::answer_if_asked(const Words& command_line) {
  if (command_line.size() != 5 || command_line[1] != flag) return;
  const Question* question = latest;
  while (question != nullptr && question->name_ != command_line[2]) question = question->earlier_;
  Channel parent = Channel::to_parent();
  const std::optional<Words> arguments = receive(parent);
  if (question == nullptr || !arguments) return;

  log::set_verbose(command_line[4] == "verbose");
  if (const unsigned long seconds = std::stoul(command_line[3]); seconds > 0) {
    std::thread([seconds] {
      ::Sleep(1000 * seconds);
      end_with(hung_status);
    }).detach();
  }
  send(parent, answer(question->function_, *arguments));
  end_with(0);
}

}  // namespace ferry
