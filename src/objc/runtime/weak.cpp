// Weak references. An object's count reaches zero before its references are cleared, so a load that races with the
// last release fails to retain, and the lock keeps the memory there while it tries.
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/objects.hpp"

namespace smelt::objc {
namespace {

std::mutex mutex;

std::unordered_map<id, std::unordered_set<id*>>& locationsByObject() {
  static auto& locations = *new std::unordered_map<id, std::unordered_set<id*>>;
  return locations;
}

id storeLocked(id* location, id object) {
  if (const auto earlier = locationsByObject().find(*location); earlier != locationsByObject().end())
    earlier->second.erase(location);
  if (metal::ReferenceCount* count = object ? countOf(object) : nullptr) {
    if (!count->isAlive()) return *location = nullptr;
    count->isWatched = true;
    locationsByObject()[object].insert(location);
  }
  return *location = object;
}

}  // namespace

void clearWeakReferences(id object) {
  const std::lock_guard lock(mutex);
  if (const auto found = locationsByObject().extract(object)) {
    for (id* location : found.mapped()) *location = nullptr;
  }
}

}  // namespace smelt::objc

using namespace smelt::objc;

extern "C" {

id objc_storeWeak(id* location, id object) {
  const std::lock_guard lock(mutex);
  return storeLocked(location, object);
}

id objc_initWeak(id* location, id object) {
  *location = nullptr;
  return objc_storeWeak(location, object);
}

void objc_destroyWeak(id* location) { objc_storeWeak(location, nullptr); }

id objc_loadWeakRetained(id* location) {
  const std::lock_guard lock(mutex);
  smelt::metal::ReferenceCount* count = *location ? countOf(*location) : nullptr;
  return !count || count->tryRetain() ? *location : nullptr;
}

id objc_loadWeak(id* location) { return objc_autorelease(objc_loadWeakRetained(location)); }

void objc_copyWeak(id* destination, id* source) {
  const std::lock_guard lock(mutex);
  *destination = nullptr;
  storeLocked(destination, *source);
}

void objc_moveWeak(id* destination, id* source) {
  objc_copyWeak(destination, source);
  objc_destroyWeak(source);
}
}
