#pragma once

#include <string>
#include <string_view>

namespace smelt::metal {

/// For a call that breaks a rule which only Apple's validation layer enforces, and that can still be carried out.
/// Warns once for each `subject`, which names the rule and what broke it. Under the sanitizer it files a finding and
/// throws Error instead. `outcome` says what Smelt does about it. `kernel` is empty if none is concerned.
void tolerate(const std::string& kernel, const std::string& subject, std::string_view mistake,
              std::string_view outcome);
/// The same for a call that has no way to fail, and goes on under the sanitizer too.
void mention(const std::string& subject, std::string_view mistake, std::string_view outcome);

}  // namespace smelt::metal
