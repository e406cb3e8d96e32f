#include "runtime/memory/buffer.hpp"

#include <map>

#include "devices/fork.hpp"
#include "support/error.hpp"

namespace smelt::runtime {
namespace {

/// The latest buffer over each stretch of the program's memory.
struct Lent {
  std::mutex mutex;
  std::map<std::tuple<Device*, void*, uint64_t>, Buffer*> buffers;
};

Lent& lent() {
  static auto* const instance = new Lent;
  return *instance;
}

}  // namespace

std::shared_ptr<Buffer> Buffer::over(Device& device, std::shared_ptr<void> memory, uint64_t length) {
  const std::span host(static_cast<std::byte*>(memory.get()), length);
  std::shared_ptr<Buffer> buffer;
  if (device.mirrorsMemory()) {
    backend::refuseForkedChild();
    const std::lock_guard lock(lent().mutex);
    const std::tuple key{&device, memory.get(), length};
    const auto found = lent().buffers.find(key);
    // Once a buffer is freed, other memory may have come to lie there.
    const bool hasTwin = found != lent().buffers.end() && !found->second->freed_;
    buffer = std::make_shared<Buffer>(hasTwin ? found->second->storage_ : std::make_shared<Storage>(device, host), 0,
                                      length);
    lent().buffers[key] = buffer.get();
  } else {
    buffer = std::make_shared<Buffer>(std::make_shared<Storage>(device, host), 0, length);
  }
  buffer->programsMemory_ = std::move(memory);
  return buffer;
}

Buffer::~Buffer() {
  if (!programsMemory_ || !storage_->device().mirrorsMemory() || backend::isForkedChild()) return;
  const std::lock_guard lock(lent().mutex);
  const auto found = lent().buffers.find({&storage_->device(), programsMemory_.get(), length_});
  if (found != lent().buffers.end() && found->second == this) lent().buffers.erase(found);
}

void Buffer::keepRecord(const std::function<std::shared_ptr<void>()>& make) {
  std::call_once(recordMade_, [&] {
    ownedRecord_ = make();
    record_ = ownedRecord_.get();
  });
}

void Buffer::makeAddressable() {
  if (addressable_ || freed_) return;
  storage_->device().addAddressable(shared_from_this());
  addressable_ = true;
}

void Buffer::markFreed(std::string label) {
  labelWhenFreed_ = std::move(label);
  freed_ = true;
  if (addressable_) storage_->device().removeAddressable(*this);
}

void Buffer::checkNotFreed() const {
  if (!freed_) return;
  fail(ErrorKind::misuse,
       "a buffer of {} bytes{} was freed while this command buffer, which does not retain it, used it", length_,
       labelWhenFreed_.empty() ? "" : fmt::format(" labelled '{}'", labelWhenFreed_));
}

}  // namespace smelt::runtime
