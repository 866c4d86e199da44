#include "ir/dim.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/polynomial.h"

namespace ferry::ir {
namespace {

using Kind = Atom::Kind;

Dim compound(Kind kind, Dims operands, Bound least) {
  if (kind != Kind::quotient) std::ranges::sort(operands, {}, &Dim::hash);
  Atom atom{.kind = kind, .hash = mix(0, static_cast<std::uint64_t>(kind)), .least = least};
  for (const Dim& operand : operands) {
    atom.hash = mix(atom.hash, operand.hash());
    atom.length += Algebra::length(operand);
  }
  atom.is_rarely_zero = std::ranges::all_of(operands, &Dim::is_rarely_zero);
  atom.operands = std::move(operands);
  return Algebra::from_atom(std::move(atom));
}

std::int64_t floor_quotient(std::int64_t a, std::int64_t positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}

/// a / b if that is a polynomial, by long division.
Dim exact_quotient(const Dim& a, const Dim& b) {
  const Term divisor = Algebra::terms(b).front();
  Dim quotient = 0;
  Dim rest = a;
  for (std::size_t step = 0; step < most_terms && rest.is_known() && rest != 0; ++step) {
    Term term = Algebra::terms(rest).front();
    if (term.coefficient % divisor.coefficient != 0) return {};
    term.coefficient /= divisor.coefficient;
    for (const auto& factor : divisor.factors) {
      const auto found = std::ranges::find(term.factors, factor->hash, &Atom::hash);
      if (found == term.factors.end()) return {};
      term.factors.erase(found);
    }
    const Dim part = Algebra::from_terms({std::move(term)});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return rest == 0 ? quotient : Dim();
}

/// Takes out whole multiples and merges nested quotients, so that equal sizes look alike.
Dim divide_by_number(const Dim& a, std::int64_t divisor) {
  std::vector<Term> whole = Algebra::terms(a);
  std::vector<Term> remainder = whole;
  std::int64_t common = divisor;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = floor_quotient(whole[i].coefficient, divisor);
    remainder[i].coefficient %= divisor;
    if (remainder[i].coefficient < 0) remainder[i].coefficient += divisor;
    if (!remainder[i].factors.empty()) common = std::gcd(common, remainder[i].coefficient);
  }
  for (Term& term : remainder) term.coefficient /= common;
  divisor /= common;
  Dim outside = Algebra::from_terms(std::move(whole));
  const Dim inside = Algebra::from_terms(std::move(remainder));
  if (inside.is_number()) return outside;
  if (!inside.is_known()) return {};

  // floor((floor(x / m) + k) / n) = floor((x + k m) / (m n))
  const Dim first = Algebra::from_terms({Algebra::terms(inside).front()});
  const Atom* nested = Algebra::as_atom(first);
  if (nested && nested->kind == Kind::quotient && nested->operands[1].is_number() &&
      (inside - first).is_number()) {
    const Dim& m = nested->operands[1];
    return outside + floor_divide(nested->operands[0] + (inside - first) * m, m * divisor);
  }
  const Bound least = Algebra::least(inside);
  return outside + compound(Kind::quotient, {inside, divisor},
                            least ? Bound(floor_quotient(*least, divisor)) : std::nullopt);
}

/// The operands of an operation that is associative, commutative and idempotent.
Dims flattened(Kind kind, const Dim& a, const Dim& b) {
  Dims all;
  for (const Dim& side : {a, b}) {
    const Atom* atom = Algebra::as_atom(side);
    for (const Dim& operand : atom && atom->kind == kind ? atom->operands : Dims{side}) {
      if (std::ranges::find(all, operand) == all.end()) all.push_back(operand);
    }
  }
  return all;
}

/// Whether a <= b is provable.
bool is_ordered(const Dim& a, const Dim& b) {
  if (a.is_number()) {
    if (b.is_at_least(*a.number())) return true;
  }
  const auto has = [](const Dim& whole, Kind kind, const Dim& part) {
    const Atom* atom = Algebra::as_atom(whole);
    return atom && atom->kind == kind && std::ranges::count(atom->operands, part) > 0;
  };
  return has(a, Kind::minimum, b) || has(b, Kind::maximum, a) || (b - a).is_at_least(0);
}

std::string describe(const Atom& atom) {
  if (atom.kind == Kind::symbol) return atom.name;
  std::string list = ir::describe(atom.operands);
  list = list.substr(1, list.size() - 2);
  switch (atom.kind) {
    case Kind::quotient: return "div(" + list + ")";
    case Kind::minimum: return "min(" + list + ")";
    case Kind::maximum: return "max(" + list + ")";
    default: return "broadcast(" + list + ")";
  }
}

}  // namespace

Dim Dim::symbol(std::uint64_t id, std::string name, Range range) {
  const Bound least = range == Range::any ? std::nullopt : Bound(range == Range::positive ? 1 : 0);
  return Algebra::from_atom({.kind = Kind::symbol,
                             .hash = mix(1, id),
                             .least = least,
                             .is_rarely_zero = range >= Range::rarely_zero,
                             .name = std::move(name)});
}

Dim floor_divide(const Dim& a, const Dim& b) {
  // Division by zero fails at run time, so a non-negative divisor can be taken as positive.
  if (!a.is_known() || !b.is_at_least(0) || b == 0) return {};
  if (a.is_number() && b.is_number()) return floor_quotient(*a.number(), *b.number());
  const Bound least = Algebra::least(a);
  if (b.is_number()) {
    const Dim quotient = divide_by_number(a, *b.number());
    return least ? quotient.known_at_least(floor_quotient(*least, *b.number())) : quotient;
  }
  Dim quotient = exact_quotient(a, b);
  if (!quotient.is_known()) quotient = compound(Kind::quotient, {a, b}, std::nullopt);
  return a.is_at_least(0) ? quotient.known_at_least(0) : quotient;
}

Dim ceil_divide(const Dim& a, const Dim& b) { return floor_divide(a + b - 1, b); }

Dim minimum(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (a.is_number() && b.is_number()) return std::min(*a.number(), *b.number());
  if (is_ordered(a, b)) return a;
  if (is_ordered(b, a)) return b;
  return compound(Kind::minimum, flattened(Kind::minimum, a, b),
                  std::min(Algebra::least(a), Algebra::least(b)));
}

Dim maximum(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  if (a.is_number() && b.is_number()) return std::max(*a.number(), *b.number());
  if (is_ordered(a, b)) return b;
  if (is_ordered(b, a)) return a;
  return compound(Kind::maximum, flattened(Kind::maximum, a, b),
                  std::max(Algebra::least(a), Algebra::least(b)));
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || a == b) return b;
  if (b == 1 || a.is_number()) return a;
  if (b.is_number()) return b;
  if (!a.is_known() || !b.is_known()) return {};
  return compound(Kind::broadcast, flattened(Kind::broadcast, a, b),
                  std::min(Algebra::least(a), Algebra::least(b)));
}

