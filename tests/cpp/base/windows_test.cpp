#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "os/paths.h"
#include "os/temporary_folder.h"
#include "os/windows/command_line.h"
#include "os/windows/processors.h"
#include "os/windows/win32.h"
#include "write_text.h"
// After Windows' own header.
#include <shellapi.h>

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

TEST(Processors, EfficiencyCoresAreLeftOutAndComeLast) {
  std::vector<win32::Processor> hybrid(
      8);  // As on an i7-13700: 8 and 8, with two threads on each fast one.
  for (int thread = 0; thread < 16; ++thread) hybrid.push_back({0, 1, thread % 2 == 1});
  EXPECT_EQ(win32::threads_for(hybrid), 8);
  const auto order = win32::in_order_of_use(hybrid);
  for (int i = 0; i < 24; ++i) {
    EXPECT_EQ(order[i].efficiency_class, i < 16 ? 1 : 0);
    EXPECT_EQ(order[i].is_second_thread, i >= 8 && i < 16);
  }
}

TEST(Processors, EveryGroupsCoresComeBeforeSecondThreads) {
  std::vector<win32::Processor> server(128);
  for (int thread = 0; thread < 128; ++thread) server[thread] = {thread / 64, 0, thread % 2 == 1};
  EXPECT_EQ(win32::threads_for(server), 64);
  const auto order = win32::in_order_of_use(server);
  for (int i = 0; i < 128; ++i) EXPECT_EQ(order[i].group, i / 32 % 2) << i;
}

TEST(CommandLine, IsSplitByWindowsIntoTheSameWords) {
  std::minstd_rand random(1);
  const Words letters = {"a", " ", "\"", "\\", "\t", "\n", "%", "猫"};
  for (int trial = 0; trial < 500; ++trial) {
    Words words = {"C:\\Program Files\\a.exe", "", "", ""};
    for (int i = 0; i < 12; ++i) words[1 + random() % 3] += letters[random() % letters.size()];
    int count = 0;
    wchar_t** split = ::CommandLineToArgvW(win32::wide(win32::command_line(words)).c_str(), &count);
    Words again;
    for (int i = 0; i < count; ++i) again.push_back(win32::narrow(split[i]));
    ::LocalFree(static_cast<void*>(split));
    ASSERT_EQ(again, words);
  }
}

TEST(Paths, AShareStaysAShare) {
  EXPECT_EQ(absolute_path(R"(\\server\share\a\..\m.onnx)").string(), R"(\\server\share\m.onnx)");
  const std::string name(250, 'x');
  EXPECT_EQ(long_form(R"(\\server\share\)" + name).string(), R"(\\?\UNC\server\share\)" + name);
  EXPECT_EQ(long_form("C:/a/" + name).string(), R"(\\?\C:\a\)" + name);
  EXPECT_EQ(long_form("a/b").string(), "a/b");
}

TEST(Wildcards, MatchAsAShellDoesButInAnyCase) {
  const TemporaryFolder folder;
  for (const char* name : {"a/1.tif", "a/2.TIF", "a/3.tiff", "a/._1.tif", "b/猫.tif", "b/ab.tif"})
    write_text(folder.path() / name, "");
  const auto found = [&](const char* pattern) {
    Words names = expand_wildcards({(folder.path() / pattern).string()});
    for (std::string& name : names)
      name = fs::path(name).lexically_relative(folder.path()).generic_string();
    return names;
  };
  EXPECT_EQ(found("a/*.tif"), (Words{"a/1.tif", "a/2.TIF"}));
  EXPECT_EQ(found("*\\?.tif"), (Words{"a/1.tif", "a/2.TIF", "b/猫.tif"}));
  EXPECT_EQ(found("*/ab.tif"), Words{"b/ab.tif"});
  EXPECT_EQ(found("a/*.png"), Words{"a/*.png"});
}

TEST(LockedFile, IsNamedAndKept) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  write_text(path, "old");
  const auto is_explained = [&](const auto& action) {
    try {
      action();
      return false;
    } catch (const Error& error) {
      const std::string_view message = error.what();
      return message.starts_with(path.string()) &&
             message.ends_with("close that program, and try again");
    }
  };
  {
    const win32::Handle lock = win32::own(
        ::CreateFileW(path.c_str(), GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr));
    EXPECT_TRUE(is_explained([&] { read_file(path); }));
    EXPECT_TRUE(is_explained([&] { write_text(path, "new"); }));
  }
  EXPECT_EQ(as_text(read_file(path)), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace ferry
