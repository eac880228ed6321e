#include "lib/export/constants.hpp"

#include "jit/plan.hpp"
#include "lib/context_impl.hpp"
#include "lib/evaluate.hpp"

namespace sinter::lib {
namespace {

std::string read(const Memory& memory, DType dtype, std::int64_t elements) {
  std::string bytes(byte_size(elements, dtype), '\0');
  copy_bytes(host_memory(bytes.data()), memory, std::ssize(bytes));
  return bytes;
}

}  // namespace

int Constants::captured(const Tensor& tensor, bool is_written) {
  TensorImpl& impl = impl_of("export_to", tensor);
  evaluate("export_to", impl.storage());
  const std::uint64_t begin = runtime::word_of(impl.address(0));
  const auto [entry, is_new] = captured_.try_emplace(
      {begin, begin + byte_size(impl.size(), impl.dtype()), impl.dtype()}, Capture{tensor});
  auto& [span, capture] = *entry;
  if (is_new) capture.number = add(impl.dtype(), read(impl.storage().memory(), impl.dtype(), impl.size()));
  const bool is_newly_written = is_written && !std::exchange(capture.is_written, true);
  any_is_written_ |= is_written;
  if (is_newly_written || (is_new && any_is_written_)) check_apart(span);
  return capture.number;
}

int Constants::made(const Memory& memory, DType dtype, std::int64_t elements) {
  std::string bytes = read(memory, dtype, elements);
  const auto [entry, is_new] = made_.try_emplace({runtime::hash_of(bytes), dtype}, 0);
  if (is_new) entry->second = add(dtype, std::move(bytes));
  return entry->second;
}

void Constants::check_apart(const Span& span) const {
  const bool is_written = captured_.at(span).is_written;
  for (const auto& [other, capture] : captured_)
    if (other != span && (is_written || capture.is_written) && get<0>(other) < get<1>(span) &&
        get<0>(span) < get<1>(other))
      throw ValueError(
          "export_to: the function writes to a captured tensor that shares memory with another; capture the "
          "whole array once, and slice that");
}

int Constants::add(DType dtype, std::string bytes) {
  all.push_back({dtype, contents_.emplace_back(std::move(bytes))});
  return static_cast<int>(all.size()) - 1;
}

}  // namespace sinter::lib
