#include <objc/message.h>

#include "objc/objc_test.hpp"

struct Wide {
  long numbers[5];
};

@protocol Shaped <NSObject>
- (int)sides;
@optional
- (void)roll:(struct Wide)far;
@end

static char loadOrder[32];  // +load runs before any constructor
static std::atomic<int> initializations = 0;

@interface Shape : Counted <Shaped>
@property long size;
@property(copy) NSString* name;
@property(strong) id held;
@property(weak) id watched;
@property Wide wide;
@end

@implementation Shape
+ (void)load {
  strncat(loadOrder, "shape ", 10);
}
- (int)sides {
  return 0;
}
- (Wide)spread:(long)a and:(double)b and:(long)c and:(long)d and:(long)e and:(float)f and:(long)g {
  return {{a, static_cast<long>(b), c + d + e, static_cast<long>(f), g}};
}
- (long double)precise {
  return 1.0L / 3;
}
+ (Shape*)shape {
  return [self new];
}
@end

@interface Square : Shape
@end

@implementation Square
+ (void)load {
  strncat(loadOrder, "square ", 10);
}
- (int)sides {
  return [super sides] + 4;
}
- (Wide)spread:(long)a and:(double)b and:(long)c and:(long)d and:(long)e and:(float)f and:(long)g {
  return [super spread:a + 1 and:b and:c and:d and:e and:f and:g];
}
- (int)corners {
  return 40;
}
@end

@interface NSString (Shouting)
- (NSString*)shouted;
@end

@implementation NSString (Shouting)
+ (void)load {
  strncat(loadOrder, "category", 10);
}
- (NSString*)shouted {
  return [self.uppercaseString stringByAppendingString:@"!"];
}
@end

@interface SlowToStart : NSObject
@end

@implementation SlowToStart
+ (void)initialize {
  [self seen];  // must not let other threads in
  [NSThread sleepForTimeInterval:0.05];
  ++initializations;
}
+ (int)seen {
  return initializations;
}
@end

@interface Deputy : NSObject
@property id principal;
@end

@implementation Deputy
+ (BOOL)resolveInstanceMethod:(SEL)selector {
  if (selector != @selector(corners)) return NO;
  return class_addMethod(self, selector, imp_implementationWithBlock(^(id) {
                           return 3;
                         }),
                         "i16@0:8");
}
- (id)forwardingTargetForSelector:(SEL)selector {
  return self.principal;
}
@end

@interface OwnException : NSException
@end
@implementation OwnException
@end

@interface OwnString : NSString
@end
@implementation OwnString
@end

