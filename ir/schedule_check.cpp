#include "ir/schedule_check.hpp"

#include "ir/collisions.hpp"
#include "ir/factors.hpp"
#include "ir/float8.hpp"
#include "ir/kernel.hpp"
#include "ir/product.hpp"
#include "ir/schedule_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sinter::ir {
namespace {

// Any kernel may have a few copies of its code, however long that is.
constexpr double free_copies = 4;
constexpr double max_copies = 1024;
// How many times as long as its extent needs a loop may be.
constexpr double max_idle_turns = 1 << 20;
constexpr double max_partials = 0x1p48;
// The longest float32 sum that does without a float64 total.
constexpr double max_swept_turns = 4096;
constexpr int max_panel_sums = 1024;
constexpr int max_tile_side = 256;
// By the number of warpgroups. With the warp that fetches, more would not fit the registers.
constexpr std::array max_thread_sums{128, 128, 96, 64};

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> rule, Arguments&&... arguments) {
  if (!holds) throw ValueError(fmt::format(rule, std::forward<Arguments>(arguments)...));
}

// In floating point, which no factors can overflow.
template <class Factor>
double product_of(std::span<const Dimension> dimensions, Factor factor) {
  double all = 1;
  for (const Dimension& dimension : dimensions) all *= static_cast<double>(std::invoke(factor, dimension));
  return all;
}

std::int64_t turns_of(const Dimension& dimension) { return ceil_div(dimension.extent, dimension.step()); }

class Checker {
 public:
  Checker(const Schedule& schedule, const Kernel& kernel, const Limits& limits)
      : schedule_(schedule), kernel_(kernel), limits_(limits), all_(schedule.parallel) {
    all_.insert(all_.end(), schedule.reduced.begin(), schedule.reduced.end());
  }

  // Each group of rules relies on those before it.
  void run() const {
    axes();
    lanes();
    threads();
    code();
    require(schedule_.multipliers == 0 || schedule_.stages > 0, "multipliers need stages");
    require(!schedule_.columns_outside || (schedule_.parallel.size() > 1 && schedule_.reduced.empty()),
            "columns outside needs several parallel dimensions, and no reduced one");
    if (schedule_.takes_matrices()) matrices();
    if (schedule_.library) return library();
    if (schedule_.stages > 0) tensor_cores();
    loops();
    if (schedule_.chunks() > 1) chunks();
    if (kernel_.scans() || (kernel_.scatters() && !schedule_.atomic)) order();
    if (schedule_.row_start) realigned();
    if (schedule_.keep_rows) require(limits_.scratch_bytes > 0, "keep rows needs a CPU's scratch memory");
    if (schedule_.columns_inside) columns_inside();
    if (std::ranges::any_of(all_, [](const Dimension& d) { return d.panel > 0; })) panels();
    if (schedule_.staged) staged();
    if (kernel_.crosses()) crossing();
    if (schedule_.owners > 1) owners();
    if (schedule_.prefetch_distance != 0) prefetch();
  }

 private:
  const Dimension& row() const { return schedule_.reduced.back(); }
  const Dimension& with_lanes() const { return schedule_.lanes_reduce ? row() : schedule_.parallel.back(); }
  std::span<const Dimension> outer_reduced() const {
    return std::span(schedule_.reduced).first(std::max<std::size_t>(schedule_.reduced.size(), 1) - 1);
  }

  void axes() const {
    std::vector<int> uses(kernel_.axes.size());
    for (const bool reduced : {false, true}) {
      for (const Dimension& dimension : reduced ? schedule_.reduced : schedule_.parallel) {
        for (const int axis : dimension.axes) {
          const bool is_reduced = kernel_.axes[axis].role == Role::reduced;
          require(is_reduced == reduced || (is_reduced && schedule_.atomic),
                  "axis {} is {}, and so must its dimension be", axis_name(axis),
                  is_reduced ? "reduced" : "parallel");
          ++uses[axis];
        }
      }
    }
    for (int axis = 0; axis < std::ssize(uses); ++axis)
      require(uses[axis] == 1, "each axis must be in one dimension, but {} is in {}", axis_name(axis),
              uses[axis]);
  }

