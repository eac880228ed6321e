// A kernel says what one launch computes, and not in which order: axes, values over them, and stores.
#pragma once

#include "ir/combiner.hpp"
#include "ir/expr.hpp"
#include "ir/index.hpp"
#include "ir/loops.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace sinter::ir {

enum class Role : std::uint8_t {
  parallel,
  reduced,
  // Which part of a split reduction this is. It follows from the reduced axes, or in a kernel that crosses
  // from the parallel ones.
  chunk,
};

struct Axis {
  std::int64_t extent = 1;
  Role role = Role::parallel;
};

using ValueId = int;
// In place of a condition.
inline constexpr ValueId always = -1;

enum class ValueKind : std::uint8_t {
  constant,     // `number` holds the bits
  scalar,       // argument word `number` of the plan
  index,        // `index`, as an integer
  nonnegative,  // whether `index` >= 0
  load,         // element `index` of buffer `number`, if the operand (when there is one) is true
  op,
  call,     // the kernel's function `number` of the operands
  checked,  // (value, condition, culprit, limit): the value, with FaultKind `number` if the condition holds
  reduce,   // the state after `combiner` has taken the operands at every point of the reduced axes
  scan,     // the same up to and including this point, with the reduced axes gone through in order
  cross,    // a reduce over the parallel axes, by a simple combiner. Only stores that lack those axes use it
  part,     // part `number` of one of those three
};

struct Value {
  ValueKind kind = ValueKind::constant;
  DType dtype = DType::bool_;
  Op op = Op::add;
  Combiner combiner = Combiner::sum;
  std::int64_t number = 0;
  SmallVector<ValueId, 4> operands = {};
  Index index = {};

  // These follow from the rest.
  SmallVector<ValueId, 4> inputs = {};  // the operands, and the values in the index
  Variables axes = 0;
  int pass = 0;  // how many reductions, one after another, must end before the value is known

  bool has_index() const {
    return kind == ValueKind::index || kind == ValueKind::nonnegative || kind == ValueKind::load;
  }
  friend bool operator==(const Value&, const Value&) = default;
};

// Memory that a plan allocates is aligned to this many bytes.
inline constexpr int fresh_alignment = 64;

struct Buffer {
  int id;  // what the plan calls it
  DType dtype;
  int alignment;
};

struct Store {
  int buffer;
  Index index;
  ValueId value;
  ValueId condition = always;
  // If set, points that differ only along the reduced axes may reach the same element. Each combines its
  // value with what is there, in the order of those axes. Such a store is its kernel's only one.
  std::optional<Combiner> update = {};
  // If set, what is stored is the combination of the values in all rows of a chunk.
  std::optional<Combiner> across = {};
};

// A fault to report where `condition` holds.
struct Check {
  FaultKind kind;
  ValueId condition;
  ValueId culprit;
  std::int64_t limit;
};

struct Kernel final : Emitter {
  explicit Kernel(std::vector<Axis> axes);

  // Gives the equal earlier value if there is one.
  ValueId add(Value value);
  int constant(Scalar value) override;
  int op(Op op, DType result, std::span<const int> operands) override;
  DType dtype(int value) const override { return values[value].dtype; }
  std::optional<Scalar> constant_of(ValueId value) const;
  SmallVector<DType, 3> operand_dtypes(ValueId value) const;
  int buffer(const Buffer& wanted);
  int function(const std::shared_ptr<const HostFunction>& wanted);

  Expr load(const Buffer& from, Index index, ValueId condition = always);
  Expr integer(Index index, DType dtype);
  Expr nonnegative(Index index);
  ValueId both(ValueId a, ValueId b);
  Expr checked(Expr value, const Check& check);
  // The parts of a reduce, a scan or a cross.
  State combine(ValueKind kind, Combiner combiner, const State& element);
  // The value, which lies in this range, as a term of an index.
  Index as_index(ValueId value, Range range) { return indices.value(value, range, values[value].axes); }