namespace smelt::test {
namespace {

using Runtime = ObjcTest;

TEST_F(Runtime, PassesEveryKindOfArgumentAndResult) {
  Shape* square = [Square new];
  for (int round = 0; round < 2; ++round) {  // past the cache, and through it
    const Wide wide = [square spread:1 and:2.5 and:3 and:4 and:5 and:6.5F and:7];
    EXPECT_EQ(std::vector(wide.numbers, wide.numbers + 5), std::vector<long>({2, 2, 12, 6, 7}));
    EXPECT_EQ([square precise], 1.0L / 3);
    EXPECT_EQ([square sides], 4);
  }
}

TEST_F(Runtime, NilGivesZero) {
  Shape* none = nil;
  EXPECT_EQ([none sides], 0);
  EXPECT_EQ([none precise], 0);
  EXPECT_EQ(none.wide.numbers[4], 0);
  EXPECT_EQ(none.name.doubleValue, 0);
  EXPECT_EQ([none.name rangeOfString:@"x"].length, 0U);
}

TEST_F(Runtime, MovesVariablesPastThoseOfTheSuperclass) {
  Shape* shape = [Square new];
  shape.size = -1;
  shape.wide = {{-1, -1, -1, -1, -1}};
  EXPECT_EQ(shape.hidden, 42);
  EXPECT_EQ(shape.size, -1);
}

TEST_F(Runtime, LoadsClassesBeforeSubclassesAndCategories) {
  EXPECT_STREQ(loadOrder, "shape square category");
  EXPECT_EQ(text([@"a" shouted]), "A!");
  EXPECT_EQ(text([[NSMutableString stringWithString:@"b"] shouted]), "B!");
}

TEST_F(Runtime, EveryThreadWaitsForInitialize) {
  onThreads(4, ^(int) {
    EXPECT_EQ([SlowToStart seen], 1);
  });
}

TEST_F(Runtime, PropertiesCopyRetainAndWatch) {
  Shape* shape = [Shape new];
  NSMutableString* name = [NSMutableString stringWithString:@"before"];
  shape.name = name;
  [name setString:@"after"];
  EXPECT_EQ(text(shape.name), "before");
  @autoreleasepool {
    shape.held = [Counted new];
    shape.watched = shape.held;
    EXPECT_NE(object_getIvar(shape, class_getInstanceVariable([Shape class], "_watched")), nil);
    object_setIvar(shape, class_getInstanceVariable([Shape class], "_held"), nil);
  }
  EXPECT_EQ(shape.watched, nil);
}

TEST_F(Runtime, AReturnedObjectDoesNotWaitForThePool) {
  if (__has_feature(thread_sanitizer)) GTEST_SKIP() << "ThreadSanitizer's calls hide the caller, so the pool is used";
  [[Shape shape] sides];
  EXPECT_EQ(Counted.living, 0);
}

TEST_F(Runtime, WeakReferencesRaceWithTheLastRelease) {
  for (int round = 0; round < 300; ++round) {
    Shape* owner = [Shape new];
    int number = round;
    @autoreleasepool {
      owner.held = round % 3 == 0   ? [Counted new]
                   : round % 3 == 1 ? [NSMutableData new]
                                    : static_cast<id>([^{
                                        return number;
                                      } copy]);
      owner.watched = owner.held;
    }
    onThreads(3, ^(int index) {
      if (index == 2) owner.held = nil;
      for (int look = 0; look < 20; ++look) [owner.watched hash];
    });
    EXPECT_EQ(owner.watched, nil);
  }
}

TEST_F(Runtime, AtomicPropertiesAndSynchronizedHoldUnderContention) {
  Shape* shape = [Shape new];
  __block long total = 0;
  onThreads(4, ^(int index) {
    for (long round = 0; round < 2000; ++round) {
      shape.held = [Counted new];
      EXPECT_EQ([shape.held hidden], 42);
      shape.wide = {{round, index, 0, 0, round}};
      const Wide seen = shape.wide;
      EXPECT_EQ(seen.numbers[0], seen.numbers[4]);
      @synchronized(shape) {
        @synchronized(shape) {
          ++total;
        }
      }
    }
  });
  EXPECT_EQ(total, 8000);
}

TEST_F(Runtime, AssociatedObjectsEndWithTheirOwner) {
  static const char kKey = 0;
  for (Class kind : {[NSObject class], [NSMutableArray class]}) {
    @autoreleasepool {
      id owner = [kind new];
      objc_setAssociatedObject(owner, &kKey, [Counted new], OBJC_ASSOCIATION_RETAIN);
      EXPECT_EQ([objc_getAssociatedObject(owner, &kKey) hidden], 42);
      NSMutableString* note = [NSMutableString stringWithString:@"a"];
      objc_setAssociatedObject(owner, &kKey + 1, note, OBJC_ASSOCIATION_COPY_NONATOMIC);
      [note appendString:@"b"];
      EXPECT_EQ(text(objc_getAssociatedObject(owner, &kKey + 1)), "a");
    }
    EXPECT_EQ(Counted.living, 0);
  }
}

TEST_F(Runtime, ExceptionsMatchByClassAndMixWithCpp) {
  std::string path;
  @try {
    try {
      @try {
        [OwnException raise:@"Own" format:@"number %d", 7];
      } @catch (NSString*) {
        path += "string ";
      } @catch (NSException* exception) {
        path += text(exception) + " ";
        @throw;
      } @finally {
        path += "finally ";
      }
    } catch (const std::exception&) {
      path += "c++ ";
    }
  } @catch (OwnException* exception) {
    path += text(exception.name);
  }
  EXPECT_EQ(path, "number 7 finally Own");

  const auto throwCpp = [] {
    @try {
      throw std::runtime_error("plain");
    } @catch (id) {
      ADD_FAILURE();
    }
  };
  EXPECT_THROW(throwCpp(), std::runtime_error);
}

TEST_F(Runtime, AnUncaughtExceptionSaysWhatItWas) {
  const auto raiseOnThread = [] { std::thread([] { [NSException raise:@"Trouble" format:@"the reason"]; }).join(); };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(raiseOnThread(), "uncaught exception Trouble: the reason");
}

TEST_F(Runtime, AnUnknownSelectorNamesItselfAndItsClass) {
  EXPECT_EQ(raised(^{
              [static_cast<id>([Shape new]) corners];
            }),
            "NSInvalidArgumentException: -[Shape corners]: unrecognized selector");
  EXPECT_EQ(raised(^{
              [static_cast<id>([NSArray class]) corners];
            }),
            "NSInvalidArgumentException: +[NSArray corners]: unrecognized selector");
  EXPECT_EQ(raised(^{
              [OwnString new];
            }),
            "NSGenericException: OwnString is a subclass of NSString, which is not supported; use a category");
}

TEST_F(Runtime, ResolvesAndForwards) {
  Deputy* deputy = [Deputy new];
  deputy.principal = [Square new];
  EXPECT_EQ([static_cast<id>(deputy) corners], 3);
  EXPECT_EQ([static_cast<id>(deputy) sides], 4);
  EXPECT_EQ([static_cast<id>(deputy) spread:1 and:0 and:0 and:0 and:0 and:0 and:9].numbers[4], 9);
}

TEST_F(Runtime, ChangedMethodsReachCachedSends) {
  Square* square = [Square new];
  Method sides = class_getInstanceMethod([Square class], @selector(sides));
  Method corners = class_getInstanceMethod([Square class], @selector(corners));
  EXPECT_EQ([square sides], 4);
  method_exchangeImplementations(sides, corners);
  EXPECT_EQ([square sides], 40);
  method_exchangeImplementations(sides, corners);

  const SEL spread = @selector(spread:and:and:and:and:and:and:);
  const IMP block = imp_implementationWithBlock(^(Shape* receiver, long first) {
    return Wide{{receiver.hidden, first}};
  });
  const IMP original = class_replaceMethod([Square class], spread, block, "");
  const Wide wide = [square spread:5 and:0 and:0 and:0 and:0 and:0 and:0];
  EXPECT_EQ(wide.numbers[0] + wide.numbers[1], 47);
  class_replaceMethod([Square class], spread, original, "");
}

TEST_F(Runtime, DescribesClassesMethodsAndProtocols) {
  const auto take = [](char* copied) {
    return std::string(std::unique_ptr<char, void (*)(void*)>(copied, free).get());
  };
  Method spread = class_getInstanceMethod([Shape class], @selector(spread:and:and:and:and:and:and:));
  EXPECT_EQ(method_getNumberOfArguments(spread), 9U);
  EXPECT_EQ(take(method_copyReturnType(spread)), @encode(Wide));
  EXPECT_EQ(take(method_copyArgumentType(spread, 7)), "f");
  EXPECT_EQ(take(property_copyAttributeValue(class_getProperty([Square class], "name"), "V")), "_name");

  EXPECT_TRUE([Square conformsToProtocol:@protocol(Shaped)]);
  EXPECT_FALSE(class_conformsToProtocol([Square class], @protocol(Shaped)));
  EXPECT_TRUE(protocol_conformsToProtocol(@protocol(Shaped), objc_getProtocol("NSObject")));
  EXPECT_EQ(protocol_getMethodDescription(@protocol(Shaped), @selector(roll:), YES, YES).name, nullptr);
  EXPECT_EQ(protocol_getMethodDescription(@protocol(Shaped), @selector(roll:), NO, YES).name, @selector(roll:));
  EXPECT_TRUE([[NSMutableString string] isKindOfClass:[NSString class]]);
  EXPECT_FALSE([@"" isKindOfClass:[NSMutableString class]]);
  EXPECT_EQ(text([[Square new] superclass]), "Shape");
}

}  // namespace
}  // namespace smelt::test
