#include <fnmatch.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <sstream>

#include "support/scratch_directory.hpp"

namespace {

bool ranTestLike(const std::string& pattern) {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int suite = 0; suite < all.total_test_suite_count(); ++suite) {
    for (int number = 0; number < all.GetTestSuite(suite)->total_test_count(); ++number) {
      const testing::TestInfo& test = *all.GetTestSuite(suite)->GetTestInfo(number);
      const std::string name = std::string(test.test_suite_name()) + "." + test.name();
      if (test.should_run() && fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
    }
  }
  return false;
}

/// Renaming a test must not quietly drop it from a run that names it.
bool everyPatternMatched() {
  const std::string filter = GTEST_FLAG_GET(filter), wanted = filter.substr(0, filter.find('-'));
  std::istringstream patterns(wanted.empty() ? "*" : wanted);
  for (std::string pattern; std::getline(patterns, pattern, ':');) {
    if (ranTestLike(pattern)) continue;
    std::fprintf(stderr, "the filter's pattern '%s' matches no test\n", pattern.c_str());
    return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // tests/CMakeLists.txt tells CTest

  // The user's settings and cache must not reach the tests. A death test's child keeps its parent's.
  std::optional<smelt::test::ScratchDirectory> cache;
  if (!std::getenv("SMELT_TEST_PARENT")) {
    for (const char* name : {"SMELT_DEVICE", "SMELT_CHECK", "SMELT_TIMEOUT", "SMELT_TRACE"}) unsetenv(name);
    setenv("SMELT_COMPILE", std::getenv("SMELT_TEST_EAGER") ? "eager" : "lazy", 1);
    const char* shared = std::getenv("SMELT_TEST_CACHE");
    setenv("SMELT_CACHE_DIR", shared ? shared : cache.emplace().path().c_str(), 1);
    setenv("SMELT_TEST_PARENT", "1", 1);
  }

  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  if (const int status = RUN_ALL_TESTS(); status != 0 || GTEST_FLAG_GET(list_tests)) return status;
  if (!everyPatternMatched()) return 1;
  return testing::UnitTest::GetInstance()->successful_test_count() == 0 ? kSkipped : 0;
}
