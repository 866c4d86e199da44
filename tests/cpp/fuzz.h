// A small seeded mutation fuzzer for parsers. FERRY_FUZZ_RUNS sets the number of inputs.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "ferry/error.h"
#include "os/file.h"

namespace ferry::testing {

using FuzzInput = std::vector<std::uint8_t>;

inline FuzzInput fuzz_input(std::string_view text) { return {text.begin(), text.end()}; }

/// Makes one random change. Some suit binary fields, and some suit text.
inline void mutate(FuzzInput& input, const FuzzInput& donor, std::mt19937& random) {
  static constexpr auto edges =
      std::to_array<std::uint32_t>({0, 1, 2, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff,
                                    0x10000, 0x7fffffff, 0x80000000, 0xfffffff8, 0xffffffff});
  static constexpr auto words = std::to_array<std::string_view>(
      {"0", "-", "-1", "0.5", "1e999", "2147483648", "99999999999999999999", "null", "true", "[]",
       "{}", "[", "(", "\"", "'", ",", "\\u0000", "\xff\xff\xff\xff\xff\xff\xff\xff\xff"});
  const auto below = [&](std::size_t limit) { return limit == 0 ? 0 : random() % limit; };
  const std::size_t at = below(input.size());
  const std::size_t rest = input.size() - at;

  switch (below(8)) {
    case 0:
      if (rest > 0) input[at] ^= 1 << below(8);
      break;
    case 1:
      if (rest > 0) input[at] = random();
      break;
    case 2:
    case 3: {
      const std::uint32_t edge = edges[below(edges.size())];
      const std::size_t width = std::min(rest, std::size_t{1} << below(3));
      const bool big_endian = below(2) == 0;
      for (std::size_t i = 0; i < width; ++i) {
        input[at + i] = edge >> 8 * (big_endian ? width - 1 - i : i);
      }
      break;
    }
    case 4: input.resize(at); break;
    case 5:
      input.erase(input.begin() + at, input.begin() + at + std::min(rest, 1 + below(8)));
      break;
    case 6: {
      const std::string_view word = words[below(words.size())];
      input.insert(input.begin() + at, word.begin(), word.end());
      break;
    }
    default: {
      const Bytes tail = Bytes(donor).subspan(below(donor.size()));
      const Bytes piece = tail.first(std::min(tail.size(), 1 + below(32)));
      input.insert(input.begin() + at, piece.begin(), piece.end());
    }
  }
}

/// Gives `parse` each seed, which it must accept, and then mutations of them, which it may also
/// refuse with a ferry::Error. Anything else fails the test; the sanitizers see the rest.
inline void fuzz(const std::vector<FuzzInput>& seeds, const std::function<void(Bytes)>& parse,
                 long runs = 3000) {
  if (const char* wanted = std::getenv("FERRY_FUZZ_RUNS")) runs = std::strtol(wanted, nullptr, 10);
  for (const FuzzInput& seed : seeds) ASSERT_NO_THROW(parse(seed));

  std::mt19937 random(1);
  long refused = 0;
  for (long run = 0; run < runs; ++run) {
    FuzzInput input = seeds[random() % seeds.size()];
    for (unsigned changes = 1 + random() % 4; changes > 0; --changes) {
      mutate(input, seeds[random() % seeds.size()], random);
    }
    try {
      // A copy has no spare capacity, so that AddressSanitizer sees a read past its end.
      parse(FuzzInput(input));
    } catch (const Error&) {
      ++refused;
    } catch (const std::exception& error) {
      FAIL() << fmt::format("run {} threw \"{}\" on {:02x}", run, error.what(),
                            fmt::join(input, ""));
    }
  }
  ::testing::Test::RecordProperty("refused", static_cast<int>(refused));
}

}  // namespace ferry::testing
