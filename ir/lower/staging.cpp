#include "ir/lower/staging.hpp"

#include <algorithm>

namespace sinter::ir {

Staging::Staging(Workbench& bench) : bench_(bench) {
  if (!bench.schedule.staged || bench.kernel.scatters()) return;
  for (const Value& value : bench.kernel.values)
    if (value.kind == ValueKind::load && value.operands.empty())
      add(static_cast<int>(value.number), value.index, false);
  for (const Store& store : bench.kernel.stores)
    if (store.condition == always && !store.across) add(store.buffer, store.index, true);
}

void Staging::add(int buffer, const Index& index, bool is_store) {
  const Buffer& memory = bench_.kernel.buffers[buffer];
  auto run = run_of(bench_.kernel, bench_.schedule, index, bytes_of(memory.dtype));
  if (!run) return;
  const int lanes =
      run->stacked ? 1 : std::max(std::min(memory.alignment, window_bytes) / bytes_of(memory.dtype), 1);
  const int shared = bench_.memory.add_buffer({Space::shared, memory.dtype, run->room, true}, window_bytes);
  tiles_.push_back({buffer, &index, is_store, std::move(*run), lanes, shared});
}

void Staging::locate(Tile& tile, const Point& point) {
  IndexPool& pool = bench_.indices.pool;
  Point corner = bench_.nest.origin();
  for (std::size_t d = 0; d < point.positions.size(); ++d)
    bench_.nest.place(corner, bench_.nest.level(d), point.positions[d].first);
  const Index start = Frame(bench_, corner).at(*tile.index);
  tile.base = pool.div(start, tile.lanes) * tile.lanes;
  tile.skew = pool.mod(start, tile.lanes);
}

Index Staging::with_gaps(const Tile& tile, const Index& place) const {
  return place + bench_.indices.pool.div(place, tile.run.period) * tile.run.gap;
}

// How many of this turn's positions exist.
Index Staging::count_along(std::size_t dimension, const Point& point) {
  const Level& level = bench_.nest.level(dimension);
  if (dimension >= point.positions.size()) return level.extent;
  const Expr left = bench_.indices.emit(level.extent - point.positions[dimension].first);
  return bench_.indices.value(apply(Op::min, left, left.integer(level.step())), {1, level.step()});
}

std::vector<Staging::Piece> Staging::pieces(const Tile& tile, const Point& point) {
  if (tile.run.stacked) return stacked_pieces(tile, point);
  LoopIndices& indices = bench_.indices;
  IndexPool& pool = indices.pool;
  const Nest& nest = bench_.nest;
  const int lanes = tile.lanes;
  const Index end = tile.skew + count_along(tile.run.outermost, point) * tile.run.strides[tile.run.outermost];

  std::vector<Piece> all;
  const auto add = [&](const Index& place, Expr exists, int count) {
    all.push_back({tile.base + place, with_gaps(tile, place), exists, count});
  };
  for (std::int64_t first = 0; first < pool.range(end).hi / lanes; first += nest.threads) {
    const Index place = (nest.thread + first) * lanes;
    add(place,
        indices.nonnegative(end - place - lanes) &
            (first == 0 && tile.skew != 0 ? indices.nonnegative(place - tile.skew)
                                          : bench_.builder.boolean(true)),
        lanes);
  }
  // What is left at the two ends goes to the first threads.
  const auto add_elements = [&](const Index& from) {
    const Index place = from + nest.thread;
    add(place,
        indices.nonnegative(lanes - 1 - nest.thread) & indices.nonnegative(place - tile.skew) &
            indices.nonnegative(end - 1 - place),
        1);
  };
  if (tile.skew != 0) add_elements(0);
  if (pool.mod(end, lanes) != 0) add_elements(pool.div(end, lanes) * lanes);
  return all;
}

std::vector<Staging::Piece> Staging::stacked_pieces(const Tile& tile, const Point& point) {
  LoopIndices& indices = bench_.indices;
  const Run& run = tile.run;
  const Index runs = count_along(*run.stacked, point), length = count_along(run.outermost, point);
  std::vector<Piece> all;
  for (std::int64_t first = 0; first < run.length * bench_.nest.level(*run.stacked).step();
       first += bench_.nest.threads) {
    const Index place = bench_.nest.thread + first;
    const Index which = indices.pool.div(place, run.length), along = indices.pool.mod(place, run.length);
    all.push_back({tile.base + which * run.strides[*run.stacked] + along, with_gaps(tile, place),
                   indices.nonnegative(runs - 1 - which) & indices.nonnegative(length - 1 - along), 1});
  }
  return all;
}

void Staging::fetch(const Point& point) {
  if (tiles_.empty()) return;
  Memory& memory = bench_.memory;
  std::vector<Memory::Write> fetched;
  for (Tile& tile : tiles_) {
    locate(tile, point);
    if (tile.is_store) continue;
    for (const auto& [global, shared, exists, lanes] : pieces(tile, point))
      fetched.push_back({{tile.shared, shared, exists}, memory.read(tile.buffer, global, exists, lanes)});
  }
  // The turn before may still be at work on its tiles.
  if (bench_.builder.in_loop()) bench_.builder.effect({.code = Code::barrier});
  if (fetched.empty()) return;
  for (const auto& [to, value] : fetched) memory.write(to.buffer, to.index, to.mask, value);
  const Expr filled = bench_.builder.effect({.code = Code::barrier});
  for (const Tile& tile : tiles_)
    if (!tile.is_store) memory.freeze(tile.shared, filled);
}

void Staging::flush(const Point& point) {
  if (std::ranges::none_of(tiles_, &Tile::is_store)) return;
  Memory& memory = bench_.memory;
  const Expr filled = bench_.builder.effect({.code = Code::barrier});
  for (const Tile& tile : tiles_) {
    if (!tile.is_store) continue;
    memory.freeze(tile.shared, filled);
    const std::vector<Piece> all = pieces(tile, point);
    std::vector<Expr> values;
    for (const Piece& piece : all)
      values.push_back(memory.read(tile.shared, piece.shared, piece.exists, piece.lanes));
    for (std::size_t i = 0; i < all.size(); ++i)
      memory.write(tile.buffer, all[i].global, all[i].exists, values[i]);
  }
}

Site Staging::site(Frame& frame, int buffer, const Index& index) const {
  Site site = frame.site(buffer, index);
  const auto tile = std::ranges::find(tiles_, &index, &Tile::index);
  if (tile == tiles_.end()) return site;
  const Run& run = tile->run;
  Index place = tile->skew;
  for (std::size_t d = 0; d < run.strides.size(); ++d)
    place = place + frame.point.positions[d].within * (d == run.stacked ? run.length : run.strides[d]);
  return {tile->shared, with_gaps(*tile, place), tile->is_store ? site.mask : bench_.builder.boolean(true)};
}

}  // namespace sinter::ir
