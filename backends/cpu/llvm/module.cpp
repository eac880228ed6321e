// The LLVM module's face: generates code for printed kernels, and links it into the process with ORC.
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/llvm/printer.hpp"

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <gnu/lib-names.h>

#include <array>
#include <map>
#include <mutex>
#include <new>
#include <vector>

namespace sinter::cpu {
namespace {

namespace orc = llvm::orc;

[[noreturn]] void llvm_failed(const std::string& why) { internal_error("LLVM failed: " + why); }

void check(llvm::Error error) {
  if (error) llvm_failed(llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::forward<T>(*result);
}

// LLVM's own handler prints, and exits on an error.
struct QuietDiagnostics final : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream out(errors);
      llvm::DiagnosticPrinterRawOStream printer(out);
      diagnostic.print(printer);
    }
    return true;
  }

  std::string errors;
};

orc::JITTargetMachineBuilder describe_machine(std::string_view processor) {
  orc::JITTargetMachineBuilder builder{llvm::Triple(llvm::sys::getProcessTriple())};
  builder.setCPU(std::string(processor))
      .setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small)
      .setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
  return builder;
}

// One kernel on its way through LLVM.
class Translation {
 public:
  Translation(const ir::Loops& loops, const Isa& isa, llvm::TargetMachine& machine) : machine_(machine) {
    context_.setDiagnosticHandler(std::make_unique<QuietDiagnostics>());
    module_.setDataLayout(machine.createDataLayout());
#if LLVM_VERSION_MAJOR >= 21
    module_.setTargetTriple(machine.getTargetTriple());
#else
    module_.setTargetTriple(machine.getTargetTriple().str());
#endif
    scratch_bytes_ = print_kernel(module_, loops, isa);
    static const llvm::StringRef host = llvm::sys::getHostCPUName();
    llvm::Function& kernel = *module_.getFunction(kernel_name);
    kernel.addFnAttr("target-cpu", isa.llvm_processor);
    if (isa.runs_here) kernel.addFnAttr("tune-cpu", host);

    std::string problems;
    llvm::raw_string_ostream out(problems);
    if (llvm::verifyModule(module_, &out)) llvm_failed(problems);
  }

  std::int64_t scratch_bytes() const { return scratch_bytes_; }

  std::string text() const {
    std::string text;
    llvm::raw_string_ostream(text) << module_;
    return text;
  }

  std::string generate(llvm::CodeGenFileType type) {
    llvm::SmallString<0> output;
    llvm::raw_svector_ostream out(output);
    auto passes = std::make_unique<llvm::legacy::PassManager>();
    if (machine_.addPassesToEmitFile(*passes, out, nullptr, type)) llvm_failed("it has no code generator");
    // Passes that a fatal error has cut short are not safe to destroy.
    llvm::legacy::PassManager* const running = passes.release();
    running->run(module_);
    delete running;
    const std::string& errors = static_cast<const QuietDiagnostics*>(context_.getDiagHandlerPtr())->errors;
    if (!errors.empty()) llvm_failed(errors);
    return std::string(output);
  }

 private:
  llvm::TargetMachine& machine_;
  llvm::LLVMContext context_;
  llvm::Module module_{"sinter", context_};
  std::int64_t scratch_bytes_ = 0;
};

// A TargetMachine serves one thread at a time, and is slow to set up.
class MachinePool {
 public:
  template <class Action>
  auto translate(const ir::Loops& loops, const Isa& isa, const Action& action) {
    std::unique_ptr<llvm::TargetMachine> machine = take(isa);
    Translation translation(loops, isa, *machine);
    auto result = action(translation);
    const std::scoped_lock lock(mutex_);
    idle_.emplace(isa.id, std::move(machine));
    return result;
  }

 private:
  std::unique_ptr<llvm::TargetMachine> take(const Isa& isa) {
    const std::scoped_lock lock(mutex_);
    if (auto idle = idle_.extract(isa.id)) return std::move(idle.mapped());
    return checked(describe_machine(isa.llvm_processor).createTargetMachine());
  }

