#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/ordered_work.h"
#include "base/tensor.h"
#include "base/text.h"
#include "os/binary.h"
#include "os/file.h"
#include "os/isolate.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "os/system.h"
#include "os/temporary_folder.h"
#include "write_text.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

TEST(Tensor, CountsElementsAndBytes) {
  EXPECT_EQ(Tensor(ElementType::float16, {2, 3}).byte_size(), 12);
  EXPECT_EQ(Tensor(ElementType::int4, {3}).byte_size(), 2);
  EXPECT_EQ(Tensor(ElementType::int64, {}).size(), 1);
  EXPECT_EQ(Tensor(ElementType::int64, {1LL << 62, 0}).size(), 0);
}

TEST(Tensor, RefusesImpossibleShapesAndWrongTypes) {
  EXPECT_THROW(Tensor(ElementType::uint8, {2, -1}), Error);
  EXPECT_THROW(Tensor(ElementType::uint8, {1LL << 40, 1LL << 40}), Error);
  EXPECT_THROW(Tensor(ElementType::uint8, {1}).values<float>(), Error);
  EXPECT_THROW(Tensor::view<float>(nullptr, {1}), Error);
}

TEST(Tensor, ViewSharesMemoryAndKeepsItsOwner) {
  auto values = std::make_shared<std::vector<int>>(4, 7);
  const int* address = values->data();
  const Tensor view = Tensor::view(ElementType::int32, {2, 2}, address, values);
  values.reset();
  EXPECT_EQ(view.data(), address);
  EXPECT_EQ(view.values<int>()[3], 7);
  EXPECT_EQ(describe(view), "int32 [2,2]");
}

TEST(File, IsReplacedWholeAndLeavesNothingElse) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  write_text(path, "a longer text");
  write_file(path, {as_bytes("one "), as_bytes("two")});
  EXPECT_EQ(as_text(read_file(path)), "one two");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_THROW(read_file(path, 6), Error);
  EXPECT_THROW(read_file(folder.path()), Error);
  EXPECT_THROW(write_file(folder.path() / "missing" / "file", {}), Error);
}

TEST(Text, CannotDriveTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b caf\xc3\xa9"), "a\\x1b[2J\\x0a\\u009b caf\xc3\xa9");
  EXPECT_EQ(printable("a\r\nb", /*keep_lines=*/true), "a\\x0d\nb");
}

using Work = OrderedWork<std::size_t>;

std::vector<std::size_t> numbers(std::size_t first, std::size_t count) {
  std::vector<std::size_t> result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

TEST(OrderedWork, KeepsOrderAndDoesNotRunAwayFromASlowItem) {
  std::atomic<std::size_t> produced = 0;
  std::size_t produced_meanwhile = 0;
  std::vector<std::size_t> consumed;
  Work::run(
      {.count = 5000, .workers = 4, .chunk = 3, .is_even = true},
      [&](std::size_t first, std::size_t count) {
        if (first == 0) {
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
          produced_meanwhile = produced;
        }
        produced += count;
        return numbers(first, count);
      },
      [&](std::size_t item) { consumed.push_back(item); });
  EXPECT_EQ(consumed, numbers(0, 5000));
  EXPECT_LT(produced_meanwhile, 300);
}

TEST(OrderedWork, EvenChunksDifferByOneAtMost) {
  for (std::size_t count = 1; count < 40; ++count) {
    std::vector<std::size_t> sizes;  // For each item, that of its chunk.
    Work::run(
        {.count = count, .workers = 3, .chunk = 4, .is_even = true},
        [](std::size_t, std::size_t size) { return std::vector(size, size); },
        [&](std::size_t size) { sizes.push_back(size); });
    ASSERT_EQ(sizes.size(), count);
    const auto [least, most] = std::ranges::minmax(sizes);
    EXPECT_LE(most, std::min<std::size_t>({least + 1, 4, (count + 2) / 3})) << count;
  }
}

TEST(OrderedWork, StopsAtAnException) {
  const Work::Pacing plan{.count = 5000, .workers = 3};
  const auto produce = [](std::size_t first, std::size_t count) {
    if (first == 7) refuse("seven");
    return numbers(first, count);
  };
  EXPECT_THROW(Work::run(plan, produce, [](std::size_t) {}), Error);
  EXPECT_THROW(Work::run(plan, numbers, [](std::size_t) { refuse("full"); }), Error);
}

int count = 0;
Words count_up(const Words& words) {
  return {words.at(0), std::to_string(words.at(1).size()), "", std::to_string(++count)};
}
Words say_no(const Words& /*words*/) { refuse("no"); }
Words crash(const Words& /*words*/) { std::abort(); }
Words hang(const Words& words) {
  std::this_thread::sleep_for(std::chrono::hours(1));
  return words;
}
const Question counts("counts", count_up), refuses("refuses", say_no), crashes("crashes", crash),
    hangs("hangs", hang);

TEST(Question, GivesAnAnswerAnErrorOrALoss) {
  EXPECT_EQ(counts.ask({"a\r\n\"b", std::string(1 << 20, '\0')}),
            (Words{"a\r\n\"b", "1048576", "", "1"}));
  EXPECT_EQ(count, 0);
  try {
    refuses.ask();
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "no");
    EXPECT_EQ(error.kind(), Error::Kind::bad_input);
  }
  EXPECT_THROW(crashes.ask({}, 60), LostProcess);
  EXPECT_THROW(hangs.ask({}, 1), LostProcess);
}

TEST(File, IsReplacedWhileItIsMapped) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  write_text(path, "old");
  {
    const MappedFile old(path);
    write_text(path, "new");
    EXPECT_EQ(as_text(old.bytes()), "old");
    EXPECT_EQ(as_text(read_file(path)), "new");
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Binary, IsReadFromThisProgramAndRefusedWhenDamaged) {
  const Binary own = read_binary(own_program()).value();
  EXPECT_EQ(own.architecture, own_architecture());
  EXPECT_EQ(own.is_for_windows, is_windows());
  EXPECT_EQ(std::ranges::count(own.libraries, is_windows() ? "KERNEL32.dll" : "libc.so.6"), 1);

  const TemporaryFolder folder;
  const fs::path path = folder.path() / "cut";
  const MappedFile whole(own_program());
  for (const std::size_t size : {5, 70, 300, 2000}) {
    write_file(path, {whole.bytes().first(size)});
    EXPECT_THROW(read_binary(path), Error) << size;
  }
}

}  // namespace
}  // namespace ferry

int main(int argc, char** argv) {
  ferry::Question::answer_if_asked({argv, argv + argc});
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
