#include "metal/object.hpp"

#include <mutex>

namespace smelt::metal {
namespace {

std::mutex labelMutex;

Object* objectAt(const void* address) { return static_cast<Object*>(const_cast<void*>(address)); }

/// Null if only Objective-C knows the object.
Object* nativeOf(const void* object) { return isForeign(object) ? foreign.stringOfLiteral(object) : objectAt(object); }

}  // namespace

void Object::release() {
  if (!references.release()) return;
  if (references.isWatched) foreign.forget(this);
  delete this;
}

Object* Object::copy() {
  retain();
  return this;
}

std::string Object::describe() const {
  const std::string text = labelText();
  return fmt::format("<{}: {}{}{}>", className(), static_cast<const void*>(this), text.empty() ? "" : " ", text);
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
  assign(label_, label);
}

std::string describe(const NS::Object* object) {
  if (!object) return "(null)";
  const Object* native = nativeOf(object);
  return native ? native->describe() : foreign.describe(object);
}

}  // namespace smelt::metal

namespace NS {

using smelt::metal::foreign;
using smelt::metal::impl;
using smelt::metal::isForeign;
using smelt::metal::nativeOf;
using smelt::metal::objectAt;

void detail::retain(const void* object) {
  if (object) isForeign(object) ? foreign.retain(object) : objectAt(object)->retain();
}

void detail::release(const void* object) {
  if (object) isForeign(object) ? foreign.release(object) : objectAt(object)->release();
}

UInteger detail::retainCount(const void* object) {
  if (!object) return 0;
  return isForeign(object) ? foreign.retainCount(object) : objectAt(object)->references.value();
}

void* detail::copy(const void* object) {
  if (!object) return nullptr;
  return isForeign(object) ? foreign.copy(object) : objectAt(object)->copy();
}

UInteger Object::hash() const {
  if (!impl(this)) return 0;
  const auto* native = nativeOf(this);
  return native ? native->hash() : foreign.hash(this);
}

bool Object::isEqual(const Object* other) const {
  if (!impl(this) || !other) return false;
  const auto* native = nativeOf(this);
  if (!native) return foreign.equals(this, other);
  const auto* otherNative = nativeOf(other);
  return otherNative && (native == otherNative || native->equals(*otherNative));
}

String* Object::description() const {
  return impl(this) ? smelt::metal::autoreleasedString(smelt::metal::describe(this)) : nullptr;
}
String* Object::debugDescription() const { return description(); }

}  // namespace NS
