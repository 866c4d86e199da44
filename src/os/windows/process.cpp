#include "os/process.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "os/platform.h"
#include "os/system.h"
#include "os/windows/command_line.h"
#include "os/windows/win32.h"

namespace ferry {

using namespace win32;

struct Channel::Ends {
  Handle in;
  Handle out;
};

namespace {

constexpr const char* channel_variable = "FERRY_CHANNEL";

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(last_error());
}

void connect(Handle& reader, Handle& writer) {
  HANDLE read = nullptr, write = nullptr;
  check(::CreatePipe(&read, &write, nullptr, 1 << 16));
  reader.reset(read);
  writer.reset(write);
}

/// A copy for a child. A program with windows has no streams to pass on, so those become NUL.
Handle inheritable(HANDLE handle) {
  const HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE &&
      ::DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)) {
    return Handle(copy);
  }
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  return open(L"NUL", GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING, 0, &inherited);
}

std::wstring environment_for(HANDLE in, HANDLE out) {
  const std::wstring key = wide(channel_variable) + L'=';
  std::wstring block;
  wchar_t* ours = ::GetEnvironmentStringsW();
  for (std::wstring_view entry = ours; !entry.empty(); entry = entry.data() + entry.size() + 1) {
    if (!entry.starts_with(key)) block.append(entry) += L'\0';
  }
  ::FreeEnvironmentStringsW(ours);
  return block + key + wide(fmt::format("{} {}", ::HandleToLong(in), ::HandleToLong(out))) + L'\0';
}

/// It inherits its three streams and its ends of the channel, and nothing else.
PROCESS_INFORMATION start_suspended(const std::filesystem::path& program, std::wstring line,
                                    const Channel::Ends& ends, ChildProcess::Output output) {
  using enum ChildProcess::Output;
  const HANDLE own_errors = ::GetStdHandle(STD_ERROR_HANDLE);
  const HANDLE printed = output == to_stderr ? own_errors
                         : output == nowhere ? nullptr
                                             : ends.out.get();
  const HANDLE errors = output == stdout_to_channel ? own_errors : printed;
  const std::array copies = {
      inheritable(output == to_stderr ? ::GetStdHandle(STD_INPUT_HANDLE) : nullptr),
      inheritable(printed), inheritable(errors), inheritable(ends.in.get()),
      inheritable(ends.out.get())};
  std::array<HANDLE, copies.size()> handles{};
  std::ranges::transform(copies, handles.begin(), &Handle::get);

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> attributes(size);
  STARTUPINFOEXW startup{{.cb = sizeof startup,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = handles[0],
                          .hStdOutput = handles[1],
                          .hStdError = handles[2]},
                         reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data())};
  check(::InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size));
  const std::shared_ptr<_PROC_THREAD_ATTRIBUTE_LIST> owner(startup.lpAttributeList,
                                                           ::DeleteProcThreadAttributeList);
  check(::UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                    static_cast<void*>(handles.data()), sizeof handles, nullptr,
                                    nullptr));

  DWORD flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
  if (::GetConsoleCP() == 0) flags |= CREATE_NO_WINDOW;
  PROCESS_INFORMATION started{};
  check(::CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                         environment_for(handles[3], handles[4]).data(), nullptr,
                         &startup.StartupInfo, &started));
  return started;
}

}  // namespace

Channel Channel::to_parent() {
  const std::string numbers = variable(channel_variable);
  char* rest = nullptr;
  Ends ends{Handle(::LongToHandle(std::strtol(numbers.c_str(), &rest, 10))),
            Handle(::LongToHandle(std::strtol(rest, nullptr, 10)))};
  return Channel(std::make_shared<Ends>(std::move(ends)));
}

void Channel::write(std::string_view bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    const DWORD size = std::min<std::size_t>(bytes.size(), 1 << 16);
    if (!::WriteFile(ends_->out.get(), bytes.data(), size, &count, nullptr)) return;
  }
}

std::size_t Channel::read_some(std::span<char> buffer) const {
  DWORD count = 0;
  while (::ReadFile(ends_->in.get(), buffer.data(), buffer.size(), &count, nullptr) && count == 0) {
  }
  return count;
}

struct ChildProcess::Child {
  Handle job{::CreateJobObjectW(nullptr, nullptr)};  // It dies with us, however we end.
  Handle process;

  /// It has been told, by Ctrl-C or by the channel's end, and removes its temporary files.
  void stop() const {
    constexpr DWORD grace_ms = 3000;
    if (::WaitForSingleObject(process.get(), grace_ms) != WAIT_TIMEOUT) return;
    ::TerminateProcess(process.get(), STATUS_CONTROL_C_EXIT);
    ::WaitForSingleObject(process.get(), INFINITE);
  }
};

ChildProcess::ChildProcess(std::vector<std::string> arguments, Output output)
    : child_(std::make_unique<Child>()) {
  try {
    const std::filesystem::path program = find_program(arguments.front());
    if (program.empty()) throw std::system_error(error_of(ERROR_FILE_NOT_FOUND));
    Channel::Ends ours, theirs;
    connect(ours.in, theirs.out);
    connect(theirs.in, ours.out);
    const PROCESS_INFORMATION started =
        start_suspended(program, wide(command_line(arguments)), theirs, output);
    child_->process.reset(started.hProcess);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{{.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE}};
    ::SetInformationJobObject(child_->job.get(), JobObjectExtendedLimitInformation, &limits,
                              sizeof limits);
    ::AssignProcessToJobObject(child_->job.get(), started.hProcess);
    ::ResumeThread(Handle(started.hThread).get());
    channel_.emplace(std::make_shared<Channel::Ends>(std::move(ours)));
  } catch (const std::system_error& error) {
    refuse("{}: cannot be started: {}", arguments.front(), error.code().message());
  }
  cleanup_.emplace([this] { child_->stop(); });
}

ChildProcess::~ChildProcess() {
  channel_.reset();
  if (cleanup_) child_->stop();
}

ChildProcess::Ending ChildProcess::wait() {
  ::WaitForSingleObject(child_->process.get(), INFINITE);
  DWORD status = 0;
  ::GetExitCodeProcess(child_->process.get(), &status);
  cleanup_.reset();
  const bool is_exception = status >= ERROR_SEVERITY_INFORMATIONAL;
  return is_exception ? Ending{.signal = static_cast<int>(status)}
                      : Ending{.exit_status = static_cast<int>(status)};
}

std::string describe(const ChildProcess::Ending& ending) {
  switch (const auto status = static_cast<DWORD>(ending.signal)) {
    case 0: return fmt::format("exited with status {}", ending.exit_status);
    case STATUS_CONTROL_C_EXIT: return "was interrupted";
    case STATUS_ACCESS_VIOLATION: return "crashed with an access violation";
    case STATUS_DLL_NOT_FOUND: return "could not start, since a DLL that it needs is missing";
    default: return fmt::format("crashed with status {:#x}", status);
  }
}

}  // namespace ferry
