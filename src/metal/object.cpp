#include "metal/object.hpp"

#include <mutex>

#include "sanitizer/host/mistakes.hpp"

namespace smelt::metal {
namespace {

std::mutex labelMutex;

Object* objectAt(const void* address) { return static_cast<Object*>(const_cast<void*>(address)); }

/// Null if only Objective-C knows the object.
Object* nativeOf(const void* object) { return isForeign(object) ? foreign.stringOfLiteral(object) : objectAt(object); }

/// Only the references to Smelt's own objects are claimed.
bool hasClaims(const void* object) { return object && !isForeign(object) && !isFreed(object); }

}  // namespace

void Object::retain() { isFreed(this) ? reportFreed(this, "retain") : references.retain(); }

void Object::release() {
  if (isFreed(this)) return reportFreed(this, "release");
  if (!references.hasUnclaimed()) return reportOverRelease(*this, "release");
  if (references.release()) destroy(*this);
}

void claim(const void* object) {
  if (hasClaims(object)) objectAt(object)->references.claim();
}

void unclaim(const void* object) {
  if (hasClaims(object)) objectAt(object)->references.unclaim();
}

void retainClaimed(const void* object) {
  hasClaims(object) ? objectAt(object)->references.retainClaimed() : NS::detail::retain(object);
}

void releaseClaimed(const void* object) {
  if (!hasClaims(object)) return NS::detail::release(object);
  if (objectAt(object)->references.releaseClaimed()) destroy(*objectAt(object));
}

void reportFailure(std::string_view call, const Error& failure) {
  const std::string_view text = failure.what();
  const Error named(failure.kind(),
                    fmt::format("{}:{}{}", call, text.find('\n') == std::string_view::npos ? ' ' : '\n', text));
  printMessage("error", named.what());
  // A program may well try a source, a file or a size, and go on without it.
  if (failure.kind() == ErrorKind::misuse) check::fileFailure(named);
}

void reportMisuse(const std::string& message) {
  printMessage("error", message);
  check::fileFailure({ErrorKind::misuse, message});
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
  if (!unlessFreed(object)) return "(null)";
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
  if (!smelt::metal::unlessFreed(object)) return 0;
  return isForeign(object) ? foreign.retainCount(object) : objectAt(object)->references.value();
}

void* detail::copy(const void* object) {
  if (!smelt::metal::unlessFreed(object)) return nullptr;
  return isForeign(object) ? foreign.copy(object) : objectAt(object)->copy();
}

UInteger Object::hash() const {
  if (!impl(this)) return 0;
  const auto* native = nativeOf(this);
  return native ? native->hash() : foreign.hash(this);
}

bool Object::isEqual(const Object* other) const {
  if (!impl(this) || !impl(other)) return false;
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
