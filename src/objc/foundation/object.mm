// The root class, and the classes that the runtime's own objects have.
#include <objc/message.h>

#include "objc/foundation/bridge.hpp"
#include "objc/runtime/messages.hpp"

using namespace smelt::objc;

// A class is an object too, and gets each method here that the metaclass does not replace.
@implementation NSObject

+ (void)load {
}

+ (void)initialize {
}

+ (instancetype)new {
  return [[self alloc] init];
}

+ (instancetype)alloc {
  return [self allocWithZone:nullptr];
}

+ (instancetype)allocWithZone:(NSZone*)zone {
  return class_createInstance(self, 0);
}

- (instancetype)init {
  return self;
}

- (void)dealloc {
  object_dispose(self);
}

- (instancetype)retain {
  if (auto* count = countOf(self)) count->retain();
  return self;
}

- (oneway void)release {
  if (isNative(self)) return nativeAt(self).release();
  if (auto* count = countOf(self); count && count->release()) [self dealloc];
}

- (instancetype)autorelease {
  if (countOf(self)) NS::detail::autorelease(self);
  return self;
}

- (NSUInteger)retainCount {
  const auto* count = countOf(self);
  return count ? count->value() : NSUIntegerMax;
}

- (NSZone*)zone {
  return nullptr;
}

+ (id)copyWithZone:(NSZone*)zone {
  return self;
}

- (id)copy {
  return [static_cast<id>(self) copyWithZone:nullptr];
}

- (id)mutableCopy {
  return [static_cast<id>(self) mutableCopyWithZone:nullptr];
}

- (instancetype)self {
  return self;
}

- (NSUInteger)hash {
  return isNative(self) ? toCpp(self)->hash() : reinterpret_cast<NSUInteger>(self);
}

- (BOOL)isEqual:(id)object {
  return self == object || (isNative(self) && toCpp(self)->isEqual(toCpp(object)));
}

+ (NSString*)description {
  return NSStringFromClass(self);
}

- (NSString*)description {
  return toString(isNative(self) ? nativeAt(self).describe()
                                 : fmt::format("<{}: {}>", object_getClassName(self), static_cast<void*>(self)));
}

- (NSString*)debugDescription {
  return self.description;
}

+ (Class)class {
  return self;
}

- (Class)class {
  return object_getClass(self);
}

- (Class)superclass {
  return class_getSuperclass([self class]);
}

+ (Class)superclass {
  return class_getSuperclass(self);
}

- (BOOL)isProxy {
  return NO;
}

+ (BOOL)isSubclassOfClass:(Class)cls {
  Class each = self;
  while (each && each != cls) each = class_getSuperclass(each);
  return each != Nil;
}

- (BOOL)isKindOfClass:(Class)cls {
  Class each = object_getClass(self);
  while (each && each != cls) each = class_getSuperclass(each);
  return each != Nil;
}

- (BOOL)isMemberOfClass:(Class)cls {
  return object_getClass(self) == cls;
}

+ (BOOL)conformsToProtocol:(Protocol*)protocol {
  Class each = self;
  while (each && !class_conformsToProtocol(each, protocol)) each = class_getSuperclass(each);
  return each != Nil;
}

- (BOOL)conformsToProtocol:(Protocol*)protocol {
  return [[self class] conformsToProtocol:protocol];
}

- (BOOL)respondsToSelector:(SEL)selector {
  return class_respondsToSelector(object_getClass(self), selector);
}

+ (BOOL)instancesRespondToSelector:(SEL)selector {
  return class_respondsToSelector(self, selector);
}

- (IMP)methodForSelector:(SEL)selector {
  return class_getMethodImplementation(object_getClass(self), selector);
}

+ (IMP)instanceMethodForSelector:(SEL)selector {
  return class_getMethodImplementation(self, selector);
}

// Apple's metal-cpp asks this of a selector that has no method, to learn whether the object forwards it.
- (id)methodSignatureForSelector:(SEL)selector {
  if ([self respondsToSelector:selector]) raise(NSGenericException, self, _cmd, "NSMethodSignature is not supported");
  return nil;
}

