#include "ir/collisions.hpp"

#include "ir/loop_order.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::ir {
namespace {

// Private copies start this many elements apart at least, so that no two share a cache line.
constexpr std::int64_t copy_grain = 16;

// Numbers the elements that an index reaches without gaps, in memory order. Each of a scatter's terms is a
// coordinate of its target.
class Slots {
 public:
  Slots(const IndexPool& pool, const Index& index, Variables left_out = 0) : pool_(pool) {
    for (const Term term : index.terms)
      if (pool[term.atom].kind != Atom::Kind::variable || (pool[term.atom].variables & left_out) == 0)
        terms_.push_back(term);
    std::ranges::sort(terms_, std::greater{}, [](Term term) { return std::abs(term.coefficient); });
    for (const Term term : terms_) extents_.push_back(pool[term.atom].range.size());
  }

  std::int64_t count() const { return product(extents_); }

  Index slot() const {
    Index sum;
    for (std::size_t k = 0; k < terms_.size(); ++k) sum = sum * extents_[k] + from_lowest(k);
    return sum;
  }

  // The outermost coordinate that is a value, and its extent.
  std::pair<Index, std::int64_t> outermost_position() const {
    const auto is_value = [&](Term term) { return pool_[term.atom].kind == Atom::Kind::value; };
    const auto k = static_cast<std::size_t>(std::ranges::find_if(terms_, is_value) - terms_.begin());
    ensure(k < terms_.size(), "a scatter has no index");
    return {from_lowest(k), extents_[k]};
  }

  // A kernel's axes that go over the slots, and the element that they reach less the index's constant.
  std::pair<std::vector<Axis>, Index> as_axes() const {
    std::vector<Axis> axes;
    Index element;
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      element = element + pool_[terms_[k].atom].range.lo * terms_[k].coefficient;
      if (extents_[k] == 1) continue;
      element = element + Kernel::coordinate(static_cast<int>(axes.size())) * terms_[k].coefficient;
      axes.push_back({extents_[k]});
    }
    return {std::move(axes), std::move(element)};
  }

 private:
  Index from_lowest(std::size_t k) const {
    return Index(Term{terms_[k].atom, 1}) - pool_[terms_[k].atom].range.lo;
  }

  const IndexPool& pool_;
  std::vector<Term> terms_;
  std::vector<std::int64_t> extents_;
};

// An empty kernel over the same axes, all of them parallel.
Kernel unordered(const Kernel& kernel) {
  std::vector<Axis> axes;
  for (const Axis& axis : kernel.axes) axes.push_back({axis.extent});
  return Kernel(std::move(axes));
}

Stage fill(const Buffer& buffer, std::int64_t count, Scalar value, std::string why) {
  Kernel kernel(std::vector<Axis>(count > 1 ? 1 : 0, {count}));
  kernel.stores.push_back(
      {kernel.buffer(buffer), kernel.position(kernel.list(Role::parallel)), kernel.constant(value)});
  return {std::move(kernel), {}, "fill", std::move(why)};
}

// Only the elements that a scatter reaches.
Stage fill_reached(const Kernel& scatter, Scalar value, std::string why) {
  Kernel kernel = unordered(scatter);
  KernelCopier copier(scatter, kernel);
  const Store store = copier.copy(scatter.stores.front());
  kernel.stores.push_back({store.buffer, store.index, kernel.constant(value), store.condition});
  return {order_loops(kernel), {}, "fill", std::move(why)};
}

// Each chunk of the updates goes to a copy of its own, and the copies are combined in order.
std::vector<Stage> private_copies(const Kernel& scatter, const Schedule& schedule, StageBuffers& buffers) {
  const Store& store = scatter.stores.front();
  const Combiner combiner = *store.update;
  const Buffer& target = scatter.buffers[store.buffer];
  const Slots slots(scatter.indices, store.index);
  const std::int64_t chunks = schedule.chunks(), pitch = round_up(slots.count(), copy_grain);
  const Buffer copies = buffers.make(target.dtype, chunks * pitch);

  Kernel partial = kernel_over(scatter.axes, {chunks, Role::chunk});
  KernelCopier copier(scatter, partial);
  partial.stores.push_back({partial.buffer(copies),
                            partial.last_coordinate() * pitch + copier.copy(slots.slot()),
                            copier.copy(store.value).id, copier.copy(store.condition).id, combiner});

  auto [axes, element] = slots.as_axes();
  element = element + store.index.constant;
  Kernel combining = kernel_over(std::move(axes), {chunks, Role::reduced});
  const Index slot = combining.last_coordinate() * pitch + combining.position(combining.list(Role::parallel));
  const Expr own = combining.load(copies, slot);
  const State total = combining.combine(ValueKind::reduce, combiner, {own});
  const State is_updated = combining.combine(ValueKind::reduce, Combiner::any, {was_updated(combiner, own)});
  const Scalar nothing = no_update(combiner, target.dtype);
  const Expr old = combining.load(target, element);
  // Adding nothing would turn -0 into 0.
  const Expr result = select(is_updated[0], accumulate(combiner, {old}, total)[0], old);
  combining.stores.push_back({combining.buffer(target), element, result.id});

  std::vector<Stage> stages;
  stages.push_back(fill(copies, chunks * pitch, nothing,
                        fmt::format("the target is small, so the updates go to {} copies of it", chunks)));
  stages.push_back({std::move(partial), schedule});
  stages.push_back({order_loops(combining), {}, "combine"});
  return stages;
}

