// Everything in the headers is available. The kit's compiler gives their version, which follows SMELT_PROFILE.
#pragma once

#define __MAC_10_13 101300
#define __MAC_10_14 101400
#define __MAC_10_15 101500
#define __MAC_11_0 110000
#define __MAC_12_0 120000
#define __MAC_13_0 130000
#define __MAC_14_0 140000
#define __MAC_15_0 150000
#define __MAC_26_0 260000
#define __MAC_26_2 260200
#ifndef SMELT_MACOS_VERSION
#define SMELT_MACOS_VERSION __MAC_15_0
#endif
#define __MAC_OS_X_VERSION_MAX_ALLOWED SMELT_MACOS_VERSION
#define __MAC_OS_X_VERSION_MIN_REQUIRED SMELT_MACOS_VERSION
#define MAC_OS_X_VERSION_MAX_ALLOWED SMELT_MACOS_VERSION
#define MAC_OS_X_VERSION_MIN_REQUIRED SMELT_MACOS_VERSION

#define API_AVAILABLE(...)
#define API_UNAVAILABLE(...)
#define API_DEPRECATED(...)
#define API_DEPRECATED_WITH_REPLACEMENT(...)
