#pragma once

#include "support/device_test.hpp"

namespace smelt::test {

/// Whether a command buffer ended in a page fault whose description has all these parts.
inline testing::AssertionResult isFault(const Outcome& outcome, const std::vector<std::string>& parts) {
  if (outcome.code != MTL::CommandBufferErrorPageFault)
    return testing::AssertionFailure() << "no page fault: " << outcome.error;
  for (const std::string& part : parts)
    if (testing::AssertionResult found = contains(outcome.error, part); !found) return found;
  return testing::AssertionSuccess();
}

}  // namespace smelt::test
