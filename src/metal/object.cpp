#include "metal/object.hpp"

#include <mutex>

namespace smelt::metal {
namespace {

std::mutex labelMutex;

struct PoolObject;
thread_local PoolObject* innermostPool = nullptr;

struct PoolObject final : Object {
  ~PoolObject() override {
    if (!isOnThisThread()) {
      if (started) printMessage("error", "an autorelease pool was released on a thread other than its own");
      return;
    }
    while (innermostPool != this) delete innermostPool;
    // A dying object may autorelease others.
    while (!objects.empty()) {
      Object* object = objects.back();
      objects.pop_back();
      object->release();
    }
    innermostPool = outer;
  }

  bool isOnThisThread() const {
    const PoolObject* pool = innermostPool;
    while (pool && pool != this) pool = pool->outer;
    return pool == this;
  }

  bool started = false;
  PoolObject* outer = nullptr;
  std::vector<Object*> objects;
};

Object* objectAt(const void* address) { return static_cast<Object*>(const_cast<void*>(address)); }

}  // namespace

SMELT_HANDLE(NS::AutoreleasePool, PoolObject)

void Object::release() {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

Object* Object::copy() {
  retain();
  return this;
}

std::string Object::describe() const {
  const std::string text = labelText();
  return fmt::format("<object {}{}{}>", static_cast<const void*>(this), text.empty() ? "" : ": ", text);
}

NS::String* Object::label() const {
  const std::lock_guard lock(labelMutex);
  return label_.get();
}

std::string Object::labelText() const {
  const std::lock_guard lock(labelMutex);
  return textOf(label_.get());
}

void Object::setLabel(const NS::String* label) {
  const std::lock_guard lock(labelMutex);
  label_ = retained(label);
}

Ref<NS::AutoreleasePool> scopedPool() { return NS::TransferPtr(NS::AutoreleasePool::alloc()->init()); }

}  // namespace smelt::metal

namespace NS {

using smelt::metal::handle;
using smelt::metal::impl;
using smelt::metal::innermostPool;
using smelt::metal::objectAt;

void detail::retain(const void* object) {
  if (object) objectAt(object)->retain();
}

void detail::release(const void* object) {
  if (object) objectAt(object)->release();
}

void detail::autorelease(const void* object) {
  if (object && innermostPool) innermostPool->objects.push_back(objectAt(object));
}

UInteger detail::retainCount(const void* object) { return object ? objectAt(object)->references() : 0; }
void* detail::copy(const void* object) { return object ? objectAt(object)->copy() : nullptr; }

UInteger Object::hash() const { return impl(this) ? impl(this)->hash() : 0; }
bool Object::isEqual(const Object* other) const { return impl(this) && other && impl(this)->equals(*impl(other)); }
String* Object::description() const {
  return impl(this) ? smelt::metal::autoreleasedString(impl(this)->describe()) : nullptr;
}
String* Object::debugDescription() const { return description(); }

AutoreleasePool* AutoreleasePool::alloc() { return handle(new smelt::metal::PoolObject); }

AutoreleasePool* AutoreleasePool::init() {
  if (auto* self = impl(this); self && !std::exchange(self->started, true))
    self->outer = std::exchange(innermostPool, self);
  return this;
}

void AutoreleasePool::addObject(Object* object) {
  if (impl(this) && object) impl(this)->objects.push_back(impl(object));
}

void AutoreleasePool::drain() { release(); }

}  // namespace NS
