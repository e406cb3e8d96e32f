// Descriptors that hold other descriptors.
#pragma once

#include "metal/object.hpp"

/// Defines the two methods of a DescriptorArray's handle.
#define SMELT_DESCRIPTOR_ARRAY(Array, Element)                                                                \
  Element* Array::object(NS::UInteger index) { return impl(this) ? handle(impl(this)->at(index)) : nullptr; } \
  void Array::setObject(const Element* element, NS::UInteger index) {                                         \
    if (impl(this)) impl(this)->set(index, impl(element));                                                    \
  }

namespace smelt::metal {

/// An object that is copied with its owner, and that the program may retain for longer.
template <class Impl>
class Part {
 public:
  Part() : object_(makeObject<Impl>()) {}
  explicit Part(const Impl& value) : object_(makeObject<Impl>(value)) {}
  Part(const Part& other) : Part(*other.get()) {}
  Part& operator=(Part other) {
    object_ = std::move(other.object_);
    return *this;
  }

  Impl* get() const { return static_cast<Impl*>(impl(object_.get())); }
  Impl* operator->() const { return get(); }

 private:
  Ref<NS::Object> object_;
};

template <class Element, size_t kCount>
struct DescriptorArray : Object {
  /// Null, with a message, if there is no such element.
  Element* at(size_t index) const {
    if (index < kCount) return elements[index].get();
    reportMisuse(fmt::format("{}: index {}, but there are {}", className(), index, kCount));
    return nullptr;
  }

  /// Null gives the element its defaults.
  void set(size_t index, const Element* value) {
    if (at(index)) elements[index] = value ? Part<Element>(*value) : Part<Element>();
  }

  std::array<Part<Element>, kCount> elements;
};

}  // namespace smelt::metal
