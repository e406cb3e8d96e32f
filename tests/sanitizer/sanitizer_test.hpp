// The fixture for tests of SMELT_CHECK=all, which runs on the CPU alone.
#pragma once

#include <map>
#include <set>

#include "support/device_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {

struct Finding {
  std::string kind, variable, text;
  bool isError = false;
  std::set<int> lines;  // of every frame of every stack
};

/// A finding that a test expects. An empty kind stands for none, and an empty variable for any.
struct Expected {
  std::string kind, variable;
  std::set<int> lines;
};

class SanitizerTest : public DeviceTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Whether the findings since the last call are as expected, and the command buffer failed only if they are errors.
  testing::AssertionResult finds(const Expected& expected, const Outcome& outcome);

 private:
  std::vector<Finding> takeFindings();

  ScratchDirectory scratch_;
  std::streamoff bytesRead_ = 0;
  std::vector<std::string> reports_;
};

}  // namespace smelt::test
