#include "ir/lower/memory.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sinter::ir {
namespace {

// The last window of a pack overlaps the one before it, rather than reach past the end.
int window_start(Pack pack, int window) {
  return std::min(pack.copy / window * window, pack.copies - window);
}

}  // namespace

int Memory::add_buffer(LoopBuffer buffer, int alignment) {
  properties_.push_back({alignment, buffer.dtype == DType::bool_});
  if (buffer.dtype == DType::bool_) buffer.dtype = DType::uint8;
  return builder_.add_buffer(buffer);
}

// Its size is rounded up, so that rows of like length share a binary.
int Memory::add_scratch(DType dtype, std::int64_t elements) {
  constexpr int alignment = 64;
  return add_buffer(
      {Space::scratch, dtype, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(elements)), true},
      alignment);
}

int Memory::window(const Site& site) const {
  const auto stride = indices_.lane_stride(site.index);
  if (!stride || std::abs(*stride) <= 1 || builder_.lanes(site.mask) > 1) return 1;
  const int fits =
      std::min({site.pack.copies, lanes(), window_bytes / bytes_of(builder_.buffer(site.buffer).dtype)});
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(fits)));
}

Instr Memory::access(Code code, int buffer, Index index, Expr mask, int count) {
  const LoopBuffer& memory = builder_.buffer(buffer);
  const bool gathers = indices_.varies_by_lane(index);
  const bool may_stream = memory.space == Space::global &&
                          (code == Code::store ? schedule_.streaming && builder_.is(mask, true)
                                               : code == Code::load && schedule_.streaming_loads);
  std::int64_t alignment = element_alignment(buffer);
  if (!gathers && (schedule_.track_alignment || may_stream)) {
    const std::int64_t elements = std::gcd(std::gcd(index.common_factor(), index.constant), count);
    alignment =
        std::max(alignment, std::gcd(elements * bytes_of(memory.dtype), properties_[buffer].alignment));
  }
  // Copies of the code differ by a constant, so they share all the rest.
  const std::int64_t constant = std::exchange(index.constant, 0);
  const Expr displacement = builder_.integer(indices_.dtype_for({constant, constant}), constant);
  return {.code = code,
          .type = {memory.dtype, count},
          .operands = {indices_.emit(index).id, displacement.id, mask.id},
          .buffer = buffer,
          .alignment = static_cast<int>(alignment),
          .streaming = may_stream && alignment >= window_bytes};
}

Instr Memory::access_each_lane(Code code, const Site& site) {
  Instr each = access(code, site.buffer, site.index, site.mask, lanes());
  each.operands[0] = builder_.splat({&builder_, each.operands[0]}, lanes()).id;
  each.alignment = element_alignment(site.buffer);
  each.streaming = false;
  return each;
}

Expr Memory::read(int buffer, const Index& index, Expr mask, int count) {
  Instr load = access(Code::load, buffer, index, mask, count);
  const InstrId barrier = properties_[buffer].frozen_by;
  if (barrier >= 0) load.operands.push_back(barrier);
  // A kernel stores to the device's memory only after its last load from that place.
  return builder_.buffer(buffer).space == Space::global || barrier >= 0 ? builder_.pure(std::move(load))
                                                                        : builder_.effect(std::move(load));
}

void Memory::write(int buffer, const Index& index, Expr mask, Expr value) {
  Instr store = access(Code::store, buffer, index, mask, builder_.lanes(value));
  store.operands.push_back(value.id);
  builder_.effect(std::move(store));
}

Expr Memory::reversed(Expr vector) {
  if (builder_.lanes(vector) == 1) return vector;
  std::vector<int> picks(builder_.lanes(vector));
  std::iota(picks.rbegin(), picks.rend(), 0);
  return builder_.shuffle(vector, {}, std::move(picks));
}

Expr Memory::load(const Site& site) {
  const Expr value = load_stored_form(site);
  return properties_[site.buffer].is_bool ? value != value.integer(0) : value;
}

