#pragma once

#include <Availability.h>
#include <objc/image.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __OBJC__
@class Protocol;
#else
typedef struct objc_class* Class;
typedef struct objc_object {
  Class isa;
}* id;
typedef struct objc_selector* SEL;
typedef struct objc_object Protocol;
#endif
typedef void (*IMP)(void);

// As on an Intel Mac, which the Rust crates take any x86-64 for.
typedef signed char BOOL;
#ifdef __OBJC__
#define YES __objc_yes
#define NO __objc_no
#else
#define YES ((BOOL)1)
#define NO ((BOOL)0)
#endif

#ifndef nil
#ifdef __cplusplus
#define nil nullptr
#else
#define nil ((void*)0)
#endif
#endif
#define Nil nil

typedef long NSInteger;
typedef unsigned long NSUInteger;

OBJC_EXPORT SEL sel_registerName(const char* name);
OBJC_EXPORT SEL sel_getUid(const char* name);
OBJC_EXPORT const char* sel_getName(SEL selector);
OBJC_EXPORT const char* object_getClassName(id object);
OBJC_EXPORT void* object_getIndexedIvars(id object);
