// Products on tensor cores and by the library: interpreted, compiled, and run if there is a GPU that can.
#include "backends/cpu/backend.hpp"
#include "ir/graph.hpp"
#include "jit/plan.hpp"
#include "test/backends/cuda/trial.hpp"
#include "test/support/catch.hpp"
#include "test/support/interpret.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

namespace sinter::cuda::testing {
namespace {

using ir::NodeKind;
using ir::Scalar;
using Bytes = std::vector<std::byte>;

constexpr DType f16 = DType::float16, bf16 = DType::bfloat16, f32 = DType::float32;
constexpr DType e4m3 = DType::float8_e4m3fn, e5m2 = DType::float8_e5m2;

struct Factor {
  DType dtype = bf16;
  bool along_depth = true;
  int gap = 0;  // after each run of elements
  int offset = 0;
  bool has_batch = true;
};

struct Problem {
  std::int64_t batch, rows, columns, depth;
  Factor left = {}, right = {};
  bool adds_bias = true;
  DType result = f32;
};

// Its elements are small whole numbers, whose sums are exact in any order.
class Product {
 public:
  explicit Product(const Problem& problem) : p_(problem), accesses_{factor(p_.left, 0), factor(p_.right, 1)} {
    const DType summed = p_.left.dtype == DType::float64 ? DType::float64 : f32;
    ir::NodeId result = add({.kind = NodeKind::reduce,
                             .dtype = summed,
                             .number = 3,
                             .extents = {p_.batch, p_.rows, p_.columns, p_.depth},
                             .operands = {accesses_[0], accesses_[1]}});
    const ir::Extents extents{p_.batch, p_.rows, p_.columns}, dense{p_.rows * p_.columns, p_.columns, 1};
    const ir::Access bias{input(summed, p_.columns), 0, {0, 0, 1}};
    if (p_.adds_bias)
      result = add({.kind = NodeKind::map,
                    .dtype = summed,
                    .extents = extents,
                    .operands = {{result, 0, dense}, bias}});
    graph_.outputs = {add({.kind = NodeKind::map,
                           .dtype = p_.result,
                           .op = ir::Op::cast,
                           .extents = extents,
                           .operands = {{result, 0, dense}}})};
  }

  // Gives the first word of what each kernel does.
  std::string check(const std::string& schedule) const {
    const runtime::Design design = this->design(schedule, "sm_90");
    REQUIRE((interpreted(design) == expected()));
    if (has_compiler())
      for (const runtime::KernelDesign& kernel : design.kernels)
        REQUIRE(target("sm_90").load(target("sm_90").image(kernel.loops)) != nullptr);
    const auto gpu = open_gpu();
    if (gpu && (gpu->target().name() == "sm_90" || schedule.ends_with("library")))
      REQUIRE((launched(*gpu, schedule) == expected()));

    std::vector<std::string> names;
    for (const runtime::KernelDesign& kernel : design.kernels)
      names.push_back(kernel.loops.product ? "product" : kernel.report.operators.front());
    return fmt::to_string(fmt::join(names, " "));
  }

  runtime::Design design(const std::string& schedule, const std::string& target_name) const {
    return runtime::design(graph_, 3, target(target_name), settings(schedule),
                           runtime::Workers({.threads = 1}));
  }

 private:
  static runtime::Settings settings(const std::string& schedule) {
    return {.schedule = [=](const KernelReport& kernel) {
      const std::string& work = kernel.operators.front();
      return work == "copy" || work == "epilogue" || work == "combine" ? "" : schedule;
    }};
  }

  ir::NodeId add(ir::Node node) {
    coalesce(node);
    return graph_.add(std::move(node));
  }

  ir::NodeId input(DType dtype, std::int64_t elements) {
    std::mt19937 random(values_.size());
    std::vector<double>& values = values_.emplace_back(elements);
    Bytes& bytes = inputs_.emplace_back(elements * ir::bytes_of(dtype));
    for (std::int64_t k = 0; k < elements; ++k)
      Scalar::of_float(dtype, values[k] = static_cast<double>(random() % 7) - 3)
          .store(&bytes[k * ir::bytes_of(dtype)]);
    return graph_.add({.kind = NodeKind::input,
                       .dtype = dtype,
                       .alignment = 16,
                       .number = std::ssize(inputs_) - 1,
                       .extents = {elements}});
  }

  ir::Access factor(const Factor& factor, int side) {
    const std::int64_t length = side == 0 ? p_.rows : p_.columns;
    const std::int64_t pitch = (factor.along_depth ? p_.depth : length) + factor.gap;
    const std::int64_t matrix = pitch * (factor.along_depth ? length : p_.depth);
    ir::Extents strides{factor.has_batch ? matrix : 0, 0, 0, factor.along_depth ? 1 : pitch};
    strides[1 + side] = factor.along_depth ? pitch : 1;
    return {input(factor.dtype, factor.offset + p_.batch * matrix), factor.offset, strides};
  }

