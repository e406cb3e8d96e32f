#include <fstream>
#include <random>
#include <tuple>

#include "objc/foundation/bridge.hpp"
#include "objc/system.hpp"
#include "support/mac_model.hpp"
#include "support/workers.hpp"

using namespace smelt::objc;

@implementation NSProcessInfo

+ (NSProcessInfo*)processInfo {
  static NSProcessInfo* const info = [NSProcessInfo new];
  return info;
}

- (NSArray*)arguments {
  NSMutableArray* arguments = [NSMutableArray array];
  std::ifstream file("/proc/self/cmdline");
  for (std::string argument; std::getline(file, argument, '\0');) [arguments addObject:toString(argument)];
  return arguments;
}

- (NSDictionary*)environment {
  NSMutableDictionary* variables = [NSMutableDictionary dictionary];
  for (char** entry = environ; entry && *entry; ++entry) {
    if (const char* equals = std::strchr(*entry, '='))
      variables[toString(std::string(*entry, equals - *entry))] = toString(equals + 1);
  }
  return variables;
}

- (NSString*)processName {
  return toString(program_invocation_short_name);
}

- (NSString*)hostName {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return toString(name);
}

- (NSString*)globallyUniqueString {
  std::random_device random;
  return toString(fmt::format("{:08X}-{:08X}-{:08X}-{:08X}-{}", random(), random(), random(), random(), getpid()));
}

- (int)processIdentifier {
  return getpid();
}

- (NSUInteger)processorCount {
  return sysconf(_SC_NPROCESSORS_ONLN);
}

- (NSUInteger)activeProcessorCount {
  return smelt::threadCount();
}

- (unsigned long long)physicalMemory {
  return physicalMemory();
}

- (NSTimeInterval)systemUptime {
  return static_cast<double>(mach_absolute_time()) / NSEC_PER_SEC;
}

- (NSOperatingSystemVersion)operatingSystemVersion {
  return {smelt::macModel().macosMajor, smelt::macModel().macosMinor, 0};
}

- (NSString*)operatingSystemVersionString {
  return toString(fmt::format("Version {} (Build Smelt)", macosVersion()));
}

- (BOOL)isOperatingSystemAtLeastVersion:(NSOperatingSystemVersion)version {
  return std::tuple(smelt::macModel().macosMajor, smelt::macModel().macosMinor, 0) >=
         std::tuple(version.majorVersion, version.minorVersion, version.patchVersion);
}
@end

NSUInteger NSPageSize() { return vm_page_size; }
