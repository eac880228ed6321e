#include "backends/cuda/prelude.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

namespace sinter::cuda {
namespace {

constexpr std::string_view types = R"(using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f16 = u16;
using bf16 = u16;
using f32 = float;
using f64 = double;

template <class T, int count>
struct Words {
  T word[count];
};
)";

struct Definition {
  std::string_view name;
  std::string_view text;
};

constexpr std::array fixed_functions{
    Definition{"min_f32", R"(inline f32 min_f32(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return (a != a) | (b != b) ? a + b : fminf(a, b);
#endif
})"},
    Definition{"max_f32", R"(inline f32 max_f32(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return (a != a) | (b != b) ? a + b : fmaxf(a, b);
#endif
})"},
    Definition{"min_f64",
               "inline f64 min_f64(f64 a, f64 b) { return (a != a) | (b != b) ? a + b : fmin(a, b); }"},
    Definition{"max_f64",
               "inline f64 max_f64(f64 a, f64 b) { return (a != a) | (b != b) ? a + b : fmax(a, b); }"},

    Definition{"power", R"(template <class Float>
inline Float power(Float x, Float y) {
  const Float near = pow(x, y);
  const bool is_whole = x == rint(x) & y == rint(y) & y >= 0;
  return y == 1 ? x : is_whole ? rint(near) : near;
})"},
    Definition{"exp2_f32", R"(inline f32 exp2_f32(f32 x) {
  const bool tiny = x < -126.0f;
  f32 power = tiny ? x + 24.0f : x;
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return tiny ? power * 0x1p-24f : power;
})"},
    // erff chooses each coefficient of one polynomial, and a choice takes as long as two multiplications.
    Definition{"erf_f32", R"(inline f32 erf_f32(f32 x) {
  const f32 a = fabsf(x), z = x * x;
  const f32 near = fmaf(fmaf(fmaf(fmaf(4.26447252e-3f, z, -2.64593568e-2f), z, 1.12765945e-1f), z, -3.76121879e-1f), z, 1.28379121e-1f);
  f32 erfc = fmaf(fmaf(fmaf(-2.28618464e-5f, a, 5.43958566e-4f), a, -5.63960150e-3f), a, 3.53067927e-2f);
  erfc = fmaf(fmaf(fmaf(fmaf(erfc, a, -1.54868975e-1f), a, -9.14863288e-1f), a, -1.62902474f), a, 1.52017063e-4f);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(erfc));
  return a < 0.7f ? fmaf(near, x, x) : copysignf(1.0f - erfc, x);
})"},
    // A quotient corrected once by a correctly rounded reciprocal is itself correctly rounded (Markstein), if
    // nothing overflows or comes near underflow. One test covers all lanes, where `/` branches for each.
    Definition{"divide_f32", R"(__noinline__ f32 divide_rarely(f32 x, f32 y) { return x / y; }

template <int count>
inline Words<f32, count> divide_f32(const Words<f32, count>& x, f32 y) {
  const f32 size = fabsf(y), sign = copysignf(1.0f, y), reciprocal = 1.0f / size;
  Words<f32, count> quotients;
  f32 nan_if_overflowed = 0.0f;
  u32 least = ~0u;  // of twice the bits less one, in which zero is greatest
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const f32 a = x.word[i] * sign, near = a * reciprocal;
    quotients.word[i] = fmaf(-fmaf(size, near, -a), reciprocal, near);
    nan_if_overflowed = fmaf(quotients.word[i], 0.0f, nan_if_overflowed);
    least = min(least, 2 * __float_as_uint(a) - 1);
  }
  if (size >= 0x1p-40f & size <= 0x1p40f & least >= 2 * __float_as_uint(0x1p-60f) & nan_if_overflowed == 0.0f)
    return quotients;
#pragma unroll
  for (int i = 0; i < count; ++i) quotients.word[i] = divide_rarely(x.word[i], y);
  return quotients;
})"},
    Definition{"log2_f64", R"(inline f64 log2_f64(f64 x) {
  i32 exponent;
  return frexp(x, &exponent) == 0.5 ? exponent - 1 : log2(x);
})"},

    Definition{"widen_f16", R"(inline f32 widen_f16(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
  return wide;
})"},
    Definition{"widen_bf16", "inline f32 widen_bf16(bf16 x) { return __uint_as_float(u32(x) << 16); }"},
    Definition{"pack_f16", R"(inline u32 pack_f16(f32 low, f32 high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#else
  asm("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
      : "=r"(pair) : "f"(low), "f"(high));
#endif
  return pair;
})"},
    Definition{"pack_bf16", R"(inline u32 pack_bf16(f32 low, f32 high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#else
  const auto nearest_even = [](f32 x) {
    const u32 bits = __float_as_uint(x);
    return x != x ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
  };
  pair = nearest_even(low) | nearest_even(high) << 16;
#endif
  return pair;
})"},

    Definition{"atomic_add_f32", R"(inline void atomic_add_f32(f32* to, f32 x) {
  asm volatile("red.global.add.f32 [%0], %1;" :: "l"(to), "f"(x) : "memory");
}

