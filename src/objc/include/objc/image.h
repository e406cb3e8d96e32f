// Tells the runtime of a program's or library's classes and selectors. On a Mac the dynamic loader does that, so
// Clang emits nothing for it. Each file has this constructor, and the first to run does the work for its whole image.
#pragma once

#include <objc/linkage.h>

typedef struct {
  void* begin;
  void* end;
} SmeltObjcSection;

typedef struct {
  SmeltObjcSection selectors, protocols, protocolReferences, classes, categories, classesWithLoad, categoriesWithLoad;
} SmeltObjcImage;

OBJC_EXPORT void smelt_objc_loadImage(const SmeltObjcImage* image);

#ifdef __OBJC__
#define SMELT_OBJC_SECTIONS(X) \
  X(objc_selrefs) X(objc_protolist) X(objc_protorefs) X(objc_classlist) X(objc_catlist) X(objc_nlclslist) X(objc_nlcatlist)
#define SMELT_OBJC_DECLARE(name)                                                      \
  OBJC_EXPORT void* __start_##name[] __attribute__((weak, visibility("hidden"))); \
  OBJC_EXPORT void* __stop_##name[] __attribute__((weak, visibility("hidden")));
#define SMELT_OBJC_BOUNDS(name) {__start_##name, __stop_##name},
SMELT_OBJC_SECTIONS(SMELT_OBJC_DECLARE)

OBJC_EXPORT int smelt_objc_isImageLoaded __attribute__((weak, visibility("hidden")));
int smelt_objc_isImageLoaded;

__attribute__((constructor(101))) static void smelt_objc_loadThisImage(void) {
  const SmeltObjcImage image = {SMELT_OBJC_SECTIONS(SMELT_OBJC_BOUNDS)};
  if (smelt_objc_isImageLoaded++ == 0) smelt_objc_loadImage(&image);
}

#undef SMELT_OBJC_BOUNDS
#undef SMELT_OBJC_DECLARE
#undef SMELT_OBJC_SECTIONS
#endif
