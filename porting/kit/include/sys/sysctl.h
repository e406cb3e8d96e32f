// sysctlbyname, for the sizes that compute programs ask about. Any other name fails with ENOENT.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static inline int sysctlbyname(const char* name, void* value, size_t* length, void* newValue, size_t newLength) {
  int64_t answer = 0;
  size_t size = sizeof(int64_t);
  if (strcmp(name, "hw.memsize") == 0) {
    answer = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  } else if (strcmp(name, "hw.pagesize") == 0) {
    answer = sysconf(_SC_PAGESIZE);
  } else if (strcmp(name, "hw.ncpu") == 0 || strcmp(name, "hw.activecpu") == 0 || strcmp(name, "hw.logicalcpu") == 0) {
    answer = sysconf(_SC_NPROCESSORS_ONLN);
    size = sizeof(int32_t);
  } else {
    errno = ENOENT;
    return -1;
  }
  if (value && *length == sizeof(int32_t) && answer <= INT32_MAX) size = sizeof(int32_t);
  if (newValue || newLength || (value && *length < size)) {
    errno = newValue || newLength ? EPERM : ENOMEM;
    return -1;
  }
  if (value) memcpy(value, &answer, size);  // little-endian
  *length = size;
  return 0;
}
