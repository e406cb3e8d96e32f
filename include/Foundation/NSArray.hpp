#pragma once

#include "NSObject.hpp"

namespace NS {

namespace detail {
void* nextObject(const void* enumerator);
}

template <class Element>
class Enumerator : public Referencing<Enumerator<Element>> {
 public:
  /// Null after the last one.
  Element* nextObject() { return static_cast<Element*>(detail::nextObject(this)); }
};

/// An immutable list that retains its elements.
class Array : public Copying<Array> {
 public:
  static Array* array();
  static Array* array(const Object* object);
  static Array* array(const Object* const* objects, UInteger count);

  static Array* alloc();
  Array* init();
  Array* init(const Object* const* objects, UInteger count);

  UInteger count() const;
  template <class Element = Object>
  Element* object(UInteger index) const {
    return static_cast<Element*>(element(index));
  }
  Enumerator<Object>* objectEnumerator() const;

 private:
  void* element(UInteger index) const;
};

}  // namespace NS
