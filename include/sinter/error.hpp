#pragma once

#include <sinter/detail/api.hpp>

#include <stdexcept>

namespace sinter {

/// The base of all that sinter throws. The library stays usable after any of them.
class SINTER_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes that do not fit together, a bad axis, or a rank or size past the limits.
class SINTER_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the operation does not take.
class SINTER_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// A bad argument or element: a null pointer, read-only memory, an integer division by zero.
class SINTER_API ValueError : public Error {
 public:
  using Error::Error;
};

/// An index outside its axis.
class SINTER_API IndexError : public Error {
 public:
  using Error::Error;
};

/// Operands on different devices, a missing device or back end, or a failure in a driver.
class SINTER_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A device has no room for a tensor.
class SINTER_API MemoryError : public Error {
 public:
  using Error::Error;
};

/// A traced tensor was read inside its `jit` function, or used outside it.
class SINTER_API TraceError : public Error {
 public:
  using Error::Error;
};

/// The host's own source does not compile. The message is the compiler's.
class SINTER_API CompileError : public Error {
 public:
  using Error::Error;
};

/// A file cannot be read or written, or does not hold what it should.
class SINTER_API FileError : public Error {
 public:
  using Error::Error;
};

/// A bug in sinter.
class SINTER_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace sinter
