#include "test/support/folds.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace test {
namespace {

bool is_exact_multiple(const Range& x, Real unit) {
  return x.low == x.high && !x.rounded && std::rint(x.low / unit) == x.low / unit;
}

template <class Arithmetic>
Range wrapping(const Range& a, const Range& b, DType t, Arithmetic arithmetic) {
  const auto bits = [](const Range& x) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(x.low));
  };
  return Range::exactly(fit(static_cast<std::int64_t>(arithmetic(bits(a), bits(b))), t));
}

}  // namespace

Real sum_error(std::size_t count, DType t) { return std::min<std::size_t>(count, 64) * format_of(t).epsilon; }

void Sum::add(const Range& x) {
  if (!is_float(t_)) {
    total_ = wrapping(total_, x, t_, std::plus());
    return;
  }
  ++count_;
  total_ = {total_.low + x.low, total_.high + x.high};
  if (std::isfinite(x.low)) magnitude_ += std::max(-x.low, x.high);
  // A product that has overflowed may be added as it was before, and so may one that has underflowed.
  if (x.rounded && (std::isinf(x.low) || std::isinf(x.high))) magnitude_ = inf;
  if (x.rounded && x.low == 0 && std::signbit(x.low) && total_.low == 0) total_.low = -0.0L;
  while (unit_ != 0 && !is_exact_multiple(x, unit_)) unit_ = unit_ == 1 ? 0x1p-6L : 0;
}

Range Sum::value() const {
  if (magnitude_ > format_of(t_).highest / 2) return Range::anything();
  // Where no partial sum can round, no order of addition changes the answer.
  if (magnitude_ * format_of(t_).epsilon <= 2 * unit_) return total_;
  return widen(total_, 0, (blocked_ ? sum_error(count_, t_) : count_ * format_of(t_).epsilon) * magnitude_);
}

Range Sum::mean() const {
  const Range total = value();
  const Real underflow = total.is_exact() && total.low == 0 ? 0 : format_of(t_).smallest_normal;
  return widen({total.low / count_, total.high / count_}, 2 * format_of(t_).epsilon, underflow);
}

void Product::add(const Range& x) {
  if (!is_float(t_)) {
    total_ = wrapping(total_, x, t_, std::multiplies());
    return;
  }
  ++count_;
  const auto times = [&](Real factor) {
    return hull(Range::exactly(total_.low * factor), Range::exactly(total_.high * factor));
  };
  total_ = hull(times(x.low), times(x.high));
  if (!x.is_exact() && x.low <= 0 && x.high >= 0) sign_is_known_ = false;
  whole_ = whole_ && is_exact_multiple(x, 1);
  if (!std::isfinite(x.low) || x.low == 0) return;
  largest_ *= std::max({Real{1}, -x.low, x.high});
  smallest_ *= std::min({Real{1}, std::abs(x.low), std::abs(x.high)});
}

Range Product::value() const {
  if (!is_float(t_)) return total_;
  const Format& format = format_of(t_);
  if (!sign_is_known_ || largest_ > format.highest / 2 || smallest_ < format.smallest_normal * 2)
    return Range::anything();
  return whole_ && largest_ * format.epsilon <= 1 ? total_ : widen(total_, count_ * format.epsilon, 0);
}

void LogSumExp::End::add(Real x) {
  if (std::isnan(x) || x > top) {
    total = total * std::exp(top - x) + 1;
    top = x;
  } else if (std::isfinite(top)) {
    total += std::exp(x - top);
  }
}

Real LogSumExp::End::value() const { return std::isfinite(top) ? top + std::log(total) : top; }

void LogSumExp::add(const Range& x) {
  ++count_;
  low_.add(x.low);
  high_.add(x.high);
}

Range LogSumExp::value() const {
  const Real epsilon = format_of(t_).epsilon;
  const Real log_error = 4 * epsilon * std::log1p(static_cast<Real>(count_));
  return widen({low_.value(), high_.value()}, epsilon, sum_error(count_, t_) + 4 * epsilon + log_error);
}

Range greater_of(const Range& a, const Range& b) {
  if (std::isnan(a.low)) return a;
  if (std::isnan(b.low) || b.low > a.low) return greater_of(b, a);
  if (b.high < a.low) return a;
  const bool ties_at_zero = a.low == 0 && may_be_negative_zero(b);
  return hull(a, {ties_at_zero ? -0.0L : a.low, b.high});
}

bool may_be_negative_zero(const Range& x) { return x.contains(-0.0L); }
Range with_negative_zero(const Range& sum) { return hull(sum, Range::exactly(-0.0L)); }

}  // namespace test
