#include "lib/returns.hpp"

#include "lib/context_impl.hpp"

namespace sinter::lib {

void Returns::make(std::span<TensorImpl* const> inputs, std::vector<runtime::Allocation> memory,
                   detail::Results& made) const {
  std::vector<Ref<TensorImpl>> storages;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    storages.push_back(TensorImpl::make(outputs[k].dtype, outputs[k].device, outputs[k].elements));
    storages.back()->own_storage.start_with(memory_of(std::move(memory[k]), device));
  }
  made.lengths = lengths;
  for (const Result& result : results) {
    if (result.input < 0 && result.output < 0) {
      made.tensors.push_back(result.constant);
      continue;
    }
    TensorImpl& source = result.input >= 0 ? *inputs[result.input] : *storages[result.output];
    Ref<TensorImpl> view = source.alias(result.shape, result.strides, result.offset + source.reach().begin);
    view->is_weak = result.is_weak;
    made.tensors.push_back(wrap(std::move(view)));
  }
}

}  // namespace sinter::lib
