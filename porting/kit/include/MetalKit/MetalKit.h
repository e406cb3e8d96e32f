// Compute programs include this out of habit. Its classes draw to a screen, and Smelt has none of them.
#pragma once

#import <Metal/Metal.h>
#import <QuartzCore/QuartzCore.h>
#include <simd/simd.h>
