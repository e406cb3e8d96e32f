#pragma once

#include <objc/objc.h>

typedef void (*objc_uncaught_exception_handler)(id exception);

OBJC_EXPORT __attribute__((noreturn)) void objc_exception_throw(id exception);
OBJC_EXPORT objc_uncaught_exception_handler objc_setUncaughtExceptionHandler(objc_uncaught_exception_handler handler);
