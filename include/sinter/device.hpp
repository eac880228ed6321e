#pragma once

#include <sinter/detail/api.hpp>

#include <cstdint>
#include <iosfwd>
#include <string>

namespace sinter {

enum class DeviceType : std::uint8_t { cpu, cuda };

/// Where a tensor's memory lies and its kernels run. The default is the CPU.
class Device {
 public:
  constexpr Device() = default;
  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int ordinal = 0) { return {DeviceType::cuda, ordinal}; }

  constexpr DeviceType type() const { return type_; }
  constexpr int ordinal() const { return ordinal_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(DeviceType type, int ordinal) : type_(type), ordinal_(ordinal) {}

  DeviceType type_ = DeviceType::cpu;
  int ordinal_ = 0;
};

/// Whether kernels can be compiled for the device and run on it. Never throws.
SINTER_API bool is_available(Device device);

/// "cpu" or "cuda:0".
SINTER_API std::string to_string(Device device);
SINTER_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace sinter
