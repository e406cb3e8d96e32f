// SIMD-group and quad functions, in whole groups, under divergence and in a last group that is not full.
#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "conformance/componentwise.hpp"

namespace smelt::test {
namespace {

/// One SIMD-group or quad as a lane sees it. An inactive lane is empty.
struct Team {
  std::span<const Expected> lanes;
  size_t self;

  Expected at(size_t lane) const { return lanes[lane % lanes.size()]; }
  Expected filling(size_t lane) const { return at(lane) ? Expected(*at(lane) + 1) : std::nullopt; }
  size_t first() const { return std::ranges::find_if(lanes, &Expected::has_value) - lanes.begin(); }
  /// Over the active lanes below `end`.
  Real fold(Real total, const std::function<Real(Real, Real)>& step, size_t end = 32) const {
    for (const Expected& lane : lanes.first(std::min(end, lanes.size())))
      if (lane) total = step(total, *lane);
    return total;
  }
  uint32_t ballot(const std::function<bool(Real)>& condition) const {
    uint32_t bits = 0;
    for (size_t i = 0; i < lanes.size(); ++i) bits |= uint32_t{lanes[i] && condition(*lanes[i])} << i;
    return bits;
  }
};

struct LaneCase {
  std::string call;  // without its prefix; `x` is the lane's value, and `ones` is 1 or -1 by its parity
  std::function<Expected(const Team&)> exact;
};

#define OF_TEAM(...) []([[maybe_unused]] const Team& t) -> Expected { return __VA_ARGS__; }

Real timesSign(Real total, Real x) { return std::fmod(x, 2) == 0 ? total : -total; }

template <template <class> class Operator>
Real onBits(Real a, Real b) {
  return Operator<int64_t>()(static_cast<int64_t>(a), static_cast<int64_t>(b));
}

std::vector<LaneCase> shuffles() {
  return {
      {"broadcast(x, 2)", OF_TEAM(t.at(2))},
      {"broadcast_first(x)", OF_TEAM(t.at(t.first()))},
      {"shuffle(x, (lane * 3 + 1) % WIDTH)", OF_TEAM(t.at(t.self * 3 + 1))},
      {"shuffle_xor(x, 3)", OF_TEAM(t.at(t.self ^ 3))},
      {"shuffle_up(x, 2)", OF_TEAM(t.at(t.self < 2 ? t.self : t.self - 2))},
      {"shuffle_down(x, 3)", OF_TEAM(t.at(t.self + 3 < t.lanes.size() ? t.self + 3 : t.self))},
      {"shuffle_rotate_up(x, 1)", OF_TEAM(t.at(t.self - 1))},
      {"shuffle_rotate_down(x, 3)", OF_TEAM(t.at(t.self + 3))},
      {"shuffle_and_fill_up(x, T(x + T(1)), 2)", OF_TEAM(t.self < 2 ? t.filling(t.self - 2) : t.at(t.self - 2))},
      {"shuffle_and_fill_down(x, T(x + T(1)), 3)",
       OF_TEAM(t.self + 3 < t.lanes.size() ? t.at(t.self + 3) : t.filling(t.self + 3))},
      {"shuffle_and_fill_up(x, T(x + T(1)), 1, 2)", OF_TEAM(t.self % 2 ? t.at(t.self - 1) : t.filling(t.self + 1))},
      {"shuffle_and_fill_down(x, T(x + T(1)), 1, 2)", OF_TEAM(t.self % 2 ? t.filling(t.self - 1) : t.at(t.self + 1))},
  };
}

std::vector<LaneCase> reductions(const ScalarType& type) {
  std::vector<LaneCase> cases{
      {"sum(x)", OF_TEAM(t.fold(0, std::plus()))},
      {"product(ones)", OF_TEAM(t.fold(1, timesSign))},
      {"min(x)", OF_TEAM(t.fold(INFINITY, fminl))},
      {"max(x)", OF_TEAM(t.fold(-INFINITY, fmaxl))},
      {"prefix_exclusive_sum(x)", OF_TEAM(t.fold(0, std::plus(), t.self))},
      {"prefix_inclusive_sum(x)", OF_TEAM(t.fold(0, std::plus(), t.self + 1))},
      {"prefix_exclusive_product(ones)", OF_TEAM(t.fold(1, timesSign, t.self))},
      {"prefix_inclusive_product(ones)", OF_TEAM(t.fold(1, timesSign, t.self + 1))},
  };
  if (type.isFloat()) return cases;
  cases.insert(cases.end(), {{"and(T(x | T(12)))", OF_TEAM(onBits<std::bit_or>(t.fold(-1, onBits<std::bit_and>), 12))},
                             {"or(x)", OF_TEAM(t.fold(0, onBits<std::bit_or>))},
                             {"xor(x)", OF_TEAM(t.fold(0, onBits<std::bit_xor>))}});
  return cases;
}

class SimdGroups : public DeviceTest {
 protected:
  static constexpr size_t kThreads = 8 * 32 + 19;

