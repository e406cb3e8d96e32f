#include "support/mac_model.hpp"

#include <cstdlib>

#include "support/error.hpp"

namespace smelt {

const MacModel& macModel() {
  // porting/kit/bin/sw_vers has the same versions of macOS.
  static constexpr MacModel kM1 = {15, 0, 320, 7, false, nullptr};
  static constexpr MacModel kM5 = {26, 2, 400, 10, true, "applegpu_g17g"};
  const char* variable = std::getenv("SMELT_PROFILE");
  const std::string_view name = variable ? variable : "";
  if (name.empty() || name == "m1") return kM1;
  if (name == "m5") return kM5;
  fail(ErrorKind::misuse, "SMELT_PROFILE is '{}', but must be m1 or m5", name);
}

}  // namespace smelt
