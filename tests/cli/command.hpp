// Runs the smelt command that was built beside the test program.
#pragma once

#include <nlohmann/json.hpp>

#include "support/device_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {

using Words = std::vector<std::string>;

struct Result {
  int status;  // 128 or more for a signal
  std::string out, err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

std::string smeltPath();
std::string readFile(const std::string& path);

/// A scratch directory in which the command runs.
class Shell : public ScratchDirectory {
 public:
  /// `line` is split at spaces, and `more` follows as it is.
  Result smelt(const std::string& line, const Words& more = {}) const;
  /// Succeeds if the command ends with `status` and says all of `parts` on standard error.
  testing::AssertionResult refuses(const std::string& line, int status, const Words& parts) const;
  std::string file(const std::string& name) const { return path() / name; }
};

}  // namespace smelt::test
