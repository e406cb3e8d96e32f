#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "objc/objc_test.hpp"

namespace smelt::test {
namespace {

using Collections = ObjcTest;

TEST_F(Collections, LiteralsHoldAnyObject) {
  Counted* own = [Counted new];
  NSDictionary* dictionary = @{@"list" : @[ own, @1, @"two", [NSNull null] ], @3 : @YES};
  NSString* key = [NSMutableString stringWithString:@"list"];
  EXPECT_EQ(dictionary[key][0], own);
  EXPECT_TRUE([dictionary[@3.0] boolValue]);
  EXPECT_EQ([dictionary[key] indexOfObject:@"TWO".lowercaseString], 2U);
  EXPECT_TRUE([dictionary isEqual:[dictionary mutableCopy]]);
  EXPECT_EQ(text(@{@"b" : @[ @1.5 ], @"a" : @"x"}), "{\n    a = x;\n    b = (\n        1.5\n    );\n}");
}

TEST_F(Collections, CopiesAndKeysDoNotFollowTheirOriginals) {
  NSMutableString* key = [NSMutableString stringWithString:@"k"];
  NSMutableArray* array = [NSMutableArray arrayWithObject:@1];
  NSMutableDictionary* dictionary = [NSMutableDictionary dictionaryWithObject:[array copy] forKey:key];
  [key appendString:@"ey"];
  [array addObject:@2];
  EXPECT_EQ([dictionary[@"k"] count], 1U);
  EXPECT_FALSE([dictionary[@"k"] respondsToSelector:@selector(addObject:)]);
  dictionary[@"k"] = nil;
  EXPECT_EQ(dictionary.count, 0U);
}

TEST_F(Collections, MistakesRaise) {
  NSMutableArray* array = [@[ @1, @2 ] mutableCopy];
  EXPECT_EQ(raised(^{
              [array objectAtIndex:2];
            }),
            "NSRangeException: -[NSMutableArray objectAtIndex:]: index 2, but it must be below 2");
  EXPECT_EQ(raised(^{
              [array addObject:nil];
            }),
            "NSInvalidArgumentException: -[NSMutableArray addObject:]: an argument is nil");
  EXPECT_EQ(raised(^{
              for (id element in array) [array removeObject:element];
            }),
            "NSGenericException: an NSMutableArray was changed while it was enumerated");
  EXPECT_NE(raised(^{
              [array addObjectsFromArray:static_cast<id>(@"text")];
            }),
            "");
}

TEST_F(Collections, RandomChangesAgreeWithTheStandardLibrary) {
  std::mt19937 random(2);
  std::vector<int> list;
  std::map<int, int> map;
  NSMutableArray<NSNumber*>* array = [NSMutableArray array];
  NSMutableDictionary<NSNumber*, NSNumber*>* dictionary = [NSMutableDictionary dictionary];
  NSMutableSet<NSNumber*>* set = [NSMutableSet set];
  for (int step = 0; step < 3000; ++step) {
    const int value = static_cast<int>(random() % 60);
    if (random() % 4 != 0) {
      const size_t at = random() % (list.size() + 1);
      list.insert(list.begin() + static_cast<ptrdiff_t>(at), value);
      map[value] = step;
      [array insertObject:@(value) atIndex:at];
      dictionary[@(value)] = @(step);
      [set addObject:@(value)];
    } else {
      std::erase(list, value);
      map.erase(value);
      [array removeObject:@(value)];
      [dictionary removeObjectForKey:@(value)];
      [set removeObject:@(value)];
    }
    if (step % 50 != 0) continue;
    std::vector<int> seenList;
    std::map<int, int> seenMap;
    for (NSNumber* element in array) seenList.push_back(element.intValue);
    for (NSNumber* key in dictionary) seenMap[key.intValue] = dictionary[key].intValue;
    ASSERT_EQ(seenList, list);
    ASSERT_EQ(seenMap, map);
    ASSERT_TRUE([set isEqualToSet:[NSSet setWithArray:array]] && set.count == map.size());
  }
  std::ranges::sort(list, std::greater());
  size_t index = 0;
  for (NSNumber* element in [[array sortedArrayUsingSelector:@selector(compare:)] reverseObjectEnumerator])
    ASSERT_EQ(element.intValue, list.at(index++));
  EXPECT_EQ(index, list.size());
}

TEST_F(Collections, SetsCombine) {
  NSMutableSet* set = [NSMutableSet setWithObjects:@1, @2, @3, nil];
  [set unionSet:[NSSet setWithObject:@4]];
  [set minusSet:[NSSet setWithObject:@1]];
  [set intersectSet:[NSSet setWithArray:@[ @1, @3, @4, @5 ]]];
  NSSet* expected = [NSSet setWithObjects:@4, @3, nil];
  EXPECT_TRUE([set isEqual:expected]);
  EXPECT_TRUE([set isSubsetOfSet:[expected setByAddingObject:@9]]);
  EXPECT_FALSE([set intersectsSet:[NSSet setWithObject:@9]]);
}

TEST_F(Collections, DataGrowsAndBorrows) {
  const auto bytesOf = [](NSData* data) { return std::string(static_cast<const char*>(data.bytes), data.length); };
  NSMutableData* data = [NSMutableData dataWithBytes:"abc" length:3];
  [data appendData:data];
  [data replaceBytesInRange:NSMakeRange(1, 2) withBytes:"XYZ" length:3];
  [data replaceBytesInRange:NSMakeRange(6, 2) withBytes:"12"];
  data.length += 1;
  EXPECT_EQ(bytesOf(data), std::string("aXYZab12\0", 9));
  EXPECT_EQ(bytesOf([data subdataWithRange:NSMakeRange(1, 2)]), "XY");

  char memory[4] = "own";
  __block NSUInteger freed = 0;
  @autoreleasepool {
    NSData* borrowed = [[NSData alloc] initWithBytesNoCopy:memory
                                                    length:3
                                               deallocator:^(void*, NSUInteger length) {
                                                 freed = length;
                                               }];
    EXPECT_EQ(borrowed.bytes, memory);
  }
  EXPECT_EQ(freed, 3U);
}

TEST_F(Collections, ValuesKeepStructures) {
  struct Mixed {
    char letter;
    double numbers[2];
    union {
      int whole;
      void* pointer;
    } either;
    short last;
  };
  const Mixed given{'a', {1, 2}, {3}, 4};
  Mixed back{};
  [[NSValue valueWithBytes:&given objCType:@encode(Mixed)] getValue:&back size:sizeof back];
  EXPECT_EQ(back.last, 4);
  EXPECT_EQ([NSValue valueWithPointer:&back].pointerValue, &back);
  EXPECT_EQ(@(UINT64_MAX).unsignedLongLongValue, UINT64_MAX);
  EXPECT_EQ([@-1 compare:@(UINT64_MAX)], NSOrderedAscending);
}

TEST_F(Collections, AComparatorMayReturnADifference) {
  NSArray* sorted = [@[ @50, @10, @40 ] sortedArrayUsingComparator:^(NSNumber* left, NSNumber* right) {
    return static_cast<NSComparisonResult>(left.intValue - right.intValue);
  }];
  EXPECT_TRUE(([sorted isEqual:@[ @10, @40, @50 ]]));
}

TEST_F(Collections, TruthsAreComparedByAddress) {
  NSDictionary* options = @{@"fast" : @YES};
  EXPECT_EQ(options[@"fast"], [NSNumber numberWithBool:YES]);
}

TEST_F(Collections, MinAndMaxHideNoVariable) {
  const int _left = 5;
  const int _value = -3;
  EXPECT_EQ(MIN(100, MAX(MIN(_left, 7), ABS(_value))), 5);
}

}  // namespace
}  // namespace smelt::test
