#include "doctor/probe.h"

#include "ferry/error.h"
#include "os/isolate.h"
#include "os/process.h"

namespace ferry::doctor {

namespace {

Words run_and_listen(const Words& command) {
  ChildProcess child(command, ChildProcess::Output::stdout_to_channel);
  Words lines;
  while (auto line = child.channel().read_line()) lines.push_back(*line);
  child.wait();
  return lines;
}
const Question what_it_prints("output", run_and_listen);

}  // namespace

Answer probe(const Question& question, const Words& arguments, unsigned seconds) {
  try {
    return {question.ask(arguments, seconds)};
  } catch (const LostProcess& error) {
    return {.crash = error.what()};
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

Words output_of(const Words& command) { return probe(what_it_prints, command).words; }

}  // namespace ferry::doctor
