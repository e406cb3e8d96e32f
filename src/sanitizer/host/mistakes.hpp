// Findings about the host's calls. Each has the caller's stack.
#pragma once

#include "sanitizer/host/stack.hpp"
#include "support/error.hpp"

namespace smelt::check {

/// Prints and files it. Returns whether it is an error that is not suppressed.
bool reportCall(Kind kind, const std::string& kernel, Finding finding);
/// Says that this thread's next failure may only repeat the finding whose message that is.
void expectFailure(std::string message);
/// Files a failure that has been printed, if the sanitizer is on.
void fileFailure(const Error& error);

}  // namespace smelt::check
