// Tests whose expected values are stated in MSL, beside what they test.
#pragma once

#include "support/device_test.hpp"

namespace smelt::test {

class ClaimsTest : public DeviceTest {
 protected:
  /// Runs `body` in one thread of a kernel that follows `declarations`. In it `CHECK(condition)` must hold, for every
  /// component if it is a vector, and every CHECK must be reached. `one` is an int that the compiler cannot see
  /// through, and `memory` is 1,024 zeroed bytes of device memory.
  void expectClaims(const std::string& declarations, const std::string& body) const;
};

}  // namespace smelt::test
