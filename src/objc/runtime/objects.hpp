// There are three kinds of object. Smelt's own are C++ objects, which hold their count. Those that Objective-C
// allocates have it just before them, since Clang takes NSObject to be one word. Classes, literals and blocks that
// were not copied have none.
#pragma once

#include <objc/runtime.h>

#include "metal/object.hpp"

namespace smelt::objc {

inline bool isNative(id object) { return !metal::isForeign(object); }
inline metal::Object& nativeAt(id object) { return *reinterpret_cast<metal::Object*>(object); }

/// Null for an object that has none.
metal::ReferenceCount* countOf(id object);

/// Zeros, with a count of one before them.
void* allocateCounted(size_t size);
metal::ReferenceCount& countBefore(const void* memory);
void freeCounted(void* memory);

/// Lets the C++ API hold any object. The first image does this.
void adoptSmeltObjects();

// For an object that is watched, as it ends.
void clearWeakReferences(id object);
void releaseAssociations(id object);

}  // namespace smelt::objc
