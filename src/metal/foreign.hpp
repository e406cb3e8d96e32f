// Objects that Objective-C made may stand in pools, arrays and dictionaries beside Smelt's own. The Objective-C runtime
// lies above this folder, and says here how to treat them.
#pragma once

#include <string>

namespace smelt::metal {

class Object;

struct ForeignObjects {
  /// The third word of every Objective-C class, where a C++ object's vtable has a function.
  const void* classMark = nullptr;

  void (*retain)(const void* object);
  void (*release)(const void* object);
  size_t (*retainCount)(const void* object);
  void* (*copy)(const void* object);
  size_t (*hash)(const void* object);
  bool (*equals)(const void* object, const void* other);
  std::string (*describe)(const void* object);
  /// The string that a literal such as @"text" stands for. Null for any other object.
  Object* (*stringOfLiteral)(const void* object);
  /// One of Smelt's own objects, which is watched, has lost its last reference.
  void (*forget)(Object* object);
};

inline constinit ForeignObjects foreign{};

inline bool isForeign(const void* object) {
  return (*static_cast<const void* const* const*>(object))[2] == foreign.classMark;
}

}  // namespace smelt::metal
