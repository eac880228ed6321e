// Each operation on Eigen::Tensor, against Eigen, on the CPU and over a GPU's memory.
#include "test/eigen/agree.hpp"

#include <unsupported/Eigen/CXX11/Tensor>

using Eigen::Index;
using test::random;

namespace {

template <std::size_t N>
using List = Eigen::array<Index, N>;

template <class T, int Rank, int Order>
using View = Eigen::TensorMap<Eigen::Tensor<T, Rank, Order>>;

// A copy of a host tensor on a device.
template <class T, int Rank, int Order>
struct Placed {
  Placed(const Eigen::Tensor<T, Rank, Order>& host, sn::Device device)
      : memory(sn::empty({host.size()}, sn::dtype_of<T>, device)),
        view(const_cast<T*>(memory.data<T>()), host.dimensions()) {
    assign(memory, sn::borrow(host.data(), {host.size()}));
    sn::synchronize();
  }

  sn::Tensor memory;
  View<T, Rank, Order> view;
};

template <int Order>
struct Operands {
  View<float, 3, Order> x, y;
  View<int, 3, Order> n;
};

template <int Order>
class Trial {
 public:
  explicit Trial(const test::Place& place) : device_{place.device, test::always_fused} {}

  // `make` gives an expression of some Operands.
  template <class Make>
  void check(const char* text, double tolerance, Make make) {
    INFO(text);
    const Operands<Order> host{x_, y_, n_};
    using E = decltype(make(host));
    using Result = Eigen::Tensor<std::remove_const_t<typename E::Scalar>, E::NumDimensions, Order>;
    const Result want = make(host);
    Result start = want;
    std::fill_n(start.data(), start.size(), 1);
    Placed got(start, device_.device);
    const Operands<Order> placed{on_x_.view, on_y_.view, on_n_.view};
    got.view.device(device_) = make(placed);
    test::check_elements(astype(got.memory, sn::DType::float64).template to_vector<double>(),
                         test::elements_of(want), tolerance);
  }

  // `statement(x, y, device)` writes into x. It may not read what it writes, or Eigen would be no reference.
  template <class Statement>
  void check_write(const char* text, Statement statement) {
    INFO(text);
    Eigen::Tensor<float, 3, Order> want = x_;
    statement(View<float, 3, Order>(want), View<float, 3, Order>(y_), Eigen::DefaultDevice());
    const Placed got(x_, device_.device);
    statement(got.view, on_y_.view, device_);
    test::check_elements(got.memory.template to_vector<double>(), test::elements_of(want), 0);
  }

 private:
  sn::EigenDevice device_;
  Eigen::Tensor<float, 3, Order> x_ = random(decltype(x_)(6, 10, 21)), y_ = random(x_, 0.5, 1.5);
  Eigen::Tensor<int, 3, Order> n_ = random(decltype(n_)(6, 10, 21), -9, 9);
  Placed<float, 3, Order> on_x_{x_, device_.device}, on_y_{y_, device_.device};
  Placed<int, 3, Order> on_n_{n_, device_.device};
};

}  // namespace

#define AGREES(tolerance, ...)                                 \
  trial.check(#__VA_ARGS__, tolerance, [](const auto& given) { \
    [[maybe_unused]] const auto& [x, y, n] = given;            \
    return __VA_ARGS__;                                        \
  })
