#include "runtime/schedule/overlap.hpp"

#include <gtest/gtest.h>

namespace smelt::runtime {
namespace {

TEST(Waves, ADispatchJoinsUnlessEitherWritesWhatTheOtherUses) {
  const auto storage = std::make_shared<Storage>(findDevice("cpu"), 4096);
  Buffer whole(storage, 0, 4096);
  Buffer half(storage, 2048, 2048);
  Wave wave;
  const auto joins = [&](const Touch& touch) { return wave.add({&touch, 1}) == backend::Order::beside; };
  EXPECT_FALSE(joins({&whole, {0, 100}}));
  EXPECT_TRUE(joins({&whole, {50, 200}, {100, 200}}));
  EXPECT_FALSE(joins({&whole, {199, 300}})) << "it reads what was written";
  EXPECT_FALSE(joins({&whole, {299, 2049}, {299, 2049}})) << "it writes what was read";
  EXPECT_TRUE(joins({&half, {1, 2}}));
  EXPECT_FALSE(joins({&half, {0, 1}})) << "through another buffer";
  wave.end();
  EXPECT_FALSE(joins({&half, {9, 10}}));
}

}  // namespace
}  // namespace smelt::runtime
