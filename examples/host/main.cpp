// A host application. Makefile, CMakeLists.txt and meson.build each build it, outside sinter's own build.
#include <sinter/sinter.hpp>

#include <iostream>

int main() {
  const sinter::Tensor x = sinter::tensor({3.0f, 4.0f, 5.0f, 12.0f}, {2, 2});
  std::cout << sqrt(sum(x * x, -1)) << '\n';  // tensor([ 5, 13], dtype=float32)
}
