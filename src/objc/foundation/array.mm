#include <list>

#include "objc/foundation/collection.hpp"
#include "objc/runtime/messages.hpp"

using namespace smelt::objc;
namespace metal = smelt::metal;
using metal::ArrayObject;
using metal::Elements;
using metal::EnumeratorObject;

namespace smelt::objc {

NSUInteger enumerateSome(id collection, NSFastEnumerationState& state, std::span<id> buffer) {
  auto& source = native<metal::Collection>(collection);
  // A change during the last batch would otherwise go unseen.
  if (state.state != 0 && state.extra[0] != source.changes) objc_enumerationMutation(collection);
  size_t count = 0;
  while (count < buffer.size() && state.state < source.count()) buffer[count++] = toObjc(source.at(state.state++));
  state.itemsPtr = buffer.data();
  state.mutationsPtr = &source.changes;
  state.extra[0] = source.changes;
  return count;
}

std::vector<id> listedObjects(id first, va_list rest) {
  std::vector<id> objects;
  for (id object = first; object; object = va_arg(rest, id)) objects.push_back(object);
  return objects;
}

Elements elementsOf(id receiver, SEL selector, id collection, Class kind) {
  if (!collection) return {};
  checkKind(receiver, selector, collection, kind);
  return native<metal::Collection>(collection).all();
}

}  // namespace smelt::objc

namespace {

const Elements& read(NSArray* array) { return native<ArrayObject>(array).elements; }

Elements& change(NSArray* array) {
  ++native<ArrayObject>(array).changes;
  return native<ArrayObject>(array).elements;
}

Elements::iterator at(Elements& elements, NSUInteger index) { return elements.begin() + static_cast<ptrdiff_t>(index); }

template <class Test>
NSUInteger indexWhere(NSArray* array, const Test& test) {
  NSUInteger index = 0;
  for (id element in array) {
    if (test(element, index)) return index;
    ++index;
  }
  return NSNotFound;
}

/// The removed elements are released once the array is whole again, since their ends may use it.
template <class Test>
void removeWhere(NSArray* array, const Test& test) {
  const Elements before = read(array);
  std::erase_if(change(array), [&](const auto& element) { return test(toObjc(element.get())); });
}

/// A list's sort stays within its elements, however the comparator answers.
Elements sorted(NSArray* array, NSComparator comparator) {
  std::list list(read(array).begin(), read(array).end());
  list.sort([&](const auto& left, const auto& right) {
    return comparator(toObjc(right.get()), toObjc(left.get())) > NSOrderedSame;
  });
  return {list.begin(), list.end()};
}

NSComparator comparatorOf(SEL selector) {
  return [[^(id left, id right) {
    return send<NSComparisonResult>(left, selector, right);
  } copy] autorelease];
}

}  // namespace

/// What Clang makes of @[].
id __NSArray0__ = makeImmortal<ArrayObject>();

@implementation NSEnumerator
+ (instancetype)allocWithZone:(NSZone*)zone {
  if (self == [NSEnumerator class]) refuseAlloc(self);
  return [super allocWithZone:zone];
}

// A program's subclass replaces this, and the others are made of it.
- (id)nextObject {
  if (!isNative(self)) [self doesNotRecognizeSelector:_cmd];
  return toObjc(native<EnumeratorObject>(self).next());
}

- (NSArray*)allObjects {
  NSMutableArray* rest = [NSMutableArray array];
  while (id object = [self nextObject]) [rest addObject:object];
  return rest;
}

- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState*)state objects:(id[])buffer count:(NSUInteger)room {
  state->itemsPtr = buffer;
  state->mutationsPtr = state->extra;
  buffer[0] = [self nextObject];
  return buffer[0] != nil;
}
@end

@implementation NSArray
SMELT_ALLOCATES(NSArray, new ArrayObject)
SMELT_COPIES
SMELT_COLLECTION