inline void atomic_add_f32(f32* to, f32 x, f32 y, f32 z, f32 w) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" :: "l"(to), "f"(x), "f"(y), "f"(z), "f"(w) : "memory");
#else
  atomic_add_f32(to, x);
  atomic_add_f32(to + 1, y);
  atomic_add_f32(to + 2, z);
  atomic_add_f32(to + 3, w);
#endif
})"},
    // Floats of one sign are ordered as their bits are. The NaN that is written beats all that follow it.
    Definition{"atomic_extreme_f32", R"(template <bool greatest>
inline void atomic_extreme_f32(f32* to, f32 x) {
  const f32 old = *(volatile f32*)to;
  if (old != old | (greatest ? x <= old : x >= old)) return;
  const i32 bits = x != x ? (greatest ? 0x7fffffff : -1) : __float_as_int(x);
  if (bits >= 0) {
    greatest ? atomicMax((i32*)to, bits) : atomicMin((i32*)to, bits);
  } else {
    greatest ? atomicMin((u32*)to, u32(bits)) : atomicMax((u32*)to, u32(bits));
  }
})"},
    // A minimum, maximum or product that leaves an old value as it is leaves the later ones too.
    Definition{"atomic_change", R"(template <class Bits, class Change>
inline void atomic_change(Bits* to, Change change) {
  for (Bits seen = *(volatile Bits*)to; change(seen) != seen;) {
    const Bits found = atomicCAS(to, seen, change(seen));
    if (found == seen) return;
    seen = found;
  }
})"},

    // A kernel may be started while the one before it ends; see Executable::launch. Only the last
    // blocks make way for the next, since doing so halves the rate at which blocks start.
    Definition{"take_over", R"(inline void take_over() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("{ .reg .pred p; setp.ge.u32 p, %0, %1; @p griddepcontrol.launch_dependents; }"
               :: "r"(blockIdx.x + 4096), "r"(gridDim.x));
#endif
})"},
    Definition{"prefetch", R"(inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" :: "l"(address));
})"},

    // A plain arrival orders global memory too, which slows a softmax on an H100 from 95 to 111 microseconds.
    Definition{"sync_cluster", R"(inline void sync_cluster() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#else
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
#endif
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
})"},

    // The host may read the fault at any time: see Queue::check. Reaching its memory is slow, so one thread
    // of a warp speaks for the rest, and looks before it claims.
    Definition{"report", R"(struct Fault {
  i64 kind, value, limit;
};

inline void report(volatile Fault* to, Fault fault) {
  if (threadIdx.x % 32 != __ffs(__activemask()) - 1) return;
  if (to->kind != 0 || atomicCAS((u64*)&to->kind, 0ull, ~0ull) != 0) return;
  to->value = fault.value;
  to->limit = fault.limit;
  __threadfence_system();
  to->kind = fault.kind;
})"},
};

bool is_shared(Memory memory) { return memory == Memory::shared || memory == Memory::peer; }

// What follows "ld" or "st".
std::string qualifiers(const Access& access) {
  constexpr std::array spaces{"global.nc", "global", "global.cs", "shared", "shared::cluster"};
  const std::string vector = access.words() == 1 ? "" : fmt::format(".v{}", access.words());
  return fmt::format("{}{}.u{}", spaces[static_cast<std::size_t>(access.memory)], vector,
                     8 * access.bytes / access.words());
}

// A function around one load or store in PTX.
//
// A mask becomes the instruction's predicate. Were it a branch in C++, the compiler would move the first uses
// of a load into the branch, and a thread would wait for each load before it began the next.
class AccessFunction {
 public:
  AccessFunction(std::string_view opcode, const Access& access)
      : access_(access), instruction_(fmt::format("{}.{}", opcode, qualifiers(access))) {}

