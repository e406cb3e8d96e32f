#include "runtime/memory/transfers.hpp"

#include <cstring>

#include "runtime/trace.hpp"

namespace smelt::runtime {

void Transfers::send(uint64_t address, std::span<const std::byte> bytes) {
  constexpr size_t kLargestUnstaged = 16 << 10;  // the driver puts so few bytes in the command itself
  const trace::Scope scope("transfer", "host to device", bytes.size());
  if (bytes.size() <= kLargestUnstaged) return device_.write(address, bytes);
  withStaging([&](std::byte* staging) {
    std::memcpy(staging, bytes.data(), bytes.size());
    device_.write(address, {staging, bytes.size()});
  });
}

void Transfers::fetch(uint64_t address, uint64_t size, const std::function<void(const std::byte*)>& use) {
  const trace::Scope scope("transfer", "device to host", size);
  withStaging([&](std::byte* staging) {
    device_.read({staging, size}, address);
    use(staging);
  });
}

void Transfers::withStaging(const std::function<void(std::byte*)>& work) {
  std::shared_ptr<void> staging;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    staging = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!staging) staging = device_.allocateHost(kLargest);
  work(static_cast<std::byte*>(staging.get()));
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(staging));
}

}  // namespace smelt::runtime
