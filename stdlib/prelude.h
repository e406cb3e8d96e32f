// The standard library's declarations. They are precompiled once, so nothing here may depend on an option or a macro.
#pragma clang system_header

#include "core/scalars.h"
#include "core/builtins.h"
#include "core/vector.h"
