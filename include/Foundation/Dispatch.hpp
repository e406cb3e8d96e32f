// On a Mac, libdispatch arrives with metal-cpp.
#pragma once

#include "Dispatch.h"
#include "NSObject.hpp"