  Bytes expected() const {
    const int size = ir::bytes_of(p_.result);
    Bytes bytes(p_.batch * p_.rows * p_.columns * size);
    for (std::int64_t at = 0; at < std::ssize(bytes) / size; ++at) {
      const std::int64_t matrix = at / p_.columns / p_.rows, row = at / p_.columns % p_.rows,
                         column = at % p_.columns;
      const auto element = [&](int side, std::int64_t k) {
        const ir::Extents& strides = accesses_[side].strides;
        return values_[side][accesses_[side].offset + matrix * strides[0] + row * strides[1] +
                             column * strides[2] + k * strides[3]];
      };
      double sum = p_.adds_bias ? values_[2][column] : 0;
      for (std::int64_t k = 0; k < p_.depth; ++k) sum += element(0, k) * element(1, k);
      Scalar::of_float(p_.result, sum).store(&bytes[at * size]);
    }
    return bytes;
  }

  Bytes interpreted(const runtime::Design& design) const {
    const auto host = cpu::backend().open(0, {});
    const std::int64_t bytes = design.slots.output_bytes.front();
    const runtime::Allocation output = host->allocate(bytes),
                              temporaries = host->allocate(design.slots.temporary_bytes);
    std::vector<std::uint64_t> table;
    for (const Bytes& each : inputs_) table.push_back(runtime::word_of(each.data()));
    table.push_back(runtime::word_of(output.get()));
    for (const std::int64_t offset : design.slots.temporary_offsets)
      table.push_back(runtime::word_of(temporaries.get()) + offset);
    for (const runtime::KernelDesign& kernel : design.kernels) {
      std::vector<std::uint64_t> words;
      for (const int slot : kernel.slots) words.push_back(table[slot]);
      words.insert(words.end(), kernel.numbers.begin(), kernel.numbers.end());
      ::test::interpret(kernel.loops, words, kernel.blocks);
    }
    const auto* first = static_cast<const std::byte*>(output.get());
    return {first, first + bytes};
  }

  Bytes launched(runtime::Queue& gpu, const std::string& schedule) const {
    std::vector<runtime::Allocation> memory;
    runtime::Words words;
    for (const Bytes& each : inputs_) {
      gpu.upload(memory.emplace_back(gpu.allocate(std::ssize(each))).get(), each.data(), std::ssize(each));
      words.push_back(runtime::word_of(memory.back().get()));
    }
    const runtime::Workers workers({.threads = 1});
    const auto outputs =
        runtime::Plan(graph_, 3, gpu.target(), settings(schedule), workers).run(gpu, words, workers, {});
    Bytes result(p_.batch * p_.rows * p_.columns * ir::bytes_of(p_.result));
    gpu.download(result.data(), outputs.front().get(), std::ssize(result));
    return result;
  }

