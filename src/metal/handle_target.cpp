#include "metal/handle_target.hpp"

#include <deque>

#include "devices/fork.hpp"
#include "metal/buffer.hpp"

namespace smelt::metal {
namespace {

constexpr size_t kMostRetired = 1024;

// Never destroyed: objects may be freed after static ones.
struct Handles {
  std::mutex mutex;
  std::map<std::pair<const runtime::Device*, uint64_t>, std::weak_ptr<HandleTarget>> live;
  /// Their addresses stay unused, so that a stale handle leads nowhere and not into the next buffer.
  std::deque<std::shared_ptr<runtime::Buffer>> retired;
};
Handles& handles() {
  static auto* const instance = new Handles;
  return *instance;
}

}  // namespace

HandleTarget::~HandleTarget() {
  if (!storedLayout_ || backend::isForkedChild()) return;
  storedLayout_->markFreed("");
  const std::lock_guard lock(handles().mutex);
  handles().live.erase({&buffer->storage().device(), storedLayout_->address()});
  handles().retired.push_back(std::move(storedLayout_));
  if (handles().retired.size() > kMostRetired) handles().retired.pop_front();
}

std::shared_ptr<HandleTarget> HandleTarget::find(const runtime::Device& device, uint64_t handle) {
  const std::lock_guard lock(handles().mutex);
  const auto found = handles().live.find({&device, handle});
  return found == handles().live.end() ? nullptr : found->second.lock();
}

const std::shared_ptr<runtime::Buffer>& HandleTarget::storedLayout() {
  std::call_once(stored_, [&] {
    runtime::Device& device = buffer->storage().device();
    storedLayout_ = allocateBuffer(device, layoutBytes().size(), layoutBytes().data());
    storedLayout_->makeAddressable();
    buffer->makeAddressable();
    const std::lock_guard lock(handles().mutex);
    handles().live[{&device, storedLayout_->address()}] = weak_from_this();
  });
  return storedLayout_;
}

}  // namespace smelt::metal