  void lanes() const {
    require(all_.empty() || !(schedule_.lanes_reduce ? schedule_.reduced : schedule_.parallel).empty(),
            "a dimension must have the lanes");
    const int lanes = schedule_.lanes();
    require(std::has_single_bit<unsigned>(lanes) && lanes <= limits_.lanes,
            "lanes must be a power of two up to {}, not {}", limits_.lanes, lanes);
  }

  void threads() const {
    const double threads = product_of(all_, &Dimension::threads);
    require(threads <= limits_.threads, "a block has {} threads, but the target allows {}", threads,
            limits_.threads);
    require(threads == 1 || static_cast<int>(threads) % warp_size == 0,
            "a block has {} threads, which is not a multiple of {}", threads, warp_size);
    const double cluster = product_of(all_, &Dimension::cluster);
    require(cluster <= limits_.cluster, "a cluster has {} blocks, but the target allows {}", cluster,
            limits_.cluster);
    require(cluster == 1 || (schedule_.lanes_reduce && row().cluster == cluster),
            "only a reduced dimension that has the lanes may have a cluster");

    require(product_of(outer_reduced(), &Dimension::threads) == 1,
            "of the reduced dimensions, only the last may have threads");
    if (schedule_.reduced.empty() || row().threads == 1) return;
    const int side_by_side =
        schedule_.lanes_reduce ? row().threads : static_cast<int>(threads) / row().threads;
    require(side_by_side % warp_size == 0 || warp_size % side_by_side == 0,
            "where threads share a reduction, those on the side of the lanes must be a factor or a multiple "
            "of {}, but they are {}",
            warp_size, side_by_side);
  }

  void code() const {
    const double copies = product_of(all_, [&](const Dimension& dimension) {
      const bool has_tail = schedule_.tail != Tail::masked && dimension.step() > 1;
      const bool has_lanes = dimension.axes == with_lanes().axes;
      return dimension.unroll * (has_lanes ? 1 : dimension.width) + (has_tail ? 1 : 0);
    });
    const auto each = static_cast<double>(schedule_.lanes() * std::max<std::int64_t>(kernel_.work(), 1));
    const double most =
        std::clamp(std::floor(static_cast<double>(limits_.code) / each), free_copies, max_copies);
    require(copies <= most,
            "unroll, packed and tails make {} copies of the code, but {} is the most for this kernel", copies,
            most);
  }

  void loops() const {
    const auto idle = [](const Dimension& dimension) {
      return ceil_div(dimension.serial, turns_of(dimension));
    };
    require(
        std::max(product_of(schedule_.parallel, idle), product_of(schedule_.reduced, idle)) <= max_idle_turns,
        "serial is more than {} times what the extents need", max_idle_turns);
    const double blocks =
        schedule_.owners * product_of(all_, [](const Dimension& d) { return d.grid() * d.cluster; });
    require(blocks <= static_cast<double>(highest(DType::int32)),
            "there are {} blocks, but a launch can have {}", blocks, highest(DType::int32));
  }

  void chunks() const {
    const std::int64_t chunks = schedule_.chunks(), length = kernel_.points(Role::reduced);
    require(!kernel_.reads_back(), "the kernel needs each row whole, so the reduced grid must be 1, not {}",
            chunks);
    // Or else combining chunks would never end.
    require(chunks <= ceil_div(length, 2),
            "a reduction of {} may have up to {} chunks, but the grid makes {}", length, ceil_div(length, 2),
            chunks);
    const std::int64_t results =
        kernel_.scatters() ? reachable_elements(kernel_) : kernel_.points(Role::parallel);
    require(static_cast<double>(chunks) * static_cast<double>(results) <= max_partials,
            "{} chunks of {} results each would fit no memory", chunks, results);
    require(!kernel_.scatters() || kernel_.stores.front().update != Combiner::last,
            "a scatter that keeps the last update cannot have a reduced grid");
  }

