#pragma once

#include <errno.h>
#include <objc/linkage.h>
#include <stddef.h>
#include <stdint.h>

/// Knows the sizes of memory and pages, the count and name of the processors, and the version of macOS. Any other name
/// fails with ENOENT.
OBJC_EXPORT int sysctlbyname(const char* name, void* value, size_t* length, void* newValue, size_t newLength);
