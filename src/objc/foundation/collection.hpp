// What arrays, dictionaries and sets share.
#pragma once

#include "metal/foundation/collections.hpp"
#include "objc/foundation/bridge.hpp"

/// In an @implementation of a metal::Collection.
#define SMELT_COLLECTION                                                                                 \
  -(NSUInteger)count {                                                                                   \
    return smelt::objc::native<smelt::metal::Collection>(self).count();                                  \
  }                                                                                                      \
  -(NSUInteger)countByEnumeratingWithState : (NSFastEnumerationState*)state objects : (id[])buffer count \
      : (NSUInteger)room {                                                                               \
    return smelt::objc::enumerateSome(self, *state, {buffer, room});                                     \
  }

namespace smelt::objc {

template <class Impl>
id makeImmortal() {
  auto* object = new Impl;
  object->makeImmortal();
  return toObjc(object);
}

NSUInteger enumerateSome(id collection, NSFastEnumerationState& state, std::span<id> buffer);

/// Up to the nil that ends them.
std::vector<id> listedObjects(id first, va_list rest);

/// Of a collection that is an argument, and may be nil.
metal::Elements elementsOf(id receiver, SEL selector, id collection, Class kind);

}  // namespace smelt::objc
