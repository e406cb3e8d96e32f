#include <chrono>

#include "objc/foundation/bridge.hpp"

using namespace smelt::objc;

@implementation NSDate {
  NSTimeInterval _seconds;  // since 2001
}

+ (NSTimeInterval)timeIntervalSinceReferenceDate {
  return CFAbsoluteTimeGetCurrent();
}

+ (instancetype)date {
  return [[self new] autorelease];
}

+ (NSDate*)now {
  return [self date];
}

+ (NSDate*)distantFuture {
  return [self dateWithTimeIntervalSince1970:64'092'211'200];  // the year 4001
}

+ (NSDate*)distantPast {
  return [self dateWithTimeIntervalSince1970:-62'135'769'600];
}

+ (instancetype)dateWithTimeIntervalSinceNow:(NSTimeInterval)seconds {
  return [[[self alloc] initWithTimeIntervalSinceNow:seconds] autorelease];
}

+ (instancetype)dateWithTimeIntervalSince1970:(NSTimeInterval)seconds {
  return [[[self alloc] initWithTimeIntervalSince1970:seconds] autorelease];
}

+ (instancetype)dateWithTimeIntervalSinceReferenceDate:(NSTimeInterval)seconds {
  return [[[self alloc] initWithTimeIntervalSinceReferenceDate:seconds] autorelease];
}

- (instancetype)init {
  return [self initWithTimeIntervalSinceNow:0];
}

- (instancetype)initWithTimeIntervalSinceNow:(NSTimeInterval)seconds {
  return [self initWithTimeIntervalSinceReferenceDate:CFAbsoluteTimeGetCurrent() + seconds];
}

- (instancetype)initWithTimeIntervalSince1970:(NSTimeInterval)seconds {
  return [self initWithTimeIntervalSinceReferenceDate:seconds - NSTimeIntervalSince1970];
}

- (instancetype)initWithTimeIntervalSinceReferenceDate:(NSTimeInterval)seconds {
  _seconds = seconds;
  return self;
}

- (id)copyWithZone:(NSZone*)zone {
  return [self retain];
}

- (NSTimeInterval)timeIntervalSinceReferenceDate {
  return _seconds;
}

- (NSTimeInterval)timeIntervalSince1970 {
  return _seconds + NSTimeIntervalSince1970;
}

- (NSTimeInterval)timeIntervalSinceNow {
  return _seconds - CFAbsoluteTimeGetCurrent();
}

- (NSTimeInterval)timeIntervalSinceDate:(NSDate*)other {
  return other ? _seconds - other.timeIntervalSinceReferenceDate : NAN;
}

- (instancetype)dateByAddingTimeInterval:(NSTimeInterval)seconds {
  return [[self class] dateWithTimeIntervalSinceReferenceDate:_seconds + seconds];
}

- (NSComparisonResult)compare:(NSDate*)other {
  return compare([self timeIntervalSinceDate:other], 0.0);
}

- (BOOL)isEqualToDate:(NSDate*)other {
  return [self timeIntervalSinceDate:other] == 0;
}

- (BOOL)isEqual:(id)object {
  return [object isKindOfClass:[NSDate class]] && [self isEqualToDate:object];
}

- (NSUInteger)hash {
  return std::hash<double>()(_seconds);
}

- (NSString*)description {
  const time_t whole = std::llrint(std::floor(self.timeIntervalSince1970));
  tm parts{};
  char text[64] = "an invalid date";
  if (gmtime_r(&whole, &parts)) strftime(text, sizeof text, "%F %T +0000", &parts);
  return toString(text);
}
@end

CFAbsoluteTime CFAbsoluteTimeGetCurrent() {
  constexpr std::chrono::seconds kReferenceDate(static_cast<int64_t>(NSTimeIntervalSince1970));
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch() - kReferenceDate).count();
}
