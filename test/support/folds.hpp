// What the reference evaluator allows for a sum, a product or an extreme, taken in any order. Reductions,
// scans and scatters share these. Each is made from the dtype that it computes in.
#pragma once

#include "test/support/number.hpp"

#include <optional>
#include <span>

namespace test {

using Row = std::span<const Range>;

// A blocked sum's error, relative to the sum of magnitudes, stops growing with its length.
Real sum_error(std::size_t count, DType t);

class Sum {
 public:
  explicit Sum(DType t, bool blocked = true) : t_(t), blocked_(blocked) {}
  void add(const Range& x);
  Range value() const;
  // For floats.
  Range mean() const;

 private:
  DType t_;
  bool blocked_;
  std::size_t count_ = 0;
  Range total_;
  Real magnitude_ = 0;
  // Every term is an exact multiple of it, unless it is 0.
  Real unit_ = 1;
};

class Product {
 public:
  explicit Product(DType t) : t_(t) {}
  void add(const Range& x);
  Range value() const;

 private:
  DType t_;
  std::size_t count_ = 0;
  Range total_ = Range::exactly(1);
  // The bounds of any partial product.
  Real largest_ = 1;
  Real smallest_ = 1;
  bool whole_ = true;
  bool sign_is_known_ = true;
};

class LogSumExp {
 public:
  explicit LogSumExp(DType t) : t_(t) {}
  void add(const Range& x);
  Range value() const;

 private:
  struct End {
    void add(Real x);
    Real value() const;

    Real top = -inf;
    // Of exp(x - top).
    Real total = 0;
  };

  DType t_;
  std::size_t count_ = 0;
  End low_;
  End high_;
};

// `direction` is 1 for a maximum and -1 for a minimum.
template <int direction>
Range oriented(const Range& x) {
  return direction > 0 ? x : Range{-x.high, -x.low, x.rounded};
}

// Of two zeros it may be either.
Range greater_of(const Range& a, const Range& b);

template <int direction>
class Extreme {
 public:
  explicit Extreme(DType /*t*/) {}
  void add(const Range& x) {
    best_ = greater_of(best_.value_or(oriented<direction>(x)), oriented<direction>(x));
  }
  Range value() const { return oriented<direction>(best_.value()); }

 private:
  std::optional<Range> best_;
};

template <class Fold>
Fold fed(Fold fold, Row row) {
  for (const Range& x : row) fold.add(x);
  return fold;
}

template <class Fold>
Range folded(Row row, DType t) {
  return fed(Fold(t), row).value();
}

// A sum that starts from its first term, as a scan or a scatter may, is -0 if every term is.
bool may_be_negative_zero(const Range& x);
Range with_negative_zero(const Range& sum);

}  // namespace test
