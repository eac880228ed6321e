#include "lib/bindings.hpp"

#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace sinter::lib {
namespace {

constexpr Name name = "jit";

// Up to this many written inputs, comparing each with all others is quicker than sorting.
constexpr std::size_t few_writes = 8;

constexpr std::uint64_t line_bytes = runtime::allocation_alignment;

bool lacks_memory(TensorImpl* tensor) {
  const Storage& storage = tensor->storage();
  return !storage.is_ready() && (storage.is_placeholder || tensor->size() > 0);
}

void evaluate_all(std::span<TensorImpl* const> tensors) {
  std::vector<Storage*> pending;
  for (TensorImpl* tensor : tensors)
    if (lacks_memory(tensor)) pending.push_back(&with_values(name, *tensor).storage());
  evaluate(name, pending);
}

}  // namespace

Bindings::Bindings(const detail::Call& call, Purpose purpose) {
  if (purpose == Purpose::describe) imagined_ = std::make_unique<Imagined>();
  for (const Tensor* argument : call.tensors) inputs.push_back(&impl_of(name, *argument));
  locate_from(0);
}

void Bindings::add_captured(const std::vector<Tensor>& captured) {
  for (const Tensor& tensor : captured) inputs.push_back(&impl_of(name, tensor));
  locate_from(words.size());
}

inline void Bindings::locate_from(std::size_t first) {
  const std::span<TensorImpl* const> tensors(inputs.begin() + first, inputs.end());
  if (imagined_) [[unlikely]]
    return describe(tensors);
  if (std::ranges::any_of(tensors, [](TensorImpl* tensor) { return lacks_memory(tensor); })) [[unlikely]]
    evaluate_all(tensors);
  for (TensorImpl* tensor : tensors) locate(*tensor);
}

// A storage keeps its made-up address, even if the body has meanwhile evaluated it.
void Bindings::describe(std::span<TensorImpl* const> tensors) {
  for (TensorImpl* tensor : tensors)
    lacks_memory(tensor) || imagined_->starts.contains(&tensor->storage()) ? imagine(*tensor)
                                                                           : locate(*tensor);
}

void Bindings::imagine(TensorImpl& tensor) {
  Storage& storage = tensor.storage();
  check_untraced(name, storage);
  auto& [starts, next] = *imagined_;
  const auto [start, is_new] = starts.try_emplace(&storage, next);
  const std::uint64_t lines = byte_size(storage.elements, storage.dtype) / line_bytes + 1;
  if (is_new && __builtin_add_overflow(next, lines * line_bytes, &next))
    throw MemoryError("jit: the function's tensors together take more bytes than int64 can count");
  const Reach reach = tensor.reach();
  const std::uint64_t first = start->second;
  const auto address = [&](std::int64_t element) -> std::uint64_t {
    return reach.size() > 0 && storage.device ? first + element * ir::bytes_of(storage.dtype) : 0;
  };
  words.push_back(address(reach.begin));
  ends_.push_back(address(reach.end));
}

inline void Bindings::locate(TensorImpl& tensor) {
  const Storage& storage = tensor.storage();
  const Reach reach = tensor.reach();
  std::uint64_t word = 0, end = 0;
  if (reach.size() > 0 && storage.device) [[likely]] {
    word = runtime::word_of(tensor.address(reach.begin));
    end = runtime::word_of(tensor.address(reach.end));
  } else if (reach.size() > 0) {
    word = read_scalar(storage.memory(), storage.dtype).bits;
  }
  words.push_back(word);
  ends_.push_back(end);
}

void Bindings::append_layouts(decltype(detail::Call::key)& key) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    TensorImpl& tensor = *inputs[i];
    const std::optional<Device>& device = tensor.storage().device;
    const std::int64_t place =
        device ? alignment_of(words[i], 0) | static_cast<int>(device->type()) << 8 | device->ordinal() << 12
               : 0;
    key.push_back(static_cast<int>(tensor.dtype()) | int{tensor.is_weak} << 8 |
                  std::ssize(tensor.shape) << 16 | place << 24);
    for (const std::int64_t extent : tensor.shape) key.push_back(extent);
    for (const std::int64_t stride : tensor.strides) key.push_back(stride);
  }
}

