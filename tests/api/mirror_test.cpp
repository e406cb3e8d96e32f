// A GPU's host copies, tested without one: the CPU device stands in, with a second block of memory as the host's.
#include "runtime/memory/mirror.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "runtime/devices.hpp"
#include "runtime/memory/write_tracker.hpp"

namespace smelt::runtime {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kSize = 1500 * kPage + 100;

struct Kind {
  const char* name;
  std::unique_ptr<Mirror> (*make)(const Copies&);
};

class Mirrors : public testing::TestWithParam<Kind> {
 protected:
  void SetUp() override {
    mirror = GetParam().make({backend, backend::addressOf(deviceMemory), host});
    if (!mirror) GTEST_SKIP() << "this kernel cannot track writes";
  }

  backend::Device& backend = findDevice("cpu").backend();
  backend::Memory deviceMemory = backend.allocate(kSize);
  std::shared_ptr<void> hostMemory = backend.allocateHost(kSize);
  std::span<std::byte> device{static_cast<std::byte*>(deviceMemory.get()), kSize};
  std::span<std::byte> host{static_cast<std::byte*>(hostMemory.get()), kSize};
  std::unique_ptr<Mirror> mirror;
};
INSTANTIATE_TEST_SUITE_P(, Mirrors,
                         testing::Values(Kind{"plain", makePlainMirror}, Kind{"comparing", makeComparingMirror},
                                         Kind{"tracking", makeTrackingMirror}),
                         [](const auto& info) { return info.param.name; });

TEST_P(Mirrors, ScatteredChangesTravelBothWays) {
  std::mt19937 random(1);
  std::vector<std::byte> expected(kSize);
  for (const int changes : {1, 3, 700, 0, 5000}) {
    for (const bool onHost : {true, false}) {
      const std::span<std::byte> side = onHost ? host : device;
      for (int change = 0; change < changes; ++change) {
        const size_t at = change == 0 ? kSize - 1 : random() % kSize;
        side[at] = expected[at] = static_cast<std::byte>(random());
      }
      onHost ? mirror->upload({0, kSize}, {}) : mirror->download({0, kSize});
      ASSERT_EQ(std::memcmp(host.data(), expected.data(), kSize), 0) << changes;
      ASSERT_EQ(std::memcmp(device.data(), expected.data(), kSize), 0) << changes;
    }
  }
}

TEST_P(Mirrors, AnUploadSparesWorkInFlight) {
  const ByteRange writing{2 * kPage, 4 * kPage};
  device[3 * kPage] = std::byte{1};
  host[0] = host[5 * kPage] = std::byte{2};
  mirror->upload({0, kSize}, {&writing, 1});
  mirror->download(writing);
  EXPECT_EQ(host[3 * kPage], std::byte{1});
  EXPECT_EQ(device[0], std::byte{2});
  EXPECT_EQ(device[5 * kPage], std::byte{2});
}

TEST_P(Mirrors, APartialDownloadKeepsTheHostsOtherChanges) {
  device[kPage + 10] = std::byte{1};
  host[kPage + 9] = std::byte{2};
  mirror->download({kPage + 10, 3 * kPage});
  mirror->upload({0, kSize}, {});
  EXPECT_EQ(host[kPage + 10], std::byte{1});
  EXPECT_EQ(device[kPage + 9], std::byte{2});
}

TEST(WriteTracker, ReportsOnlyWrittenPages) {
  const auto memory = findDevice("cpu").backend().allocateHost(1024 * kPage);
  const std::span pages(static_cast<std::byte*>(memory.get()), 1024 * kPage);
  std::memset(pages.data(), 1, pages.size());
  if (!trackWrites(pages)) GTEST_SKIP() << "this kernel cannot track writes";
  pages[700 * kPage] = pages[0];
  EXPECT_EQ(takeWrittenPages(pages), (std::vector<ByteRange>{{700 * kPage, 701 * kPage}}));
  EXPECT_TRUE(takeWrittenPages(pages).empty());
}

}  // namespace
}  // namespace smelt::runtime
