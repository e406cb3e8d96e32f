// Files, bundles, the process, dates and locks.
#include <filesystem>

#include "objc/objc_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

using System = ObjcTest;

TEST_F(System, WritesReadsAndManagesFiles) {
  const ScratchDirectory scratch;
  NSFileManager* files = NSFileManager.defaultManager;
  NSString* folder = [@(scratch.path().c_str()) stringByAppendingPathComponent:@"a b/c"];
  NSString* path = [folder stringByAppendingPathComponent:@"é.metal"];
  NSError* error = nil;
  EXPECT_FALSE([@"x" writeToFile:path atomically:YES encoding:NSUTF8StringEncoding error:&error]);
  EXPECT_EQ(error.code, NSFileNoSuchFileError);
  ASSERT_TRUE([files createDirectoryAtPath:folder withIntermediateDirectories:YES attributes:nil error:nil]);
  ASSERT_TRUE([@"café" writeToFile:path atomically:YES encoding:NSISOLatin1StringEncoding error:nil]);
  EXPECT_EQ([files attributesOfItemAtPath:path error:nil].fileSize, 4U);
  EXPECT_EQ(text([[files contentsOfDirectoryAtPath:folder error:nil] componentsJoinedByString:@" "]), "é.metal");

  NSURL* found = [[NSBundle bundleWithPath:folder] URLForResource:@"é" withExtension:@"metal"];
  EXPECT_EQ(text([NSString stringWithContentsOfURL:found encoding:NSISOLatin1StringEncoding error:nil]), "café");
  EXPECT_EQ([NSString stringWithContentsOfURL:found encoding:NSUTF8StringEncoding error:&error], nil);
  EXPECT_EQ(error.code, NSFileReadInapplicableStringEncodingError);
  EXPECT_EQ([NSData dataWithContentsOfFile:folder options:0 error:&error], nil);
  EXPECT_TRUE([error.localizedDescription hasSuffix:@"a b/c\": Is a directory"]);

  NSString* copy = [path stringByAppendingPathExtension:@"old"];
  EXPECT_TRUE([files copyItemAtPath:path toPath:copy error:nil]);
  EXPECT_FALSE([files moveItemAtPath:path toPath:copy error:&error]);
  EXPECT_EQ(error.code, NSFileWriteFileExistsError);
  EXPECT_TRUE([files contentsAtPath:copy].length == 4 && [files removeItemAtPath:folder error:nil]);
  EXPECT_FALSE([files fileExistsAtPath:copy] || [files removeItemAtPath:folder error:nil]);
}

TEST_F(System, KnowsTheProcess) {
  NSProcessInfo* process = NSProcessInfo.processInfo;
  setenv("SMELT_TEST_VALUE", "a=b", 1);
  EXPECT_EQ(text(process.environment[@"SMELT_TEST_VALUE"]), "a=b");
  EXPECT_EQ(text(process.arguments[0]), testing::internal::GetArgvs()[0]);
  EXPECT_TRUE(([process isOperatingSystemAtLeastVersion:{14, 9, 9}]));
  EXPECT_FALSE(([process isOperatingSystemAtLeastVersion:{15, 0, 1}]));
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  EXPECT_EQ(text([NSBundle bundleForClass:[Counted class]].resourcePath), self.parent_path());
  EXPECT_NE([[NSBundle bundleForClass:[NSString class]] pathForResource:@"libsmelt" ofType:@"so"], nil);
}

TEST_F(System, Dates) {
  EXPECT_NEAR(NSDate.now.timeIntervalSince1970, static_cast<double>(time(nullptr)), 60);
  NSDate* date = [NSDate dateWithTimeIntervalSinceReferenceDate:86'461];
  EXPECT_EQ(text(date), "2001-01-02 00:01:01 +0000");
  EXPECT_EQ([[date dateByAddingTimeInterval:1.5] timeIntervalSinceDate:date], 1.5);
  EXPECT_EQ([date compare:NSDate.distantPast], NSOrderedDescending);
}

TEST_F(System, LocksAndConditions) {
  NSLock* lock = [NSLock new];
  [lock lock];
  onThreads(1, ^(int) {
    EXPECT_FALSE([lock lockBeforeDate:[NSDate dateWithTimeIntervalSinceNow:0.01]]);
    EXPECT_FALSE(NSThread.isMainThread);
  });
  [lock unlock];

  NSCondition* condition = [NSCondition new];
  __block int turn = 0;
  onThreads(4, ^(int index) {
    [condition lock];
    while (turn != 3 - index) [condition wait];
    ++turn;
    [condition broadcast];
    [condition unlock];
  });
  EXPECT_EQ(turn, 4);
}

}  // namespace
}  // namespace smelt::test
