#pragma once

#include "NSObject.hpp"

namespace NS {

/// Owns one reference. TransferPtr and RetainPtr make one from a raw pointer.
template <class Class>
class SharedPtr {
  template <class Other>
  using IfDerived = std::enable_if_t<std::is_convertible_v<Other*, Class*>>;

 public:
  SharedPtr() = default;
  SharedPtr(std::nullptr_t) noexcept {}
  SharedPtr(const SharedPtr& other) noexcept : object_(other.object_) { detail::retain(object_); }
  SharedPtr(SharedPtr&& other) noexcept : object_(other.object_) { other.detach(); }
  template <class Other, class = IfDerived<Other>>
  SharedPtr(SharedPtr<Other> other) noexcept : object_(other.get()) {
    other.detach();
  }
  ~SharedPtr() { detail::release(object_); }

  SharedPtr& operator=(SharedPtr other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  Class* get() const { return object_; }
  Class* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

  void reset() { *this = nullptr; }
  /// Forgets the object without releasing it.
  void detach() { object_ = nullptr; }

 private:
  template <class Other>
  friend SharedPtr<Other> TransferPtr(Other* object);

  Class* object_ = nullptr;
};

/// Takes over a reference that the caller owns.
template <class Class>
SharedPtr<Class> TransferPtr(Class* object) {
  SharedPtr<Class> owner;
  owner.object_ = object;
  return owner;
}

/// Adds a reference.
template <class Class>
SharedPtr<Class> RetainPtr(Class* object) {
  detail::retain(object);
  return TransferPtr(object);
}

template <class Left, class Right>
bool operator==(const SharedPtr<Left>& left, const SharedPtr<Right>& right) {
  return left.get() == right.get();
}

template <class Left, class Right>
bool operator!=(const SharedPtr<Left>& left, const SharedPtr<Right>& right) {
  return left.get() != right.get();
}

}  // namespace NS