// Every owner goes through all updates, and makes those to its own part of the target.
std::vector<Stage> by_owners(const Kernel& scatter, Schedule schedule) {
  Kernel kernel = kernel_over(scatter.axes, {schedule.owners, Role::parallel});
  KernelCopier copier(scatter, kernel);
  Store store = copier.copy(scatter.stores.front());
  const auto [position, extent] = Slots(kernel.indices, store.index).outermost_position();
  const std::int64_t share = ceil_div(extent, schedule.owners);
  const Index in_share = position - kernel.last_coordinate() * share;
  store.condition = kernel.both(store.condition,
                                (kernel.nonnegative(in_share) & kernel.nonnegative(share - 1 - in_share)).id);
  kernel.stores.push_back(std::move(store));

  schedule.parallel.insert(schedule.parallel.begin(),
                           dimension_of(kernel, {static_cast<int>(scatter.axes.size())}));
  std::vector<Stage> stages;
  stages.push_back({std::move(kernel), std::move(schedule)});
  return stages;
}

// No atomic operation keeps the last value, so the points first agree on which of them is the last.
std::vector<Stage> last_wins(const Kernel& scatter, StageBuffers& buffers) {
  const Store& store = scatter.stores.front();
  // The elements of a row that is indexed as a whole have one winner.
  const Variables along_rows = scatter.axes_with(Role::parallel) & ~scatter.indices.irregular(store.index);
  const Slots slots(scatter.indices, store.index, along_rows);
  const DType dtype = scatter.points(Role::reduced) <= highest(DType::int32) ? DType::int32 : DType::int64;
  const Buffer winners = buffers.make(dtype, slots.count());
  const Index turn = scatter.position(scatter.list(Role::reduced));

  std::vector<Axis> voters;
  std::vector<Index> coordinates;
  for (int axis = 0; axis < std::ssize(scatter.axes); ++axis) {
    const bool votes = (along_rows & bit(axis)) == 0;
    coordinates.push_back(votes ? Kernel::coordinate(static_cast<int>(voters.size())) : 0);
    if (votes) voters.push_back(scatter.axes[axis]);
  }
  Kernel voting(std::move(voters)), storing = unordered(scatter);
  KernelCopier to_voting(scatter, voting, std::move(coordinates)), to_storing(scatter, storing);
  voting.stores.push_back({voting.buffer(winners), to_voting.copy(slots.slot()),
                           voting.integer(to_voting.copy(turn), dtype).id, to_voting.copy(store.condition).id,
                           Combiner::max});

  Store plain = to_storing.copy(store);
  const Expr wins = storing.load(winners, to_storing.copy(slots.slot())) == storing.integer(turn, dtype);
  plain.condition = storing.both(plain.condition, wins.id);
  plain.update.reset();
  storing.stores.push_back(std::move(plain));

  const Scalar nobody = Scalar::of_int(dtype, -1);
  const std::string why = "the last update of each element is found first";
  const bool is_sparse = slots.count() / 8 > voting.points();
  std::vector<Stage> stages;
  stages.push_back(is_sparse ? fill_reached(voting, nobody, why) : fill(winners, slots.count(), nobody, why));
  stages.push_back({order_loops(voting), {}, "find last"});
  stages.push_back({order_loops(storing), {}});
  return stages;
}

}  // namespace

Scalar no_update(Combiner combiner, DType dtype) {
  return combiner == Combiner::sum && is_float(dtype) ? Scalar::of_float(dtype, -0.0)
                                                      : identity_of(combiner, dtype);
}

Expr was_updated(Combiner combiner, Expr copy) {
  if (combiner == Combiner::sum && is_float(copy.dtype()))
    return (copy != copy.real(0)) | (copy.real(0) < apply(Op::copysign, copy.real(1), copy));
  return copy != Expr{copy.emitter, copy.emitter->constant(no_update(combiner, copy.dtype()))};
}

std::int64_t reachable_elements(const Kernel& scatter) {
  return Slots(scatter.indices, scatter.stores.front().index).count();
}

bool finds_last_first(const Kernel& kernel, const Schedule& schedule) {
  return kernel.scatters() && schedule.atomic && kernel.stores.front().update == Combiner::last;
}

std::vector<Stage> avoid_collisions(const Kernel& scatter, const Schedule& schedule, StageBuffers& buffers) {
  if (finds_last_first(scatter, schedule)) return last_wins(scatter, buffers);
  if (schedule.chunks() > 1) return private_copies(scatter, schedule, buffers);
  return schedule.owners > 1 ? by_owners(scatter, schedule) : std::vector<Stage>{};
}

}  // namespace sinter::ir
