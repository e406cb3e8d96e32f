#include "objc/foundation/collection.hpp"

using namespace smelt::objc;
namespace metal = smelt::metal;

namespace {

metal::Table& tableOf(NSSet* set) { return native<metal::Table>(set); }

void add(NSSet* set, const metal::Ref<NS::Object>& member) {
  if (!tableOf(set).find(member.get())) tableOf(set).set(member, member);
}

void addAll(NSSet* set, SEL selector, id collection, Class kind) {
  for (const auto& member : elementsOf(set, selector, collection, kind)) add(set, member);
}

NSUInteger countShared(NSSet* set, NSSet* other) {
  NSUInteger count = 0;
  for (id member in set) count += [other containsObject:member];
  return count;
}

}  // namespace

@implementation NSSet
SMELT_ALLOCATES(NSSet, new metal::SetObject)
SMELT_COPIES
SMELT_COLLECTION

- (id)mutableCopyWithZone:(NSZone*)zone {
  return [[NSMutableSet alloc] initWithSet:self];
}

+ (instancetype)set {
  return [[self new] autorelease];
}

+ (instancetype)setWithArray:(NSArray*)array {
  return [[[self alloc] autorelease] initWithArray:array];
}

+ (instancetype)setWithSet:(NSSet*)set {
  return [[[self alloc] autorelease] initWithSet:set];
}

+ (instancetype)setWithObject:(id)object {
  return [self setWithObjects:&object count:1];
}

+ (instancetype)setWithObjects:(id)first, ... {
  SMELT_VARIADIC(rest, first);
  const std::vector<id> objects = listedObjects(first, rest);
  return [self setWithObjects:objects.data() count:objects.size()];
}

+ (instancetype)setWithObjects:(const id[])objects count:(NSUInteger)count {
  return [[[self alloc] autorelease] initWithObjects:objects count:count];
}

- (instancetype)initWithArray:(NSArray*)array {
  addAll(self, _cmd, array, [NSArray class]);
  return self;
}

- (instancetype)initWithSet:(NSSet*)set {
  addAll(self, _cmd, set, [NSSet class]);
  return self;
}

- (instancetype)initWithObjects:(const id[])objects count:(NSUInteger)count {
  for (id object : std::span(objects, count)) add(self, hold(given(self, _cmd, object)));
  return self;
}

- (NSArray*)allObjects {
  return make<metal::ArrayObject>(tableOf(self).all());
}

- (id)anyObject {
  return self.count == 0 ? nil : toObjc(tableOf(self).at(0));
}

- (id)member:(id)object {
  return toObjc(tableOf(self).find(toCpp(object)));
}

- (BOOL)containsObject:(id)object {
  return [self member:object] != nil;
}

- (BOOL)intersectsSet:(NSSet*)other {
  return countShared(self, other) != 0;
}

- (BOOL)isSubsetOfSet:(NSSet*)other {
  return countShared(self, other) == self.count;
}

- (BOOL)isEqualToSet:(NSSet*)other {
  return [self isEqual:other];
}

- (NSSet*)setByAddingObject:(id)object {
  return [NSSet setWithArray:[self.allObjects arrayByAddingObject:object]];
}

- (NSEnumerator*)objectEnumerator {
  return [self.allObjects objectEnumerator];
}

- (void)enumerateObjectsUsingBlock:(void (^)(id, BOOL*))block {
  BOOL stops = NO;
  for (id member in self.allObjects) {
    if (!stops) block(member, &stops);
  }
}
@end

@implementation NSMutableSet
SMELT_ALLOCATES(NSMutableSet, new metal::MutableSetObject)

+ (instancetype)setWithCapacity:(NSUInteger)capacity {
  return [self set];
}

- (instancetype)initWithCapacity:(NSUInteger)capacity {
  return self;
}

- (void)addObject:(id)object {
  add(self, hold(given(self, _cmd, object)));
}

- (void)addObjectsFromArray:(NSArray*)array {
  addAll(self, _cmd, array, [NSArray class]);
}

- (void)removeObject:(id)object {
  tableOf(self).remove(toCpp(given(self, _cmd, object)));
}

- (void)removeAllObjects {
  tableOf(self).assign({});
}

- (void)unionSet:(NSSet*)other {
  addAll(self, _cmd, other, [NSSet class]);
}

- (void)minusSet:(NSSet*)other {
  for (const auto& member : elementsOf(self, _cmd, other, [NSSet class])) tableOf(self).remove(member.get());
}

- (void)intersectSet:(NSSet*)other {
  for (const auto& member : tableOf(self).all())
    if (![other containsObject:toObjc(member.get())]) tableOf(self).remove(member.get());
}
@end
