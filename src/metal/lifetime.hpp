// Mistakes in counting references. Under the sanitizer an object's memory is never used again: a marker takes its
// place, and any call that meets one is reported and does nothing.
#pragma once

#include <atomic>
#include <string>

namespace smelt::metal {

class Object;

/// The first word of each marker.
inline constinit std::atomic<const void*> freedMark = nullptr;

inline bool isFreed(const void* object) {
  return *static_cast<const void* const*>(object) == freedMark.load(std::memory_order_relaxed);
}

/// Without a `call`, it is found on the stack.
void reportFreed(const void* object, std::string call = "");
/// For one that a command buffer did not retain. Returns the message.
std::string reportFreedBeforeCommit(const void* object);

/// Null, with a report, for an object that has been freed.
template <class Handle>
Handle* unlessFreed(Handle* object) {
  if (!object || !isFreed(object)) [[likely]]
    return object;
  reportFreed(object);
  return nullptr;
}

bool keepsFreedObjects();
/// Puts a marker in the memory of an object that has been destroyed, which has room for an Object.
void markFreed(void* memory, std::string name);

/// The program gives up a reference that it does not have.
void reportOverRelease(Object& object, const char* call);
/// For an object whose last reference has gone.
void destroy(Object& object);

}  // namespace smelt::metal
