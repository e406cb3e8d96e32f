#pragma once

#include <string>

#include "sanitizer/findings.hpp"

namespace smelt::check {

/// Puts a file's rules in force; an empty path means none. Throws Error, with the line, if it is not valid.
void loadSuppressions(const std::string& path);
bool isSuppressed(const Finding& finding, const std::string& kernel);

}  // namespace smelt::check
