#include "os/terminal.h"

#include <io.h>

#include "os/windows/win32.h"

namespace ferry {

bool is_terminal(std::FILE* stream) {
  const HANDLE console = ::LongToHandle(static_cast<long>(::_get_osfhandle(::_fileno(stream))));
  DWORD mode = 0;
  return ::GetConsoleMode(console, &mode) &&
         ::SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

std::size_t terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  ::GetConsoleScreenBufferInfo(::GetStdHandle(STD_ERROR_HANDLE), &screen);
  return screen.dwSize.X;
}

}  // namespace ferry