#define WRITES(...) \
  trial.check_write(#__VA_ARGS__, [](auto x, const auto& y, const auto& device) { __VA_ARGS__; })

IN_BOTH_ORDERS("Eigen::Tensor's coefficient-wise operations") {
  test::on_each_device([](const test::Place& place) {
    Trial<Order> trial(place);
    AGREES(0, (2.0F - x) * y / 3.0F + x.constant(0.25F) - x.cwiseMax(0.5F).clip(0.7F, 1.1F));
    AGREES(2e-6, x.sigmoid() + y.log() * x.tanh());
#if !EIGEN_VERSION_AT_LEAST(5, 0, 0)  // which keeps the exponent private
    AGREES(2e-6, y.pow(1.5F));
#endif
    AGREES(0, ((x > y) || (x < -1.0F)).select(x, n.template cast<float>()));
    AGREES(0, n / 4 + n % 4);
  });
}

IN_BOTH_ORDERS("Eigen::Tensor's rearrangements") {
  test::on_each_device([](const test::Place& place) {
    Trial<Order> trial(place);
    AGREES(0, x.reshape(List<2>{15, 84}) + (x * y).shuffle(List<3>{2, 0, 1}).reshape(List<2>{15, 84}));
    AGREES(0,
           x.slice(List<3>{1, 2, 3}, List<3>{4, 5, 6}) - (x + y).slice(List<3>{2, 0, 9}, List<3>{4, 5, 6}));
    AGREES(0, x.template chip<1>(7) * (x + y).chip(2, 1));
    AGREES(0, x.stride(List<3>{2, 3, 4}) +
                  y.stridedSlice(List<3>{9, 1, 20}, List<3>{0, 8, -5}, List<3>{-2, 2, -4}));
    AGREES(0, x.reverse(Eigen::array<bool, 3>{true, false, true})
                  .swap_layout()
                  .shuffle(List<3>{1, 0, 2})
                  .swap_layout());
    AGREES(0, x.slice(List<3>{0, 4, 0}, List<3>{3, 1, 21}).broadcast(List<3>{2, 10, 1}) + y);
    AGREES(0, x.pad(Eigen::array<std::pair<int, int>, 3>{{{1, 0}, {0, 0}, {2, 3}}}, 7.0F));
    AGREES(0, x.concatenate(y * 2.0F, 1));
  });
}

IN_BOTH_ORDERS("Eigen::Tensor's reductions and scans") {
  test::on_each_device([](const test::Place& place) {
    Trial<Order> trial(place);
    AGREES(2e-6, y.sum(List<2>{2, 0}) + x.mean(List<2>{0, 2}).eval());
    AGREES(2e-6,
           y.prod(List<1>{0}) + x.maximum(List<1>{0}) * y.minimum(Eigen::IndexList<Eigen::type2index<0>>()));
    AGREES(0, n.sum() + n.mean());
    AGREES(0, n.mean(List<1>{2}));
    AGREES(0, n.all(List<1>{0}) != (n > 6).any(List<1>{0}));
    AGREES(0, n.argmax(1) * Index{100} + x.argmin(1));
    AGREES(0, x.argmax());
    AGREES(2e-6, y.cumsum(2) + y.cumprod(0, true));
    AGREES(0, n.cumsum(1, true));
  });
}

IN_BOTH_ORDERS("Eigen::Tensor's views are targets") {
  test::on_each_device([](const test::Place& place) {
    Trial<Order> trial(place);
    WRITES(x.device(device) += y);
    WRITES(x.chip(3, 1).device(device) -= y.chip(0, 1));
    WRITES(x.slice(List<3>{1, 2, 3}, List<3>{2, 5, 3}).reshape(List<2>{3, 10}).device(device) =
               y.chip(4, 2).slice(List<2>{0, 0}, List<2>{3, 10}));
    // Eigen assigns to a concatenation in this order only.
    if constexpr (Order == Eigen::ColMajor)
      WRITES(x.chip(0, 0).concatenate(x.chip(5, 0), 0).device(device) =
                 y.reshape(List<3>{3, 20, 21}).chip(1, 0));
  });
}

TEST_CASE("An Eigen::Tensor statement is safe under aliasing, and fused() resizes") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    using Square = Eigen::Tensor<float, 2>;
    Square x = random(Square(9, 9));
    const Square sum = x + x.shuffle(List<2>{1, 0});
    x.device(sn::EigenDevice{.options = options}) += x.shuffle(List<2>{1, 0});
    test::check_same(x, sum);

    const Square twice = x.broadcast(List<2>{2, 1});
    sn::fused(x, options) = x.broadcast(List<2>{2, 1});
    test::check_same(x, twice);
  });
}

