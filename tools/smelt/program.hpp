#pragma once

#include <string>
#include <vector>

namespace smelt::cli {

/// Runs a program, and returns its exit status as a shell would give it. Throws Error if it cannot be started.
/// With `outputToStderr`, standard output stays free for the command's own result.
int runProgram(const std::vector<std::string>& command, bool outputToStderr = false);

}  // namespace smelt::cli
