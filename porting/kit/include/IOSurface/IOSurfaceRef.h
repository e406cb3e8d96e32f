// Apple's metal-cpp names this type.
#pragma once

#include <CoreFoundation/CoreFoundation.h>

typedef struct __IOSurface* IOSurfaceRef;
