// Every class here is an opaque handle to an object inside libsmelt. A call on a null handle does nothing and
// returns zero.
#pragma once

#include "NSTypes.hpp"

namespace NS {

class Object;
class String;

namespace detail {
void retain(const void* object);
void release(const void* object);
void autorelease(const void* object);
UInteger retainCount(const void* object);
void* copy(const void* object);

struct Handle {};
}  // namespace detail

/// The caller owns what alloc, new..., copy, Copy... and Create... return, and what it retains.
template <class Class, class Base = Object>
class Referencing : public Base {
 public:
  Class* retain() {
    detail::retain(this);
    return reinterpret_cast<Class*>(this);
  }
  void release() { detail::release(this); }
  /// Gives one reference to this thread's innermost pool. Without one, it goes when the thread ends.
  Class* autorelease() {
    detail::autorelease(this);
    return reinterpret_cast<Class*>(this);
  }
  UInteger retainCount() const { return detail::retainCount(this); }
};

template <class Class, class Base = Object>
class Copying : public Referencing<Class, Base> {
 public:
  Class* copy() const { return static_cast<Class*>(detail::copy(this)); }
};

class Object : public Referencing<Object, detail::Handle> {
 public:
  Object() = delete;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() = delete;

  UInteger hash() const;
  bool isEqual(const Object* other) const;
  String* description() const;
  String* debugDescription() const;
};

}  // namespace NS