Dim substitute(const Dim& dim, const std::function<std::int64_t(std::uint64_t)>& value_of) {
  if (!dim.is_known() || dim.is_number()) return dim;
  const auto value_of_atom = [&](const Atom& atom) {
    if (atom.kind == Kind::symbol) return Dim(value_of(atom.hash));
    Dim result = substitute(atom.operands.front(), value_of);
    for (const Dim& operand : atom.operands | std::views::drop(1)) {
      const Dim next = substitute(operand, value_of);
      result = atom.kind == Kind::quotient  ? floor_divide(result, next)
               : atom.kind == Kind::minimum ? minimum(result, next)
                                            : maximum(result, next);
    }
    return result;
  };
  Dim sum = 0;
  for (const Term& term : Algebra::terms(dim)) {
    Dim part = term.coefficient;
    for (const auto& factor : term.factors) part = part * value_of_atom(*factor);
    sum = sum + part;
  }
  return sum;
}

Dim product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

Dims to_dims(const Shape& numbers) { return {numbers.begin(), numbers.end()}; }

std::optional<Shape> to_numbers(const Dims& dims) {
  Shape numbers;
  for (const Dim& dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    numbers.push_back(*dim.number());
  }
  return numbers;
}

std::string describe(const Dim& dim) {
  if (!dim.is_known()) return "?";
  if (dim.is_number()) return std::to_string(*dim.number());
  std::string text;
  for (const Term& term : Algebra::terms(dim)) {
    if (term.coefficient > 0 && !text.empty()) text += '+';
    const bool is_bare = !term.factors.empty() && std::abs(term.coefficient) == 1;
    text += !is_bare ? std::to_string(term.coefficient) : term.coefficient < 0 ? "-" : "";
    for (std::size_t i = 0; i < term.factors.size(); ++i) {
      if (i > 0 || !is_bare) text += '*';
      text += describe(*term.factors[i]);
    }
  }
  return text;
}

std::string describe(const Dims& dims) {
  std::string text = "[";
  for (const Dim& dim : dims) {
    if (text.size() > 1) text += ',';
    text += describe(dim);
  }
  return text + "]";
}

}  // namespace ferry::ir