  void order() const {
    const std::string_view what = kernel_.scans() ? "a scan" : "a scatter";
    std::vector<int> axes;
    bool has_looped = false;
    for (const Dimension& dimension : schedule_.reduced) {
      axes.insert(axes.end(), dimension.axes.begin(), dimension.axes.end());
      require(!kernel_.scans() || !has_looped || dimension.grid() == 1,
              "a scan's chunks must be unbroken, so no reduced grid may lie inside a serial loop");
      has_looped |= dimension.serial > 1;
    }
    require(std::ranges::is_sorted(axes), "{} must take its reduced axes in order", what);
    require(product_of(outer_reduced(), &Dimension::step) == 1,
            "{} goes in order, so only its last reduced dimension may take several points at a time", what);
  }

  void realigned() const {
    require(!kernel_.scatters(), "a scatter cannot be realigned");
    require(!kernel_.scans() || schedule_.chunks() == 1, "a scan in chunks cannot be realigned");
    if (limits_.threads == 1) {
      require(!kernel_.scans(), "on a CPU, a scan cannot be realigned");
      const Dimension& along = with_lanes();
      require(along.axes == std::vector{static_cast<int>(kernel_.axes.size()) - 1} && along.unroll == 1 &&
                  along.width > 1 && along.extent >= 2 * std::int64_t{along.width},
              "realigned needs lanes along the last axis alone, with no unrolling and two vectors or more");
      return;
    }
    require(schedule_.lanes_reduce && row().width > 1, "realigned needs lanes along the reduced axis");
    require(row().threads >= row().width && row().extent >= row().width,
            "realigned needs as many threads and elements in a row as lanes, but has {} and {} for {}",
            row().threads, row().extent, row().width);
  }

  void columns_inside() const {
    require(limits_.scratch_bytes > 0, "columns inside needs a CPU's scratch memory");
    require(!schedule_.reduced.empty() && !schedule_.lanes_reduce,
            "columns inside needs a reduced dimension, and the lanes in a parallel one");
    require(!kernel_.reads_back() && !schedule_.keep_rows,
            "columns inside makes one pass, so it cannot read a reduction back or keep rows");
    require(product_of(schedule_.parallel, &Dimension::step) == schedule_.lanes(),
            "with columns inside, no parallel dimension may be unrolled or packed");
    require(schedule_.tail != Tail::scalar, "columns inside cannot have a scalar tail");
    const auto may_drift = [](const Value& value) {
      return value.kind == ValueKind::reduce && drifts(value.combiner) && value.dtype == DType::float32;
    };
    const double turns =
        product_of(schedule_.reduced, [](const Dimension& d) { return std::min(d.serial, turns_of(d)); });
    require(turns <= max_swept_turns || std::ranges::none_of(kernel_.values, may_drift),
            "with columns inside, a float32 sum drifts after {} serial turns, and this one has {}",
            max_swept_turns, turns);
  }

  Product product(std::string_view who_needs) const {
    const std::optional<Product> found = product_over(kernel_, all_.end()[-3].axes, all_.end()[-2].axes);
    require(found.has_value(),
            "{} a kernel whose only reduction sums products, with one factor the same in all rows and the "
            "other in all columns",
            who_needs);
    return found.value();
  }

  void matrices() const {
    const std::string_view needs = schedule_.library ? "the library needs" : "stages need";
    const int batch_rank = schedule_.library ? 1 : MatrixSizes::batch_rank;
    require(schedule_.reduced.size() == 1 && all_.size() >= 3 && std::ssize(all_) <= 3 + batch_rank &&
                !schedule_.lanes_reduce,
            "{} parallel dimensions for the rows and the columns, up to {} before those, and one reduced "
            "dimension with no lanes",
            needs, batch_rank);
    require(is_float(kernel_.dtype(product(needs).sum)), "{} a product of floats", needs);
    require(std::ranges::max(all_, {}, &Dimension::extent).extent <= highest(DType::int32) - max_tile_side,
            "{} extents below 2^31", needs);
    const auto has_panel = [](const Dimension& dimension) { return dimension.panel > 0; };
    require(row().step() == 1 && std::ranges::none_of(all_, has_panel) &&
                product_of(std::span(all_).first(all_.size() - 3), &Dimension::tile) == 1,
            "{} the depth and the batch with no factors, and no panels", needs);
    require(!schedule_.keep_rows && !schedule_.columns_inside && !schedule_.row_start && !schedule_.staged &&
                schedule_.owners == 1 && schedule_.prefetch_distance == 0 && schedule_.tail == Tail::masked,
            "{} a masked tail, and none of keep rows, columns inside, realigned, staged, owners and prefetch",
            needs);
  }

