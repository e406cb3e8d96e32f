// Cast each of these to the method's own type before calling it.
#pragma once

#include <objc/runtime.h>

struct objc_super {
  OBJC_UNRETAINED id receiver;
  OBJC_UNRETAINED Class super_class;
};

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wincompatible-library-redeclaration"
#endif
OBJC_EXPORT void objc_msgSend(void);
OBJC_EXPORT void objc_msgSend_stret(void);
OBJC_EXPORT void objc_msgSend_fpret(void);
OBJC_EXPORT void objc_msgSendSuper(void);
OBJC_EXPORT void objc_msgSendSuper_stret(void);
#ifdef __clang__
#pragma clang diagnostic pop
#endif
