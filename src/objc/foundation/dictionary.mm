#include "objc/foundation/collection.hpp"

using namespace smelt::objc;
namespace metal = smelt::metal;

namespace {

metal::Table& tableOf(NSDictionary* dictionary) { return native<metal::Table>(dictionary); }

/// The key is copied, so that it cannot change.
void put(NSDictionary* dictionary, SEL selector, id key, id object) {
  const auto value = hold(given(dictionary, selector, object));
  tableOf(dictionary).set(NS::TransferPtr(toCpp([given(dictionary, selector, key) copyWithZone:nullptr])), value);
}

void putAll(NSDictionary* dictionary, SEL selector, NSDictionary* other) {
  if (!other) return;
  checkKind(dictionary, selector, other, [NSDictionary class]);
  for (const auto& [key, value] : metal::Entries(tableOf(other).entries())) tableOf(dictionary).set(key, value);
}

void putListed(NSDictionary* dictionary, SEL selector, id first, va_list rest) {
  for (id object = first; object; object = va_arg(rest, id)) put(dictionary, selector, va_arg(rest, id), object);
}

}  // namespace

/// What Clang makes of @{}.
id __NSDictionary0__ = makeImmortal<metal::DictionaryObject>();

@implementation NSDictionary
SMELT_ALLOCATES(NSDictionary, new metal::DictionaryObject)
SMELT_COPIES
SMELT_COLLECTION

- (id)mutableCopyWithZone:(NSZone*)zone {
  return [[NSMutableDictionary alloc] initWithDictionary:self];
}

+ (instancetype)dictionary {
  return [[self new] autorelease];
}

+ (instancetype)dictionaryWithDictionary:(NSDictionary*)dictionary {
  return [[[self alloc] autorelease] initWithDictionary:dictionary];
}

+ (instancetype)dictionaryWithObject:(id)object forKey:(id<NSCopying>)key {
  return [self dictionaryWithObjects:&object forKeys:&key count:1];
}

+ (instancetype)dictionaryWithObjects:(NSArray*)objects forKeys:(NSArray*)keys {
  return [[[self alloc] autorelease] initWithObjects:objects forKeys:keys];
}

+ (instancetype)dictionaryWithObjects:(const id[])objects forKeys:(const id<NSCopying>[])keys count:(NSUInteger)count {
  return [[[self alloc] autorelease] initWithObjects:objects forKeys:keys count:count];
}

+ (instancetype)dictionaryWithObjectsAndKeys:(id)first, ... {
  SMELT_VARIADIC(rest, first);
  NSDictionary* dictionary = [self dictionary];
  putListed(dictionary, _cmd, first, rest);
  return dictionary;
}

- (instancetype)initWithDictionary:(NSDictionary*)dictionary {
  putAll(self, _cmd, dictionary);
  return self;
}

- (instancetype)initWithObjects:(NSArray*)objects forKeys:(NSArray*)keys {
  if (objects.count != keys.count)
    raise(NSInvalidArgumentException, self, _cmd, fmt::format("{} objects, but {} keys", objects.count, keys.count));
  for (NSUInteger index = 0; index < keys.count; ++index) put(self, _cmd, keys[index], objects[index]);
  return self;
}

- (instancetype)initWithObjects:(const id[])objects forKeys:(const id<NSCopying>[])keys count:(NSUInteger)count {
  for (NSUInteger index = 0; index < count; ++index)
    if (!self[keys[index]]) put(self, _cmd, keys[index], objects[index]);
  return self;
}

- (instancetype)initWithObjectsAndKeys:(id)first, ... {
  SMELT_VARIADIC(rest, first);
  putListed(self, _cmd, first, rest);
  return self;
}

- (NSArray*)allKeys {
  return make<metal::ArrayObject>(tableOf(self).all());
}

- (NSArray*)allValues {
  metal::Elements values;
  for (const auto& [key, value] : tableOf(self).entries()) values.push_back(value);
  return make<metal::ArrayObject>(std::move(values));
}

- (id)objectForKey:(id)key {
  return toObjc(tableOf(self).find(toCpp(key)));
}

- (id)objectForKeyedSubscript:(id)key {
  return [self objectForKey:key];
}

- (id)valueForKey:(NSString*)key {
  return [self objectForKey:key];
}

- (void)getObjects:(id[])objects andKeys:(id[])keys {
  [self getObjects:objects andKeys:keys count:self.count];
}

- (void)getObjects:(id[])objects andKeys:(id[])keys count:(NSUInteger)room {
  for (NSUInteger index = 0; index < std::min(room, self.count); ++index) {
    const auto& [key, value] = tableOf(self).entries()[index];
    if (keys) keys[index] = toObjc(key.get());
    if (objects) objects[index] = toObjc(value.get());
  }
}

- (BOOL)isEqualToDictionary:(NSDictionary*)other {
  return [self isEqual:other];
}

- (NSEnumerator*)keyEnumerator {
  return [self.allKeys objectEnumerator];
}

- (NSEnumerator*)objectEnumerator {
  return [self.allValues objectEnumerator];
}

- (void)enumerateKeysAndObjectsUsingBlock:(void (^)(id, id, BOOL*))block {
  BOOL stops = NO;
  for (const auto& [key, value] : metal::Entries(tableOf(self).entries())) {
    if (!stops) block(toObjc(key.get()), toObjc(value.get()), &stops);
  }
}
@end

@implementation NSMutableDictionary
SMELT_ALLOCATES(NSMutableDictionary, new metal::MutableDictionaryObject)

+ (instancetype)dictionaryWithCapacity:(NSUInteger)capacity {
  return [self dictionary];
}

- (instancetype)initWithCapacity:(NSUInteger)capacity {
  return self;
}

- (void)setDictionary:(NSDictionary*)dictionary {
  tableOf(self).assign(tableOf([NSDictionary dictionaryWithDictionary:dictionary]).entries());
}

- (void)setObject:(id)object forKey:(id<NSCopying>)key {
  put(self, _cmd, key, object);
}

- (void)setObject:(id)object forKeyedSubscript:(id<NSCopying>)key {
  object ? put(self, _cmd, key, object) : [self removeObjectForKey:key];
}

- (void)setValue:(id)object forKey:(NSString*)key {
  self[key] = object;
}

- (void)addEntriesFromDictionary:(NSDictionary*)other {
  putAll(self, _cmd, other);
}

- (void)removeObjectForKey:(id)key {
  tableOf(self).remove(toCpp(given(self, _cmd, key)));
}

- (void)removeObjectsForKeys:(NSArray*)keys {
  for (id key in keys) [self removeObjectForKey:key];
}

- (void)removeAllObjects {
  tableOf(self).assign({});
}
@end
