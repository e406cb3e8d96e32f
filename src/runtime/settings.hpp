// The settings that are read for every command, without the copy that smelt::options() makes.
#pragma once

#include "smelt/options.hpp"

namespace smelt::runtime {

Check checkLevel();
double timeoutSeconds();

}  // namespace smelt::runtime