- (id)performSelector:(SEL)selector {
  return send(self, selector);
}

- (id)performSelector:(SEL)selector withObject:(id)object {
  return send(self, selector, object);
}

- (id)performSelector:(SEL)selector withObject:(id)first withObject:(id)second {
  return send(self, selector, first, second);
}

+ (BOOL)resolveClassMethod:(SEL)selector {
  return NO;
}

+ (BOOL)resolveInstanceMethod:(SEL)selector {
  return NO;
}

- (id)forwardingTargetForSelector:(SEL)selector {
  return nil;
}

- (void)doesNotRecognizeSelector:(SEL)selector {
  const bool forwards = [self respondsToSelector:sel_registerName("forwardInvocation:")];
  raise(NSInvalidArgumentException, self, selector,
        forwards         ? "unrecognized selector, and forwardInvocation: is not supported"
        : isNative(self) ? "unrecognized selector; Smelt does not implement it"
                         : "unrecognized selector");
}

@end

@interface Protocol : NSObject
@end

@implementation Protocol
SMELT_NOT_ALLOCATED
@end

@interface NSBlock : NSObject
@end

@implementation NSBlock
SMELT_NOT_ALLOCATED

- (id)copyWithZone:(NSZone*)zone {
  return static_cast<id>(_Block_copy(self));
}
@end

@interface __NSStackBlock__ : NSBlock
@end
@implementation __NSStackBlock__
@end

@interface __NSGlobalBlock__ : NSBlock
@end
@implementation __NSGlobalBlock__
@end

@interface __NSMallocBlock__ : NSBlock
@end
@implementation __NSMallocBlock__
- (oneway void)release {
  _Block_release(self);
}
@end

asm(R"(.irp kind, Stack, Global, Malloc
.globl _NSConcrete\kind\()Block
.set _NSConcrete\kind\()Block, "OBJC_CLASS_$___NS\kind\()Block__"
.endr)");

#define SMELT_DISPATCH_CLASS(name, Base) \
  @interface name : Base <name>          \
  @end                                   \
  @implementation name                   \
  SMELT_NOT_ALLOCATED                    \
  @end
SMELT_DISPATCH_CLASS(OS_dispatch_object, NSObject)
SMELT_DISPATCH_CLASS(OS_dispatch_queue, OS_dispatch_object)
SMELT_DISPATCH_CLASS(OS_dispatch_group, OS_dispatch_object)
SMELT_DISPATCH_CLASS(OS_dispatch_semaphore, OS_dispatch_object)

@implementation NSAutoreleasePool
SMELT_ALLOCATES(NSAutoreleasePool, NS::AutoreleasePool::alloc())

- (instancetype)init {
  return toObjc(toCpp<NS::AutoreleasePool>(self)->init());
}

- (void)addObject:(id)object {
  toCpp<NS::AutoreleasePool>(self)->addObject(toCpp(object));
}

- (void)drain {
  toCpp<NS::AutoreleasePool>(self)->drain();
}
@end

@implementation NSNull
+ (NSNull*)null {
  static NSNull* const null = [super allocWithZone:nullptr];
  return null;
}

+ (instancetype)allocWithZone:(NSZone*)zone {
  return [[self null] retain];
}

- (id)copyWithZone:(NSZone*)zone {
  return [self retain];
}

- (NSString*)description {
  return @"<null>";
}
@end

NSString* NSStringFromClass(Class cls) { return cls ? toString(class_getName(cls)) : nil; }
NSString* NSStringFromProtocol(Protocol* protocol) { return protocol ? toString(protocol_getName(protocol)) : nil; }
NSString* NSStringFromSelector(SEL selector) { return selector ? toString(sel_getName(selector)) : nil; }
NSString* NSStringFromRange(NSRange range) { return toString(fmt::format("{{{}, {}}}", range.location, range.length)); }
Class NSClassFromString(NSString* name) { return objc_lookUpClass(name.UTF8String); }
Protocol* NSProtocolFromString(NSString* name) { return objc_getProtocol(name.UTF8String); }
SEL NSSelectorFromString(NSString* name) { return sel_registerName(name.UTF8String); }