- (id)mutableCopyWithZone:(NSZone*)zone {
  return [[NSMutableArray alloc] initWithArray:self];
}

+ (instancetype)array {
  return [[self new] autorelease];
}

+ (instancetype)arrayWithArray:(NSArray*)array {
  return [[[self alloc] autorelease] initWithArray:array];
}

+ (instancetype)arrayWithObject:(id)object {
  return [self arrayWithObjects:&object count:1];
}

+ (instancetype)arrayWithObjects:(id)first, ... {
  SMELT_VARIADIC(rest, first);
  const std::vector<id> objects = listedObjects(first, rest);
  return [self arrayWithObjects:objects.data() count:objects.size()];
}

+ (instancetype)arrayWithObjects:(const id[])objects count:(NSUInteger)count {
  return [[[self alloc] autorelease] initWithObjects:objects count:count];
}

- (instancetype)initWithArray:(NSArray*)array {
  change(self) = elementsOf(self, _cmd, array, [NSArray class]);
  return self;
}

- (instancetype)initWithObjects:(id)first, ... {
  SMELT_VARIADIC(rest, first);
  const std::vector<id> objects = listedObjects(first, rest);
  return [self initWithObjects:objects.data() count:objects.size()];
}

- (instancetype)initWithObjects:(const id[])objects count:(NSUInteger)count {
  for (id object : std::span(objects, count)) change(self).push_back(hold(given(self, _cmd, object)));
  return self;
}

- (id)firstObject {
  return self.count == 0 ? nil : self[0];
}

- (id)lastObject {
  return self.count == 0 ? nil : self[self.count - 1];
}

- (id)objectAtIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, read(self).size());
  return toObjc(read(self)[index].get());
}

- (id)objectAtIndexedSubscript:(NSUInteger)index {
  return [self objectAtIndex:index];
}

- (void)getObjects:(id[])objects range:(NSRange)range {
  checkRange(self, _cmd, range, self.count);
  for (NSUInteger index = 0; index < range.length; ++index) objects[index] = self[range.location + index];
}

- (BOOL)containsObject:(id)object {
  return [self indexOfObject:object] != NSNotFound;
}

- (NSUInteger)indexOfObject:(id)object {
  return indexWhere(self, [&](id element, NSUInteger) { return element == object || [object isEqual:element]; });
}

- (NSUInteger)indexOfObjectIdenticalTo:(id)object {
  return indexWhere(self, [&](id element, NSUInteger) { return element == object; });
}

- (NSUInteger)indexOfObjectPassingTest:(BOOL (^)(id, NSUInteger, BOOL*))test {
  BOOL stops = NO;
  BOOL passes = NO;
  const NSUInteger last = indexWhere(self, [&](id element, NSUInteger index) {
    passes = test(element, index, &stops);
    return passes || stops;
  });
  return passes ? last : NSNotFound;
}

- (BOOL)isEqualToArray:(NSArray*)other {
  return [self isEqual:other];
}

- (NSEnumerator*)objectEnumerator {
  return make<EnumeratorObject>(read(self));
}

- (NSEnumerator*)reverseObjectEnumerator {
  return make<EnumeratorObject>(Elements(read(self).rbegin(), read(self).rend()));
}

- (void)enumerateObjectsUsingBlock:(void (^)(id, NSUInteger, BOOL*))block {
  BOOL stops = NO;
  for (NSUInteger index = 0; index < self.count && !stops; ++index) block(self[index], index, &stops);
}

- (void)makeObjectsPerformSelector:(SEL)selector {
  for (id element in self) send<void>(element, selector);
}

- (NSArray*)arrayByAddingObject:(id)object {
  return [self arrayByAddingObjectsFromArray:@[ object ]];
}

- (NSArray*)arrayByAddingObjectsFromArray:(NSArray*)other {
  Elements joined = elementsOf(self, _cmd, other, [NSArray class]);
  joined.insert(joined.begin(), read(self).begin(), read(self).end());
  return make<ArrayObject>(std::move(joined));
}

