#pragma once

#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace smelt::test::generated {

/// SMELT_TEST_SEEDS sets how many there are, and SMELT_TEST_FIRST_SEED the first.
inline std::vector<uint32_t> seeds(uint32_t defaultCount) {
  const auto setting = [](const char* name, uint32_t otherwise) -> uint32_t {
    const char* text = std::getenv(name);
    return text ? std::stoul(text) : otherwise;
  };
  std::vector<uint32_t> all(setting("SMELT_TEST_SEEDS", defaultCount));
  std::iota(all.begin(), all.end(), setting("SMELT_TEST_FIRST_SEED", 0));
  return all;
}

}  // namespace smelt::test::generated
