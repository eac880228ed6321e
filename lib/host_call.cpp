#include "lib/host_call.hpp"

#include "lib/node_builder.hpp"
#include "lib/trace.hpp"
#include "lib/writes.hpp"

#include <sinter/eval.hpp>

#include <algorithm>

namespace sinter::lib {
namespace {

using ir::Binding;
using Kind = Binding::Kind;

class CallBuilder {
 public:
  CallBuilder(ir::HostCall call, std::vector<std::optional<Tensor>> arguments)
      : call_(std::make_shared<ir::HostCall>(std::move(call))),
        name_(call_->definition->name),
        arguments_(std::move(arguments)) {}

  std::vector<Tensor> run() && {
    find_device();
    for (std::size_t k = 0; k < arguments_.size(); ++k)
      if (call_->bindings[k].kind == Kind::update) claim(k);
    for (std::size_t k = 0; k < arguments_.size(); ++k)
      if (arguments_[k] && call_->bindings[k].kind != Kind::update) read(k);
    // A node with no operands would be taken for memory.
    if (operands_.empty()) add_operand(operand_of(name_, impl_of(name_, literal({}))), 1);

    std::vector<Ref<Expression>> results;
    std::vector<Tensor> outputs;
    for (const Update& update : updates_) results.push_back(result(update.parameter));
    for (std::size_t k = 0; k < arguments_.size(); ++k) {
      const Binding& binding = call_->bindings[k];
      if (binding.kind != Kind::output) continue;
      outputs.push_back(product(binding.shape) == 0
                            ? no_elements(binding.dtype.value(), device_, binding.shape)
                            : wrap(lazy_tensor(results.emplace_back(result(k)), binding.shape,
                                               row_major_strides(binding.shape))));
    }
    if (results.size() > 1 && Trace::current() == nullptr) Siblings::join(results);

    for (std::size_t k = 0; k < updates_.size(); ++k) updates_[k].write.finish(results[k]);
    for (const Update& update : updates_)
      if (update.copy) assign(arguments_[update.parameter].value(), *update.copy);
    return outputs;
  }

 private:
  struct Update {
    std::size_t parameter;
    std::optional<Tensor> copy;  // that the kernel gets in its place
    TracedWrite write;
    Reach reach;
  };

  void find_device() {
    NodeBuilder all(name_);
    for (const std::optional<Tensor>& argument : arguments_)
      if (argument) all.read(*argument, argument->strides());
    device_ = all.device().value_or(Device::cpu());
  }

  const Update* update_of(const Tensor& x) const {
    const Storage* const storage = &Trace::place_of(name_, impl_of(name_, x)).storage;
    const auto found =
        std::ranges::find(updates_, storage, [](const Update& u) { return &u.write.storage(); });
    return found == updates_.end() ? nullptr : &*found;
  }

  // An array has one write at a time, so a second view of it is updated in a copy too.
  void claim(std::size_t parameter) {
    const Tensor& target = arguments_[parameter].value();
    if (target.size() == 0) return;
    std::optional<Tensor> dense;
    if (!is_row_major(target.shape(), target.strides()) || update_of(target) != nullptr)
      dense = copy(name_, target, Order::row_major);
    const TracedWrite write(name_, impl_of(name_, dense ? *dense : target));
    const std::int64_t first = write.old().offset;
    updates_.push_back({parameter, std::move(dense), write, {first, first + target.size()}});
    call_->bindings[parameter].operand = add_operand(write.old(), target.size());
  }

  // As with `assign`, what is read has the values from before the call.
  void read(std::size_t parameter) {
    Tensor x = arguments_[parameter].value();
    if (x.size() == 0) return;
    const auto is_overwritten = [&] {
      const Update* const update = update_of(x);
      const std::int64_t first = Trace::place_of(name_, impl_of(name_, x)).offset;
      return update != nullptr && first < update->reach.end && update->reach.begin < first + x.size();
    };
    if (!is_row_major(x.shape(), x.strides()) || is_overwritten()) x = copy(name_, x, Order::row_major);
    call_->bindings[parameter].operand = add_operand(operand_of(name_, impl_of(name_, x)), x.size());
  }

  int add_operand(Operand operand, std::int64_t elements) {
    node_.operands.push_back({-1, operand.offset, {1}});
    node_.ends.push_back(elements);
    operands_.push_back(std::move(operand.expression));
    return static_cast<int>(operands_.size()) - 1;
  }

  Ref<Expression> result(std::size_t parameter) const {
    const Binding& binding = call_->bindings[parameter];
    ir::Node node = node_;
    Expression::Operands operands = operands_;
    node.kind = binding.kind == Kind::update ? ir::NodeKind::write : ir::NodeKind::call;
    node.dtype = binding.dtype.value();
    node.number = static_cast<std::int64_t>(parameter);
    node.extents = {product(binding.shape)};
    node.call = call_;
    if (binding.kind == Kind::update) {
      node.operands.insert(node.operands.begin(), node_.operands[binding.operand]);
      node.ends.insert(node.ends.begin(), node.extents[0]);
      operands.insert(operands.begin(), operands_[binding.operand]);
    }
    return Expression::make(std::move(node), std::move(operands), device_, Trace::current_id());
  }

  std::shared_ptr<ir::HostCall> call_;
  Name name_;
  std::vector<std::optional<Tensor>> arguments_;
  Device device_;
  std::vector<Update> updates_;
  // What all results have in common.
  ir::Node node_;
  Expression::Operands operands_;
};

}  // namespace

std::vector<Tensor> call_kernel(ir::HostCall call, std::vector<std::optional<Tensor>> arguments) {
  return CallBuilder(std::move(call), std::move(arguments)).run();
}

}  // namespace sinter::lib
