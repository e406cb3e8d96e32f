#pragma once

#include "metal/device.hpp"
#include "runtime/schedule/event.hpp"

namespace smelt::metal {

/// A shared event has no device.
struct EventObject final : DeviceChild {
  using DeviceChild::DeviceChild;
  void setLabel(const NS::String* text) override {
    Object::setLabel(text);
    event->setLabel(textOf(text));
  }

  const std::shared_ptr<runtime::Event> event = std::make_shared<runtime::Event>();
};
SMELT_HANDLE(MTL::Event, EventObject)

/// A queue runs everything in order, so only the sanitizer looks at a fence.
struct FenceObject final : DeviceChild {
  using DeviceChild::DeviceChild;

  const std::shared_ptr<check::Fence> fence = std::make_shared<check::Fence>();
};
SMELT_HANDLE(MTL::Fence, FenceObject)

}  // namespace smelt::metal
