// Random kernels against a reference.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "random/program.hpp"
#include "random/seeds.hpp"
#include "support/device_test.hpp"
#include "support/forced_tier.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test::generated {
namespace {

constexpr Size3 kGroupShapes[] = {{32, 1, 1}, {64, 1, 1}, {256, 1, 1}, {1024, 1, 1}, {16, 16, 1}, {32, 4, 1}, {8, 8, 2},
                                  {7, 1, 1},  {48, 1, 1}, {5, 3, 3},   {1, 40, 1},   {33, 3, 1},  {2, 1, 70}};
constexpr Check kLevels[] = {Check::off, Check::bounds, Check::all};
constexpr uint32_t kSpecialisedThreads = 65536;  // a launch this large gets code made for its sizes and scalars

Size3 randomGrid(Dice& dice, Size3 group, uint32_t leastThreads) {
  Size3 threads = group;
  for (size_t axis = 0; axis < 3; ++axis)
    if (group[axis] > 1 && dice.oneIn(3)) threads[axis] += 1 + dice.below(group[axis] - 1);
  while (threads[0] * threads[1] * threads[2] < leastThreads) {
    const size_t axis = dice.below(3);
    if (axis == 0 || group[axis] > 1 || leastThreads < kSpecialisedThreads) threads[axis] += group[axis];
  }
  return threads;
}

struct Launch {
  Size3 threads;
  Size3 group;
  Params params;
  Check level;
};

bool haveTheSameBits(float a, float b) {
  return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b) || (std::isnan(a) && std::isnan(b));
}

class RandomKernels : public DeviceTest {
 protected:
  void runSeeds(uint32_t defaultCount, uint32_t leastThreads) {
    // The kernels wrap their indices on purpose. In all else the sanitizer must agree with them too.
    Options quiet = options();
    quiet.suppressions = scratch_.write("suppressions", "overflow:*");
    setOptions(quiet);
    for (const uint32_t seed : seeds(defaultCount)) {
      Dice dice(seed * 2 + (leastThreads >= kSpecialisedThreads));
      const Program program(dice);
      const Size3 group = dice.pick(kGroupShapes);
      const Size3 threads = randomGrid(dice, group, leastThreads);
      const Check level = dice.pick(kLevels);
      const Params params{threads[0] * threads[1] * threads[2], threads[0], dice.below(6), dice.word()};
      const std::string fault = findFault(program, {threads, group, params, level}, seed);
      EXPECT_TRUE(fault.empty()) << fmt::format(
          "seed {}: {}\n{}x{}x{} threads in groups of {}x{}x{}, check level {}, small {}, large {}\n{}", seed, fault,
          threads[0], threads[1], threads[2], group[0], group[1], group[2], static_cast<int>(level), params.small,
          params.large, program.source());
    }
  }

 private:
  template <class T>
  Array<T> input(const Memory& memory, Input which) const {
    Array<T> array = poisoned<T>(std::max<size_t>(1, memory.inputLengths[static_cast<size_t>(which)]));
    for (size_t i = 0; i < array.size(); ++i) {
      if constexpr (std::is_integral_v<T>) {
        array[i] = static_cast<T>(inputBits(i));
      } else {
        for (uint32_t c = 0; c < 4; ++c) array[i][c] = static_cast<float>(vectorComponent(i, c));
      }
    }
    return array;
  }

  /// Empty if Smelt agrees with the reference.
  std::string findFault(const Program& program, const Launch& launch, uint32_t seed) const try {
    setCheck(launch.level);
    const Memory expected = program.evaluate(launch.threads, launch.group, launch.params);
    const Library compiled = library(kPreamble + program.source());
    const Grid grid({launch.threads[0], launch.threads[1], launch.threads[2]},
                    {launch.group[0], launch.group[1], launch.group[2]});
    const auto words = input<uint32_t>(expected, Input::words);
    const auto bytes = input<uint8_t>(expected, Input::bytes);
    const auto shorts = input<int16_t>(expected, Input::shorts);
    const auto longs = input<uint64_t>(expected, Input::longs);
    const auto vectors = input<std::array<float, 4>>(expected, Input::vectors);
    const auto arguments = [&](const Array<uint32_t>& out, const Array<uint32_t>& counters, const Array<float>& reals) {
      return std::vector<Argument>{out, counters, launch.params, words, bytes, shorts, longs, vectors, reals};
    };
    // Returns the floats, which the reference does not know.
    const auto runAndCompare = [&](const Pipeline& kernel, const char* tier) {
      const auto out = poisoned<uint32_t>(expected.out.size());
      const auto counters = upload(std::vector<uint32_t>(kCounters));
      const auto reals = poisoned<float>(launch.params.count);
      run(kernel, grid, arguments(out, counters, reals));
      if (const auto [got, wanted] = std::ranges::mismatch(out, expected.out); got != out.end())
        throw std::runtime_error(
            fmt::format("in the {} tier, out[{}] is {}, not {}", tier, got - out.begin(), *got, *wanted));
      if (!std::ranges::equal(counters, expected.counters))
        throw std::runtime_error(fmt::format("in the {} tier, the counters differ", tier));
      return reals;
    };

    const bool startsLazy = seed % 3 != 0;
    setCompileMode(startsLazy ? CompileMode::lazy : CompileMode::eager);
    const Pipeline kernel = pipeline(compiled);
    const Array<float> reals = runAndCompare(kernel, "first");
    if (launch.level != Check::all || onGpu()) {  // the sanitizer has one variant
      // Unless it starts with quick code, a small launch starts in the shaped tier, and a large one in the exact tier.
      const char* tuned = launch.params.count < kSpecialisedThreads ? "exact" : "shaped";
      const char* tier = seed % 4 == 0 ? "general" : startsLazy ? tuned : "quick";
      const ForcedTier forced(tier);
      const Array<float> others = runAndCompare(pipeline(compiled), tier);
      if (const auto [one, other] = std::ranges::mismatch(reals, others, haveTheSameBits); one != reals.end())
        return fmt::format("reals[{}] is {:a}, but {:a} in the {} tier", one - reals.begin(), *one, *other, tier);
    }
    if (launch.level == Check::off || expected.outLength < 2) return "";

    // No proof may hold for a buffer that is one element short.
    const Outcome outcome = tryRun(
        kernel, grid, arguments(poisoned<uint32_t>(expected.outLength - 1), poisoned<uint32_t>(kCounters), reals));
    return outcome.code == MTL::CommandBufferErrorPageFault ? "" : "a write past the end was not reported";
  } catch (const std::runtime_error& error) {
    return error.what();
  }

  ScratchDirectory scratch_;
};
SMELT_ON_EVERY_DEVICE(RandomKernels);

TEST_P(RandomKernels, SmallLaunchesMatchTheReference) { runSeeds(60, 300); }

TEST_P(RandomKernels, SpecialisedLaunchesMatchTheReference) { runSeeds(30, kSpecialisedThreads); }

}  // namespace
}  // namespace smelt::test::generated
