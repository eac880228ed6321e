// What the host programs share that does not need sinter.
#pragma once

#include <initializer_list>
#include <string_view>

namespace guest {

// Ends the process at once if the condition is false, so it serves on any thread and during exit.
void require(bool condition, std::string_view what);
[[noreturn]] void skip(std::string_view why);

struct Case {
  std::string_view name;
  void (*run)();
};

// Runs the case that the program's first argument names.
void run_case(int argc, char** argv, std::initializer_list<Case> cases);

int thread_count();
int mapping_count();
long resident_kibibytes();
// Whether a file whose path holds this text is mapped into the process.
bool is_mapped(std::string_view name);

}  // namespace guest
