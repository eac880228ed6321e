// Hosts that have LLVMs of their own among their global symbols, and compile with them.
#include "test/guest/process.hpp"
#include "test/guest/work.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <string>

namespace guest {
namespace {

#ifdef __x86_64__
constexpr const char* architecture = "X86";
#else
constexpr const char* architecture = "AArch64";
#endif

// Through LLVM's C interface, which is the same in every version.
class Llvm {
 public:
  explicit Llvm(void* library) : library_(library) {
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
      call<void>(std::string("LLVMInitialize") + architecture + part);
  }

  void compile_and_compute() const {
    const std::string source = "define i32 @triple(i32 %x) {\n %y = mul i32 %x, 3\n ret i32 %y\n}";
    void* const buffer =
        call<void*>("LLVMCreateMemoryBufferWithMemoryRangeCopy", source.data(), source.size(), "");
    void* const context = call<void*>("LLVMContextCreate");
    void* module = nullptr;
    void* engine = nullptr;
    char* error = nullptr;
    require(call<int>("LLVMParseIRInContext", context, buffer, &module, &error) == 0 &&
                call<int>("LLVMCreateJITCompilerForModule", &engine, module, 2U, &error) == 0,
            "the host's LLVM compiles");
    const auto address = call<std::uint64_t>("LLVMGetFunctionAddress", engine, "triple");
    require(reinterpret_cast<int (*)(int)>(address)(14) == 42, "the host's LLVM gives the right answer");
    call<void>("LLVMDisposeExecutionEngine", engine);
    call<void>("LLVMContextDispose", context);
  }

 private:
  template <class Result, class... Arguments>
  Result call(const std::string& name, Arguments... arguments) const {
    void* const function = dlsym(library_, name.c_str());
    require(function != nullptr, name);
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  }

  void* library_;
};

Llvm open_first_of(std::initializer_list<int> versions) {
  for (const int version : versions) {
    const std::string name = "libLLVM-" + std::to_string(version) + ".so";
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) return Llvm(library);
  }
  skip("another LLVM: no shared library of a suitable version is here");
}

void take_turns(const Llvm& llvm) {
  for (int turn = 0; turn < 2; ++turn) {
    llvm.compile_and_compute();
    compile_and_compute();
  }
}

// sinter cannot have been built with any of these.
void older_first() { take_turns(open_first_of({14, 15, 16, 17, 18})); }

void older_later() {
  compute();
  require(dlsym(RTLD_DEFAULT, "LLVMContextCreate") == nullptr, "sinter's LLVM is private");
  older_first();
}

// In the order in which sinter's build looks, so that every symbol of its LLVM has a namesake.
void same_version() { take_turns(open_first_of({22, 21, 20, 19})); }

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  run_case(argc, argv,
           {{"older-first", older_first}, {"older-later", older_later}, {"same-version", same_version}});
}
