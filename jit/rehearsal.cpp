#include "jit/rehearsal.hpp"

#include "ir/host_code.hpp"
#include "jit/plan.hpp"

#include <bit>

namespace sinter::runtime {
namespace {

// A copy lies as the original does within this many bytes, so that it has the same alignment and speed.
constexpr std::int64_t same_within = 256;

struct Write {
  ir::Range elements;
  bool reads_too;
};

std::optional<Write> write_of(const ir::PlacedCall& placed, int id) {
  for (std::size_t k = 0; k < placed.places.size(); ++k) {
    const ir::Binding& binding = placed.call->bindings[k];
    const std::int64_t first = placed.places[k].offset;
    if (placed.places[k].buffer == id && binding.is_written())
      return Write{{first, first + product(binding.shape) - 1}, binding.kind == ir::Binding::Kind::update};
  }
  return std::nullopt;
}

std::optional<Write> write_of(const Task& task, int buffer) {
  const ir::Kernel& kernel = task.kernel;
  if (task.call) return write_of(*task.call, kernel.buffers[buffer].id);
  std::optional<ir::Range> reach;
  for (const ir::Store& store : kernel.stores) {
    if (store.buffer != buffer) continue;
    const ir::Range range = kernel.indices.range(store.index);
    reach = range.hull(reach.value_or(range));
  }
  if (!reach) return std::nullopt;
  return Write{*reach, kernel.scatters() || std::ranges::any_of(kernel.values, [&](const ir::Value& value) {
                         return value.kind == ir::ValueKind::load && value.number == buffer;
                       })};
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
    const std::optional<Write> write = write_of(task, buffer);
    if (!write) continue;
    const int id = kernel.buffers[buffer].id;
    const Draft::Array array = draft_.array(id, task.launches);
    std::byte* start = address_of(id, task.launches, places_);
    if (!places_.contains(id)) start = copy_argument(id, start, array.bytes);
    if (task.is_settled || !write->reads_too) continue;
    const int size = ir::bytes_of(kernel.buffers[buffer].dtype);
    const ir::Range elements = ir::Range{0, array.bytes / size - 1}.within(write->elements);
    back_up(start + elements.lo * size, elements.size() * size);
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

void Rehearsal::back_up(std::byte* address, std::int64_t bytes) {
  queue_.copy(backups_.emplace_back(Backup{address, bytes, queue_.allocate(bytes)}).copy.get(), address,
              bytes);
}

double Rehearsal::time(const Launches& launches, std::span<const Binary> binaries, int repeats) {
  std::map<int, Place> between_stages;
  std::vector<Launch> all;
  for (std::size_t k = 0; k < launches.kernels.size(); ++k) {
    std::vector<std::uint64_t> words;
    for (const int buffer : launches.kernels[k].buffers)
      words.push_back(word_of(address_of(buffer, launches, between_stages)));
    std::ranges::transform(launches.kernels[k].offsets, words, words.begin(), std::plus{});
    for (const int slot : launches.kernels[k].scalars) words.push_back(arguments_[slot]);
    std::ranges::copy(launches.kernels[k].numbers, std::back_inserter(words));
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
