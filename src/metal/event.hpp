#pragma once

#include "metal/device.hpp"
#include "runtime/schedule/event.hpp"
#include "sanitizer/command_order.hpp"

namespace smelt::metal {

struct EventObject : DeviceChild {
  SMELT_CLASS(MTLEvent)
  using DeviceChild::DeviceChild;
  void setLabel(const NS::String* text) override {
    Object::setLabel(text);
    event->setLabel(textOf(text));
  }

  const std::shared_ptr<runtime::Event> event = std::make_shared<runtime::Event>();
};
SMELT_HANDLE(MTL::Event, EventObject)

/// A dispatch queue, as a listener sees it.
struct WorkQueue : Object {
  virtual void post(std::function<void()> job) = 0;
};

/// A queue runs everything in order, so only the sanitizer looks at a fence.
struct FenceObject final : DeviceChild {
  SMELT_CLASS(MTLFence)
  using DeviceChild::DeviceChild;

  const std::shared_ptr<check::Fence> fence = std::make_shared<check::Fence>();
};
SMELT_HANDLE(MTL::Fence, FenceObject)

}  // namespace smelt::metal
