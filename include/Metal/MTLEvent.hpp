#pragma once

#include "MTLTypes.hpp"

namespace MTL {

/// A counter that starts at 0 and never goes down.
class Event : public NS::Referencing<Event> {
 public:
  /// Null for a shared event.
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);
};

class SharedEventListener : public NS::Referencing<SharedEventListener> {
 public:
  static SharedEventListener* alloc();
  SharedEventListener* init();
  SharedEventListener* init(dispatch_queue_t queue) { return initWithQueue((SMELT_BRIDGE const void*)queue); }
  static SharedEventListener* sharedListener();

  /// Null unless it was given one.
  dispatch_queue_t dispatchQueue() const { return (SMELT_BRIDGE dispatch_queue_t)queue(); }

 private:
  SharedEventListener* initWithQueue(const void* queue);
  void* queue() const;
};

class SharedEvent;
using SharedEventNotificationFunction = std::function<void(SharedEvent*, std::uint64_t)>;

class SharedEvent : public NS::Referencing<SharedEvent, Event> {
 public:
  std::uint64_t signaledValue() const;
  void setSignaledValue(std::uint64_t value);
  /// False if the time ran out, or if the command buffer that was to signal the value failed.
  bool waitUntilSignaledValue(std::uint64_t value, std::uint64_t milliseconds);
  /// Calls `function` on the listener's queue, or a thread of Smelt's, once the counter has reached `value`.
  void notifyListener(const SharedEventListener* listener, std::uint64_t value,
                      const NS::detail::Handler<SharedEvent*, std::uint64_t>& function);
};

}  // namespace MTL
