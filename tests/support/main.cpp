#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>

#include "support/scratch_directory.hpp"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // tests/CMakeLists.txt tells CTest

  // The user's settings and cache must not reach the tests. A death test's child keeps its parent's.
  std::optional<smelt::test::ScratchDirectory> cache;
  if (!std::getenv("SMELT_TEST_PARENT")) {
    for (const char* name : {"SMELT_DEVICE", "SMELT_CHECK", "SMELT_TIMEOUT", "SMELT_TRACE"}) unsetenv(name);
    setenv("SMELT_CACHE_DIR", cache.emplace().path().c_str(), 1);
    setenv("SMELT_TEST_PARENT", "1", 1);
  }

  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  if (const int status = RUN_ALL_TESTS(); status != 0 || GTEST_FLAG_GET(list_tests)) return status;
  return testing::UnitTest::GetInstance()->successful_test_count() == 0 ? kSkipped : 0;
}
