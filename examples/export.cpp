// A classifier that is exported with its weights, and then run with no compiler.
//   export write FILE    where sinter can compile
//   export run FILE      where it need not
// With no arguments it does both.
#include <sinter/sinter.hpp>

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

namespace sn = sinter;

namespace {

void write_classifier(const std::string& path) {
  const sn::Tensor weights = sin(reshape(sn::arange(4 * 3), {4, 3}));
  const auto classify = sn::jit([&](const sn::Tensor& x) { return argmax(matmul(x, weights), -1); });

  const sn::Tensor x = sn::placeholder({1, 4});
  classify.export_to(path, x, {.target = "portable", .dynamic = {{.axes = {{x, 0}}, .most = 1024}}});
}

void run_classifier(const std::string& path) {
  const sn::ExportedFunction classify(path);
  std::cout << classify.signature() << '\n';

  const std::vector<float> rows{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1};
  for (const int batch : {1, 3}) std::cout << classify(sn::borrow(rows.data(), {batch, 4}))[0] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words.empty()) {
      write_classifier("classifier.sinter");
      run_classifier("classifier.sinter");
      std::filesystem::remove("classifier.sinter");
    } else if (words.size() == 2 && (words[0] == "write" || words[0] == "run")) {
      (words[0] == "write" ? write_classifier : run_classifier)(words[1]);
    } else {
      std::cerr << "usage: export [write FILE | run FILE]\n";
      return 2;
    }
  } catch (const sn::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