  void library() const {
    require(limits_.has_library, "only a GPU has a library");
    require(
        schedule_.stages == 0 && product_of(schedule_.parallel, &Dimension::tile) == 1 && row().grid() == 1,
        "the library takes no factors and no stages");
  }

  void tensor_cores() const {
    require(limits_.tensor_core_bytes > 0, "stages need the tensor cores of sm_90");
    const DType dtype = multiplied_dtypes(kernel_, schedule_, limits_)[0];
    require(bytes_of(dtype) <= 2, "stages need factors of 16 or 8 bits, but these are multiplied as {}",
            info(dtype).name);
    require(schedule_.stages >= 2, "there must be two stages or more");
    require(row().grid() == 1 || row().serial % stage_bytes == 0,
            "with stages, a chunk of the depth must be a multiple of {}, not {}", stage_bytes, row().serial);
    require(row().grid() == 1 || row().grid() * row().serial <= highest(DType::int32),
            "the last chunk of the depth must end below 2^31");
    const Dimension &rows = all_.end()[-3], &columns = with_lanes();
    const int own = rows.threads * columns.threads,
              threads = schedule_.multipliers > 0 ? schedule_.multipliers : own;
    const std::size_t warpgroups = (own + schedule_.multipliers) / warpgroup_size;
    require(own % warpgroup_size == 0 && threads % warpgroup_size == 0 &&
                warpgroups <= max_thread_sums.size() && rows.width == 1,
            "stages need multiples of {} threads, up to {} in all, and rows that are not packed",
            warpgroup_size, max_thread_sums.size() * warpgroup_size);
    const int least_rows = threads / warpgroup_size * slab_rows;
    require(
        std::max(rows.serial, columns.serial) <= max_tile_side &&
            std::max(rows.tile(), columns.tile()) <= max_tile_side && rows.tile() % least_rows == 0 &&
            columns.tile() % slab_rows == 0,
        "with stages and {} threads, a block takes a multiple of {} rows and of {} columns, up to {} each",
        threads, least_rows, slab_rows, max_tile_side);
    // The sums of 8-bit products are added to a second set, since tensor cores keep too few of their bits.
    const int most = max_thread_sums[warpgroups - 1] / (is_float8(dtype) ? 2 : 1);
    require(rows.tile() * columns.tile() <= std::int64_t{most} * threads,
            "a thread may have {} of these sums, but {} threads share {} by {}", most, threads, rows.tile(),
            columns.tile());
    const MatrixProduct product{.tile = {static_cast<int>(rows.tile()), static_cast<int>(columns.tile())},
                                .stages = schedule_.stages,
                                .multipliers = schedule_.multipliers};
    require(product.shared_bytes() <= limits_.tensor_core_bytes,
            "the stages and the sums take {} bytes of shared memory, but the target allows {}",
            product.shared_bytes(), limits_.tensor_core_bytes);
  }

