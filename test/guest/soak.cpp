// Many threads put distinct kernels through small caches, which so evict what others are running.
//   soak KEYS [cuda]
#include "test/guest/process.hpp"

#include <sinter/sinter.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>

namespace {

namespace sn = sinter;
using guest::require;

constexpr int threads = 16, rounds = 5;

// A key's digits are its operators, so no two share a binary.
template <class Number>
Number apply(int key, Number x, const Number& y) {
  using std::max, std::min;
  for (int digits = key + 1; digits > 0; digits /= 7) {
    switch (digits % 7) {
      case 0: x = x + y; break;
      case 1: x = x - y; break;
      case 2: x = y - x; break;
      case 3: x = x ^ y; break;
      case 4: x = (x | y) + y; break;
      case 5: x = (x & y) - y; break;
      default: x = ~x + y;
    }
  }
  return x;
}

// Half go through jit, and some are long enough to be shared among threads.
void run(int key, sn::Device device) {
  const int length = key % 16 == 0 ? 1 << 17 : 100;
  const sn::Tensor x = sn::tensor(std::vector(length, 5)).to(device), y = sn::tensor({3}).to(device);
  const auto work = [key](const sn::Tensor& a, const sn::Tensor& b) { return apply(key, a, b); };
  const sn::Function<sn::Tensor(sn::Tensor, sn::Tensor)> traced = work;
  for (int call = 0; call < 3; ++call) {
    const std::vector<int> got = (key % 2 == 0 ? traced(x, y) : work(x, y)).to_vector<int>();
    require(std::ranges::count(got, apply(key, 5, 3)) == length, "a kernel gave other values");
  }
}

struct Footprint {
  long kibibytes = guest::resident_kibibytes();
  int mappings = guest::mapping_count();
};

}  // namespace

int main(int argc, char** argv) {
  require(argc > 1, "the first argument is the number of keys");
  const int keys = std::stoi(argv[1]);
  const sn::Device device = argc > 2 ? sn::Device::cuda() : sn::Device::cpu();
  sn::set_cache_limits({.kernels = 8, .plans = 8, .pooled_bytes = 8 << 20});

  std::vector<Footprint> footprints;
  for (int round = 0; round < rounds; ++round) {
    std::atomic<int> next = keys * round / rounds;
    const auto work = [&] {
      for (int key = next++; key < keys * (round + 1) / rounds; key = next++) run(key, device);
    };
    std::vector<std::jthread> all(threads);
    for (std::jthread& thread : all) thread = std::jthread(work);
    all.clear();
    const auto [kibibytes, mappings] = footprints.emplace_back();
    std::printf("%6d keys: %7ld KiB resident, %4d mappings\n", keys * (round + 1) / rounds, kibibytes,
                mappings);
  }
  require(sn::stats().compiles >= keys, "keys shared kernels");
  require(sn::stats().cached_kernels <= 8, "the cache outgrew its limit");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // which hold on to freed memory
  // By the second round each thread has had an arena of malloc's and a stack.
  require(footprints.back().kibibytes <= footprints[1].kibibytes * 11 / 10, "memory grew");
  require(footprints.back().mappings <= footprints[1].mappings + 32, "mappings piled up");
#endif
}
