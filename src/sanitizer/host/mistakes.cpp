#include "sanitizer/host/mistakes.hpp"

#include <utility>

#include "devices/fork.hpp"
#include "runtime/settings.hpp"

namespace smelt::check {
namespace {

thread_local std::string expected;
thread_local const DeferredCall* deferred = nullptr;

/// Failures name their kernel in one way, which lets a suppression name it too.
std::string kernelIn(std::string_view message) {
  constexpr std::string_view kBefore = "kernel '";
  const size_t start = message.find(kBefore);
  if (start == std::string_view::npos) return "";
  message.remove_prefix(start + kBefore.size());
  return std::string(message.substr(0, message.find('\'')));
}

void addCaller(Finding& finding) {
  if (!addCall(finding, HostStack::here(), "the call") && deferred) deferred->addTo(finding);
}

}  // namespace

bool addCall(Finding& finding, const HostStack& stack, std::string label) {
  if (stack.call().starts_with("smelt::launch::"))
    return false;  // from Python or the command, whose frames tell nothing
  Location caller = stack.locate(std::move(label));
  if (caller.stack.empty()) return false;
  finding.locations.insert(finding.locations.begin(), std::move(caller));
  return true;
}

DeferredCall::DeferredCall(const HostStack& stack, const char* label)
    : stack_(stack), label_(label), outer_(std::exchange(deferred, this)) {}

DeferredCall::~DeferredCall() { deferred = outer_; }

bool reportCall(Kind kind, const std::string& kernel, Finding finding) {
  finding.kind = kind;
  addCaller(finding);
  return publishForHost(std::move(finding), kernel, /*prints=*/true);
}

void expectFailure(std::string message) { expected = std::move(message); }

void fileFailure(const Error& error) {
  // In a forked child, another thread may have held the findings' lock.
  if (runtime::checkLevel() != Check::all || error.kind() == ErrorKind::finding || backend::isForkedChild()) return;
  const std::string_view message = error.what();
  if (const std::string filed = std::exchange(expected, ""); !filed.empty() && message.ends_with(filed)) return;
  const bool isMisuse = error.kind() == ErrorKind::misuse;
  Finding finding{.message = std::string(message),
                  .hint = isMisuse ? "a Mac is likely to stop the program here"
                                   : "the command buffer ended with an error, so its results are incomplete",
                  .kind = isMisuse ? Kind::misuse : Kind::failure};
  addCaller(finding);
  publishForHost(std::move(finding), kernelIn(message), /*prints=*/false);
}

}  // namespace smelt::check
