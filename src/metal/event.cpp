#include "metal/event.hpp"

#include "runtime/schedule/callback_thread.hpp"
#include "runtime/schedule/exit_pause.hpp"
#include "sanitizer/host/pace.hpp"

namespace smelt::metal {
namespace {

struct SharedEventObject final : EventObject {
  SMELT_CLASS(MTLSharedEvent)
  SharedEventObject() : EventObject(nullptr) {}
};

struct ListenerObject final : Object {
  SMELT_CLASS(MTLSharedEventListener)
  Ref<NS::Object> queue;
};

/// For all listeners that have no queue.
runtime::CallbackThread& listenerThread() {
  static auto* const thread = new runtime::CallbackThread;
  return *thread;
}

}  // namespace

SMELT_HANDLE(MTL::SharedEvent, SharedEventObject)
SMELT_HANDLE(MTL::SharedEventListener, ListenerObject)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Event* Device::newEvent() { return impl(this) ? handle(new EventObject(this)) : nullptr; }
SharedEvent* Device::newSharedEvent() { return impl(this) ? handle(new SharedEventObject) : nullptr; }
Fence* Device::newFence() { return impl(this) ? handle(new FenceObject(this)) : nullptr; }

SMELT_LABEL(Fence)
SMELT_GETTER(Fence, device, self->device)
SMELT_LABEL(Event)
SMELT_GETTER(Event, device, self->device)

std::uint64_t SharedEvent::signaledValue() const {
  const std::uint64_t value = impl(this) ? impl(this)->event->value() : 0;
  smelt::check::holdForDueHandlers();
  return value;
}

void SharedEvent::setSignaledValue(std::uint64_t value) {
  if (impl(this)) smelt::check::holdAfter([&] { impl(this)->event->signal(value); });
}

bool SharedEvent::waitUntilSignaledValue(std::uint64_t value, std::uint64_t milliseconds) {
  smelt::runtime::endExitPause();
  return impl(this) && reporting("waitUntilSignaledValue", [&] {
           const bool isReached = impl(this)->event->waitFor(value, static_cast<double>(milliseconds) / 1e3);
           smelt::check::holdForDueHandlers();
           return isReached;
         });
}

void SharedEvent::notifyListener(const SharedEventListener* listener, std::uint64_t value,
                                 const NS::detail::Handler<SharedEvent*, std::uint64_t>& function) {
  if (!impl(this)) return;
  const Ref<NS::Object> queue = impl(listener) ? impl(listener)->queue : nullptr;
  impl(this)->event->whenReached(value, [event = retained(this), function, queue, value] {
    auto job = [event, function, reached = impl(event.get())->event->value(value)] {
      const auto pool = scopedPool();
      function(event.get(), reached);
    };
    queue ? static_cast<WorkQueue*>(impl(queue.get()))->post(std::move(job)) : listenerThread().post(std::move(job));
  });
  smelt::check::holdForDueHandlers();
}

SMELT_ALLOC_INIT(SharedEventListener)
SMELT_GETTER(SharedEventListener, queue, self->queue)

SharedEventListener* SharedEventListener::initWithQueue(const void* queue) {
  if (impl(this)) impl(this)->queue = retained(static_cast<const NS::Object*>(queue));
  return this;
}

SharedEventListener* SharedEventListener::sharedListener() {
  static auto* const listener = [] {
    auto* object = new ListenerObject;
    object->makeImmortal();
    return object;
  }();
  return handle(listener);
}

}  // namespace MTL
