#include "metal/validation.hpp"

#include <mutex>
#include <set>

#include "runtime/settings.hpp"
#include "sanitizer/findings.hpp"
#include "support/error.hpp"

namespace smelt::metal {

void tolerate(const std::string& kernel, const std::string& subject, std::string_view mistake,
              std::string_view outcome) {
  if (runtime::checkLevel() == Check::all) {
    const check::Errors errors = check::publishMisuse(kernel, subject, std::string(mistake));
    if (!errors.empty()) throw Error(ErrorKind::misuse, fmt::format("kernel '{}': {}", kernel, mistake));
    return;
  }
  static std::mutex mutex;
  static auto& warned = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (!warned.insert(subject).second) return;
  printMessage("warning", fmt::format("kernel '{}': {}. {}; Apple's validation layer and `smelt check` refuse it",
                                      kernel, mistake, outcome));
}

}  // namespace smelt::metal
