// Adds the clock that Mac programs time themselves with.
#pragma GCC system_header

#include_next <time.h>

#if defined(CLOCK_MONOTONIC) && !defined(CLOCK_UPTIME_RAW)
#define CLOCK_UPTIME_RAW CLOCK_MONOTONIC

static __inline__ __uint64_t clock_gettime_nsec_np(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) == 0 ? (__uint64_t)now.tv_sec * 1000000000 + (__uint64_t)now.tv_nsec : 0;
}
#endif
