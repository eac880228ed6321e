#include "jit/archive.hpp"

#include "jit/bytes.hpp"
#include "jit/hash.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::runtime {
namespace {

constexpr std::string_view magic = "\x89SINTER\n";
constexpr std::uint32_t version = 1;
constexpr std::size_t header_bytes = 28;
constexpr std::uint32_t max_rank = 16;
constexpr std::uint8_t no_dtype = 255;

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

// The two directions have one interface, so that the layout is written down once.
class Writing {
 public:
  template <class Stored>
  void number(const auto& value) {
    out.put<Stored>(static_cast<Stored>(value));
  }
  void text(std::string_view value) { out.put_string(value); }
  void blob(std::string_view value) {
    number<u64>(value.size());
    out.put_raw(value);
  }
  void dtype(std::optional<DType> value) { number<u8>(value ? static_cast<u8>(*value) : no_dtype); }
  void rank(const Shape& shape) { number<u32>(shape.size()); }
  void list(const auto& items, auto each) {
    number<u32>(items.size());
    std::ranges::for_each(items, each);
  }
  void choice(const Archive::Kernel& kernel) { number<u8>(kernel.index()); }

  ByteWriter out;
};

class Reading {
 public:
  template <class Stored, class Value>
  void number(Value& value) {
    value = static_cast<Value>(in.get<Stored>());
  }
  void text(auto& value) { value = in.get_string(); }
  void blob(std::string_view& value) { value = in.get_raw(in.get<u64>()); }
  void dtype(std::optional<DType>& value) {
    const auto code = in.get<u8>();
    in.require(code == no_dtype || code < ir::dtype_table.size(), "it has an unknown dtype");
    value = code == no_dtype ? std::nullopt : std::optional(static_cast<DType>(code));
  }
  void dtype(DType& value) {
    std::optional<DType> read;
    dtype(read);
    in.require(read.has_value(), "it lacks a dtype");
    value = read.value_or(value);
  }
  void rank(Shape& shape) {
    const auto axes = in.get<u32>();
    in.require(axes <= max_rank, "a tensor has too many axes");
    shape = Shape(axes, 0);
  }
  void list(auto& items, auto each) {
    for (u32 count = in.get_count(1); count > 0; --count) each(items.emplace_back());
  }
  void choice(Archive::Kernel& kernel) {
    const auto index = in.get<u8>();
    in.require(index < 2, "it has an unknown kind of kernel");
    if (index == 1) kernel.emplace<1>();
  }

