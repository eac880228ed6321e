#include "jit/kernel_cache.hpp"

#include "jit/counters.hpp"
#include "jit/log.hpp"
#include "jit/stored_family.hpp"

#include <chrono>

namespace sinter::runtime {
namespace {

using ir::max_words;

// A family whose numbers keep changing in new places gets a binary that takes them all.
constexpr std::size_t specialised_variants = 4;

}  // namespace

struct KernelCache::Variant {
  std::vector<ir::Literal> literals;
  std::vector<bool> lifted;

  bool serves(const std::vector<ir::Literal>& wanted) const {
    for (std::size_t i = 0; i < wanted.size(); ++i)
      if (!lifted[i] && literals[i].bits != wanted[i].bits) return false;
    return true;
  }

  // From the last variant of its family, if there is one.
  void lift_what_changes(const Family& family, int words) {
    lifted.assign(literals.size(), false);
    if (family.empty()) return;
    const Variant& last = *family.back();
    const auto changed = [&](std::size_t i) {
      return last.lifted[i] || last.literals[i].bits != literals[i].bits;
    };
    bool sizes_change = false;
    for (std::size_t i = 0; i < literals.size(); ++i) sizes_change |= literals[i].is_bound && changed(i);
    for (std::size_t i = 0; i < literals.size(); ++i)
      lifted[i] = changed(i) || (literals[i].is_bound && sizes_change) ||
                  (family.size() >= specialised_variants && words + std::ssize(literals) <= max_words);
    if (words + std::ranges::count(lifted, true) > max_words) lifted.assign(literals.size(), false);
  }

  // Whoever comes first compiles, and the others wait. After a failure the next one tries again.
  std::shared_ptr<const Executable> executable(const Target& target, const ir::Loops& loops) {
    const std::scoped_lock lock(mutex);
    if (compiled) return compiled;
    if (loops.host_kernel && !target.machine().is_gpu) return compiled = target.compile(loops);
    const auto start = std::chrono::steady_clock::now();
    const ir::Loops general = ir::lift_literals(loops, lifted);
    if (logs(LogLevel::trace)) write_log(LogLevel::trace, "compiling\n" + to_string(general));
    if (stored) {
      const std::string image = target.image(general);
      compiled = target.load(image);
      stored->store(lifted, image);
    } else {
      compiled = target.compile(general);
    }
    ++counters.compiles;
    log(LogLevel::info, "compiled {} instructions for {} in {:.1f} ms, with {} numbers as arguments",
        general.instrs.size(), target.name(),
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(),
        general.words - loops.words);
    return compiled;
  }

  std::optional<StoredFamily> stored;
  std::mutex mutex;
  std::shared_ptr<const Executable> compiled;
};

std::pair<std::shared_ptr<KernelCache::Variant>, bool> KernelCache::claim(const Target& target,
                                                                          const ir::Loops& loops,
                                                                          const ir::Skeleton& skeleton,
                                                                          DiskCache* disk) {
  Key key = skeleton.family();
  key.push_back(reinterpret_cast<std::intptr_t>(&target));
  const auto serving = [&]() -> std::shared_ptr<Variant> {
    for (const auto& variant : families_[key])
      if (variant->serves(skeleton.literals)) return variant;
    return nullptr;
  };

  Lru<Family>::Entries evicted;
  std::optional<StoredFamily::Found> found;
  std::shared_ptr<Variant> variant;
  std::unique_lock lock(mutex_);
  if (auto known = serving()) return {known, false};
  variant = std::make_shared<Variant>();
  variant->literals = skeleton.literals;
  if (disk != nullptr && StoredFamily::can_hold(target, loops)) {
    lock.unlock();
    found = variant->stored.emplace(*disk, target, loops, skeleton).find();
    lock.lock();
    if (auto known = serving()) return {known, false};
  }

  Family& family = families_[key];
  if (found) {
    variant->lifted = std::move(found->lifted);
    variant->compiled = std::move(found->executable);
    ++counters.disk_hits;
  } else {
    variant->lift_what_changes(family, loops.words);
  }
  family.push_back(variant);
  ++size_;
  evicted = shrink_to(limit_);
  return {variant, !found};
}

std::vector<Binary> KernelCache::find_or_compile(const Target& target,
                                                 std::span<const ir::Loops* const> kernels,
                                                 const Workers& workers, DiskCache* disk) {
  std::vector<Binary> binaries(kernels.size());
  std::vector<std::shared_ptr<Variant>> variants;
  std::vector<std::size_t> missing;
  for (std::size_t k = 0; k < kernels.size(); ++k) {
    const ir::Skeleton skeleton = ir::skeleton_of(*kernels[k]);
    const auto [variant, is_new] = claim(target, *kernels[k], skeleton, disk);
    for (std::size_t i = 0; i < skeleton.literals.size(); ++i)
      if (variant->lifted[i]) binaries[k].literals.push_back(skeleton.literals[i].bits);
    variants.push_back(variant);
    if (is_new) missing.push_back(k);
  }

  workers.for_each(std::ssize(missing),
                   [&](std::size_t i) { variants[missing[i]]->executable(target, *kernels[missing[i]]); });
  for (std::size_t k = 0; k < kernels.size(); ++k)
    binaries[k].executable = variants[k]->executable(target, *kernels[k]);
  return binaries;
}

Lru<KernelCache::Family>::Entries KernelCache::shrink_to(std::int64_t limit) {
  Lru<Family>::Entries evicted;
  while (size_ > limit) {
    families_.evict_into(evicted);
    size_ -= std::ssize(evicted.back().second);
  }
  return evicted;
}

std::int64_t KernelCache::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

void KernelCache::set_limit(std::int64_t limit) {
  Lru<Family>::Entries evicted;
  const std::scoped_lock lock(mutex_);
  limit_ = limit;
  evicted = shrink_to(limit);
}

void KernelCache::clear() {
  Lru<Family>::Entries evicted;
  const std::scoped_lock lock(mutex_);
  evicted = shrink_to(0);
}

KernelCache& kernel_cache() {
  static auto* const cache = new KernelCache;
  return *cache;
}

}  // namespace sinter::runtime
