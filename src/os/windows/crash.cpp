#include "os/crash.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <span>

#include "os/crash_words.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

std::atomic<int> calls = 0;

/// The owner of the innermost frame on this thread that is ferry's or ONNX Runtime's, so that a
/// crash in memcpy or CUDA is blamed on its caller.
Culprit find_culprit() {
  std::array<void*, 62> frames{};
  const int count = ::CaptureStackBackTrace(0, frames.size(), frames.data(), nullptr);
  const HMODULE own = win32::module_holding(&calls);
  bool is_in_handler = true;
  for (const void* frame : std::span(frames).first(count)) {
    const HMODULE module = win32::module_holding(frame);
    is_in_handler = is_in_handler && module == own;
    if (is_in_handler || module == nullptr) continue;
    if (module == own) return Culprit::ferry;
    if (module == ::GetModuleHandleW(L"ferry_cpu.dll")) return Culprit::kernels;
    if (::GetProcAddress(module, "OrtGetApiBase") != nullptr) break;
  }
  return Culprit::onnxruntime;
}

void explain(std::string_view cause, DWORD status) {
  static std::atomic_flag is_explained;
  if (is_explained.test_and_set()) ::Sleep(INFINITE);
  const Culprit culprit = calls == 0 ? Culprit::ferry : find_culprit();
  for (const std::string_view text : crash_words(culprit, cause)) {
    DWORD written = 0;
    ::WriteFile(::GetStdHandle(STD_ERROR_HANDLE), text.data(), text.size(), &written, nullptr);
  }
  ::TerminateProcess(::GetCurrentProcess(), culprit == Culprit::onnxruntime ? 1 : status);
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  explain(code == EXCEPTION_ACCESS_VIOLATION      ? "an access violation"
          : code == EXCEPTION_STACK_OVERFLOW      ? "a stack overflow"
          : code == EXCEPTION_INT_DIVIDE_BY_ZERO  ? "an arithmetic fault"
          : code == EXCEPTION_ILLEGAL_INSTRUCTION ? "an illegal instruction"
                                                  : "an exception that nothing caught",
          code);
  return EXCEPTION_EXECUTE_HANDLER;
}

}  // namespace

void explain_model_crashes() {
  ULONG spare_stack = 1 << 16;  // A stack that has overflowed has no room for the handler.
  ::SetThreadStackGuarantee(&spare_stack);
  ::SetUnhandledExceptionFilter(on_exception);
  std::signal(SIGABRT, [](int) { explain("it aborted", STATUS_FATAL_APP_EXIT); });
}

ModelCall::ModelCall() { ++calls; }

ModelCall::~ModelCall() { --calls; }

}  // namespace ferry
