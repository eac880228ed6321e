// Printing an explanation.
#include <sinter/explain.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <ostream>

namespace sinter {
namespace {

std::string size_text(std::int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array units{"kB", "MB", "GB", "TB", "PB", "EB"};
  double size = static_cast<double>(bytes) / 1000;
  const auto* unit = units.begin();
  for (; size >= 999.5; ++unit) size /= 1000;
  return fmt::format("{:.3g} {}", size, *unit);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Explanation& explanation) {
  const std::size_t count = explanation.kernels.size();
  std::string text = fmt::format("{} kernel{} for {}, with {} of temporaries\n", count, count == 1 ? "" : "s",
                                 explanation.target, size_text(explanation.temporary_bytes));
  int number = 0;
  for (const KernelReport& kernel : explanation.kernels) {
    text += fmt::format("kernel {}: {}\n", ++number, fmt::join(kernel.operators, ", "));
    text += fmt::format("  schedule: {}\n", kernel.schedule);
    text +=
        fmt::format("  reads {}, writes {}\n", size_text(kernel.bytes_read), size_text(kernel.bytes_written));
    for (const IndexReport& index : kernel.indices)
      text += fmt::format("  index: {} into {}, {}{}, {}\n", index.operation, index.size,
                          index.direct ? "direct, " : "", index.wraps ? "wrap kept" : "no wrap",
                          index.checked ? "check kept" : "no check");
    for (const std::string& cut : kernel.cuts) text += fmt::format("  cut: {}\n", cut);
    for (const std::string* code : {&kernel.source, &kernel.assembly})
      if (!code->empty()) text += *code + '\n';
  }
  return out << text;
}

}  // namespace sinter
