#pragma once

#include <cstdlib>
#include <string>

namespace smelt::test {

constexpr const char* kTiers[] = {"exact", "shaped", "general", "quick"};

/// The pipelines that are made during its life use one tier of code for every launch.
class ForcedTier {
 public:
  explicit ForcedTier(const char* tier) : before_(std::getenv(kName) ? std::getenv(kName) : "") {
    setenv(kName, tier, 1);
  }
  ~ForcedTier() { setenv(kName, before_.c_str(), 1); }
  ForcedTier(const ForcedTier&) = delete;
  ForcedTier& operator=(const ForcedTier&) = delete;

 private:
  static constexpr const char* kName = "SMELT_TEST_TIER";
  std::string before_;
};

}  // namespace smelt::test
