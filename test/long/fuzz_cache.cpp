// A libFuzzer target for all that reads a cache folder. The first byte says what the rest is: a file as it
// lies there, a kernel's entry within a sound file, or a tuning result, which is a schedule's text.
#include "backends/cuda/backend.hpp"
#include "jit/draft.hpp"
#include "jit/files.hpp"
#include "jit/stored_family.hpp"
#include "test/ir/cases.hpp"
#include "test/long/refusal.hpp"
#include "test/support/folder.hpp"

namespace {

using namespace sinter;
using namespace sinter::runtime;

const Workers& workers() {
  static const Workers alone({.threads = 1});
  return alone;
}

const Target& target_for(unsigned choice) {
#ifdef SINTER_WITH_CUDA
  if (choice % 2 == 1) return *cuda::backend().find_target("sm_90");
#endif
  return *cpu::backend().find_target("portable");
}

void read_entry(const Target& target, std::string_view bytes, bool is_sealed) {
  static const testing::TemporaryFolder folder;
  static const ir::Loops loops =
      design(ir::Case(4, 9, 0).graph(), 1, target_for(0), {}, workers()).kernels[0].loops;
  DiskCache& disk = *DiskCache::at(folder.path());
  const ir::Skeleton skeleton = ir::skeleton_of(loops);
  const DiskCache::Name name{DiskKey("kernel", target).add_structure(loops, skeleton).hash()};
  disk.write(name, bytes);
  if (!is_sealed)
    for (const std::string& path : folder.files()) write_file(path, bytes);
  StoredFamily(disk, target, loops, skeleton).find();
}

ir::Graph graph_for(unsigned choice) {
  if (choice < ir::forms) return ir::Case(40, 70, static_cast<int>(choice)).graph();
  ir::Graph graph;
  const ir::NodeId x = graph.add(
      {.kind = ir::NodeKind::input, .dtype = DType::bfloat16, .alignment = 16, .extents = {1 << 16}});
  graph.outputs = {graph.add({.kind = ir::NodeKind::reduce,
                              .number = 2,
                              .extents = {200, 136, 72},
                              .operands = {{x, 0, {72, 0, 1}}, {x, 8, {0, 1, 136}}}})};
  return graph;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      std::size_t size) {  // NOLINT(readability-identifier-naming)
  if (size == 0) return 0;
  const unsigned first = static_cast<unsigned char>(data[0]), kind = first / 2 % 18;
  const std::string_view rest(data + 1, size - 1);
  if (kind >= 16) {
    read_entry(target_for(first), rest, kind == 16);
  } else {
    const Draft draft(graph_for(kind), 1, target_for(first), {}, workers());
    test::may_refuse([&] { draft.launches_under(std::string(rest), draft.tasks.front()); });
  }
  return 0;
}
