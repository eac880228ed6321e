#include "jit/rehearsal.hpp"

#include "jit/plan.hpp"

#include <bit>

namespace sinter::runtime {
namespace {

// A copy lies as the original does within this many bytes, so that it has the same alignment and speed.
constexpr std::int64_t same_within = 256;

bool reads(const ir::Kernel& kernel, int buffer) {
  return kernel.scatters() || std::ranges::any_of(kernel.values, [&](const ir::Value& value) {
           return value.kind == ir::ValueKind::load && value.number == buffer;
         });
}

}  // namespace

Rehearsal::Rehearsal(const Draft& draft, Queue& queue, std::span<const std::uint64_t> arguments)
    : draft_(draft), queue_(queue), arguments_(arguments) {
  for (const Task& task : draft.tasks)
    for (const ir::Buffer& buffer : task.kernel.buffers) last_user_[buffer.id] = &task;
}

void Rehearsal::begin(const Task& task) {
  backups_.clear();
  std::erase_if(places_, [&](const auto& place) { return last_user_.at(place.first) < &task; });
  const ir::Kernel& kernel = task.kernel;
  for (int buffer = 0; buffer < std::ssize(kernel.buffers); ++buffer) {
    if (!kernel.writes(buffer)) continue;
    const int id = kernel.buffers[buffer].id;
    const Draft::Array array = draft_.array(id, task.launches);
    std::byte* start = address_of(id, task.launches, places_);
    if (!places_.contains(id)) start = copy_argument(id, start, array.bytes);
    if (!task.is_settled && reads(kernel, buffer)) back_up(kernel, buffer, start, array.bytes);
  }
}

std::byte* Rehearsal::address_of(int buffer, const Launches& launches, std::map<int, Place>& new_places) {
  for (const auto* places : {&places_, &new_places})
    if (const auto found = places->find(buffer); found != places->end()) return found->second.address;
  const Draft::Array array = draft_.array(buffer, launches);
  if (array.argument >= 0) return std::bit_cast<std::byte*>(arguments_[array.argument]);
  Allocation memory = queue_.allocate(array.bytes);
  auto* const address = static_cast<std::byte*>(memory.get());
  new_places.emplace(buffer, Place{address, std::move(memory)});
  return address;
}

std::byte* Rehearsal::copy_argument(int buffer, const std::byte* original, std::int64_t bytes) {
  Allocation memory = queue_.allocate(bytes + same_within);
  std::byte* const address =
      static_cast<std::byte*>(memory.get()) + (word_of(original) - word_of(memory.get())) % same_within;
  queue_.copy(address, original, bytes);
  places_.emplace(buffer, Place{address, std::move(memory)});
  return address;
}

// Only the part that the kernel's stores can reach.
void Rehearsal::back_up(const ir::Kernel& kernel, int written, std::byte* start, std::int64_t bytes) {
  const int size = ir::bytes_of(kernel.buffers[written].dtype);
  std::optional<ir::Range> reach;
  for (const ir::Store& store : kernel.stores) {
    if (store.buffer != written) continue;
    const ir::Range range = kernel.indices.range(store.index);
    reach = range.hull(reach.value_or(range));
  }
  const ir::Range elements = ir::Range{0, bytes / size - 1}.within(reach.value());
  Backup& backup = backups_.emplace_back(Backup{start + elements.lo * size, elements.size() * size, nullptr});
  backup.copy = queue_.allocate(backup.bytes);
  queue_.copy(backup.copy.get(), backup.address, backup.bytes);
}

double Rehearsal::time(const Launches& launches, std::span<const Binary> binaries, int repeats) {
  std::map<int, Place> between_stages;
  std::vector<Launch> all;
  for (std::size_t k = 0; k < launches.kernels.size(); ++k) {
    std::vector<std::uint64_t> words;
    for (const int buffer : launches.kernels[k].buffers)
      words.push_back(word_of(address_of(buffer, launches, between_stages)));
    for (const int slot : launches.kernels[k].scalars) words.push_back(arguments_[slot]);
    words.insert(words.end(), binaries[k].literals.begin(), binaries[k].literals.end());
    all.push_back({binaries[k].executable.get(), std::move(words), launches.kernels[k].blocks});
  }
  // Run on its own results, a kernel might meet subnormals, or indices outside the range that it relies on.
  if (!backups_.empty()) repeats = 1;
  for (const auto& [address, bytes, copy] : backups_) queue_.copy(address, copy.get(), bytes);
  for (std::size_t k = 0; all.size() < repeats * launches.kernels.size(); ++k) all.push_back(Launch(all[k]));
  return queue_.time(all) / repeats;
}

}  // namespace sinter::runtime
