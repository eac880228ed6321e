// What `assign` shares with the other things that write into a tensor.
#pragma once

#include "lib/node_builder.hpp"

namespace sinter::lib {

// Throws ValueError, saying why, unless the tensor can be written.
void check_target(Name name, TensorImpl& target);

// A write to part of a storage, within a trace. Nothing changes until it is finished.
class TracedWrite {
 public:
  TracedWrite(Name name, TensorImpl& target);

  Storage& storage() const { return *storage_; }
  // The array to be overwritten, and where the target starts in it.
  const Operand& old() const { return old_; }
  // Takes the write node that has overwritten it.
  void finish(Ref<Expression> written) const;

 private:
  Storage* storage_;
  Operand old_;
  bool is_input_ = false;
};

}  // namespace sinter::lib
