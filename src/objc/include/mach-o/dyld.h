#pragma once

#include <objc/linkage.h>
#include <stdint.h>

/// Returns -1, and the size that is needed, if the path does not fit.
OBJC_EXPORT int _NSGetExecutablePath(char* path, uint32_t* size);
