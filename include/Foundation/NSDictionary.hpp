#pragma once

#include "NSArray.hpp"

namespace NS {

/// An immutable map that retains its keys and values. Keys are compared with isEqual.
class Dictionary : public Copying<Dictionary> {
 public:
  static Dictionary* dictionary();
  static Dictionary* dictionary(const Object* object, const Object* key);
  static Dictionary* dictionary(const Object* const* objects, const Object* const* keys, UInteger count);

  static Dictionary* alloc();
  Dictionary* init();
  Dictionary* init(const Object* const* objects, const Object* const* keys, UInteger count);

  UInteger count() const;
  template <class Value = Object>
  Value* object(const Object* key) const {
    return static_cast<Value*>(find(key));
  }
  template <class Key = Object>
  Enumerator<Key>* keyEnumerator() const {
    return static_cast<Enumerator<Key>*>(enumerateKeys());
  }

 private:
  void* find(const Object* key) const;
  void* enumerateKeys() const;
};

}  // namespace NS