- (NSArray*)subarrayWithRange:(NSRange)range {
  checkRange(self, _cmd, range, self.count);
  const auto first = read(self).begin() + static_cast<ptrdiff_t>(range.location);
  return make<ArrayObject>(Elements(first, first + static_cast<ptrdiff_t>(range.length)));
}

- (NSArray*)sortedArrayUsingComparator:(NSComparator)comparator {
  return make<ArrayObject>(sorted(self, given(self, _cmd, comparator)));
}

- (NSArray*)sortedArrayUsingSelector:(SEL)comparator {
  return [self sortedArrayUsingComparator:comparatorOf(comparator)];
}

- (NSString*)componentsJoinedByString:(NSString*)separator {
  std::string text;
  for (NSUInteger index = 0; index < self.count; ++index)
    text.append(index == 0 ? "" : textOf(separator)).append(describe(self[index]));
  return toString(std::move(text));
}
@end

@implementation NSMutableArray
SMELT_ALLOCATES(NSMutableArray, new metal::MutableArrayObject)

+ (instancetype)arrayWithCapacity:(NSUInteger)capacity {
  return [self array];
}

- (instancetype)initWithCapacity:(NSUInteger)capacity {
  return self;
}

- (void)setArray:(NSArray*)array {
  elementsOf(self, _cmd, array, [NSArray class]).swap(change(self));
}

- (void)addObject:(id)object {
  change(self).push_back(hold(given(self, _cmd, object)));
}

- (void)addObjectsFromArray:(NSArray*)other {
  for (const auto& element : elementsOf(self, _cmd, other, [NSArray class])) change(self).push_back(element);
}

- (void)insertObject:(id)object atIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, self.count + 1);
  change(self).insert(at(change(self), index), hold(given(self, _cmd, object)));
}

- (void)replaceObjectAtIndex:(NSUInteger)index withObject:(id)object {
  checkIndex(self, _cmd, index, self.count);
  change(self)[index] = hold(given(self, _cmd, object));
}

- (void)setObject:(id)object atIndexedSubscript:(NSUInteger)index {
  index == self.count ? [self addObject:object] : [self replaceObjectAtIndex:index withObject:object];
}

- (void)exchangeObjectAtIndex:(NSUInteger)first withObjectAtIndex:(NSUInteger)second {
  checkIndex(self, _cmd, std::max(first, second), self.count);
  std::swap(change(self)[first], change(self)[second]);
}

- (void)removeObject:(id)object {
  removeWhere(self, [&](id element) { return element == object || [object isEqual:element]; });
}

- (void)removeObjectIdenticalTo:(id)object {
  removeWhere(self, [&](id element) { return element == object; });
}

- (void)removeObjectsInArray:(NSArray*)other {
  NSSet* unwanted = [NSSet setWithArray:other];
  removeWhere(self, [&](id element) { return [unwanted containsObject:element]; });
}

- (void)removeObjectAtIndex:(NSUInteger)index {
  checkIndex(self, _cmd, index, self.count);
  [self removeObjectsInRange:NSMakeRange(index, 1)];
}

- (void)removeObjectsInRange:(NSRange)range {
  checkRange(self, _cmd, range, self.count);
  Elements& elements = change(self);
  const Elements removed(at(elements, range.location), at(elements, NSMaxRange(range)));
  elements.erase(at(elements, range.location), at(elements, NSMaxRange(range)));
}

- (void)removeLastObject {
  if (self.count != 0) [self removeObjectAtIndex:self.count - 1];
}

- (void)removeAllObjects {
  Elements().swap(change(self));
}

- (void)sortUsingComparator:(NSComparator)comparator {
  change(self) = sorted(self, given(self, _cmd, comparator));
}

- (void)sortUsingSelector:(SEL)comparator {
  [self sortUsingComparator:comparatorOf(comparator)];
}
@end
