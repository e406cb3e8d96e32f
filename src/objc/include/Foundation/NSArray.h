#pragma once

#import <Foundation/NSObject.h>

@interface NSArray<__covariant Element> : NSObject <NSCopying, NSMutableCopying, NSFastEnumeration>
+ (instancetype)array;
+ (instancetype)arrayWithArray:(NSArray<Element>*)array;
+ (instancetype)arrayWithObject:(Element)object;
+ (instancetype)arrayWithObjects:(Element)first, ... NS_REQUIRES_NIL_TERMINATION;
+ (instancetype)arrayWithObjects:(const Element[])objects count:(NSUInteger)count;
- (instancetype)initWithArray:(NSArray<Element>*)array;
- (instancetype)initWithObjects:(Element)first, ... NS_REQUIRES_NIL_TERMINATION;
- (instancetype)initWithObjects:(const Element[])objects count:(NSUInteger)count;

@property(readonly) NSUInteger count;
@property(readonly) Element firstObject;
@property(readonly) Element lastObject;
- (Element)objectAtIndex:(NSUInteger)index;
- (Element)objectAtIndexedSubscript:(NSUInteger)index;
- (void)getObjects:(Element __unsafe_unretained[])objects range:(NSRange)range;
- (BOOL)containsObject:(Element)object;
- (NSUInteger)indexOfObject:(Element)object;
- (NSUInteger)indexOfObjectIdenticalTo:(Element)object;
- (NSUInteger)indexOfObjectPassingTest:(BOOL (^)(Element object, NSUInteger index, BOOL* stop))test;
- (BOOL)isEqualToArray:(NSArray<Element>*)other;

- (NSEnumerator<Element>*)objectEnumerator;
- (NSEnumerator<Element>*)reverseObjectEnumerator;
- (void)enumerateObjectsUsingBlock:(void (^)(Element object, NSUInteger index, BOOL* stop))block;
- (void)makeObjectsPerformSelector:(SEL)selector;

- (NSArray<Element>*)arrayByAddingObject:(Element)object;
- (NSArray<Element>*)arrayByAddingObjectsFromArray:(NSArray<Element>*)other;
- (NSArray<Element>*)subarrayWithRange:(NSRange)range;
- (NSArray<Element>*)sortedArrayUsingComparator:(NSComparator)comparator;
- (NSArray<Element>*)sortedArrayUsingSelector:(SEL)comparator;
- (NSString*)componentsJoinedByString:(NSString*)separator;
@end

@interface NSMutableArray<Element> : NSArray <Element>
+ (instancetype)arrayWithCapacity:(NSUInteger)capacity;
- (instancetype)initWithCapacity:(NSUInteger)capacity;

- (void)setArray:(NSArray<Element>*)array;
- (void)addObject:(Element)object;
- (void)addObjectsFromArray:(NSArray<Element>*)other;
- (void)insertObject:(Element)object atIndex:(NSUInteger)index;
- (void)replaceObjectAtIndex:(NSUInteger)index withObject:(Element)object;
- (void)setObject:(Element)object atIndexedSubscript:(NSUInteger)index;
- (void)exchangeObjectAtIndex:(NSUInteger)first withObjectAtIndex:(NSUInteger)second;
- (void)removeObject:(Element)object;
- (void)removeObjectIdenticalTo:(Element)object;
- (void)removeObjectAtIndex:(NSUInteger)index;
- (void)removeObjectsInRange:(NSRange)range;
- (void)removeObjectsInArray:(NSArray<Element>*)other;
- (void)removeLastObject;
- (void)removeAllObjects;
- (void)sortUsingComparator:(NSComparator)comparator;
- (void)sortUsingSelector:(SEL)comparator;
@end
