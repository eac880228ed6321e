// A host may round upwards, flush denormals or trap on NaN. Kernels, and the constants in them, must not.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace sinter::ir {

// Puts this thread in the default floating-point mode until the scope ends.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#ifdef __x86_64__
  // Writing MXCSR is slow, and rarely needed.
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(default_mode);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned default_mode = _MM_MASK_MASK;

  bool differs() const { return (saved_ & ~unsigned{_MM_EXCEPT_MASK}) != default_mode; }

  unsigned saved_ = _mm_getcsr();
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace sinter::ir
