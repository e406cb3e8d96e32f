#include "objc/runtime/arc.hpp"

#include <Block.h>

#include "metal/foundation/autorelease_pool.hpp"
#include "objc/runtime/messages.hpp"
#include "objc/runtime/objects.hpp"

using namespace smelt::objc;

namespace {

/// A result that ARC autoreleased, and the place that it was returned to.
struct Returned {
  id object = nullptr;
  uintptr_t address = 0;
};
thread_local Returned lastReturned;

id autoreleaseResult(id object, const void* returnAddress) {
  if (object && countOf(object)) lastReturned = {object, reinterpret_cast<uintptr_t>(returnAddress)};
  return objc_autorelease(object);
}

/// Takes a result out of the pool again if the caller claims it at once, so that it lives no longer than on a Mac.
/// That is so when only a move and the claiming call lie between the two return addresses.
bool claimResult(id object, const void* returnAddress) {
  constexpr uintptr_t kLongestMoveAndCall = 9;
  const Returned returned = std::exchange(lastReturned, {});
  return object && object == returned.object &&
         reinterpret_cast<uintptr_t>(returnAddress) - returned.address <= kLongestMoveAndCall &&
         smelt::metal::takeBackAutoreleased(object);
}

}  // namespace

extern "C" {

id objc_retain(id object) {
  if (!object || !isNative(object)) return send(object, SMELT_SELECTOR("retain"));
  nativeAt(object).retain();
  return object;
}

void objc_release(id object) {
  if (!object || !isNative(object)) return send<void>(object, SMELT_SELECTOR("release"));
  nativeAt(object).release();
}

id objc_autorelease(id object) { return send(object, SMELT_SELECTOR("autorelease")); }
id objc_retainAutorelease(id object) { return objc_autorelease(objc_retain(object)); }
id objc_retainBlock(id block) { return static_cast<id>(_Block_copy(block)); }

void objc_storeStrong(id* location, id object) { objc_release(std::exchange(*location, objc_retain(object))); }

id objc_autoreleaseReturnValue(id object) { return autoreleaseResult(object, __builtin_return_address(0)); }

id objc_retainAutoreleaseReturnValue(id object) {
  return autoreleaseResult(objc_retain(object), __builtin_return_address(0));
}

id objc_retainAutoreleasedReturnValue(id object) {
  return claimResult(object, __builtin_return_address(0)) ? object : objc_retain(object);
}

id objc_unsafeClaimAutoreleasedReturnValue(id object) {
  if (claimResult(object, __builtin_return_address(0))) objc_release(object);
  return object;
}

void* objc_autoreleasePoolPush() { return NS::AutoreleasePool::alloc()->init(); }
void objc_autoreleasePoolPop(void* pool) { static_cast<NS::AutoreleasePool*>(pool)->drain(); }

// Clang calls these in place of the commonest messages.
id objc_alloc(Class cls) { return send(cls, SMELT_SELECTOR("alloc")); }
id objc_allocWithZone(Class cls) { return send(cls, SMELT_SELECTOR("allocWithZone:"), nullptr); }
id objc_alloc_init(Class cls) { return send(objc_alloc(cls), SMELT_SELECTOR("init")); }
id objc_opt_new(Class cls) { return send(cls, SMELT_SELECTOR("new")); }
id objc_opt_self(id object) { return send(object, SMELT_SELECTOR("self")); }
Class objc_opt_class(id object) { return send<Class>(object, SMELT_SELECTOR("class")); }
BOOL objc_opt_isKindOfClass(id object, Class cls) { return send<BOOL>(object, SMELT_SELECTOR("isKindOfClass:"), cls); }

BOOL objc_opt_respondsToSelector(id object, SEL name) {
  return send<BOOL>(object, SMELT_SELECTOR("respondsToSelector:"), name);
}
}
