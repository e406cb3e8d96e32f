// The functions that Clang calls under automatic reference counting, as far as the runtime calls them too.
#pragma once

#include <objc/runtime.h>

extern "C" {
id objc_retain(id object);
void objc_release(id object);
id objc_autorelease(id object);
void objc_storeStrong(id* location, id object);
}
