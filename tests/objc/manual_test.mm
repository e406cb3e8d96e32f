// What only code without ARC can do.
#include "objc/objc_test.hpp"

static std::atomic<int> livingCount = 0;

@implementation Counted {
  long _first;
  std::string _second;
}

+ (int)living {
  return livingCount;
}

- (instancetype)init {
  ++livingCount;
  _first = 40;
  _second = "xy";
  return self;
}

- (long)hidden {
  return _first + static_cast<long>(_second.size());
}

- (void)dealloc {
  [[self retain] release];  // must not end it twice
  --livingCount;
  [super dealloc];
}
@end

namespace smelt::test {

void ObjcTest::SetUp() { pool_ = [NSAutoreleasePool new]; }

void ObjcTest::TearDown() {
  [static_cast<NSAutoreleasePool*>(pool_) drain];
  EXPECT_EQ(Counted.living, 0);
}

namespace {

using Manual = ObjcTest;

TEST_F(Manual, CountsReferencesOfBothKindsOfObject) {
  for (id object : {static_cast<id>([Counted new]), static_cast<id>([NSMutableArray new])}) {
    EXPECT_EQ([[object retain] retainCount], 2U);
    NSAutoreleasePool* pool = [NSAutoreleasePool new];
    [object autorelease];
    NSArray* holder = [[NSArray alloc] initWithObjects:object, nil];
    EXPECT_EQ(CFGetRetainCount(object), 3);
    [pool release];
    [holder release];
    EXPECT_EQ([object retainCount], 1U);
    CFRelease(object);
  }
}

TEST_F(Manual, LiteralsAndClassesIgnoreReleases) {
  for (id object :
       { static_cast<id>(@"text"), static_cast<id>([Counted class]), static_cast<id>(@protocol(NSCopying)) }) {
    [object release];
    [object release];
    EXPECT_EQ([[object retain] self], object);
  }
}

TEST_F(Manual, ACopiedBlockOwnsItsObjectsButNotThoseOfSharedVariables) {
  Counted* captured = [Counted new];
  __block Counted* shared = [Counted new];
  long (^block)() = Block_copy(^{
    return captured.hidden + shared.hidden;
  });
  EXPECT_EQ([captured retainCount], 2U);
  EXPECT_EQ([shared retainCount], 1U);
  [captured release];
  EXPECT_EQ([block copy], block);
  [block release];
  EXPECT_EQ(block(), 84);
  Block_release(block);
  [shared release];
}

TEST_F(Manual, ManyBlocksShareOneVariable) {
  __block std::string letters;
  std::vector<void (^)()> blocks(100'000);
  for (auto& block : blocks) {
    block = Block_copy(^{
      letters += 'x';
    });
  }
  for (const auto& block : blocks) {
    block();
    Block_release(block);
  }
  EXPECT_EQ(letters.size(), blocks.size());
}

TEST_F(Manual, MakesAClassAtRunTime) {
  Class made = objc_allocateClassPair([Counted class], "MadeAtRunTime", 0);
  EXPECT_EQ(objc_allocateClassPair([Counted class], "MadeAtRunTime", 0), Nil);
  ASSERT_TRUE(class_addIvar(made, "weight", sizeof(double), 3, @encode(double)));
  const ptrdiff_t offset = ivar_getOffset(class_getInstanceVariable(made, "weight"));
  EXPECT_GE(offset, static_cast<ptrdiff_t>(class_getInstanceSize([Counted class])));
  const IMP method = imp_implementationWithBlock(^(id receiver) {
    return static_cast<long>(*reinterpret_cast<double*>(reinterpret_cast<char*>(receiver) + offset));
  });
  EXPECT_TRUE(class_addMethod(made, @selector(hidden), method, "q16@0:8"));
  EXPECT_TRUE(class_addProtocol(made, @protocol(NSLocking)));
  EXPECT_EQ(objc_getClass("MadeAtRunTime"), Nil);
  objc_registerClassPair(made);
  EXPECT_FALSE(class_addIvar(made, "late", 1, 0, "c"));

  Counted* object = [[NSClassFromString(@"MadeAtRunTime") new] autorelease];
  *reinterpret_cast<double*>(reinterpret_cast<char*>(object) + offset) = 7.5;
  EXPECT_EQ(object.hidden, 7);
  EXPECT_TRUE([object conformsToProtocol:objc_getProtocol("NSLocking")]);
  object_setClass(object, [Counted class]);
  EXPECT_EQ(object.hidden, 42);
  EXPECT_TRUE(imp_removeBlock(method));
  objc_disposeClassPair(made);
  EXPECT_EQ(objc_getClass("MadeAtRunTime"), Nil);
}

TEST_F(Manual, CoreFoundationGivesTheSameObjects) {
  CFStringRef string = CFStringCreateWithFormat(kCFAllocatorDefault, nullptr, CFSTR("%@ %d"), CFSTR("é"), 5);
  EXPECT_TRUE([reinterpret_cast<NSString*>(string) isEqual:@"é 5"]);
  char bytes[5];
  EXPECT_FALSE(CFStringGetCString(string, bytes, 4, kCFStringEncodingUTF8));
  ASSERT_TRUE(CFStringGetCString(string, bytes, 4, kCFStringEncodingISOLatin1));
  EXPECT_STREQ(bytes, "\xE9 5");
  CFRelease(string);

  const double half = 2.5;
  CFNumberRef number = CFNumberCreate(nullptr, kCFNumberDoubleType, &half);
  int whole = 0;
  EXPECT_FALSE(CFNumberGetValue(number, kCFNumberIntType, &whole));
  EXPECT_EQ(whole, 2);
  EXPECT_TRUE(CFEqual(CFAutorelease(number), @2.5F));
}

}  // namespace
}  // namespace smelt::test
