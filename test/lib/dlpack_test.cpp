// DLPack in and out.
#include "test/support/check.hpp"

#include <dlpack/dlpack.h>

#include <numeric>

namespace test {
namespace {

using sn::Tensor;

// Offers 0 to 11 as float32 of shape [3, 4].
template <class Managed>
struct Producer {
  Producer() {
    std::iota(values.begin(), values.end(), 0.0F);
    if constexpr (requires { managed.version; }) managed.version = {1, 0};
    managed.dl_tensor = {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
  }

  std::array<float, 12> values{};
  std::array<std::int64_t, 2> shape{3, 4};
  std::array<std::int64_t, 2> strides{4, 1};
  Managed managed = Managed();
  int deletions = 0;
};

template <class Managed>
auto exported(const Tensor& tensor) {
  const auto give_back = [](Managed* managed) { managed->deleter(managed); };
  using Held = std::unique_ptr<Managed, decltype(give_back)>;
  if constexpr (std::same_as<Managed, DLManagedTensor>) {
    return Held(sn::to_dlpack_legacy(tensor));
  } else {
    return Held(sn::to_dlpack(tensor));
  }
}

#define BOTH_STRUCTS DLManagedTensorVersioned, DLManagedTensor

TEMPLATE_TEST_CASE("an import views the producer's memory", "[dlpack]", BOTH_STRUCTS) {
  on_cpu([](const Place&) {
    Producer<TestType> producer;
    DLTensor& offered = producer.managed.dl_tensor;
    SECTION("and lets go once, when nothing needs it") {
      Tensor x = sn::from_dlpack(&producer.managed);
      CHECK(x.data() == producer.values.data());
      assign(sn::slice(x, 0, 0, 1), 1);
      CHECK(producer.values[3] == 1);
      const Tensor total = sn::sum(std::exchange(x, {}));
      CHECK(producer.deletions == 0);
      CHECK(total.item<float>() == 64);
      CHECK(producer.deletions == 1);
    }
    SECTION("with its strides and byte offset") {
      producer.shape = {2, 3};
      producer.strides = {-1, 4};
      offered.byte_offset = 2 * sizeof(float);
      CHECK(values_of(sn::from_dlpack(&producer.managed)) == Values{2, 6, 10, 1, 5, 9});
    }
    SECTION("with no strides, no deleter, and in pinned memory") {
      offered.strides = nullptr;
      offered.device.device_type = kDLCUDAHost;
      producer.managed.deleter = nullptr;
      CHECK(sn::from_dlpack(&producer.managed).strides() == sn::Strides{4, 1});
    }
    SECTION("with no axes") {
      offered = {producer.values.data(), {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 20};
      CHECK(sn::from_dlpack(&producer.managed).template item<float>() == 5);
    }
    SECTION("with no elements and no memory") {
      producer.shape = {0, 4};
      offered.data = nullptr;
      CHECK(sn::from_dlpack(&producer.managed).shape() == sn::Shape{0, 4});
      CHECK(producer.deletions == 1);
    }
  });
}

TEMPLATE_TEST_CASE("a refused import still calls the deleter", "[dlpack]", BOTH_STRUCTS) {
  const auto import_after = [](void (*spoil)(DLTensor&)) {
    Producer<TestType> producer;
    spoil(producer.managed.dl_tensor);
    try {
      sn::from_dlpack(&producer.managed);
    } catch (const sn::Error&) {
      CHECK(producer.deletions == 1);
      throw;
    }
  };
  CHECK_ERROR(sn::from_dlpack(static_cast<TestType*>(nullptr)), ValueError, "from_dlpack", "null");
  CHECK_ERROR(import_after([](DLTensor& t) { t.dtype.code = kDLComplex; }), DTypeError, "from_dlpack",
              "code 5");
  CHECK_ERROR(import_after([](DLTensor& t) { t.dtype.lanes = 4; }), DTypeError, "4 lanes");
  CHECK_ERROR(import_after([](DLTensor& t) { t.dtype = {kDLUInt, 64, 1}; }), DTypeError, "64 bits");
  CHECK_ERROR(import_after([](DLTensor& t) { t.device.device_type = kDLROCM; }), DeviceError, "type is 10");
  CHECK_ERROR(import_after([](DLTensor& t) { t.device = {kDLCUDA, 99}; }), DeviceError, "cuda:99");
  CHECK_ERROR(import_after([](DLTensor& t) { t.ndim = -1; }), ShapeError, "from_dlpack", "-1");
  CHECK_ERROR(import_after([](DLTensor& t) { t.ndim = 17; }), ShapeError, "17");
  CHECK_ERROR(import_after([](DLTensor& t) { t.shape = nullptr; }), ValueError, "shape is null");
  CHECK_ERROR(import_after([](DLTensor& t) { t.shape[0] = -3; }), ShapeError, "from_dlpack", "-3");
  CHECK_ERROR(import_after([](DLTensor& t) { t.strides[0] = 1L << 62; }), ShapeError, "from_dlpack",
              "strides");
  CHECK_ERROR(import_after([](DLTensor& t) { t.data = nullptr; }), ValueError, "from_dlpack", "null");
  CHECK_ERROR(import_after([](DLTensor& t) {
                t.byte_offset = 2;
                t.device.device_type = kDLCUDA;
              }),
              ValueError, "from_dlpack", "aligned");
}

TEST_CASE("the version and the read-only flag are honoured", "[dlpack]") {
  Producer<DLManagedTensorVersioned> producer;
  producer.managed.version = {2, 0};
  CHECK_ERROR(sn::from_dlpack(&producer.managed), ValueError, "version is 2.0");
  CHECK(producer.deletions == 1);

  producer.managed.version = {1, 99};
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const Tensor x = sn::from_dlpack(&producer.managed);
  CHECK_ERROR(assign(x, 0), ValueError, "never written");
  CHECK(exported<DLManagedTensorVersioned>(sn::transpose(x))->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK_ERROR(sn::to_dlpack_legacy(x), ValueError, "to_dlpack_legacy", "read-only");

  const auto writable = exported<DLManagedTensorVersioned>(sn::empty({2}));
  CHECK(writable->flags == 0);
  CHECK(writable->version.major == 1);
}

TEMPLATE_TEST_CASE("an export describes the tensor, and keeps its memory", "[dlpack]", BOTH_STRUCTS) {
  on_each_device([](const Place& place) {
    Tensor x = sn::slice(sn::transpose(floats({1, 2, 3, 4, 5, 6}, {2, 3}, place) * 2), 0, 1);
    auto managed = exported<TestType>(x);
    const DLTensor& given = managed->dl_tensor;
    CHECK(given.data == x.data());
    CHECK(given.byte_offset == 0);
    CHECK(given.device.device_type == (place.is_gpu() ? kDLCUDA : kDLCPU));
    x = {};
    const Tensor successor = floats({0, 0, 0, 0, 0, 0}, place);
    sn::eval(successor);
    CHECK(sn::Dims(given.shape, given.shape + given.ndim) == sn::Dims{2, 2});
    CHECK(sn::Dims(given.strides, given.strides + given.ndim) == sn::Dims{1, 3});
    CHECK(values_of(sn::from_dlpack(managed.release())) == Values{4, 10, 6, 12});

    CHECK(exported<TestType>(sn::zeros({0, 3}, sn::DType::int8, place.device))->dl_tensor.data == nullptr);
    CHECK(sn::from_dlpack(exported<TestType>(2.5).release()).template item<float>() == 2.5);
    CHECK_ERROR(exported<TestType>({}), ValueError, "to_dlpack", "holds nothing");
    CHECK_ERROR(exported<TestType>(sn::placeholder({2})), ValueError, "to_dlpack", "placeholder");
    CHECK_THROWS_AS(sn::jit([](const Tensor& t) { exported<TestType>(t); })(successor), sn::TraceError);
  });
}

TEST_CASE("every dtype has DLPack's code", "[dlpack]") {
  using enum sn::DType;
  const std::vector<std::tuple<sn::DType, int, int>> codes{
      {bool_, 6, 8},    {int8, 0, 8},      {int16, 0, 16},         {int32, 0, 32},      {int64, 0, 64},
      {uint8, 1, 8},    {uint16, 1, 16},   {uint32, 1, 32},        {float16, 2, 16},    {float32, 2, 32},
      {float64, 2, 64}, {bfloat16, 4, 16}, {float8_e4m3fn, 10, 8}, {float8_e5m2, 12, 8}};
  for (const auto& [dtype, code, bits] : codes) {
    DLManagedTensorVersioned* const managed = sn::to_dlpack(sn::empty({1}, dtype));
    const DLDataType type = managed->dl_tensor.dtype;
    CHECK((type.code == code && type.bits == bits && type.lanes == 1));
    CHECK(sn::from_dlpack(managed).dtype() == dtype);
  }
}

}  // namespace
}  // namespace test
