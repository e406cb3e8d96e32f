// The methods of Metal's classes. Each only passes its arguments to the C++ API.
#import <Metal/Metal.h>

#include <bit>

#include "Metal/Metal.hpp"
#include "objc/foundation/bridge.hpp"

using smelt::objc::toCpp;  // NOLINT(misc-unused-using-decls): the generated methods use it
using smelt::objc::toObjc;

namespace {

template <class Result, class Value>
Result resultAs(Value value) {
  if constexpr (std::is_convertible_v<Result, id>) {
    return toObjc(value);
  } else if constexpr (std::is_class_v<Result>) {
    return std::bit_cast<Result>(value);
  } else {
    return static_cast<Result>(value);
  }
}

/// Converts to whichever handler the C++ method takes.
template <class... Parameters>
struct BlockArgument {
  template <class... Arguments>
    requires(sizeof...(Arguments) == sizeof...(Parameters))
  operator NS::detail::Handler<Arguments...>() const {
    if (!block) return nullptr;
    return [kept = NS::detail::keep(block)](Arguments... arguments) { kept(resultAs<Parameters>(arguments)...); };
  }

  void (^block)(Parameters...);
};

template <class... Parameters>
BlockArgument<Parameters...> handlerOf(void (^block)(Parameters...)) {
  return {block};
}

}  // namespace

#include "metal_methods.inc"

id<MTLDevice> MTLCreateSystemDefaultDevice() { return toObjc(MTL::CreateSystemDefaultDevice()); }
NSArray<id<MTLDevice>>* MTLCopyAllDevices() { return toObjc(MTL::CopyAllDevices()); }

// Devices never come or go, so the observer is only a token.
NSArray<id<MTLDevice>>* MTLCopyAllDevicesWithObserver(id<NSObject>* observer, MTLDeviceNotificationHandler) {
  if (observer) *observer = [NSObject new];
  return MTLCopyAllDevices();
}

void MTLRemoveDeviceObserver(id<NSObject>) {}