  // Axis i is variable i and atom i of `indices`.
  static Index coordinate(int axis) { return Index(Term{axis, 1}); }
  Index last_coordinate() const { return coordinate(static_cast<int>(axes.size()) - 1); }
  std::vector<Index> coordinates() const;
  // Row-major over these axes.
  Index position(std::span<const int> of_axes) const;
  Variables axes_with(Role role) const;
  std::vector<int> list(Role role) const;
  std::int64_t points(Variables of_axes = ~Variables{0}) const;
  std::int64_t points(Role role) const { return points(axes_with(role)); }
  // Whether it happens at every point of the reduced axes, rather than once a row.
  bool along_row(const Store& store) const {
    return store.update || (indices.variables(store.index) & axes_with(Role::reduced)) != 0;
  }
  SmallVector<ValueId, 4> inputs_of(const Store& store) const;
  // Those of them that say where it goes, and whether.
  SmallVector<ValueId, 4> address_of(const Store& store) const;
  // These values and all that they depend on, in order.
  std::vector<ValueId> needed_for(SmallVector<ValueId, 4> wanted,
                                  const std::function<bool(ValueId)>& is_given = {}) const;
  bool writes(int buffer) const { return std::ranges::count(stores, buffer, &Store::buffer) > 0; }
  // Whether it loads from a buffer that it stores to.
  bool updates_in_place() const;
  bool scans() const;
  bool scatters() const { return !stores.empty() && stores.front().update; }
  // Whether it reduces down its columns as well.
  bool crosses() const;
  // How often the reduced axes are gone through.
  int passes() const;
  // Whether a row must stay whole, since a reduction's result is needed along it or the kernel crosses.
  bool reads_back() const;
  // The cost of computing every value once.
  std::int64_t work() const;

  std::vector<Axis> axes;
  IndexPool indices;
  std::vector<Value> values;
  std::vector<Buffer> buffers;
  std::vector<Store> stores;
  std::vector<std::shared_ptr<const HostFunction>> functions;

 private:
  Interner interner_;
};

std::int64_t cost_of(const Value& value);

// A load or a store, as heuristics see it.
struct Traffic {
  int buffer;
  const Index* index;
  bool is_store;
  int element_bytes;
  std::int64_t bytes;  // of the distinct elements
  Variables axes;
  Variables irregular;
  bool is_indirect;

  // Zero also if the axis has no one stride.
  std::int64_t stride(int axis) const { return (irregular & bit(axis)) != 0 ? 0 : index->coefficient(axis); }
};

// The largest first, and stores before loads of the same size.
std::vector<Traffic> traffic_of(const Kernel& kernel);

// Another parallel axis along which a large access is contiguous, if it is not along `inner`.
std::optional<int> transposed_axis(const Kernel& kernel, std::span<const Traffic> traffic, int inner);

// Copies what some stores need from one kernel to another, with an index in place of each axis.
class KernelCopier {
 public:
  KernelCopier(const Kernel& from, Kernel& to, std::vector<Index> coordinates);
  // For a kernel whose first axes are the same.
  KernelCopier(const Kernel& from, Kernel& to) : KernelCopier(from, to, from.coordinates()) {}
  KernelCopier(const KernelCopier&) = delete;
  KernelCopier& operator=(const KernelCopier&) = delete;
  ~KernelCopier() = default;

  // For a reduce, a scan or a cross.
  void replace(ValueId combined, const State& with);
  // For any other value.
  void use(ValueId value, Expr instead) { copies_[value] = instead.id; }
  Expr copy(ValueId value);
  State copy_operands(ValueId value);
  Index copy(const Index& index);
  // It is not added to the kernel.
  Store copy(const Store& store);
  void copy_all_stores();

 private:
  void copy_values(SmallVector<ValueId, 4> wanted);

  const Kernel& from_;
  Kernel& to_;
  Substitution substitute_;
  std::vector<ValueId> copies_;
};

}  // namespace sinter::ir
