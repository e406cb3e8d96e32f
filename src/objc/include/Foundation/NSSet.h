#pragma once

#import <Foundation/NSObject.h>

@interface NSSet<__covariant Element> : NSObject <NSCopying, NSMutableCopying, NSFastEnumeration>
+ (instancetype)set;
+ (instancetype)setWithArray:(NSArray<Element>*)array;
+ (instancetype)setWithSet:(NSSet<Element>*)set;
+ (instancetype)setWithObject:(Element)object;
+ (instancetype)setWithObjects:(Element)first, ... NS_REQUIRES_NIL_TERMINATION;
+ (instancetype)setWithObjects:(const Element[])objects count:(NSUInteger)count;
- (instancetype)initWithArray:(NSArray<Element>*)array;
- (instancetype)initWithSet:(NSSet<Element>*)set;
- (instancetype)initWithObjects:(const Element[])objects count:(NSUInteger)count;

@property(readonly) NSUInteger count;
@property(readonly, copy) NSArray<Element>* allObjects;
- (Element)anyObject;
- (Element)member:(Element)object;
- (BOOL)containsObject:(Element)object;
- (BOOL)intersectsSet:(NSSet<Element>*)other;
- (BOOL)isSubsetOfSet:(NSSet<Element>*)other;
- (BOOL)isEqualToSet:(NSSet<Element>*)other;
- (NSSet<Element>*)setByAddingObject:(Element)object;
- (NSEnumerator<Element>*)objectEnumerator;
- (void)enumerateObjectsUsingBlock:(void (^)(Element object, BOOL* stop))block;
@end

@interface NSMutableSet<Element> : NSSet <Element>
+ (instancetype)setWithCapacity:(NSUInteger)capacity;
- (instancetype)initWithCapacity:(NSUInteger)capacity;

- (void)addObject:(Element)object;
- (void)addObjectsFromArray:(NSArray<Element>*)array;
- (void)removeObject:(Element)object;
- (void)removeAllObjects;
- (void)unionSet:(NSSet<Element>*)other;
- (void)minusSet:(NSSet<Element>*)other;
- (void)intersectSet:(NSSet<Element>*)other;
@end