  Problem p_;
  ir::Graph graph_;
  std::vector<std::vector<double>> values_;
  std::vector<Bytes> inputs_;
  std::array<ir::Access, 2> accesses_;
};

// The schedule of a tile, with 8 columns to a thread and a warpgroup for every so many rows.
std::string tile(int rows, int columns, int stages, bool has_batch = false, int warpgroup_rows = 64) {
  const int down = rows / warpgroup_rows * 128 / 8;
  return fmt::format(
      "parallel {}: serial {} unroll 2 threads {}; parallel {}: serial {} threads 8 lanes 8; stages {}",
      has_batch ? "b" : "a", rows / down / 2, down, has_batch ? "c" : "b", columns / 64, stages);
}

std::string library(bool has_batch = false) {
  return has_batch ? "parallel b; parallel c; library" : "parallel a; parallel b; library";
}

TEST_CASE("Tensor cores and the library read either layout of each factor in place", "[cuda][products]") {
  const bool left = GENERATE(true, false), right = GENERATE(true, false);
  CAPTURE(left, right);
  Problem problem{2, 136, 152, 200, {bf16, left, 8, 16}, {bf16, right}};
  CHECK(Product(problem).check(tile(128, 128, 3, true)) == "product");
  CHECK(Product(problem).check(library(true)) == "product epilogue");
  problem.adds_bias = false;
  problem.result = bf16;
  CHECK(Product(problem).check(library(true)) == "product");
}

TEST_CASE("Tiles of every shape cover sizes that fit none", "[cuda][products]") {
  const auto [rows, columns, stages, warpgroup_rows] =
      GENERATE(table<int, int, int, int>({{64, 64, 2, 64},
                                          {64, 192, 4, 64},
                                          {128, 256, 4, 64},
                                          {256, 128, 3, 128},
                                          {192, 192, 2, 64},
                                          {256, 128, 2, 64}}));
  CAPTURE(rows, columns);
  const Product product({1, 261, 259, 331, {f16, true, 5}, {f16, false, 5}, true, f16});
  CHECK(product.check(tile(rows, columns, stages, false, warpgroup_rows)) == "product");
}

TEST_CASE("Further threads may do the multiplying, for tile after tile", "[cuda][products]") {
  const auto [schedule, depth] = GENERATE(table<std::string, int>(
      {{"parallel a: serial 4 unroll 2 threads 16; parallel b: unroll 3 threads 8 lanes 8; stages 3; "
        "multipliers 256",
        200},
       {"parallel a: serial 4 threads 16; parallel b: threads 16 lanes 4; stages 2; multipliers 128", 64}}));
  CHECK(Product({1, 261, 259, depth}).check(schedule) == "product");
}

TEST_CASE("Blocks may share the depth, in chunks that need not divide it", "[cuda][products]") {
  const std::string chunks = "; reduce c: serial 256";
  CHECK(Product({1, 70, 72, 1000, {}, {bf16, false}}).check(tile(64, 64, 3) + chunks) == "product combine");
  CHECK(Product({1, 70, 80, 528, {e4m3}, {e5m2}}).check(tile(128, 128, 2) + chunks) == "product combine");
  CHECK(Product({1, 20, 70, 513}).check(tile(64, 64, 2) + chunks + "; multipliers 128") ==
        "copy copy product combine");
  CHECK(Product({3, 24, 70, 136}).check(tile(64, 64, 2, true) + "; reduce d: serial 128") ==
        "product combine");
}

TEST_CASE("A factor that the hardware cannot read is copied first", "[cuda][products]") {
  const Product odd({3, 20, 70, 33, {bf16, true, 0, 1}, {bf16, false, 0, 0, false}});
  CHECK(Product({1, 20, 70, 32, {bf16, true, 0, 1}}).check(tile(64, 64, 2)) == "copy product");
  CHECK(odd.check(tile(64, 64, 2)) == "copy copy product");
  CHECK(odd.check(library()) == "copy copy product epilogue");
  CHECK(Product({1, 20, 70, 32, {}, {}, false, bf16}).check(library()) == "product epilogue");
}

TEST_CASE("A factor may be the same throughout a batch", "[cuda][products]") {
  const Product product({3, 24, 70, 32, {bf16, false, 0, 0, false}});
  CHECK(product.check(tile(64, 64, 2, true)) == "product");
  CHECK(product.check(library(true)) == "product epilogue");
}

TEST_CASE("8-bit factors stay as they are where that is possible", "[cuda][products]") {
  const auto kernels = [](Factor left, Factor right, const std::string& schedule, std::int64_t depth = 400) {
    return Product({1, 70, 80, depth, left, right, false, bf16}).check(schedule);
  };
  CHECK(kernels({e4m3}, {e5m2}, tile(128, 128, 2)) == "product");
  CHECK(kernels({e5m2}, {e4m3, false}, tile(64, 64, 3)) == "copy product");
  CHECK(kernels({e4m3}, {bf16}, tile(64, 64, 3)) == "copy product");
  CHECK(kernels({e4m3}, {e5m2}, library()) == "product");
  CHECK(kernels({e5m2}, {e5m2}, library()) == "copy copy product epilogue");
  CHECK(kernels({e4m3}, {e4m3}, library(), 41) == "copy copy product epilogue");
}

TEST_CASE("The library multiplies wide floats of any alignment", "[cuda][products]") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  CHECK(Product({1, 37, 45, 51, {dtype, false, 2, 1}, {dtype, true, 1, 3}, false, dtype}).check(library()) ==
        "product");
}

TEST_CASE("A product's schedule is refused where it cannot work", "[cuda][products]") {
  const auto refuses = [](const Problem& problem, const std::string& schedule, const std::string& why,
                          const std::string& target_name = "sm_90") {
    CAPTURE(schedule);
    CHECK_THROWS_WITH(Product(problem).design(schedule, target_name),
                      Catch::Matchers::Predicate<std::string>(
                          [&](const std::string& text) { return text.find(why) != std::string::npos; }, why));
  };
  const Problem plain{1, 100, 100, 64};
  refuses(plain, tile(64, 64, 2), "sm_90", "sm_80");
  refuses(plain, tile(64, 64, 1), "two stages");
  refuses(plain, tile(128, 256, 5), "shared memory");
  refuses(plain, tile(128, 256, 2, false, 128), "128 of these sums");
  refuses(plain, tile(192, 256, 2), "96 of these sums");
  refuses(plain, tile(256, 192, 2), "64 of these sums");
  refuses(plain, tile(64, 320, 2), "up to 256");
  refuses(plain, "parallel a: threads 4; parallel b: threads 8 lanes 8; stages 2", "128 threads");
  refuses(plain, tile(256, 64, 2) + "; multipliers 128", "512 in all");
  refuses(plain, "parallel a b: threads 128; multipliers 128", "need stages");
  refuses(plain, tile(64, 64, 2) + "; tail peeled", "masked");
  refuses(plain, tile(64, 64, 2) + "; library", "no stages");
  refuses(plain, tile(64, 64, 2) + "; reduce c: grid 2", "multiple of 128, not 32");
  refuses(plain, library() + "; reduce c: grid 2", "no factors");
  refuses(plain, "library", "the rows and the columns");
  refuses({1, 100, 100, 64, {f32}, {f32}}, tile(64, 64, 2), "float32");
  refuses({1, 100, 100, 64, {e4m3}, {e4m3}}, tile(64, 256, 2), "64 of these sums");
  refuses({2, 100, 100, 64}, "parallel a; parallel b; library", "sums products");
}

}  // namespace
}  // namespace sinter::cuda::testing
