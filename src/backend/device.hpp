// The seam between the runtime and the back ends. Failures are thrown as Error.
#pragma once

#include <memory>

#include "backend/binary.hpp"

namespace smelt::backend {

/// A Binary that has been loaded on a device.
class Executable {
 public:
  explicit Executable(Binary binary) : binary_(std::move(binary)) {}
  virtual ~Executable() = default;
  const Binary& binary() const { return binary_; }

 private:
  Binary binary_;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual Target target() const = 0;
  /// Safe to call from any thread.
  virtual std::shared_ptr<Executable> load(Binary binary) = 0;
};

}  // namespace smelt::backend
