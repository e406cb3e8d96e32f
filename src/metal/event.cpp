#include "metal/event.hpp"

#include "runtime/schedule/callback_thread.hpp"
#include "runtime/schedule/exit_pause.hpp"

namespace smelt::metal {
namespace {

/// All listeners share one thread.
struct ListenerObject final : Object {};

runtime::CallbackThread& listenerThread() {
  static auto* const thread = new runtime::CallbackThread;
  return *thread;
}

}  // namespace

SMELT_HANDLE(MTL::SharedEventListener, ListenerObject)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Event* Device::newEvent() { return impl(this) ? handle(new EventObject(this)) : nullptr; }
SharedEvent* Device::newSharedEvent() {
  return impl(this) ? static_cast<SharedEvent*>(handle(new EventObject(nullptr))) : nullptr;
}
Fence* Device::newFence() { return impl(this) ? handle(new FenceObject(this)) : nullptr; }

SMELT_LABEL(Fence)
SMELT_GETTER(Fence, device, self->device)
SMELT_LABEL(Event)
SMELT_GETTER(Event, device, self->device)
SMELT_GETTER(SharedEvent, signaledValue, self->event->value())

void SharedEvent::setSignaledValue(std::uint64_t value) {
  if (impl(this)) impl(this)->event->signal(value);
}

bool SharedEvent::waitUntilSignaledValue(std::uint64_t value, std::uint64_t milliseconds) {
  smelt::runtime::endExitPause();
  return impl(this) && reporting("waitUntilSignaledValue", [&] {
           return impl(this)->event->waitFor(value, static_cast<double>(milliseconds) / 1e3);
         });
}

void SharedEvent::notifyListener(const SharedEventListener*, std::uint64_t value,
                                 const SharedEventNotificationFunction& function) {
  if (!impl(this)) return;
  impl(this)->event->whenReached(value, [event = retained(this), function] {
    listenerThread().post([event, function, reached = event->signaledValue()] {
      const auto pool = scopedPool();
      function(event.get(), reached);
    });
  });
}

SMELT_ALLOC_INIT(SharedEventListener)

SharedEventListener* SharedEventListener::sharedListener() {
  static auto* const listener = [] {
    auto* object = new ListenerObject;
    object->makeImmortal();
    return object;
  }();
  return handle(listener);
}

}  // namespace MTL