Overlaps Bindings::overlaps(const std::vector<int>& written) const {
  const auto count = static_cast<int>(inputs.size());
  const auto meets_another = [&](int input) {
    for (int other = 0; other < count; ++other)
      if (other != input && spans_meet(input, other)) return true;
    return false;
  };
  if (written.size() <= few_writes && std::ranges::none_of(written, meets_another)) return {};

  std::vector<int> order;
  for (int input = 0; input < count; ++input)
    if (ends_[input] != 0) order.push_back(input);
  std::ranges::stable_sort(order, {}, [&](int input) { return words[input]; });
  const auto is_written = [&](int input) { return std::ranges::binary_search(written, input); };
  const auto dtype_of = [&](int input) { return inputs[input]->dtype(); };

  Overlaps found;
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    std::uint64_t end = ends_[*first];
    for (++last; last != order.end() && words[*last] < end; ++last) end = std::max(end, ends_[*last]);
    std::map<DType, std::vector<int>> by_dtype;
    for (const int input : std::span(first, last)) by_dtype[dtype_of(input)].push_back(input);
    for (const auto& [dtype, sharers] : by_dtype)
      if (sharers.size() > 1 && std::ranges::any_of(sharers, is_written)) share_memory(sharers, found);
    if (by_dtype.size() == 1) continue;
    for (const int a : std::span(first, last))
      for (const int b : std::span(first, last))
        if (is_written(a) && dtype_of(a) != dtype_of(b) && spans_meet(a, b) && !are_interleaved(a, b))
          throw ValueError(fmt::format(
              "jit: tensors of {} and {} share memory that the function writes; they must have one dtype",
              to_string(dtype_of(a)), to_string(dtype_of(b))));
  }
  return found;
}

bool Bindings::start_lines(const std::vector<int>& some) const {
  return std::ranges::all_of(some, [&](int input) { return words[input] % line_bytes == 0; });
}

bool Bindings::may_have(StoreAlignment alignment, const std::vector<int>& large_written) const {
  const auto may_move = [&](int input) { return inputs[input]->storage().is_placeholder; };
  if (std::ranges::none_of(large_written, may_move)) return alignment == store_alignment(large_written);
  return alignment == StoreAlignment::anywhere || std::ranges::all_of(large_written, [&](int input) {
           return words[input] % (may_move(input) ? alignof(std::max_align_t) : line_bytes) == 0;
         });
}

void Bindings::announce_reads(Device device, std::span<const Memory> constants) const {
  SmallVector<const runtime::Owner*, 32> read;
  const auto add = [&](const Memory& memory) {
    if (is_tracked(memory) && memory.device == device) read.push_back(&memory.owner);
  };
  for (TensorImpl* input : inputs)
    if (input->storage().is_ready()) add(input->storage().memory());
  std::ranges::for_each(constants, add);
  if (!read.empty()) current_context().queue(device).announce(read, runtime::Use::read);
}

// Like two fields in an array of structs, whose bytes never meet.
bool Bindings::are_interleaved(int a, int b) const {
  const auto bytes = [&](int input) { return ir::bytes_of(inputs[input]->dtype()); };
  std::int64_t period = 0;
  for (const int input : {a, b})
    for (std::size_t axis = 0; axis < inputs[input]->shape.size(); ++axis)
      if (inputs[input]->shape[axis] > 1)
        period = std::gcd(period, inputs[input]->strides[axis] * bytes(input));
  if (period == 0) return false;
  const std::int64_t gap = floor_mod(static_cast<std::int64_t>(words[b] - words[a]), period);
  return gap >= bytes(a) && period - gap >= bytes(b);
}

void Bindings::share_memory(std::span<const int> sharers, Overlaps& found) const {
  const int lowest = sharers.front();
  const auto elements_to = [&](std::uint64_t address) {
    const auto [elements, rest] = std::div(static_cast<std::int64_t>(address - words[lowest]),
                                           std::int64_t{ir::bytes_of(inputs[lowest]->dtype())});
    if (rest != 0)
      throw ValueError(
          "jit: tensors that share memory which the function writes must lie a whole number of elements "
          "apart");
    return elements;
  };
  const std::uint64_t end = ends_[std::ranges::max(sharers, {}, [&](int input) { return ends_[input]; })];
  found.resize(inputs.size());
  for (const int input : sharers) found[input] = {lowest, elements_to(end), elements_to(words[input])};
}

}  // namespace sinter::lib
