#pragma once

#ifdef __cplusplus
#define OBJC_EXPORT extern "C"
#else
#define OBJC_EXPORT extern
#endif

#ifdef __OBJC__
#define OBJC_RETURNS_RETAINED __attribute__((ns_returns_retained))
#define OBJC_UNRETAINED __unsafe_unretained
#else
#define OBJC_RETURNS_RETAINED
#define OBJC_UNRETAINED
#endif

#define OBJC_ARC_UNAVAILABLE
#ifdef __has_feature
#if __has_feature(objc_arc)
#undef OBJC_ARC_UNAVAILABLE
#define OBJC_ARC_UNAVAILABLE __attribute__((unavailable("it cannot be used with automatic reference counting")))
#endif
#endif
