// Nothing in this folder or in namespace sinter::detail is part of the API.
#pragma once

#if __cplusplus < 202002L
#error "sinter needs C++20: compile with -std=c++20"
#endif

#define SINTER_API __attribute__((visibility("default")))
