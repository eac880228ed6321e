// Tensors as text, laid out as NumPy lays out arrays. Only the elements that are shown reach the host.
#include "ir/support.hpp"
#include "lib/tensor_impl.hpp"

#include <sinter/create.hpp>
#include <sinter/elementwise.hpp>
#include <sinter/indexing.hpp>
#include <sinter/views.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

namespace sinter {
namespace {

constexpr std::int64_t most_elements = 1000;
constexpr std::int64_t widest_edge = 3;
constexpr std::size_t line_width = 80;
constexpr std::string_view opening = "tensor(";

// The shape of what is shown. A large tensor keeps both ends of each axis: fewer elements, the more axes.
Shape shown_shape(const Shape& shape) {
  Shape shown = shape;
  for (std::int64_t edge = widest_edge; edge > 0 && product(shown) > most_elements; --edge)
    for (std::int64_t& extent : shown) extent = std::min(extent, 2 * edge);
  return shown;
}

// One gather, since what lies between two steps may be larger than any memory.
Tensor edges_of(const Tensor& x, const Shape& shown) {
  if (shown == x.shape()) return x;
  IndexList positions;
  for (std::size_t axis = 0; axis < shown.size(); ++axis) {
    Shape along(shown.size(), 1);
    along[axis] = shown[axis];
    const Tensor i = reshape(arange(shown[axis], DType::int64, x.device()), along);
    positions.emplace_back(where(i < shown[axis] / 2, i, i + (x.shape()[axis] - shown[axis])));
  }
  return index(x, positions);
}

std::vector<std::string> words_of(const Tensor& x) {
  std::vector<std::string> words;
  if (ir::is_float(x.dtype())) {
    for (const double value : x.to_vector<double>())
      words.push_back(std::isnan(value) ? "nan" : ir::to_string(ir::Scalar::of_float(x.dtype(), value)));
  } else {
    for (const std::int64_t value : x.to_vector<std::int64_t>())
      words.push_back(ir::to_string(ir::Scalar::of_int(x.dtype(), value)));
  }
  return words;
}

// Nests the elements in brackets, each right-aligned in a column of one width.
class Printer {
 public:
  explicit Printer(const Tensor& x)
      : shape_(x.shape()), shown_(shown_shape(shape_)), words_(words_of(edges_of(x, shown_))) {
    for (const std::string& word : words_) width_ = std::max(width_, word.size());
  }

  // Whether the brackets tell the whole shape.
  bool shows_shape() const { return !words_.empty() && shown_ == shape_; }

  std::string text() && {
    if (words_.empty()) return text_ + "[]";
    print(0);
    return std::move(text_);
  }

 private:
  void print(std::size_t axis) {
    if (axis == shown_.size()) {
      text_ += fmt::format("{:>{}}", words_[next_++], width_);
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) separate(axis);
      if (shown_[axis] < shape_[axis] && i == shown_[axis] / 2) {
        text_ += "...";
        separate(axis);
      }
      print(axis + 1);
    }
    text_ += ']';
  }

  // Elements share a line while it has room, rows have one each, and matrices lie a blank line apart.
  void separate(std::size_t axis) {
    const std::size_t inner_axes = shown_.size() - axis - 1;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + width_ + shown_.size() + 3 <= line_width) {
      text_ += ", ";
    } else {
      text_ += inner_axes > 1 ? ",\n\n" : ",\n";
      text_.append(opening.size() + axis + 1, ' ');
    }
  }

  Shape shape_;
  Shape shown_;
  std::vector<std::string> words_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
  std::string text_{opening};
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  lib::with_values("operator<<", tensor);
  Printer printer(tensor);
  const std::string shape = printer.shows_shape() ? "" : ", shape=" + to_string(tensor.shape());
  const std::string device = tensor.device() == Device::cpu() ? "" : ", device=" + to_string(tensor.device());
  return out << fmt::format("{}{}, dtype={}{})", std::move(printer).text(), shape, to_string(tensor.dtype()),
                            device);
}

}  // namespace sinter
