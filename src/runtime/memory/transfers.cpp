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

void Transfers::fetch(uint64_t address, std::span<const ByteRange> ranges,
                      const std::function<void(size_t, const std::byte*)>& use) {
  withStaging([&](std::byte* staging) {
    std::vector<backend::Part> parts;
    uint64_t size = 0;
    for (const ByteRange& range : ranges) {
      parts.push_back({{staging + size, range.size()}, address + range.begin});
      size += range.size();
    }
    const trace::Scope scope("transfer", "device to host", size);
    device_.read(parts);
    for (size_t index = 0; index < parts.size(); ++index) use(index, parts[index].bytes.data());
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
