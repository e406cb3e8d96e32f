// A tick is a nanosecond of CLOCK_MONOTONIC, the clock of Smelt's host times.
#pragma once

#include <objc/linkage.h>
#include <stdint.h>

typedef struct mach_timebase_info {
  uint32_t numer;
  uint32_t denom;
} mach_timebase_info_data_t, *mach_timebase_info_t;

OBJC_EXPORT int mach_timebase_info(mach_timebase_info_t info);
OBJC_EXPORT uint64_t mach_absolute_time(void);
OBJC_EXPORT uint64_t mach_continuous_time(void);
