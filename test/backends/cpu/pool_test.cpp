#include "backends/cpu/pool.hpp"

#include "test/support/catch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <limits>
#include <thread>
#include <utility>

namespace sinter::cpu {
namespace {

TEST_CASE("allocations are aligned, writable to their end, and reused", "[cpu][pool]") {
  const std::size_t bytes = GENERATE(1, 64, 1000, huge_page_bytes - 1, (3 * huge_page_bytes) + 5);
  Pool pool;
  runtime::Allocation block = pool.allocate(static_cast<std::int64_t>(bytes));
  void* const address = block.get();
  const std::size_t alignment = bytes >= huge_page_bytes ? huge_page_bytes : runtime::allocation_alignment;
  CHECK(std::bit_cast<std::uintptr_t>(address) % alignment == 0);
  std::memset(address, 1, bytes);

  block.reset();
  CHECK(std::cmp_greater_equal(pool.idle_bytes(), bytes));
  CHECK(std::cmp_less_equal(pool.idle_bytes(), bytes + (bytes / 8) + 64));
  block = pool.allocate(static_cast<std::int64_t>(bytes));
  CHECK(block.get() == address);
  CHECK(pool.idle_bytes() == 0);
}

TEST_CASE("zero bytes are a null pointer", "[cpu][pool]") { CHECK(Pool().allocate(0) == nullptr); }

TEST_CASE("a full pool lets its oldest blocks go", "[cpu][pool]") {
  Pool pool;
  pool.set_limit(7000);
  for (const int bytes : {2048, 1024, 4096}) pool.allocate(bytes);
  CHECK(pool.idle_bytes() == 1024 + 4096);
  pool.allocate(8192);
  CHECK(pool.idle_bytes() == 1024 + 4096);
  pool.set_limit(4096);
  CHECK(pool.idle_bytes() == 4096);
  pool.empty();
  CHECK(pool.idle_bytes() == 0);
}

TEST_CASE("an absurd size empties the pool and is a MemoryError", "[cpu][pool]") {
  const std::int64_t bytes = GENERATE(std::int64_t{1} << 50, std::numeric_limits<std::int64_t>::max());
  Pool pool;
  pool.allocate(100);
  CHECK_THROWS_AS(pool.allocate(bytes), MemoryError);
  CHECK_THROWS_WITH(pool.allocate(bytes),
                    "out of memory: cannot allocate " + std::to_string(bytes) + " bytes on cpu");
  CHECK(pool.idle_bytes() == 0);
  CHECK(pool.allocate(100) != nullptr);
}

TEST_CASE("threads never get the same block", "[cpu][pool]") {
  Pool pool;
  pool.set_limit(2000);
  std::atomic<int> clashes = 0;
  const auto churn = [&](char mark) {
    for (int i = 0; i < 2000; ++i) {
      const int bytes = 64 << (i % 5);
      const runtime::Allocation block = pool.allocate(bytes);
      char* const begin = static_cast<char*>(block.get());
      std::fill_n(begin, bytes, mark);
      std::this_thread::yield();
      if (std::count(begin, begin + bytes, mark) != bytes) ++clashes;
    }
  };
  {
    const std::jthread other(churn, 'a');
    churn('b');
  }
  CHECK(clashes == 0);
  CHECK(pool.idle_bytes() <= 2000);
}

}  // namespace
}  // namespace sinter::cpu
