#pragma once

#include <utility>

#include "Foundation/Foundation.hpp"

namespace smelt::metal {

// These take any object, or null. See ReferenceCount.
void claim(const void* object);
void unclaim(const void* object);
void retainClaimed(const void* object);
void releaseClaimed(const void* object);

/// As NS::SharedPtr, for Smelt's own use: no mistake of the program's can release its reference.
template <class Handle>
class Ref {
 public:
  Ref() = default;
  Ref(std::nullptr_t) noexcept {}
  /// Adds a reference.
  explicit Ref(Handle& object) noexcept : object_(&object) { retainClaimed(object_); }
  Ref(const Ref& other) noexcept : object_(other.object_) { retainClaimed(object_); }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class Other>
    requires std::is_convertible_v<Other*, Handle*>
  Ref(Ref<Other> other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class Other>
    requires std::is_convertible_v<Other*, Handle*>
  Ref(NS::SharedPtr<Other> other) noexcept : object_(other.get()) {
    other.detach();
    claim(object_);
  }
  ~Ref() {
    if (object_) releaseClaimed(object_);
  }

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  Handle* get() const { return object_; }
  Handle* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

  /// Gives the reference to the caller.
  Handle* transfer() {
    unclaim(object_);
    return std::exchange(object_, nullptr);
  }

 private:
  template <class Other>
  friend class Ref;

  Handle* object_ = nullptr;
};

}  // namespace smelt::metal
