// Plain matrix products, of the shapes and layouts at which a kernel's speed is apt to fall off.
#pragma once

#include "bench/workloads.hpp"

namespace bench {

struct PlainProduct {
  std::string kind;
  std::int64_t batch, rows, columns, depth;
  // A letter for each operand: 'n' if it is row-major, and 't' if its transpose is.
  std::string layout = "nn";

  // "KIND/BATCHxROWSxCOLUMNSxDEPTH/LAYOUT", from which bench/report makes the same product in PyTorch.
  std::string name() const;
  std::vector<Input> inputs(sinter::DType dtype) const;
  Tensors operator()(const Tensors& arguments) const;
  // The same result by other means: a sum in float64.
  Tensors reference(const Tensors& arguments) const;

 private:
  sinter::Tensor operand(const Tensors& arguments, int side) const;
};

std::vector<PlainProduct> plain_products(sinter::DeviceType device);

}  // namespace bench
