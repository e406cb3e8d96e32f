// The fixture for tests that look at a whole kernel between the compiler's steps.
#pragma once

#include <regex>

#include "cli/command.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test {

class StepsTest : public testing::Test {
 protected:
  void use(const std::string& source) const { shell_.write("a.metal", source); }

  /// What compiling that kernel prints on standard error while a variable is set.
  std::string shown(const char* variable, const char* value, const std::string& options) const {
    setenv(variable, value, 1);
    const Result result = shell_.smelt("compile a.metal --emit asm " + options);
    unsetenv(variable);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.err;
  }

  std::string irAfter(const char* step, const std::string& options) const {
    return shown("SMELT_TEST_DUMP_IR", step, options);
  }

  /// Likewise for the code that a GPU would get for one launch.
  std::string gpuIrAfter(const char* step, const std::string& launch, const char* tier = "exact") const {
    const ForcedTier forced(tier);
    const ForcedSwitch ptx("SMELT_TEST_PTX", "1");
    const ForcedSwitch dump("SMELT_TEST_DUMP_IR", step);
    const Result result = shell_.smelt("run a.metal --device cpu " + launch);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.err;
  }

  static ptrdiff_t count(const std::string& text, const char* pattern) {
    const std::regex expression(pattern);
    return std::distance(std::sregex_iterator(text.begin(), text.end(), expression), {});
  }

 private:
  Shell shell_;
};

}  // namespace smelt::test