TEST_CASE("A bad Eigen::Tensor statement is the same error at every size") {
  for (const sn::EigenOptions& options : {test::always_fused, test::never_fused}) {
    const sn::EigenDevice device{.options = options};
    Eigen::Tensor<float, 2> x(4, 6), y(4, 6), other(6, 4);
    Eigen::Tensor<float, 1> line(4);
    const auto refuses = test::check_throws<sn::ShapeError>;
    refuses([&] { y.device(device) = other; }, "got [6, 4] for shape [4, 6]");
    refuses([&] { y.device(device) = x + other; }, "the operands must have one shape");
    refuses([&] { y.device(device) = x.reshape(List<2>{5, 5}); }, "reshape");
    refuses([&] { y.device(device) = x.shuffle(List<2>{1, 1}); }, "shuffle");
    refuses([&] { y.device(device) = x.slice(List<2>{0, 1}, List<2>{4, 6}); }, "slice");
    refuses([&] { line.device(device) = x.chip(6, 1); }, "chip");
    refuses([&] { line.device(device) = x.sum(List<1>{2}); }, "each axis must exist");
  }
}

TEST_CASE("Eigen evaluates a convolution, which a GPU refuses") {
  using Matrix = Eigen::Tensor<float, 2, Eigen::RowMajor>;
  const Matrix a = random(Matrix(5, 7)), b = random(Matrix(1, 5));
  const auto e = a.convolve(b, List<2>{0, 1}).abs();
  const Matrix want = e;
  Matrix got(5, 3);
  test::on_both_sides(
      [&](const sn::EigenOptions& options) {
        got.setZero().device(sn::EigenDevice{.options = options}) = e;
        test::check_same(got, want);
      },
      test::fused_with_fallback);

  const sn::EigenDevice gpu{sn::Device::cuda()};
  test::check_throws<sn::DeviceError>([&] { got.device(gpu) = e; }, "TensorConvolutionOp");
  test::check_throws<sn::DeviceError>([&] { got.device(gpu) = want; }, "lie on the host");
}

IN_BOTH_ORDERS("Eigen::Tensor statements fuse in a batch, and enter and leave lazy graphs") {
  test::on_each_device([](const test::Place& place) {
    using Matrix = Eigen::Tensor<float, 2, Order>;
    const Matrix host = random(Matrix(40, 129));
    Placed x(host, place.device), y(host, place.device);
    const sn::EigenDevice device{place.device, test::always_fused};
    const sn::Stats cost = test::cost_of([&] {
      sn::EigenBatch batch(device);
      batch(x.view) *= 2.0F;
      batch(y.view) += x.view;
      batch.run();
    });
    CHECK(cost.launches == 1);
    const sn::Tensor result = sn::lazy(y.view - x.view, device).to(sn::Device::cpu());
    test::check_same<Matrix>(sn::eigen_map<Matrix>(result), host, 1e-6);
  });
}

TEST_CASE("Maps over a device's memory are operands of a batch") {
  test::on_each_device([](const test::Place& place) {
    const Eigen::Tensor<float, 2> host = random(Eigen::Tensor<float, 2>(6, 5));
    Placed placed(host, place.device);
    const auto value = [](const auto& x) {
      return x(Eigen::indexing::all, std::vector{4, 0, 0, 2, 1}) + Eigen::MatrixXf::Identity(6, 5) +
             Eigen::VectorXf::LinSpaced(6, 0, 5).replicate(1, 5);
    };
    Eigen::Map<Eigen::MatrixXf> x(placed.view.data(), 6, 5);
    sn::EigenBatch batch(sn::EigenDevice{place.device, test::always_fused});
    batch(x) = value(x);
    batch.run();
    const Eigen::MatrixXf want = value(Eigen::Map<const Eigen::MatrixXf>(host.data(), 6, 5));
    test::check_elements(placed.memory.to_vector<double>(), test::elements_of(want), 0);
  });
}

TEST_CASE("The position of an Eigen::Tensor's slice or chip is no part of the key") {
  test::on_cpu([](const test::Place&) {
    Eigen::Tensor<float, 2> x = random(Eigen::Tensor<float, 2>(16, 20)), y(16, 20);
    const sn::EigenDevice device{.options = test::always_fused};
    const sn::Stats cost = test::cost_of([&] {
      for (int i = 0; i < 20; ++i) y.chip(i, 1).device(device) = x.chip(i, 1);
    });
    CHECK(cost.plans == 1);
    test::check_same(y, x);
  });
}
