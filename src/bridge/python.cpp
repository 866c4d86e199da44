#include "bridge/python.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "bridge/interpreter.h"
#include "formats/unicode.h"
#include "os/process.h"

namespace ferry {
namespace {

using nlohmann::json;

// Removes the working directory from sys.path, since its files could shadow libraries. Our package
// is imported by path, since the packages beside it may belong to another Python.
constexpr const char* bootstrap = R"(
import sys
sys.path[:] = [folder for folder in sys.path if folder]
try:
    from importlib.util import module_from_spec, spec_from_file_location
    spec = spec_from_file_location("ferry", sys.argv[1] + "/__init__.py")
    sys.modules["ferry"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ferry"])
    from ferry._bridge import main
except (ImportError, SyntaxError) as error:
    sys.stderr.write("Python %d.%d: %s\n" % (sys.version_info[:2] + (error,)))
    sys.exit(78)
main()
)";
constexpr int cannot_import_status = 78;
constexpr const char* advice =
    "set FERRY_PYTHON to a Python " FERRY_PYTHON_VERSION " that has NumPy and PyTorch";

// JSON holds only Unicode, so each byte of a string travels as the Latin-1 character of its value.
std::string widen(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += utf8_of(byte);
  return text;
}

std::string narrow(std::string_view text) {
  const std::u32string letters = code_points(text);
  return {letters.begin(), letters.end()};
}

json convert_strings(json value, std::string (*convert)(std::string_view)) {
  if (value.is_string()) return convert(value.get_ref<const std::string&>());
  if (value.is_structured()) {
    for (json& element : value) element = convert_strings(std::move(element), convert);
  }
  return value;
}

Error::Kind kind_named(const std::string& name) {
  if (name == "bad_input") return Error::Kind::bad_input;
  if (name == "no_resources") return Error::Kind::no_resources;
  return name == "internal" ? Error::Kind::internal : Error::Kind::failed;
}

ChildProcess start(const std::string& python) {
  const std::string package = python_package().string();
  try {
    return ChildProcess({python, "-c", bootstrap, package});
  } catch (const Error& error) {
    refuse("{}; {}", error.what(), advice);
  }
}

}  // namespace

json call_python(const std::string& task, const json& arguments) {
  return PythonChild().call(task, arguments);
}

PythonChild::PythonChild() : python_(python_interpreter()), process_(start(python_)) {
  log::detail("started " + python_);
}

json PythonChild::call(const std::string& task, const json& arguments) {
  const json request = {{"task", task}, {"arguments", arguments}, {"verbose", log::is_verbose()}};
  process_.channel().write_line(convert_strings(request, widen).dump());
  const std::optional<std::string> line = process_.channel().read_line();
  if (!line) {
    const ChildProcess::Ending ending = process_.wait();
    if (ending.exit_status == cannot_import_status) {
      refuse("{}: cannot load ferry's Python package; {}", python_, advice);
    }
    fail("{} {} before the {} was done{}", python_, describe(ending), task,
         log::is_verbose() ? "" : "; -v shows how far it gets");
  }
  const json reply = convert_strings(json::parse(*line), narrow);
  if (reply.contains("error")) {
    throw Error(reply.at("error"), kind_named(reply.at("kind")));
  }
  return reply.at("result");
}

}  // namespace ferry
