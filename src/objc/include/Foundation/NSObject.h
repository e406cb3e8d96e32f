#pragma once

#import <Foundation/NSObjCRuntime.h>

@protocol NSCopying
- (id)copyWithZone:(NSZone*)zone;
@end

@protocol NSMutableCopying
- (id)mutableCopyWithZone:(NSZone*)zone;
@end

typedef struct {
  unsigned long state;
  id __unsafe_unretained* itemsPtr;
  unsigned long* mutationsPtr;
  unsigned long extra[5];
} NSFastEnumerationState;

@protocol NSFastEnumeration
- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState*)state
                                  objects:(id __unsafe_unretained[])buffer
                                    count:(NSUInteger)room;
@end

@interface NSEnumerator<Element> : NSObject <NSFastEnumeration>
@property(readonly, copy) NSArray<Element>* allObjects;
- (Element)nextObject;
@end

@interface NSNull : NSObject <NSCopying>
+ (NSNull*)null;
@end

OBJC_ARC_UNAVAILABLE
@interface NSAutoreleasePool : NSObject
- (void)addObject:(id)object;
- (void)drain;
@end

#if __has_feature(objc_arc)
NS_INLINE __attribute__((cf_returns_retained)) CFTypeRef CFBridgingRetain(id object) {
  return (__bridge_retained CFTypeRef)object;
}
NS_INLINE id CFBridgingRelease(__attribute__((cf_consumed)) CFTypeRef object) { return (__bridge_transfer id)object; }
#else
NS_INLINE CFTypeRef CFBridgingRetain(id object) { return [object retain]; }
NS_INLINE id CFBridgingRelease(CFTypeRef object) { return [(id)object autorelease]; }
#endif
