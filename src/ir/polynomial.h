// What a symbolic Dim is made of: a sum of products of atoms, in one canonical order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/dim.h"

namespace ferry::ir {

/// A lower bound. Empty is minus infinity, which is also how optionals compare.
using Bound = std::optional<std::int64_t>;

/// Longer expressions become unknown, which keeps inference linear in the number of nodes.
constexpr std::size_t most_terms = 24;
constexpr std::size_t most_length = 200;

/// A symbol, or an operation that does not distribute. Equal hashes mean equal atoms.
struct Atom {
  enum class Kind { symbol, quotient, minimum, maximum, broadcast };

  Kind kind = Kind::symbol;
  std::uint64_t hash = 0;
  Bound least;
  bool is_rarely_zero = false;
  std::size_t length = 1;
  std::string name;
  Dims operands;
};

struct Term {
  std::int64_t coefficient = 0;
  std::vector<std::shared_ptr<const Atom>> factors;
};

struct Dim::Polynomial {
  std::vector<Term> terms;  ///< The highest degree first.
  std::uint64_t hash = 0;
  Bound least;
  std::size_t length = 0;
};

struct Algebra {
  static Dim from_terms(std::vector<Term> terms, Bound least = std::nullopt);
  static Dim from_atom(Atom atom);

  static std::vector<Term> terms(const Dim& known);
  static const Atom* as_atom(const Dim& dim);  ///< Null unless it is one atom alone.
  static Bound least(const Dim& dim);
  static std::size_t length(const Dim& dim);
};

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  const auto scramble = [](std::uint64_t x) {  // SplitMix64's finalizer.
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return scramble(scramble(hash + 0x9e3779b97f4a7c15) + more);
}

}  // namespace ferry::ir
