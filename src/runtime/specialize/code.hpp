#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "devices/device.hpp"

namespace smelt::runtime {

/// One variant of a kernel, on its way to a device. Safe to use from several threads.
class Code {
 public:
  Code(std::shared_ptr<const backend::Kernel> kernel, backend::Variant variant, backend::Device& device);

  /// The slow part of load(), which disturbs no running work. Throws Error.
  void compile();
  /// May wait for the device's running work. Throws Error, and can be tried again.
  void load();
  bool isLoaded() const { return isLoaded_; }

  const backend::Kernel& kernel() const { return *kernel_; }
  /// Unique in this process.
  uint32_t id() const { return id_; }
  // These are for loaded code.
  const backend::Executable& executable() const { return *executable_; }
  const backend::Binary& binary() const { return executable_->binary(); }
  bool logs() const { return logs_; }

  /// Loaded code with the same sites, that treats stray reads in another way.
  const Code& treating(backend::Strays strays);

 private:
  std::unique_lock<std::mutex> awaitTurn();
  std::shared_ptr<backend::Executable> assemble(backend::Binary binary) const;

  const std::shared_ptr<const backend::Kernel> kernel_;
  const backend::Variant variant_;
  backend::Device& device_;
  const uint32_t id_;
  std::mutex mutex_;
  std::shared_ptr<backend::Executable> executable_;
  bool logs_ = false;
  std::atomic<bool> isLoaded_ = false;
  std::map<backend::Strays, std::unique_ptr<Code>> treatments_;
};

}  // namespace smelt::runtime
