// Settings, synchronisation, counters and caches.
#pragma once

#include <sinter/detail/api.hpp>
#include <sinter/device.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

/// What cudaStream_t and CUstream point to.
struct CUstream_st;

namespace sinter {

/// The instructions that CPU kernels use.
enum class CpuIsa : std::uint8_t {
  /// What the environment variable SINTER_CPU_ISA names, or else the best that the processor has.
  automatic,
  /// 128-bit vectors that every processor of the architecture has.
  portable,
  avx2,
  avx512,
  /// No machine code: slow, but it needs no LLVM, and sanitizers see every access.
  interpreter,
};

/// Whether CPU kernels can run with these instructions here. Never throws.
SINTER_API bool is_available(CpuIsa isa);

/// The host's own source of memory for results and temporaries. Any thread may call it.
///
/// On a GPU both calls are in stream order, like cudaMallocAsync and cudaFreeAsync, and the GPU's primary
/// context is current. On the CPU the stream is null.
class SINTER_API Allocator {
 public:
  /// What every address must be a multiple of.
  static constexpr std::int64_t alignment = 64;

  virtual ~Allocator() = default;

  /// `bytes` is positive. Null or std::bad_alloc becomes a MemoryError.
  virtual void* allocate(std::int64_t bytes, Device device, CUstream_st* stream) = 0;
  /// Work that uses the memory may still be queued only if `stream` is the one that it was allocated on.
  virtual void deallocate(void* memory, std::int64_t bytes, Device device, CUstream_st* stream) noexcept = 0;

  /// A device that is not served gets sinter's own memory.
  virtual bool serves(Device /*device*/) const { return true; }
};

/// The host's own threads, for CPU kernels and for compiling. Any thread may call it.
class SINTER_API Executor {
 public:
  virtual ~Executor() = default;

  /// How many calls of `work` can run at once. It may change from call to call.
  virtual int concurrency() const = 0;
  /// Calls `work`, which never throws, on ranges that cover [0, count) once, and waits for them all.
  /// Meanwhile this thread must not take up another task that calls sinter.
  virtual void parallel_for(std::int64_t count,
                            const std::function<void(std::int64_t begin, std::int64_t end)>& work) = 0;
};

struct KernelReport;

struct Options {
  /// When off, every operator is a kernel of its own.
  bool fuse = true;
  CpuIsa cpu_isa = CpuIsa::automatic;
  /// The most threads that a CPU kernel or a compile uses; 0 for all. Results do not depend on it.
  int threads = 0;
  /// Where GPU work is queued; null for the legacy default stream. It must outlive the context and its
  /// copies, but need not outlive tensors.
  CUstream_st* stream = nullptr;
  /// Null for sinter's own pools. It is kept for as long as any of its memory.
  std::shared_ptr<Allocator> allocator = {};
  /// Null for oneTBB.
  std::shared_ptr<Executor> executor = {};
  /// The first run of each plan times other schedules of its kernels on the real arguments, and keeps the
  /// fastest. Which one that is decides the order of a sum, and so its last bits.
  bool autotune = false;
  /// Is given one line of JSON for each of those trials. Any thread may call it.
  std::function<void(const std::string& line)> trial_log = {};
  /// Is shown each kernel as it is planned, and gives a schedule to use in place of the report's, in the same
  /// words; or an empty string to keep that one. Any thread may call it.
  std::function<std::string(const KernelReport& kernel)> schedule = {};
  /// A folder that keeps compiled kernels and tuning results for later processes. If this is not set, it is
  /// the one that SINTER_CACHE_DIR names; if that is not set either, or this is empty, there is none.
  std::optional<std::string> cache_dir = {};
  /// A GPU's float32 matrix products may round their operands to TF32, which has 11 significant bits. A sum
  /// of broadcast products counts as one.
  bool allow_tf32 = false;
};

namespace detail {
struct ContextImpl;
}  // namespace detail

/// The options that evaluation uses, and the place where GPU kernels report faults. Copies are the same
/// context.
class SINTER_API Context {
 public:
  explicit Context(const Options& options = {});
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;
  ~Context() = default;

  /// The context of this thread's innermost ContextScope, or else the default one.
  static Context current();

  const Options& options() const;

  /// Waits for this context's work on every GPU, then does as `check`.
  void synchronize() const;
  /// Throws the fault that one of this context's GPU kernels has reported, if any, once. It does not wait.
  void check() const;

 private:
  friend class ContextScope;
  explicit Context(detail::ContextImpl& impl);

  std::shared_ptr<detail::ContextImpl> impl_;
};

/// Makes a context current on this thread until the scope ends.
class SINTER_API ContextScope {
 public:
  [[nodiscard]] explicit ContextScope(const Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  Context context_;
  detail::ContextImpl* outer_;
};

/// Synchronises the current context.
SINTER_API void synchronize();

/// Figures for the whole process. Copies between devices count as neither compiles nor launches.
struct Stats {
  std::int64_t compiles = 0;
  std::int64_t launches = 0;
  /// Graphs that were fused and scheduled because no cache held their plan.
  std::int64_t plans = 0;
  /// What the caches hold now.
  std::int64_t cached_kernels = 0;
  std::int64_t cached_plans = 0;
  /// Kernels that were read from a cache folder, rather than compiled.
  std::int64_t disk_hits = 0;
};

SINTER_API Stats stats();

/// Past these bounds the least recently used entries go.
struct CacheLimits {
  std::int64_t kernels = 2048;
  /// For lazy evaluation as a whole, and again for each `jit` function.
  std::int64_t plans = 1024;
  /// Freed memory that each device keeps for reuse. If unset, the CPU keeps 2 GiB, and a GPU an eighth of its
  /// memory.
  std::optional<std::int64_t> pooled_bytes = {};
  /// For each cache folder.
  std::int64_t disk_bytes = std::int64_t{1} << 30;
};

SINTER_API CacheLimits cache_limits();
/// Sets them all. To change one, start from `cache_limits()`.
SINTER_API void set_cache_limits(const CacheLimits& limits);

/// Drops every cached plan and kernel, those of `jit` functions too, and returns pooled memory.
SINTER_API void clear_caches();

}  // namespace sinter
