#include <numeric>
#include <smelt/nd_range.hpp>
#include <smelt/stream.hpp>

#include "support/device_test.hpp"

namespace smelt::test {
namespace {

class NdRange : public DeviceTest {
 protected:
  /// Returns the failure, if any.
  std::string launch(const std::vector<std::string>& parameters, const std::string& body, const Extents& range,
                     const std::vector<NdArgument>& arguments, const Extents& group = {}) const {
    try {
      Stream stream(device());
      NdKernel(device(), "body", parameters, body).launch(stream.encoder(), range, arguments, group);
      stream.drain();
    } catch (const std::exception& error) {
      return error.what();
    }
    return "";
  }
};
SMELT_ON_EVERY_DEVICE(NdRange);

TEST_P(NdRange, VisitsEachIndexOnceAtEveryRank) {
  Extents range;
  std::string indices, flat = "0";
  for (const uint64_t extent : {3, 2, 5, 7, 4, 37}) {
    const std::string index(1, "ijklmn"[range.size()]);
    indices += (range.empty() ? "" : ", ") + index;
    flat = (std::ostringstream() << "(" << flat << ") * out.shape[" << range.size() << "] + " << index).str();
    range.push_back(extent);
    const int count = std::accumulate(range.begin(), range.end(), 1, std::multiplies());
    std::vector<int> expected(count + 1);
    std::iota(expected.begin(), expected.end() - 1, 10);
    const auto out = upload(std::vector<int>(count + 1));
    const std::string body = (std::ostringstream() << "out(" << indices << ") += first + " << flat << ";").str();
    ASSERT_EQ(launch({"out", "first"}, body, range, {NdArray<int>{out.buffer(), range}, 10}), "");
    EXPECT_EQ(out.values(), expected) << range.size();
  }
}

TEST_P(NdRange, FollowsStridesOffsetsAndAGivenGroup) {
  const auto in = random<int16_t>(3 + 20 * 50, -1000, 1000), row = random<int16_t>(20, -1000, 1000);
  const auto out = poisoned<float>(45 * 20);
  ASSERT_EQ(launch({"in", "row", "out"}, "out(i, j) = in(i, j) + row(i, j);", {45, 20},
                   {NdArray<const int16_t>{in.buffer(), {45, 20}, {1, 50}, 3},
                    NdArray<const int16_t>{row.buffer(), {45, 20}, {0, 1}}, NdArray<float>{out.buffer(), {45, 20}}},
                   {7, 3}),
            "");
  for (size_t i = 0; i < out.size(); ++i) ASSERT_EQ(out[i], in[3 + i % 20 * 50 + i / 20] + row[i % 20]) << i;
}

TEST_P(NdRange, GoesPast32Bits) {
  constexpr uint64_t kStep = 1 << 28, kLength = (uint64_t{1} << 32) + kStep + 1;
  const auto out = upload(std::vector<int64_t>(18));
  ASSERT_EQ(launch({"out"}, "if ((i & 0xfffffff) == 0) out(i >> 28) += i + 1;", {kLength},
                   {NdArray<int64_t>{out.buffer(), {18}}}),
            "");
  for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(out[i], int64_t(i * kStep + 1));
}

TEST_P(NdRange, CutsALargeRangeAlongOuterDimensions) {
  const auto out = upload(std::vector<int>(6));
  ASSERT_EQ(launch({"out"}, "if (k == 16383 && l == 32767) out(i, j) += 1 + i * 3 + j;", {2, 3, 16384, 32768},
                   {NdArray<int>{out.buffer(), {2, 3}}}),
            "");
  EXPECT_EQ(out.values(), std::vector({1, 2, 3, 4, 5, 6}));
}

TEST_P(NdRange, NamesMistakes) {
  const auto out = poisoned<int>(12);
  const NdArray<int> array{out.buffer(), {3, 4}};
  const char* body = "out(i, j) = 0;";
  EXPECT_EQ(launch({"out"}, body, {0, 4}, {array}), "");
  EXPECT_EQ(out[0], poison<int>());
  EXPECT_TRUE(contains(launch({"out"}, body, {3, 4}, {NdArray<int>{out.buffer(), {3, 4}, {}, 1}}), "need 52 bytes"));
  EXPECT_TRUE(contains(launch({"out"}, body, {3, 4}, {NdArray<int>{out.buffer(), {3, 4}, {UINT64_MAX, 1}}}), "has 48"));
  EXPECT_TRUE(contains(launch({"out"}, body, {3, 4}, {}), "number of arguments is 0"));
  EXPECT_TRUE(contains(launch({"out"}, body, Extents(7, 1), {array}), "rank is 7"));
  EXPECT_TRUE(contains(launch({"out"}, body, Extents(6, 1 << 20), {array}), "2^63"));
  EXPECT_TRUE(contains(launch({"out"}, body, {3, 4}, {array}, {64, 32}), "2048"));
  EXPECT_TRUE(contains(launch({"a) {}"}, body, {3, 4}, {array}), "not an identifier"));
  EXPECT_TRUE(contains(launch({"out"}, "\nout(i, j) = absent;", {3, 4}, {array}), "body:2:"));
  EXPECT_TRUE(contains(launch({"out"}, body, {3, 4}, {NdArray<const int>{out.buffer(), {3, 4}}}), "body:1:"));
  EXPECT_TRUE(contains(launch({"out"}, body, {4, 4}, {array}), "body:1:"));
}

}  // namespace
}  // namespace smelt::test
