#pragma once

#include "NSObject.hpp"

namespace NS {

/// Pools belong to a thread and nest. Draining or releasing one ends it, with any pools inside it.
class AutoreleasePool : public Object {
 public:
  static AutoreleasePool* alloc();
  AutoreleasePool* init();

  void addObject(Object* object);
  void drain();
};

}  // namespace NS