  void panels() const {
    require(limits_.scratch_bytes > 0, "panels need a CPU's scratch memory");
    const auto has_panel = [](const Dimension& dimension) { return dimension.panel > 0; };
    require(
        schedule_.reduced.size() == 1 && std::ranges::count_if(all_, has_panel) == 3 &&
            std::all_of(all_.end() - 3, all_.end(), has_panel) && !schedule_.lanes_reduce,
        "panels belong to the last two parallel dimensions and to the only reduced one, all three, and the "
        "lanes to the second");
    const Dimension &rows = all_.end()[-3], &columns = with_lanes();
    product("panels need");
    require(product_of(all_, &Dimension::step) == columns.width,
            "with panels, nothing is unrolled or packed");
    require(!schedule_.keep_rows && !schedule_.columns_inside && !schedule_.row_start &&
                schedule_.prefetch_distance == 0 && schedule_.tail != Tail::scalar,
            "panels go with none of keep rows, columns inside, realigned, prefetch and a scalar tail");
    require(rows.panel <= limits_.lanes && columns.panel <= limits_.lanes &&
                rows.panel * columns.panel <= max_panel_sums,
            "panels may have up to {} rows or columns and {} sums, but these are {} by {}", limits_.lanes,
            max_panel_sums, rows.panel, columns.panel);
  }

  void staged() const {
    require(product_of(all_, &Dimension::threads) > 1, "staged needs a block of several threads");
    if (kernel_.scatters()) return staged_scatter();
    require(schedule_.tail == Tail::masked && !schedule_.row_start && schedule_.prefetch_distance == 0,
            "a staged schedule has a masked tail, and neither realigns nor prefetches");
  }

  void staged_scatter() const {
    const Store& store = kernel_.stores.front();
    require(schedule_.chunks() == 1 && store.update != Combiner::last,
            "a staged scatter has no reduced grid, and cannot keep the last update");
    require(kernel_.indices.range(store.index).size() <= limits_.shared_bytes,
            "the scatter's target is too large to be staged");
  }

  void crossing() const {
    require(schedule_.lanes_reduce && !schedule_.row_start,
            "the kernel reduces its columns too, so its lanes must go along the rows and not be realigned");
    require(static_cast<double>(schedule_.teams()) * static_cast<double>(kernel_.points(Role::reduced)) <=
                max_partials,
            "{} totals for each column would fit no memory", schedule_.teams());
  }

  void owners() const {
    const auto is_value = [&](Term term) { return kernel_.indices[term.atom].kind == Atom::Kind::value; };
    require(kernel_.scatters() && !schedule_.atomic &&
                std::ranges::any_of(kernel_.stores.front().index.terms, is_value),
            "only a scatter by computed indices, on a CPU, has owners");
    require(schedule_.chunks() == 1, "a scatter cannot have both owners and a reduced grid");
  }

  // Only the last lane is tested against the end of the axis.
  void prefetch() const {
    const std::vector<int>& axes = with_lanes().axes;
    require(axes.size() == 1 || std::ranges::count(axes, schedule_.prefetch_axis) == 0,
            "prefetch cannot go along {}, which shares the lanes with another axis",
            axis_name(schedule_.prefetch_axis));
  }

  const Schedule& schedule_;
  const Kernel& kernel_;
  const Limits& limits_;
  std::vector<Dimension> all_;
};

}  // namespace

void check(const Schedule& schedule, const Kernel& kernel, const Limits& limits) {
  Checker(schedule, kernel, limits).run();
}

bool is_legal(const Schedule& schedule, const Kernel& kernel, const Limits& limits) try {
  check(schedule, kernel, limits);
  return true;
} catch (const ValueError&) {
  return false;
}

void check(const Loops& loops, const Limits& limits) {
  for (const Space space : {Space::shared, Space::scratch}) {
    const bool is_shared = space == Space::shared;
    if (is_shared && loops.product) continue;  // its schedule has said all
    const std::int64_t most = is_shared ? limits.shared_bytes : limits.scratch_bytes;
    double bytes = 0;
    for (const LoopBuffer& buffer : loops.buffers)
      if (buffer.space == space)
        bytes += std::ceil(static_cast<double>(buffer.word_or_count) * bytes_of(buffer.dtype) / 16) * 16;
    require(bytes <= static_cast<double>(most),
            "a block takes {} bytes of {} memory, but the target allows {}", bytes,
            is_shared ? "shared" : "scratch", most);
  }
}

}  // namespace sinter::ir
