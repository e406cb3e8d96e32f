#include <random>

#include "objc/objc_test.hpp"

namespace smelt::test {
namespace {

using Strings = ObjcTest;

TEST_F(Strings, LiteralsAreLikeOtherStrings) {
  NSString* made = [NSString stringWithUTF8String:"é😀z"];
  EXPECT_TRUE([made isEqual:@"é😀z"] && [@"é😀z" isEqualToString:made]);
  EXPECT_EQ(made.hash, @"é😀z".hash);
  EXPECT_EQ(made.length, 4U);
  EXPECT_EQ([@"é😀z" characterAtIndex:2], 0xDE00);
  EXPECT_EQ(text([made substringFromIndex:3]), "z");
  EXPECT_EQ(text(@"Éa".lowercaseString), "éa");
  EXPECT_FALSE([@"1" isEqual:@1]);
  EXPECT_EQ(raised(^{
              [made substringWithRange:NSMakeRange(3, 2)];
            }),
            "NSRangeException: -[NSString substringWithRange:]: the range is {3, 2}, but the length is 4");
}

TEST_F(Strings, AScannerSkipsSpacesAndKeepsItsPlaceWhenItFails) {
  NSScanner* scanner = [NSScanner scannerWithString:@" # INCLUDE \"é.h\" -12 .5e2 3e x\n"];
  NSString* name = nil;
  int whole = 0;
  double real = 0;
  EXPECT_FALSE([scanner scanString:@"include" intoString:nullptr] || [scanner scanDouble:&real]);
  EXPECT_EQ(scanner.scanLocation, 0U);
  EXPECT_TRUE([scanner scanString:@"#" intoString:nullptr] && [scanner scanString:@"include" intoString:nullptr]);
  EXPECT_TRUE([scanner scanString:@"\"" intoString:nullptr] && [scanner scanUpToString:@"\"" intoString:&name]);
  EXPECT_EQ(text(name), "é.h");
  scanner.scanLocation += 1;
  EXPECT_TRUE([scanner scanInt:&whole] && [scanner scanDouble:&real]);
  EXPECT_EQ(std::pair(whole, real), std::pair(-12, 50.0));
  EXPECT_TRUE([scanner scanDouble:&real]);
  EXPECT_TRUE([scanner scanUpToCharactersFromSet:NSCharacterSet.newlineCharacterSet intoString:&name]);
  EXPECT_EQ(text(name), "e x");
  EXPECT_TRUE(scanner.atEnd);
}

TEST_F(Strings, ACStringOutlivesAChange) {
  NSMutableString* name = [NSMutableString stringWithString:@"k0"];
  const char* before = name.UTF8String;
  [name setString:@"k1"];
  EXPECT_STREQ(before, "k0");
}

TEST_F(Strings, OnlyDecimalNumbersHaveAValue) {
  EXPECT_EQ(@" -1.5e1f".doubleValue, -15);
  for (NSString* word in @[ @"inference", @"nano", @"0x10" ]) EXPECT_EQ(word.doubleValue, 0) << text(word);
}

TEST_F(Strings, Formats) {
  NSString* result = [NSString stringWithFormat:@"%@|%5d|%-5s|%lu|%.2f|%#x|%c|%C|%%|%*.*f|%hhd|%Lg|%@|%p", @[].class,
                                                -3, "ab", ~0UL, 2.567F, 255, 'z', static_cast<unichar>(0xE9), 6, 1,
                                                2.25, static_cast<char>(-1), 0.5L, nil, nullptr];
  EXPECT_EQ(text(result), "NSArray|   -3|ab   |18446744073709551615|2.57|0xff|z|é|%|   2.2|-1|0.5|(null)|0x0");
  result = [NSString stringWithFormat:@"%2$@ %1$.1f %2$@", 1.5, @"%s"];
  EXPECT_EQ(text(result), "%s 1.5 %s");

  testing::internal::CaptureStderr();
  NSLog(@"took %d %@", 3, @"ms");
  EXPECT_TRUE(testing::internal::GetCapturedStderr().ends_with("] took 3 ms\n"));
}

TEST_F(Strings, ConvertsEncodings) {
  const auto decode = [](std::string_view bytes, NSStringEncoding encoding) {
    return text([[NSString alloc] initWithBytes:bytes.data() length:bytes.size() encoding:encoding]);
  };
  EXPECT_EQ(decode("caf\xE9", NSUTF8StringEncoding), "nil");
  EXPECT_EQ(decode("caf\xE9", NSISOLatin1StringEncoding), "café");
  EXPECT_EQ(decode("\xEF\xBB\xBFkernel", NSUTF8StringEncoding), "kernel");
  EXPECT_EQ(decode({"\xFE\xFF\0a", 4}, NSUTF16StringEncoding), "a");
  EXPECT_EQ([@"é" cStringUsingEncoding:NSASCIIStringEncoding], nullptr);
  EXPECT_STREQ([@"é" cStringUsingEncoding:NSMacOSRomanStringEncoding], "\x8E");
  EXPECT_EQ([@"é😀" lengthOfBytesUsingEncoding:NSUTF16StringEncoding], 6U);
}

TEST_F(Strings, SearchesSplitsAndReads) {
  EXPECT_EQ([@"abcABC" rangeOfString:@"b" options:NSCaseInsensitiveSearch | NSBackwardsSearch].location, 4U);
  EXPECT_EQ([@"abab" rangeOfString:@"ab" options:NSAnchoredSearch | NSBackwardsSearch].location, 2U);
  EXPECT_EQ([@"abab" rangeOfString:@"ba" options:NSAnchoredSearch].location, NSUInteger{NSNotFound});
  EXPECT_EQ(text([[@"a,,b," componentsSeparatedByString:@","] componentsJoinedByString:@"+"]), "a++b+");
  EXPECT_EQ([@"a\nb c" componentsSeparatedByCharactersInSet:NSCharacterSet.newlineCharacterSet].count, 2U);
  EXPECT_EQ(text([@"\t a b\n" stringByTrimmingCharactersInSet:NSCharacterSet.whitespaceAndNewlineCharacterSet]), "a b");
  EXPECT_EQ(text([@"ab" stringByPaddingToLength:5 withString:@"xy" startingAtIndex:1]), "abyxy");
  EXPECT_EQ(@" -12px".intValue, -12);
  EXPECT_EQ(@"99999999999".intValue, INT_MAX);
  EXPECT_EQ(@"1.5e2".doubleValue, 150);
  EXPECT_TRUE(@"Yes".boolValue && @"01".boolValue && !@"0".boolValue && !@"".boolValue);
  EXPECT_EQ([@"a" compare:@"B" options:NSCaseInsensitiveSearch], NSOrderedAscending);
}

TEST_F(Strings, TakesPathsApart) {
  struct Case {
    NSString* path;
    const char* parts;  // the folder, the last component, its extension, and the path without that
  };
  for (const auto& [path, parts] : {Case{@"/a/b.tar.gz", "/a|b.tar.gz|gz|/a/b.tar"}, Case{@"a//b/", "a|b||a/b"},
                                    Case{@"/", "/|/||/"}, Case{@".hidden", "|.hidden||.hidden"}, Case{@"", "|||"}}) {
    NSArray* found = @[
      path.stringByDeletingLastPathComponent, path.lastPathComponent, path.pathExtension,
      path.stringByDeletingPathExtension
    ];
    EXPECT_EQ(text([found componentsJoinedByString:@"|"]), parts);
  }
  EXPECT_EQ(text([@"a/" stringByAppendingPathComponent:@"/b/"]), "a/b");
  EXPECT_EQ(text([NSString pathWithComponents:@"/a/b".pathComponents]), "/a/b");
  EXPECT_EQ(text(@"/a/./b/../c/".stringByStandardizingPath), "/a/c");

  NSURL* url = [[NSURL fileURLWithPath:@"/a b"] URLByAppendingPathComponent:@"é.x"];
  EXPECT_EQ(text(url.absoluteString), "file:///a%20b/%C3%A9.x");
  EXPECT_EQ(text([NSURL URLWithString:url.absoluteString].path), "/a b/é.x");
  EXPECT_FALSE([NSURL URLWithString:@"scheme://host/a"].isFileURL);
}

TEST_F(Strings, RandomEditsAgreeWithTheStandardLibrary) {
  std::mt19937 random(1);
  const auto word = [&] {
    std::u16string units(random() % 4, 0);
    for (char16_t& unit : units) unit = u"abé中"[random() % 4];
    return units;
  };
  const auto stringOf = [](const std::u16string& units) {
    return [NSString stringWithCharacters:reinterpret_cast<const unichar*>(units.data()) length:units.size()];
  };
  std::u16string expected;
  NSMutableString* string = [NSMutableString string];
  for (int step = 0; step < 2000; ++step) {
    const std::u16string first = word();
    const std::u16string second = word();
    const size_t at = random() % (expected.size() + 1);
    if (step % 3 == 0) {
      [string appendString:stringOf(first)];
      expected += first;
    } else if (step % 3 == 1) {
      const size_t length = std::min(second.size(), expected.size() - at);
      [string replaceCharactersInRange:NSMakeRange(at, length) withString:stringOf(first)];
      expected.replace(at, length, first);
    } else if (first.size() >= std::max<size_t>(second.size(), 2)) {
      [string setString:[string stringByReplacingOccurrencesOfString:stringOf(first) withString:stringOf(second)]];
      for (size_t next = expected.find(first); next != expected.npos; next = expected.find(first, next + second.size()))
        expected.replace(next, first.size(), second);
    }
    ASSERT_EQ(string.length, expected.size());
    ASSERT_TRUE([string isEqual:stringOf(expected)]) << step;
  }
}

}  // namespace
}  // namespace smelt::test
