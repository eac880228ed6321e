#pragma once

#include <sinter/error.hpp>

namespace test {

// Bad input may get one of sinter's errors. Any other exception, and an InternalError, goes on to the fuzzer.
void may_refuse(const auto& work) {
  try {
    work();
  } catch (const sinter::InternalError&) {
    throw;
  } catch (const sinter::Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace test
