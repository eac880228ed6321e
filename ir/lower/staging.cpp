#include "ir/lower/staging.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

constexpr int vector_bytes = 16;

}  // namespace

Staging::Staging(Workbench& bench) : bench_(bench) {
  if (!bench.schedule.staged) return;
  for (const Value& value : bench.kernel.values)
    if (value.kind == ValueKind::load && value.operands.empty())
      add(static_cast<int>(value.number), value.index, false);
  for (const Store& store : bench.kernel.stores)
    if (store.condition == always && !store.update && !store.across) add(store.buffer, store.index, true);
}

void Staging::add(int buffer, const Index& index, bool is_store) {
  const Buffer& memory = bench_.kernel.buffers[buffer];
  const int lanes = std::max(std::min(memory.alignment, vector_bytes) / bytes_of(memory.dtype), 1);
  if (auto run = run_of(bench_.kernel, bench_.schedule, index))
    tiles_.push_back({buffer, &index, is_store, std::move(*run), lanes});
}

void Staging::locate(Tile& tile, const Point& row) {
  IndexPool& pool = bench_.indices.pool;
  Point corner = bench_.nest.origin();
  for (std::size_t d = 0; d < row.positions.size(); ++d)
    bench_.nest.place(corner, bench_.nest.parallel[d], row.positions[d].first);
  const Index start = Frame(bench_, corner).at(*tile.index);
  tile.base = pool.div(start, tile.lanes) * tile.lanes;
  tile.skew = pool.mod(start, tile.lanes);
  if (tile.shared >= 0) return;
  const DType dtype = bench_.kernel.buffers[tile.buffer].dtype;
  tile.shared = bench_.memory.add_buffer(
      {Space::shared, dtype, round_up(tile.run.reach + tile.lanes - 1, tile.lanes), true}, vector_bytes);
}

std::vector<Staging::Piece> Staging::pieces(const Tile& tile, const Point& row) {
  LoopIndices& indices = bench_.indices;
  IndexPool& pool = indices.pool;
  const Nest& nest = bench_.nest;
  const Level& outermost = nest.level(tile.run.outermost);
  const std::int64_t stride = tile.run.strides[tile.run.outermost];
  const int lanes = tile.lanes;

  Index end = tile.skew + tile.run.length;
  if (!outermost.reduced) {
    const Expr left = indices.emit(outermost.extent - row.positions[tile.run.outermost].first);
    const std::int64_t most = tile.run.length / stride;
    end = tile.skew + indices.value(apply(Op::min, left, left.integer(most)), {1, most}) * stride;
  }

  std::vector<Piece> all;
  const std::int64_t vectors = pool.range(end).hi / lanes;
  for (std::int64_t first = 0; first < vectors; first += nest.threads) {
    const Index place = (nest.thread + first) * lanes;
    Expr exists = indices.nonnegative(end - place - lanes);
    if (first == 0 && tile.skew != 0) exists = exists & indices.nonnegative(place - tile.skew);
    all.push_back({place, exists, lanes});
  }
  // What is left at the two ends goes to the first threads.
  const auto add_elements = [&](const Index& from) {
    const Index place = from + nest.thread;
    all.push_back({place,
                   indices.nonnegative(lanes - 1 - nest.thread) & indices.nonnegative(place - tile.skew) &
                       indices.nonnegative(end - 1 - place),
                   1});
  };
  if (tile.skew != 0) add_elements(0);
  if (pool.mod(end, lanes) != 0) add_elements(pool.div(end, lanes) * lanes);
  return all;
}

void Staging::fetch(const Nest::Points& rows) {
  Memory& memory = bench_.memory;
  struct Fetched {
    Site to;
    Expr value;
  };
  std::vector<Fetched> fetched;
  for (Tile& tile : tiles_) {
    locate(tile, rows.front());
    if (tile.is_store) continue;
    for (const auto& [place, exists, lanes] : pieces(tile, rows.front()))
      fetched.push_back(
          {{tile.shared, place, exists}, memory.read(tile.buffer, tile.base + place, exists, lanes)});
  }
  // The turn before may still be at work on its tiles.
  if (!tiles_.empty() && bench_.builder.in_loop()) bench_.builder.effect({.code = Code::barrier});
  if (fetched.empty()) return;
  for (const auto& [to, value] : fetched) memory.write(to.buffer, to.index, to.mask, value);
  const Expr filled = bench_.builder.effect({.code = Code::barrier});
  for (const Tile& tile : tiles_)
    if (!tile.is_store) memory.freeze(tile.shared, filled);
}

void Staging::flush(const Nest::Points& rows) {
  if (std::ranges::none_of(tiles_, &Tile::is_store)) return;
  Memory& memory = bench_.memory;
  const Expr filled = bench_.builder.effect({.code = Code::barrier});
  for (const Tile& tile : tiles_) {
    if (!tile.is_store) continue;
    memory.freeze(tile.shared, filled);
    const std::vector<Piece> all = pieces(tile, rows.front());
    std::vector<Expr> values;
    for (const auto& [place, exists, lanes] : all)
      values.push_back(memory.read(tile.shared, place, exists, lanes));
    for (std::size_t i = 0; i < all.size(); ++i)
      memory.write(tile.buffer, tile.base + all[i].place, all[i].exists, values[i]);
  }
}

Site Staging::site(Frame& frame, int buffer, const Index& index) const {
  Site site = frame.site(buffer, index);
  const auto tile = std::ranges::find(tiles_, &index, &Tile::index);
  if (tile == tiles_.end()) return site;
  site.buffer = tile->shared;
  site.index = tile->skew;
  for (std::size_t d = 0; d < tile->run.strides.size(); ++d)
    site.index = site.index + frame.point.positions[d].within * tile->run.strides[d];
  if (!tile->is_store) site.mask = bench_.builder.boolean(true);
  return site;
}

}  // namespace sinter::ir