  /// With a `width` above 1, the lane's value is the last component of a vector.
  void check(const ScalarType& type, size_t width, const std::vector<LaneCase>& cases) {
    std::vector<Expected> lanes(9 * 32);
    const auto values = random<int32_t>(kThreads, type.isSigned ? -50 : 0, 50);
    const auto active = poisoned<uint8_t>(kThreads);
    for (size_t i = 0; i < kThreads; ++i) {
      active[i] = i < 64 || i >= 256 || generator()() % 8 < i / 32;
      if (active[i]) lanes[i] = values[i];
    }

    std::string source = fmt::format(R"(
      using S = {0};
      using T = conditional_t<{1} == 1, S, vec<S, {1}>>;
      S last(quad_vote v) {{ return quad_vote::vote_t(v); }}
      template <class V> S last(V v) {{ if constexpr (is_same_v<V, vec<S, {1}>>) return v[{1} - 1]; else return S(v); }}
      template <class V = T> V withLast(S value) {{ V v = S(1); if constexpr ({1} == 1) v = value; else v[{1} - 1] = value; return v; }}
      kernel void k(const device int* values, const device bool* active, device ulong* out,
                    uint i [[thread_position_in_grid]], uint lane [[thread_index_in_simdgroup]]) {{
        if (!active[i]) return;
        const T x = withLast(S(values[i])), ones = withLast(S(values[i] % 2 ? -1 : 1));
    )",
                                     type.name, width);
    constexpr std::pair<const char*, size_t> kTeams[] = {{"simd", 32}, {"quad", 4}};
    size_t row = 0;
    for (const auto& [prefix, size] : kTeams)
      for (const LaneCase& test : cases)
        source += fmt::format("{{ constexpr uint WIDTH = {}; *(device S*)(out + {} + i) = last({}_{}); }}\n", size,
                              kThreads * row++, prefix, test.call);
    const auto out = poisoned<uint64_t>(row * kThreads);
    run(compile(source + "}"), {kThreads, 64}, {values, active, out});

    row = 0;
    for (const auto& [prefix, size] : kTeams)
      for (const LaneCase& test : cases) {
        const auto results = out.subspan(kThreads * row++);
        for (size_t i = 0; i < kThreads; ++i) {
          const Expected exact = test.exact({std::span(lanes).subspan(i - i % size, size), i % size});
          if (!lanes[i] || !exact) continue;
          const Real wanted = type.isFloat() ? *exact : type.wrap(static_cast<__int128>(*exact));
          if (type.decode(results[i]) == wanted) continue;
          ADD_FAILURE() << fmt::format("{}_{} on {} x{} in thread {} is {}, not {}", prefix, test.call, type.name,
                                       width, i, type.decode(results[i]), wanted);
          break;
        }
      }
  }
};
SMELT_ON_EVERY_DEVICE(SimdGroups);

TEST_P(SimdGroups, ShufflesMoveEveryType) {
  useLenientRules();
  size_t width = 0;
  for (const ScalarType& type : {kFloat, kHalf, kChar, kUshort, kInt, kLong, kBfloat, kUint})
    check(type, 1 + width++ % 4, shuffles());
}

TEST_P(SimdGroups, ReductionsAndScansTakeTheActiveLanes) {
  size_t width = 0;
  for (const ScalarType& type : {kFloat, kHalf, kChar, kUshort, kInt, kUchar, kShort, kUint})
    check(type, 1 + width++ % 4, reductions(type));
}

TEST_P(SimdGroups, VotesTakeTheActiveLanes) {
  check(kUlong, 1,
        {
            {"all(x > 1)", OF_TEAM(t.ballot([](Real x) { return x <= 1; }) == 0)},
            {"any(x > 48)", OF_TEAM(t.ballot([](Real x) { return x > 48; }) != 0)},
            {"is_first()", OF_TEAM(t.self == t.first())},
            {"is_helper_thread()", OF_TEAM(0)},
            {"ballot(x > 20)", OF_TEAM(t.ballot([](Real x) { return x > 20; }))},
            {"ballot(x > 48).any()", OF_TEAM(t.ballot([](Real x) { return x > 48; }) != 0)},
            {"active_threads_mask()", OF_TEAM(t.ballot([](Real) { return true; }))},
            {"active_threads_mask().all()", OF_TEAM(std::ranges::all_of(t.lanes, &Expected::has_value))},
        });
}

TEST_P(SimdGroups, LanesRunInLockstepOnVolatileMemory) {
  const auto in = random<int32_t>(64, -1000, 1000);
  const auto out = poisoned<int32_t>(2);
  run(compile(R"(
    kernel void k(const device int* in, device int* out, uint i [[thread_index_in_threadgroup]]) {
      threadgroup int storage[64];
      volatile threadgroup int* sums = storage;
      sums[i] = in[i];
      for (uint step = 16; step > 0; step /= 2)
        if (i % 32 < step) sums[i] += sums[i + step];
      if (i % 32 == 0) out[i / 32] = sums[i];
    })"),
      {64, 64}, {in, out});
  for (int group = 0; group < 2; ++group)
    EXPECT_EQ(out[group], std::accumulate(&in[32 * group], &in[32 * group] + 32, 0));
}

TEST_P(SimdGroups, LanesSeeWhatTheirLeaderStored) {
  constexpr int kRows = 10;
  const auto weights = random<int32_t>(kRows * 32, -3, 3);
  std::vector<int32_t> expected(kRows);
  for (int row = 0; row < kRows; ++row)
    expected[row] = std::inner_product(expected.begin(), expected.begin() + row, &weights[row * 32], 1);

  for (const std::string isLeader : {"lane == 0", "simd_is_first()", "!lane", "row >= 0 && lane % 32 == 0"}) {
    const auto x = poisoned<int32_t>(32);
    run(compile(R"(
      kernel void k(const device int* weights, device int* x, ushort lane [[thread_index_in_simdgroup]]) {
        #pragma unroll
        for (short row = 0; row < 10; ++row) {
          const int sum = simd_sum(weights[row * 32 + lane] * x[lane] * (lane < row));
          if ()" +
                isLeader +
                R"() x[row] = 1 + sum;
        }
      })"),
        {32, 32}, {weights, x});
    EXPECT_EQ(std::vector(&x[0], &x[0] + kRows), expected) << isLeader;
  }
}

}  // namespace
}  // namespace smelt::test
