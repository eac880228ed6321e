// A libFuzzer target for all that reads an exported file. It runs none of the file's code.
#include "backends/cuda/backend.hpp"
#include "jit/archive.hpp"
#include "jit/bytes.hpp"
#include "jit/hash.hpp"
#include "lib/export/recipe.hpp"
#include "lib/export/signature.hpp"
#include "test/long/refusal.hpp"

namespace {

using namespace sinter;

// With the length and the checksum put right, or no change would get past those.
std::string resealed(std::string_view file) {
  constexpr std::size_t start_bytes = 12, header_bytes = 28;
  if (file.size() < header_bytes) return std::string(file);
  const std::string_view body = file.substr(header_bytes);
  runtime::ByteWriter writer;
  writer.put_raw(file.substr(0, start_bytes));
  writer.put<std::uint64_t>(body.size());
  writer.put<std::uint64_t>(runtime::checksum_of(body));
  writer.put_raw(body);
  return std::move(writer).bytes();
}

// What a call reads, and what a GPU's loader does.
void read_the_rest(std::string_view file) {
  const runtime::Archive archive = runtime::read_archive(file, "it");
  lib::signature_of(archive);
  const std::int64_t cases = lib::count_cases(archive);
  for (const std::int64_t which : {std::int64_t{0}, cases / 2, cases - 1})
    test::may_refuse([&] { lib::from_tape(archive.tape_of(which), "it"); });
#ifdef SINTER_WITH_CUDA
  const runtime::Target* const gpu = cuda::backend().find_target(archive.target);
  for (const runtime::Archive::Kernel& kernel : archive.kernels)
    if (gpu != nullptr && kernel.index() == 0) test::may_refuse([&] { gpu->load(std::get<0>(kernel)); });
#endif
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  const std::string sealed = resealed({data, size});
  for (const std::string_view file : {std::string_view(data, size), std::string_view(sealed)})
    test::may_refuse([&] { ExportedFunction(std::as_bytes(std::span(file))).signature(); });
  test::may_refuse([&] { read_the_rest(sealed); });
  return 0;
}
