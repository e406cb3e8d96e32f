// Findings about the host's calls. Each has the caller's stack.
#pragma once

#include "sanitizer/host/stack.hpp"
#include "support/error.hpp"

namespace smelt::check {

/// Makes a call the finding's first location, if the program's own frames show in it. Returns whether they do.
bool addCall(Finding& finding, const HostStack& stack, std::string label);

/// While one exists, this thread does what an earlier call left to it, and findings give that call.
class DeferredCall {
 public:
  DeferredCall(const HostStack& stack, const char* label);
  ~DeferredCall();
  DeferredCall(const DeferredCall&) = delete;
  DeferredCall& operator=(const DeferredCall&) = delete;

  void addTo(Finding& finding) const { addCall(finding, stack_, label_); }

 private:
  const HostStack& stack_;
  const char* label_;
  const DeferredCall* outer_;
};

/// Prints and files it. Returns whether it is an error that is not suppressed.
bool reportCall(Kind kind, const std::string& kernel, Finding finding);
/// Says that this thread's next failure may only repeat the finding whose message that is.
void expectFailure(std::string message);
/// Files a failure that has been printed, if the sanitizer is on.
void fileFailure(const Error& error);

}  // namespace smelt::check
