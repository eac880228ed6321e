// Turns an index into the cheapest accesses that reach it: one scalar, a vector, a transposed block of
// vectors, a shuffle of the vectors around it, or a gather.
#pragma once

#include "ir/combiner.hpp"
#include "ir/lower/builder.hpp"
#include "ir/lower/indices.hpp"
#include "ir/schedule.hpp"

#include <span>
#include <vector>

namespace sinter::ir {

// Which of several copies of the code this is, where they reach neighbouring elements.
struct Pack {
  int copy = 0;
  int copies = 1;
};

struct Site {
  int buffer;
  Index index;
  Expr mask;
  Pack pack = {};
};

class Memory {
 public:
  Memory(LoopBuilder& builder, LoopIndices& indices, const Schedule& schedule)
      : builder_(builder), indices_(indices), schedule_(schedule) {}

  // Bool is accepted, and lies in memory as bytes.
  int add_buffer(LoopBuffer buffer, int alignment);

  int add_scratch(DType dtype, std::int64_t elements);

  Expr load(const Site& site);
  Expr load_from_peer(const Site& site, int rank);
  void prefetch(int buffer, const Index& index);
  void prefetch_each_lane(const Site& site);

  struct Write {
    Site site;
    Expr value;
  };
  // All copies of one store, so that those of a pack can be made together.
  void store(std::span<const Write> writes);
  void store(const Site& site, Expr value) { store(std::array{Write{site, value}}); }

  // Consecutive elements as they lie in memory, however many lanes the schedule has.
  Expr read(int buffer, const Index& index, Expr mask, int lanes);
  void write(int buffer, const Index& index, Expr mask, Expr value);
  // From this barrier on a shared buffer does not change, so each element need be loaded only once.
  void freeze(int buffer, Expr barrier) { properties_[buffer].frozen_by = barrier.id; }

  // Combines the value with what is there. Lanes that reach the same element do so in order, or atomically.
  void update(const Site& site, Expr value, Combiner combiner, bool has_lanes, bool atomic);

 private:
  struct Properties {
    int alignment;
    bool is_bool;
    InstrId frozen_by = -1;
  };

  int lanes() const { return static_cast<int>(indices_.pool.range(indices_.lane()).hi) + 1; }
  int element_alignment(int buffer) const {
    return std::min(bytes_of(builder_.buffer(buffer).dtype), properties_[buffer].alignment);
  }
  // How many of a pack's elements to move as one vector; 1 if the access gains nothing from that.
  int window(const Site& site) const;
  Instr access(Code code, int buffer, Index index, Expr mask, int lanes);
  // With an offset for each lane, even if they are all the same.
  Instr access_each_lane(Code code, const Site& site);
  std::optional<Expr> load_by_shuffles(const Site& site);
  Expr load_stored_form(const Site& site);
  Expr stored_form(const Write& write);
  Expr reversed(Expr vector);

  LoopBuilder& builder_;
  LoopIndices& indices_;
  const Schedule& schedule_;
  std::vector<Properties> properties_;
};

}  // namespace sinter::ir
