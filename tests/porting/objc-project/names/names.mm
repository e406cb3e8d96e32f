#import <Metal/Metal.h>

#include <Metal/Metal.hpp>

extern "C" id<MTLFunction> firstFunction(id<MTLLibrary> library) {
  auto* same = (__bridge MTL::Library*)library;
  return (__bridge_transfer id)same->newFunction(same->functionNames()->object<NS::String>(0));
}
