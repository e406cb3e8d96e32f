#pragma once

#import <Foundation/NSObject.h>

@interface NSDictionary<__covariant Key, __covariant Value> : NSObject <NSCopying, NSMutableCopying, NSFastEnumeration>
+ (instancetype)dictionary;
+ (instancetype)dictionaryWithDictionary:(NSDictionary<Key, Value>*)dictionary;
+ (instancetype)dictionaryWithObject:(Value)object forKey:(Key<NSCopying>)key;
+ (instancetype)dictionaryWithObjects:(NSArray<Value>*)objects forKeys:(NSArray<Key<NSCopying>>*)keys;
+ (instancetype)dictionaryWithObjects:(const Value[])objects forKeys:(const Key<NSCopying>[])keys count:(NSUInteger)count;
+ (instancetype)dictionaryWithObjectsAndKeys:(id)first, ... NS_REQUIRES_NIL_TERMINATION;
- (instancetype)initWithDictionary:(NSDictionary<Key, Value>*)dictionary;
- (instancetype)initWithObjects:(NSArray<Value>*)objects forKeys:(NSArray<Key<NSCopying>>*)keys;
- (instancetype)initWithObjects:(const Value[])objects forKeys:(const Key<NSCopying>[])keys count:(NSUInteger)count;
- (instancetype)initWithObjectsAndKeys:(id)first, ... NS_REQUIRES_NIL_TERMINATION;

@property(readonly) NSUInteger count;
@property(readonly, copy) NSArray<Key>* allKeys;
@property(readonly, copy) NSArray<Value>* allValues;
- (Value)objectForKey:(Key)key;
- (Value)objectForKeyedSubscript:(Key)key;
- (Value)valueForKey:(NSString*)key;
- (void)getObjects:(Value __unsafe_unretained[])objects andKeys:(Key __unsafe_unretained[])keys;
- (void)getObjects:(Value __unsafe_unretained[])objects andKeys:(Key __unsafe_unretained[])keys count:(NSUInteger)room;
- (BOOL)isEqualToDictionary:(NSDictionary<Key, Value>*)other;
- (NSEnumerator<Key>*)keyEnumerator;
- (NSEnumerator<Value>*)objectEnumerator;
- (void)enumerateKeysAndObjectsUsingBlock:(void (^)(Key key, Value object, BOOL* stop))block;
@end

@interface NSMutableDictionary<Key, Value> : NSDictionary <Key, Value>
+ (instancetype)dictionaryWithCapacity:(NSUInteger)capacity;
- (instancetype)initWithCapacity:(NSUInteger)capacity;

- (void)setDictionary:(NSDictionary<Key, Value>*)dictionary;
- (void)setObject:(Value)object forKey:(Key<NSCopying>)key;
// For these two, nil removes the key.
- (void)setObject:(Value)object forKeyedSubscript:(Key<NSCopying>)key;
- (void)setValue:(Value)object forKey:(NSString*)key;
- (void)addEntriesFromDictionary:(NSDictionary<Key, Value>*)other;
- (void)removeObjectForKey:(Key)key;
- (void)removeObjectsForKeys:(NSArray<Key>*)keys;
- (void)removeAllObjects;
@end
