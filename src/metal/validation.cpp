#include "metal/validation.hpp"

#include <mutex>
#include <set>

#include "runtime/settings.hpp"
#include "sanitizer/host/mistakes.hpp"

namespace smelt::metal {
namespace {

/// Returns whether the sanitizer refuses it.
bool report(const std::string& kernel, const std::string& subject, const std::string& mistake,
            std::string_view outcome) {
  if (runtime::checkLevel() == Check::all) {
    return check::reportCall(
        check::Kind::misuse, kernel,
        {.variable = subject, .message = mistake, .hint = "a Mac may run this, but Apple's validation layer stops it"});
  }
  static std::mutex mutex;
  static auto& warned = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (warned.insert(subject).second)
    printMessage("warning",
                 fmt::format("{}. {}; Apple's validation layer and `smelt check` refuse it", mistake, outcome));
  return false;
}

}  // namespace

void tolerate(const std::string& kernel, const std::string& subject, std::string_view mistake,
              std::string_view outcome) {
  const std::string message = kernel.empty() ? std::string(mistake) : fmt::format("kernel '{}': {}", kernel, mistake);
  if (!report(kernel, subject, message, outcome)) return;
  check::expectFailure(message);
  throw Error(ErrorKind::misuse, message);
}

void mention(const std::string& subject, std::string_view mistake, std::string_view outcome) {
  report("", subject, std::string(mistake), outcome);
}

}  // namespace smelt::metal
