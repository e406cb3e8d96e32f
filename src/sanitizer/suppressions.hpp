#pragma once

#include <string>

#include "sanitizer/findings.hpp"

namespace smelt::check {

/// Puts a file's rules in force; an empty path means none. Throws Error, with the line, if it is not valid.
void loadSuppressions(const std::string& path);
/// The patterns of the rules that cover a kind.
std::vector<std::string> suppressedPatterns(Kind kind);
bool isSuppressed(const Finding& finding, const std::string& kernel);

}  // namespace smelt::check