  std::string name() const {
    std::string name = instruction_ + (access_.masked ? "_if" : "");
    std::ranges::replace(name, '.', '_');
    std::erase(name, ':');
    return name;
  }

  std::string define_load() {
    const std::string result = fmt::format("Words<{}, {}>", word_type(), access_.words());
    const std::string words = word_operands(access_.masked ? "+" : "=", "data.word[{}]");
    const std::size_t outputs = operands_.size();
    const std::string ptx = guarded(words + ", " + address_operand("const void*"));
    return fmt::format(
        "inline {0} {1}({2}) {{\n  {0} data = {{}};\n  asm volatile(\"{3}\"\n      : {4}\n      : {5}{6});\n"
        "  return data;\n}}",
        result, name(), fmt::join(parameters_, ", "), ptx,
        fmt::join(std::span(operands_).first(outputs), ", "),
        fmt::join(std::span(operands_).subspan(outputs), ", "),
        access_.memory == Memory::read_only ? "" : " : \"memory\"");
  }

  std::string define_store() {
    const std::string address = address_operand("void*");
    for (int i = 0; i < access_.words(); ++i) parameters_.push_back(fmt::format("{} word{}", word_type(), i));
    const std::string ptx = guarded(address + ", " + word_operands("", "word{}"));
    return fmt::format("inline void {}({}) {{\n  asm volatile(\"{}\"\n      :: {} : \"memory\");\n}}", name(),
                       fmt::join(parameters_, ", "), ptx, fmt::join(operands_, ", "));
  }

 private:
  std::string_view word_type() const { return access_.word_bytes == 8 ? "u64" : "u32"; }

  std::string operand(std::string_view constraint, std::string_view value) {
    operands_.push_back(fmt::format("\"{}\"({})", constraint, value));
    return fmt::format("%{}", operands_.size() - 1);
  }

  std::string word_operands(const std::string& modifier, fmt::format_string<int&> word) {
    const std::string constraint = modifier + (access_.word_bytes == 8 ? "l" : "r");
    std::vector<std::string> words(access_.words());
    for (int i = 0; i < access_.words(); ++i) words[i] = operand(constraint, fmt::format(word, i));
    return words.size() == 1 ? words[0] : fmt::format("{{{}}}", fmt::join(words, ", "));
  }

  std::string address_operand(std::string_view pointer_type) {
    parameters_.push_back(fmt::format("{} address", pointer_type));
    const std::string address = is_shared(access_.memory)
                                    ? operand("r", "u32(__cvta_generic_to_shared(address))")
                                    : operand("l", "address");
    if (access_.memory != Memory::peer) return fmt::format("[{}]", address);
    parameters_.emplace_back("u32 rank");
    set_up_ +=
        fmt::format(".reg .u32 peer; mapa.shared::cluster.u32 peer, {}, {}; ", address, operand("r", "rank"));
    return "[peer]";
  }

  std::string guarded(std::string_view operands) {
    if (access_.masked) {
      parameters_.emplace_back("bool mask");
      set_up_ += fmt::format(".reg .pred p; setp.ne.u32 p, {}, 0; @p ", operand("r", "u32(mask)"));
    }
    const std::string ptx = fmt::format("{}{} {};", set_up_, instruction_, operands);
    return set_up_.empty() ? ptx : fmt::format("{{ {} }}", ptx);
  }

  Access access_;
  std::string instruction_;
  std::string set_up_;                   // the PTX before the instruction
  std::vector<std::string> parameters_;  // of the function
  std::vector<std::string> operands_;    // of its asm statement
};

}  // namespace

std::string Prelude::function(std::string_view name) {
  const auto* found = std::ranges::find(fixed_functions, name, &Definition::name);
  ensure(found != fixed_functions.end(), "a GPU kernel calls a function that its prelude lacks");
  return definitions_.try_emplace(std::string(name), found->text).first->first;
}

std::string Prelude::load(const Access& access) {
  AccessFunction function("ld", access);
  const auto [entry, is_new] = definitions_.try_emplace(function.name());
  if (is_new) entry->second = function.define_load();
  return entry->first;
}

std::string Prelude::store(const Access& access) {
  AccessFunction function("st", access);
  const auto [entry, is_new] = definitions_.try_emplace(function.name());
  if (is_new) entry->second = function.define_store();
  return entry->first;
}

std::string Prelude::text() const {
  std::string text(types);
  for (const auto& [name, definition] : definitions_) text += fmt::format("\n{}\n", definition);
  return text;
}

}  // namespace sinter::cuda
