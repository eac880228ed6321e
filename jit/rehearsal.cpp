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
    if (draft_.array(id).argument >= 0 && !places_.contains(id)) copy_argument(id);
    address_of(id, places_);
    if (!task.is_settled && reads(kernel, buffer)) back_up(kernel, buffer);
  }
}

std::byte* Rehearsal::address_of(int buffer, std::map<int, Place>& new_places) {
  for (const auto* places : {&places_, &new_places})
    if (const auto found = places->find(buffer); found != places->end()) return found->second.address;
  const Draft::Array array = draft_.array(buffer);
  if (array.argument >= 0) return std::bit_cast<std::byte*>(arguments_[array.argument]);
  Allocation memory = queue_.allocate(array.bytes);
  auto* const address = static_cast<std::byte*>(memory.get());
  new_places.emplace(buffer, Place{address, std::move(memory)});
  return address;
}

void Rehearsal::copy_argument(int buffer) {
  const std::byte* const original = address_of(buffer, places_);
  const std::int64_t bytes = draft_.array(buffer).bytes;
  Allocation memory = queue_.allocate(bytes + same_within);
  std::byte* const address =
      static_cast<std::byte*>(memory.get()) + (word_of(original) - word_of(memory.get())) % same_within;
  queue_.copy(address, original, bytes);
  places_.emplace(buffer, Place{address, std::move(memory)});
}

void Rehearsal::back_up(const ir::Kernel& kernel, int written) {
  const ir::Buffer& buffer = kernel.buffers[written];
  const int size = ir::bytes_of(buffer.dtype);
  std::optional<ir::Range> reach;
  for (const ir::Store& store : kernel.stores) {
    if (store.buffer != written) continue;
    const ir::Range range = kernel.indices.range(store.index);
    reach = range.hull(reach.value_or(range));
  }
  const ir::Range elements = ir::Range{0, draft_.array(buffer.id).bytes / size - 1}.within(reach.value());
  const std::int64_t bytes = elements.size() * size;
  backups_.push_back({address_of(buffer.id, places_) + elements.lo * size, bytes, queue_.allocate(bytes)});
  queue_.copy(backups_.back().copy.get(), backups_.back().address, bytes);
}

double Rehearsal::time(std::span<const KernelDesign> launches, std::span<const Binary> binaries,
                       int repeats) {
  std::map<int, Place> between_stages;
  std::vector<Launch> all;
  for (std::size_t k = 0; k < launches.size(); ++k) {
    std::vector<std::uint64_t> words;
    for (const int buffer : launches[k].buffers) words.push_back(word_of(address_of(buffer, between_stages)));
    for (const int slot : launches[k].scalars) words.push_back(arguments_[slot]);
    words.insert(words.end(), binaries[k].literals.begin(), binaries[k].literals.end());
    all.push_back({binaries[k].executable.get(), std::move(words), launches[k].blocks});
  }
  // Run on its own results, a kernel might meet subnormals, or indices outside the range that it relies on.
  if (!backups_.empty()) repeats = 1;
  for (const auto& [address, bytes, copy] : backups_) queue_.copy(address, copy.get(), bytes);
  for (std::size_t k = 0; all.size() < repeats * launches.size(); ++k) all.push_back(Launch(all[k]));
  return queue_.time(all) / repeats;
}

}  // namespace sinter::runtime