  std::mutex mutex_;
  std::multimap<CpuIsa, std::unique_ptr<llvm::TargetMachine>> idle_;
};

// Each kernel is a library of its own, so that it can be unloaded alone.
class Linker {
 public:
  Linker()
      : jit_(checked(orc::LLJITBuilder()
                         .setPlatformSetUp(orc::setUpInactivePlatform)
                         .setLinkProcessSymbolsByDefault(false)
                         .create())),
        libm_(jit_->getExecutionSession().createBareJITDylib("libm")) {
    jit_->getExecutionSession().setErrorReporter(
        [this](llvm::Error error) { reported_ = llvm::toString(std::move(error)); });
    // Through libm's own handle, since the host need not have it among its global symbols.
    libm_.addGenerator(
        checked(orc::DynamicLibrarySearchGenerator::Load(LIBM_SO, jit_->getDataLayout().getGlobalPrefix())));
  }

  MachineCode link(const std::string& object, std::int64_t scratch_bytes) {
    const std::shared_ptr<orc::JITDylib> library(&new_library(),
                                                 [this](orc::JITDylib* done) { unload(*done); });
    const std::scoped_lock lock(mutex_);
    check(jit_->addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    auto address = jit_->lookup(*library, kernel_name);
    if (!address) llvm_failed(llvm::toString(address.takeError()) + ": " + reported_);
    return {.entry = address->toPtr<MachineCode::Entry>(), .scratch_bytes = scratch_bytes, .memory = library};
  }

 private:
  orc::JITDylib& new_library() {
    const std::scoped_lock lock(mutex_);
    orc::JITDylib& library =
        jit_->getExecutionSession().createBareJITDylib(std::to_string(libraries_made_++));
    library.addToLinkOrder(libm_);
    return library;
  }

  void unload(orc::JITDylib& library) {
    const std::scoped_lock lock(mutex_);
    llvm::consumeError(jit_->getExecutionSession().removeJITDylib(library));
  }

  std::mutex mutex_;
  std::unique_ptr<orc::LLJIT> jit_;
  orc::JITDylib& libm_;
  std::string reported_;
  std::uint64_t libraries_made_ = 0;
};

class LlvmCompiler final : public Compiler {
 public:
  MachineCode compile(const ir::Loops& loops, const Isa& isa) override {
    return machines_.translate(loops, isa, [&](Translation& kernel) {
      return linker_.link(kernel.generate(llvm::CodeGenFileType::ObjectFile), kernel.scratch_bytes());
    });
  }

  ObjectCode object(const ir::Loops& loops, const Isa& isa) override {
    return machines_.translate(loops, isa, [](Translation& kernel) {
      return ObjectCode{kernel.generate(llvm::CodeGenFileType::ObjectFile), kernel.scratch_bytes()};
    });
  }

  std::string source(const ir::Loops& loops, const Isa& isa) override {
    return machines_.translate(loops, isa, [](const Translation& kernel) { return kernel.text(); });
  }

  std::string assembly(const ir::Loops& loops, const Isa& isa) override {
    return machines_.translate(
        loops, isa, [](Translation& kernel) { return kernel.generate(llvm::CodeGenFileType::AssemblyFile); });
  }

 private:
  MachinePool machines_;
  Linker linker_;
};

}  // namespace
}  // namespace sinter::cpu

// The linker sends here every request in the module to destroy a static object at exit. LLVM has hundreds,
// and they must stay: the host's own destructors and its other threads may still compile.
extern "C" [[gnu::used]] int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }

sinter::cpu::Compiler* sinter_make_compiler() {
  // These settings reach only the module's private LLVM, which would otherwise print and abort.
  llvm::install_fatal_error_handler([](void*, const char* why, bool) { sinter::cpu::llvm_failed(why); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  // LLVM's schedulers would undo the interleaving of a wide vector's registers to save a few spills, which
  // slows a Black-Scholes formula from 12 ms to 20.
  const std::array options{"sinter", "-enable-misched=false", "-pre-RA-sched=source"};
  llvm::cl::ParseCommandLineOptions(options.size(), options.data(), "", &llvm::nulls());
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  return new sinter::cpu::LlvmCompiler;
}
