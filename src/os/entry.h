#pragma once

/// The whole command, which cli/main.cpp defines and each system's main() calls. The words are
/// UTF-8.
extern "C" int ferry_command(int count, char** words);
