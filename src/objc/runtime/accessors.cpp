// What synthesised properties and @synchronized call.
#include <objc/objc-sync.h>

#include <cstring>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/messages.hpp"

using namespace smelt::objc;

namespace {

/// Guards every atomic property. It is recursive because copying a C++ value may read other properties.
std::recursive_mutex propertyMutex;

id* placeOf(id object, ptrdiff_t offset) { return reinterpret_cast<id*>(reinterpret_cast<char*>(object) + offset); }

std::unique_lock<std::recursive_mutex> lockIf(bool isAtomic) {
  return isAtomic ? std::unique_lock(propertyMutex) : std::unique_lock<std::recursive_mutex>();
}

/// It exists while a thread holds it or waits for it.
struct Monitor {
  std::recursive_mutex mutex;
  std::atomic<std::thread::id> holder;
  size_t depth = 0;
  size_t users = 0;
};

std::mutex monitorsMutex;

std::unordered_map<id, Monitor>& monitors() {
  static auto& all = *new std::unordered_map<id, Monitor>;
  return all;
}

}  // namespace

extern "C" {

id objc_getProperty(id object, SEL, ptrdiff_t offset, bool isAtomic) {
  if (!isAtomic) return *placeOf(object, offset);
  const std::lock_guard lock(propertyMutex);
  return objc_autorelease(objc_retain(*placeOf(object, offset)));
}

void objc_setProperty(id object, SEL, ptrdiff_t offset, id value, bool isAtomic, bool copies) {
  value = copies ? send(value, SMELT_SELECTOR("copyWithZone:"), nullptr) : objc_retain(value);
  {
    const auto lock = lockIf(isAtomic);
    std::swap(*placeOf(object, offset), value);
  }
  objc_release(value);
}

void objc_setProperty_atomic(id object, SEL name, id value, ptrdiff_t offset) {
  objc_setProperty(object, name, offset, value, true, false);
}

void objc_setProperty_nonatomic(id object, SEL name, id value, ptrdiff_t offset) {
  objc_setProperty(object, name, offset, value, false, false);
}

void objc_setProperty_atomic_copy(id object, SEL name, id value, ptrdiff_t offset) {
  objc_setProperty(object, name, offset, value, true, true);
}

void objc_setProperty_nonatomic_copy(id object, SEL name, id value, ptrdiff_t offset) {
  objc_setProperty(object, name, offset, value, false, true);
}

void objc_copyStruct(void* destination, const void* source, ptrdiff_t size, bool isAtomic, bool) {
  const auto lock = lockIf(isAtomic);
  std::memmove(destination, source, size);
}

void objc_copyCppObjectAtomic(void* destination, const void* source, void (*copy)(void*, const void*)) {
  const std::lock_guard lock(propertyMutex);
  copy(destination, source);
}

int objc_sync_enter(id object) {
  if (!object) return OBJC_SYNC_SUCCESS;
  std::unique_lock lock(monitorsMutex);
  Monitor& monitor = monitors()[object];
  ++monitor.users;
  lock.unlock();
  monitor.mutex.lock();
  monitor.holder = std::this_thread::get_id();
  ++monitor.depth;
  return OBJC_SYNC_SUCCESS;
}

int objc_sync_exit(id object) {
  if (!object) return OBJC_SYNC_SUCCESS;
  const std::lock_guard lock(monitorsMutex);
  const auto found = monitors().find(object);
  if (found == monitors().end() || found->second.holder != std::this_thread::get_id())
    return OBJC_SYNC_NOT_OWNING_THREAD_ERROR;
  Monitor& monitor = found->second;
  if (--monitor.depth == 0) monitor.holder = std::thread::id();
  monitor.mutex.unlock();
  if (--monitor.users == 0) monitors().erase(found);
  return OBJC_SYNC_SUCCESS;
}
}