  ByteReader in;
};

template <class Io>
void transfer_host_kernel(Io& io, auto& kernel) {
  io.text(kernel.name);
  io.template number<i32>(kernel.first_size_word);
  io.list(kernel.bindings, [&](auto& binding) {
    io.text(binding.name);
    io.template number<u8>(binding.kind);
    io.dtype(binding.dtype);
    io.rank(binding.shape);
    io.dtype(binding.constant.dtype);
    io.template number<u64>(binding.constant.bits);
    io.template number<i32>(binding.word);
    io.dtype(binding.given);
    io.template number<u8>(binding.is_in_memory);
  });
}

template <class Io>
void transfer(Io& io, auto& archive) {
  const auto narrow = [&](auto&... values) { (io.template number<u32>(values), ...); };
  const auto wide = [&](auto&... values) { (io.template number<u64>(values), ...); };
  io.text(archive.target);
  io.list(archive.sizes, [&](auto& size) { wide(size.least, size.step, size.count); });
  io.list(archive.arguments, [&](auto& argument) {
    io.dtype(argument.dtype);
    io.template number<u8>(argument.is_number);
    io.template number<u8>(argument.alignment);
    io.list(argument.shape, [&](auto& extent) {
      io.template number<i32>(extent.size);
      wide(extent.fixed);
    });
  });
  io.list(archive.constants, [&](auto& constant) {
    io.dtype(constant.dtype);
    io.blob(constant.bytes);
  });
  io.list(archive.kernels, [&](auto& kernel) {
    io.choice(kernel);
    kernel.index() == 0 ? io.text(std::get<0>(kernel)) : transfer_host_kernel(io, std::get<1>(kernel));
  });
  io.list(archive.series, [&](auto& series) {
    io.list(series, [&](auto& line) {
      narrow(line.start);
      wide(line.first, line.step, line.jump);
      narrow(line.rise, line.run, line.phase);
    });
  });
  io.list(archive.scripts, [&](auto& script) { io.list(script, narrow); });
  io.list(archive.runs, [&](auto& run) { narrow(run.first_case, run.script, run.first_entry); });
}

bool ascends_from_zero(const auto& items, auto start) {
  return !items.empty() && std::invoke(start, items.front()) == 0 &&
         std::ranges::adjacent_find(items, std::greater_equal{}, start) == items.end();
}

void check_signature(const Archive& archive, const ByteReader& in) {
  i64 cases = 1;
  for (const auto& [least, step, count] : archive.sizes) {
    in.require(least >= 0 && step > 0 && count > 0 && count <= max_cases / cases &&
                   count - 1 <= (ir::highest(DType::int64) - least) / step,
               "a size has no sound range");
    cases *= count;
  }
  for (const Archive::Argument& argument : archive.arguments) {
    in.require(argument.shape.size() <= (argument.is_number ? 0 : max_rank), "an argument has too many axes");
    in.require(argument.alignment > 0, "an argument has no alignment");
    for (const auto& [size, fixed] : argument.shape)
      in.require(size >= -1 && size < std::ssize(archive.sizes) && fixed >= 0,
                 "an argument has no sound shape");
  }
}

void check_references(const Archive& archive, const ByteReader& in) {
  for (const auto& [dtype, bytes] : archive.constants)
    in.require(bytes.size() % ir::bytes_of(dtype) == 0, "a constant is no whole number of elements");
  for (const Archive::Kernel& kernel : archive.kernels) {
    const auto* host = std::get_if<Archive::HostKernel>(&kernel);
    if (host == nullptr) continue;
    for (const ir::Binding& binding : host->bindings) {
      const bool has_word = binding.is_tensor() || binding.kind == ir::Binding::Kind::scalar;
      in.require(
          binding.kind <= ir::Binding::Kind::constant &&
              (!has_word || (binding.dtype && binding.word >= 0 && binding.word < host->first_size_word)),
          "a custom kernel has no sound parameters");
    }
  }
  for (const Series& series : archive.series)
    in.require(ascends_from_zero(series, &Line::start) && std::ranges::count(series, 0U, &Line::run) == 0,
               "a series is out of order");
  for (const auto& script : archive.scripts)
    in.require(std::ranges::all_of(script, [&](u32 id) { return id < archive.series.size(); }),
               "a series is missing");
  in.require(ascends_from_zero(archive.runs, &Archive::Run::first_case), "its cases are out of order");
  for (const Archive::Run& run : archive.runs)
    in.require(run.script < archive.scripts.size(), "a script is missing");
}

}  // namespace

std::vector<i64> Archive::tape_of(u32 which_case) const {
  const Run& run = *std::prev(std::ranges::upper_bound(runs, which_case, {}, &Run::first_case));
  std::vector<i64> tape;
  for (const u32 id : scripts[run.script])
    tape.push_back(entry_of(series[id], run.first_entry + (which_case - run.first_case)));
  return tape;
}

std::string write_archive(const Archive& archive) {
  Writing body;
  transfer(body, archive);
  ByteWriter file;
  file.put_raw(magic);
  file.put<u32>(version);
  file.put<u64>(body.out.bytes().size());
  file.put<u64>(checksum_of(body.out.bytes()));
  file.put_raw(body.out.bytes());
  return std::move(file).bytes();
}

void check_start(std::string_view bytes, std::string_view subject) {
  if (!bytes.starts_with(magic.substr(0, bytes.size())))
    throw FileError(fmt::format("{} is not an exported function", subject));
}

Archive read_archive(std::string_view bytes, std::string_view subject) {
  check_start(bytes, subject);
  if (bytes.size() < header_bytes)
    throw FileError(fmt::format("{} is truncated: it has only {} bytes", subject, bytes.size()));
  Reading reading{ByteReader(bytes.substr(magic.size()), subject)};
  ByteReader& in = reading.in;
  const auto its_version = in.get<u32>();
  if (its_version > version)
    throw FileError(fmt::format("{} has format version {}, but this release of sinter reads only up to {}",
                                subject, its_version, version));
  in.require(its_version > 0, "it has no format version");
  const auto length = in.get<u64>(), checksum = in.get<u64>();
  if (in.rest().size() < length)
    throw FileError(fmt::format("{} is truncated: {} bytes are missing", subject, length - in.rest().size()));
  in.require(in.rest().size() == length, "it goes on past its end");
  in.require(checksum_of(in.rest()) == checksum, "its checksum is wrong");

  Archive archive;
  transfer(reading, archive);
  in.finish();
  check_signature(archive, in);
  check_references(archive, in);
  return archive;
}

}  // namespace sinter::runtime