Expr Memory::load_stored_form(const Site& site) {
  const auto stride = indices_.lane_stride(site.index);
  if (stride == 0 && builder_.lanes(site.mask) == 1) return read(site.buffer, site.index, site.mask, 1);
  if (stride == 1) return read(site.buffer, indices_.at_lane(site.index, 0), site.mask, lanes());
  if (stride == -1)
    return reversed(
        read(site.buffer, indices_.at_lane(site.index, lanes() - 1), reversed(site.mask), lanes()));
  if (stride == 0) return builder_.pure(access_each_lane(Code::load, site));

  const int width = window(site);
  if (width * bytes_of(builder_.buffer(site.buffer).dtype) < window_bytes / 2 || width == 1)
    if (const std::optional<Expr> shuffled = load_by_shuffles(site)) return *shuffled;
  if (width == 1) return read(site.buffer, site.index, site.mask, lanes());
  // Each copy in the window asks for the same block, and gets the same instructions.
  const int column = site.pack.copy - window_start(site.pack, width);
  std::vector<Expr> rows;
  for (int row = 0; row < width; ++row) {
    std::vector<Expr> squares;
    for (int lane = row; lane < lanes(); lane += width)
      squares.push_back(read(site.buffer, indices_.at_lane(site.index, lane) - column, site.mask, width));
    rows.push_back(builder_.concat(std::move(squares)));
  }
  return builder_.transposed(std::move(rows))[column];
}

// Each register of the result is picked from a few vectors. They cover its lowest element and its highest,
// and reach no further, so they stay within the array.
std::optional<Expr> Memory::load_by_shuffles(const Site& site) {
  if (schedule_.track_alignment || builder_.lanes(site.mask) > 1) return std::nullopt;
  const auto pattern = indices_.pattern_of(site.index);
  if (!pattern) return std::nullopt;
  const int count =
      std::min({lanes(), window_bytes, 2 * window_bytes / bytes_of(builder_.buffer(site.buffer).dtype)});
  std::vector<Expr> registers;
  for (int first = 0; first < lanes(); first += count) {
    const auto offsets = std::span(pattern->offsets).subspan(first, count);
    const auto [lowest, highest] = std::ranges::minmax(offsets);
    const std::int64_t span = highest - lowest + 1;
    const auto size = static_cast<int>(std::bit_floor<std::uint64_t>(std::min<std::int64_t>(span, count)));
    const std::int64_t needed = ceil_div(span, size), last_start = span - size;
    if (needed > std::max(count / 2, 2)) return std::nullopt;

    std::vector<Expr> vectors(std::bit_ceil<std::uint64_t>(needed));
    for (std::int64_t k = 0; k < std::ssize(vectors); ++k)
      vectors[k] =
          read(site.buffer, pattern->shared + (lowest + std::min(k * size, last_start)), site.mask, size);
    std::vector<int> picks;
    for (const std::int64_t offset : offsets) {
      const std::int64_t place = offset - lowest;
      picks.push_back(static_cast<int>(place < (needed - 1) * size ? place : place + needed * size - span));
    }
    registers.push_back(builder_.shuffle(builder_.concat(std::move(vectors)), {}, std::move(picks)));
  }
  return builder_.concat(std::move(registers));
}

Expr Memory::load_from_peer(const Site& site, int rank) {
  Instr load = access(Code::load_peer, site.buffer, site.index, site.mask, 1);
  load.operands.push_back(builder_.integer(DType::int32, rank).id);
  const Expr value = builder_.effect(std::move(load));
  return properties_[site.buffer].is_bool ? value != value.integer(0) : value;
}

// As a pure instruction it leaves the loops in which its address does not change.
void Memory::prefetch(int buffer, const Index& index) {
  builder_.pure(access(Code::prefetch, buffer, index, builder_.boolean(true), 1));
}

