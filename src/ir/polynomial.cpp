#include "ir/polynomial.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace ferry::ir {
namespace {

Bound add(Bound a, Bound b) {
  std::int64_t sum = 0;
  return a && b && !__builtin_add_overflow(*a, *b, &sum) ? Bound(sum) : std::nullopt;
}

Bound multiply(Bound a, Bound b) {
  std::int64_t result = 0;
  return a && b && !__builtin_mul_overflow(*a, *b, &result) ? Bound(result) : std::nullopt;
}

/// The graded lexicographic order, which long division needs.
bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, &Atom::hash, &Atom::hash);
}

Bound least_of(const Term& term) {
  Bound least = term.coefficient;
  for (const auto& factor : term.factors) {
    if (term.coefficient < 0 || (factor->least < 0 && term.factors.size() > 1)) return std::nullopt;
    least = multiply(least, factor->least);
  }
  return least;
}

}  // namespace

Dim Algebra::from_terms(std::vector<Term> terms, Bound least) {
  for (Term& term : terms) std::ranges::sort(term.factors, {}, &Atom::hash);
  std::ranges::sort(terms, precedes);
  Dim::Polynomial sum;
  for (Term& term : terms) {
    if (sum.terms.empty() || precedes(sum.terms.back(), term)) {
      sum.terms.push_back(std::move(term));
    } else if (const Bound both = add(sum.terms.back().coefficient, term.coefficient)) {
      sum.terms.back().coefficient = *both;
    } else {
      return {};
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  if (sum.terms.front().factors.empty()) return sum.terms.front().coefficient;

  sum.least = 0;
  for (const Term& term : sum.terms) {
    if (term.coefficient == std::numeric_limits<std::int64_t>::min()) return {};  // Can't negate.
    sum.least = add(sum.least, least_of(term));
    sum.hash = mix(mix(sum.hash, term.coefficient), term.factors.size());
    for (const auto& factor : term.factors) {
      sum.hash = mix(sum.hash, factor->hash);
      sum.length += factor->length;
    }
  }
  if (sum.terms.size() > most_terms || sum.length > most_length) return {};
  sum.least = std::max(sum.least, least);
  Dim dim;
  dim.polynomial_ = std::make_shared<const Dim::Polynomial>(std::move(sum));
  return dim;
}

Dim Algebra::from_atom(Atom atom) {
  return from_terms({Term{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

std::vector<Term> Algebra::terms(const Dim& known) {
  return known.polynomial_ ? known.polynomial_->terms : std::vector{Term{known.number_, {}}};
}

const Atom* Algebra::as_atom(const Dim& dim) {
  if (!dim.polynomial_ || dim.polynomial_->terms.size() != 1) return nullptr;
  const Term& term = dim.polynomial_->terms.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

Bound Algebra::least(const Dim& dim) {
  return dim.polynomial_ ? dim.polynomial_->least : dim.number();
}

std::size_t Algebra::length(const Dim& dim) {
  return dim.polynomial_ ? dim.polynomial_->length : 1;
}

bool Dim::is_at_least(std::int64_t bound) const { return Algebra::least(*this) >= bound; }

bool Dim::is_rarely_zero() const {
  if (is_at_least(1)) return true;
  return polynomial_ && std::ranges::any_of(polynomial_->terms, [](const Term& term) {
           return term.coefficient > 0 && !term.factors.empty() &&
                  std::ranges::all_of(term.factors, &Atom::is_rarely_zero);
         });
}

Dim Dim::known_at_least(std::int64_t bound) const {
  if (!polynomial_ || is_at_least(bound)) return *this;
  return Algebra::from_terms(polynomial_->terms, bound);
}

std::uint64_t Dim::hash() const { return polynomial_ ? polynomial_->hash : mix(2, number_); }

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_number_ && b.is_number_) return a.number_ == b.number_;
  return a.polynomial_ && b.polynomial_ && a.polynomial_->hash == b.polynomial_->hash;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  const Bound least = add(Algebra::least(a), Algebra::least(b));
  if (a.is_number() && b.is_number()) return least ? Dim(*least) : Dim();
  std::vector<Term> terms = Algebra::terms(a);
  for (Term& term : Algebra::terms(b)) terms.push_back(std::move(term));
  return Algebra::from_terms(std::move(terms), least);
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  if (!a.is_known() || !b.is_known()) return {};
  const Bound least = multiply(Algebra::least(a), Algebra::least(b));
  if (a.is_number() && b.is_number()) return least ? Dim(*least) : Dim();
  std::vector<Term> terms;
  const std::vector<Term> right = Algebra::terms(b);
  for (const Term& x : Algebra::terms(a)) {
    for (const Term& y : right) {
      const Bound coefficient = multiply(x.coefficient, y.coefficient);
      if (!coefficient) return {};
      Term& term = terms.emplace_back(Term{*coefficient, x.factors});
      term.factors.insert(term.factors.end(), y.factors.begin(), y.factors.end());
    }
  }
  const bool keeps_sign = a.is_at_least(0) && b.is_at_least(0);
  return Algebra::from_terms(std::move(terms), keeps_sign ? least : std::nullopt);
}

}  // namespace ferry::ir
