// The standard library's declarations. They are precompiled once, so nothing here may depend on an option or a macro.
#pragma clang system_header

#include "core/scalars.h"
#include "core/builtins.h"
#include "core/vector.h"

#include "core/type_traits.h"
#include "core/limits.h"
#include "core/array.h"
#include "core/componentwise.h"
#include "core/integer.h"
#include "core/relational.h"
#include "core/geometric.h"
#include "core/math_builtins.h"
#include "core/math.h"
#include "core/matrix.h"
#include "core/pack.h"
#include "core/synchronization.h"
#include "core/simdgroup.h"
#include "core/simdgroup_matrix.h"
#include "core/logging.h"
#include "core/tessellation.h"
#include "core/unsupported.h"
