#include "ir/lower/memory.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sinter::ir {
namespace {

// The width within which processors shuffle cheaply, and that a GPU thread moves at once.
constexpr int window_bytes = 16;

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
  const bool may_stream =
      streaming_ && code == Code::store && memory.space == Space::global && builder_.is(mask, true);
  std::int64_t alignment = bytes_of(memory.dtype);
  if (!gathers && (track_alignment_ || may_stream)) {
    const std::int64_t elements = std::gcd(std::gcd(index.common_factor(), index.constant), count);
    alignment = std::max(alignment, std::gcd(elements * alignment, properties_[buffer].alignment));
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

Expr Memory::read(int buffer, const Index& index, Expr mask, int count) {
  Instr load = access(Code::load, buffer, index, mask, count);
  // A kernel stores to the device's memory only after its last load from that place.
  return builder_.buffer(buffer).space == Space::global ? builder_.pure(std::move(load))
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

// With n rows, transposes each n x n square of them, by rounds of interleaving.
std::vector<Expr> Memory::transposed(std::vector<Expr> rows) {
  const int n = static_cast<int>(rows.size());
  const int length = builder_.lanes(rows[0]);
  for (int round = 1; round < n; round *= 2) {
    std::vector<Expr> next;
    for (int row = 0; row < n; ++row) {
      std::vector<int> picks(length);
      for (int lane = 0; lane < length; ++lane)
        picks[lane] = lane % 2 * length + lane / n * n + row % 2 * (n / 2) + lane % n / 2;
      next.push_back(builder_.shuffle(rows[row / 2], rows[row / 2 + n / 2], std::move(picks)));
    }
    rows = std::move(next);
  }
  return rows;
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
  if (stride == 0) {
    Instr gather = access(Code::load, site.buffer, site.index, site.mask, lanes());
    gather.operands[0] = builder_.splat({&builder_, gather.operands[0]}, lanes()).id;
    gather.alignment = bytes_of(gather.type.dtype);
    return builder_.pure(std::move(gather));
  }

  const int width = window(site);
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
  return transposed(std::move(rows))[column];
}

Expr Memory::load_from_peer(const Site& site, int rank) {
  Instr load = access(Code::load_peer, site.buffer, site.index, site.mask, 1);
  load.operands.push_back(builder_.integer(DType::int32, rank).id);
  const Expr value = builder_.effect(std::move(load));
  return properties_[site.buffer].is_bool ? value != value.integer(0) : value;
}

void Memory::prefetch(int buffer, const Index& index) {
  builder_.effect(access(Code::prefetch, buffer, indices_.at_lane(index, 0), builder_.boolean(true), 1));
}

Expr Memory::stored_form(const Write& write) {
  const Expr value = cast(write.value, builder_.buffer(write.site.buffer).dtype);
  return builder_.splat(value, indices_.varies_by_lane(write.site.index) ? lanes() : 1);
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
    } else if (width == 1) {
      write(buffer, index, mask, stored_form(each));
    } else if (pack.copy == window_start(pack, width) || pack.copy == pack.copies - width) {
      std::vector<Expr> columns;
      for (int column = 0; column < width; ++column)
        columns.push_back(stored_form(
            *std::ranges::find(writes, index + column, [](const Write& w) { return w.site.index; })));
      const std::vector<Expr> rows = transposed(std::move(columns));
      for (int lane = 0; lane < lanes(); ++lane)
        write(buffer, indices_.at_lane(index, lane), mask,
              builder_.lanes_of(rows[lane % width], lane / width * width, width));
    }
  }
}

}  // namespace sinter::ir
