// Programs come here for a clock. Its classes draw to a screen, and Smelt has none of them.
#pragma once

#include <CoreFoundation/CoreFoundation.h>

#ifdef __OBJC__
#import <Foundation/Foundation.h>
#endif

/// Seconds on the clock of GPUStartTime.
OBJC_EXPORT CFTimeInterval CACurrentMediaTime(void);
