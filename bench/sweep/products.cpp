#include "bench/sweep/products.hpp"

#include <fmt/core.h>

namespace bench {

using sinter::Tensor;

std::string PlainProduct::name() const {
  return fmt::format("{}/{}x{}x{}x{}/{}", kind, batch, rows, columns, depth, layout);
}

std::vector<Input> PlainProduct::inputs(sinter::DType dtype) const {
  const auto stored = [&](int side, std::int64_t height, std::int64_t width) {
    if (layout[side] == 't') std::swap(height, width);
    return Input{batch == 1 ? sinter::Shape{height, width} : sinter::Shape{batch, height, width}, dtype};
  };
  return {stored(0, rows, depth), stored(1, depth, columns)};
}

Tensor PlainProduct::operand(const Tensors& arguments, int side) const {
  return layout[side] == 't' ? matrix_transpose(arguments[side]) : arguments[side];
}

Tensors PlainProduct::operator()(const Tensors& arguments) const {
  return {matmul(operand(arguments, 0), operand(arguments, 1))};
}

Tensors PlainProduct::reference(const Tensors& arguments) const {
  const auto wide = [](const Tensor& x) {
    const Tensor rows_in_order = ascontiguousarray(astype(x, sinter::DType::float64));
    eval(rows_in_order);
    return rows_in_order;
  };
  const Tensor a = wide(operand(arguments, 0)), b = wide(matrix_transpose(operand(arguments, 1)));
  return {sum(expand_dims(a, -2) * expand_dims(b, -3), -1)};
}

std::vector<PlainProduct> plain_products(sinter::DeviceType device) {
  std::vector<PlainProduct> products;
  // The largest two would take seconds on a CPU, and a GPU needs them to reach its speed.
  for (const std::int64_t side : {64, 128, 256, 512, 1000, 1023, 2048, 4096, 8192})
    if (side <= 2048 || device != sinter::DeviceType::cpu)
      products.push_back({"square", 1, side, side, side});
  products.insert(products.end(), {
                                      {"transposed", 1, 1024, 1024, 1024, "nt"},
                                      {"transposed", 1, 1024, 1024, 1024, "tn"},
                                      {"transposed", 1, 1024, 1024, 1024, "tt"},
                                      {"tall", 1, 16'384, 256, 256},
                                      {"few_rows", 1, 16, 2048, 2048},
                                      {"few_rows", 1, 16, 2048, 2048, "nt"},
                                      {"few_columns", 1, 2048, 16, 2048},
                                      {"shallow", 1, 2048, 2048, 16},
                                      {"deep", 1, 64, 64, 32'768},
                                      {"matrix_vector", 1, 4096, 1, 4096},
                                      {"vector_matrix", 1, 1, 4096, 4096},
                                      {"batched", 1024, 16, 16, 16},
                                      {"batched", 48, 128, 128, 64, "nt"},
                                  });
  return products;
}

}  // namespace bench