// Lanes that are off ask for the first element.
void Memory::prefetch_each_lane(const Site& site) {
  Instr hint = access(Code::prefetch, site.buffer, site.index, builder_.boolean(true), 1);
  const Expr all{&builder_, hint.operands[0]};
  const Expr offsets = select(site.mask, all, all.integer(0));
  for (int lane = 0; lane < lanes(); ++lane) {
    hint.operands[0] = builder_.lanes_of(offsets, lane, 1).id;
    builder_.effect(hint);
  }
}

Expr Memory::stored_form(const Write& write) {
  const Expr value = cast(write.value, builder_.buffer(write.site.buffer).dtype);
  const bool has_lanes = indices_.varies_by_lane(write.site.index) || builder_.lanes(write.site.mask) > 1;
  return builder_.splat(value, has_lanes ? lanes() : 1);
}

void Memory::store(std::span<const Write> writes) {
  for (const Write& each : writes) {
    const auto& [buffer, index, mask, pack] = each.site;
    const auto stride = indices_.lane_stride(index);
    const int width = window(each.site);
    if (stride == 1) {
      write(buffer, indices_.at_lane(index, 0), mask, stored_form(each));
    } else if (stride == -1) {
      write(buffer, indices_.at_lane(index, lanes() - 1), reversed(mask), reversed(stored_form(each)));
    } else if (stride == 0 && builder_.lanes(mask) > 1) {
      Instr store = access_each_lane(Code::store, each.site);
      store.operands.push_back(stored_form(each).id);
      builder_.effect(std::move(store));
    } else if (width == 1) {
      write(buffer, index, mask, stored_form(each));
    } else if (pack.copy == window_start(pack, width) || pack.copy == pack.copies - width) {
      // Not among the earlier writes: a copy that is masked off past the end of its row has the next row's
      // index.
      const std::span rest = writes.subspan(&each - writes.data());
      std::vector<Expr> columns;
      for (int column = 0; column < width; ++column)
        columns.push_back(stored_form(
            *std::ranges::find(rest, index + column, [](const Write& w) { return w.site.index; })));
      const std::vector<Expr> rows = builder_.transposed(std::move(columns));
      for (int lane = 0; lane < lanes(); ++lane)
        write(buffer, indices_.at_lane(index, lane), mask,
              builder_.lanes_of(rows[lane % width], lane / width * width, width));
    }
  }
}

void Memory::update(const Site& site, Expr value, Combiner combiner, bool has_lanes, bool atomic) {
  const Code code = atomic ? Code::atomic : Code::store;
  const int count = has_lanes ? lanes() : 1;
  const bool is_whole = count == 1 || indices_.lane_stride(site.index) == 1;
  Instr all = is_whole ? access(code, site.buffer, indices_.at_lane(site.index, 0), site.mask, count)
                       : access_each_lane(code, site);
  all.streaming = false;
  value = builder_.splat(cast(value, all.type.dtype), count);
  if (atomic) {
    all.op = operator_of(combiner);
    all.operands.push_back(value.id);
    builder_.effect(std::move(all));
    return;
  }

  const auto read_and_write = [&](Instr store, Expr more) {
    Instr load = store;
    load.code = Code::load;
    store.operands.push_back(accumulate(combiner, {builder_.effect(std::move(load))}, {more})[0].id);
    builder_.effect(std::move(store));
  };
  if (is_whole) return read_and_write(std::move(all), value);
  for (int lane = 0; lane < count; ++lane) {
    const auto own = [&](Expr vector) {
      return builder_.lanes(vector) == 1 ? vector : builder_.lanes_of(vector, lane, 1);
    };
    Instr one = all;
    one.type.lanes = 1;
    for (InstrId& operand : one.operands) operand = own({&builder_, operand}).id;
    read_and_write(std::move(one), own(value));
  }
}

}  // namespace sinter::ir
