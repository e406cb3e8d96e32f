// Random kernels that read packed records as quantised weights are read, with the GPU's rewrites forced on.
#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <functional>

#include "random/expressions.hpp"
#include "random/seeds.hpp"
#include "support/device_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test::generated {
namespace {

using fmt::format;

constexpr uint32_t kThreads = 128;
constexpr uint32_t kRecordBytes = 16;

struct Type {
  const char* name;
  uint32_t bits;
  bool isSigned;

  /// The number's lowest bits, extended to 64.
  uint64_t wrap(uint64_t number) const {
    const uint64_t atTop = number << (64 - bits);
    return isSigned ? static_cast<uint64_t>(static_cast<int64_t>(atTop) >> (64 - bits)) : atTop >> (64 - bits);
  }
};
constexpr Type kUint = {"uint", 32, false};
constexpr Type kInt = {"int", 32, true};
constexpr Type kTypes[] = {
    {"uchar", 8, false},  {"char", 8, true}, {"ushort", 16, false}, {"short", 16, true}, kUint, kInt,
    {"ulong", 64, false}, {"long", 64, true}};

struct Reader {
  uint32_t id;
  const uint8_t* record;
};

struct Integer {
  Type type;
  std::string text;
  std::function<uint64_t(const Reader&)> of;
};

/// `text` has `{}` for the operand.
Integer changed(const Integer& operand, const Type& type, const std::string& text,
                const std::function<uint64_t(uint64_t, const Reader&)>& change) {
  return {type, format("{}({})", type.name, format(fmt::runtime(text), operand.text)),
          [=](const Reader& reader) { return type.wrap(change(operand.of(reader), reader)); }};
}

class Writer {
 public:
  explicit Writer(Dice& dice) : dice_(dice) {}

  /// The bits of one result.
  Integer result() {
    const Integer value = integer(1 + dice_.below(4));
    if (dice_.oneIn(8)) return changed(value, kUint, "{}", [](uint64_t x, auto&) { return x; });
    if (dice_.oneIn(8)) {
      const Integer both = joined(value, element(), '&');
      return changed(both, kUint, "{} ? 5 : 9", [](uint64_t x, auto&) { return x != 0 ? 5 : 9; });
    }
    return changed(value, kUint, "as_type<uint>(float({}))", [isSigned = value.type.isSigned](uint64_t x, auto&) {
      return std::bit_cast<uint32_t>(isSigned ? static_cast<float>(static_cast<int64_t>(x)) : static_cast<float>(x));
    });
  }

 private:
  Integer element() {
    const Type type = dice_.pick(kTypes);
    const uint32_t index = dice_.below(kRecordBytes * 8 / type.bits);
    return {type, format("((const device {}*)record)[{}]", type.name, index), [=](const Reader& reader) {
              uint64_t bits = 0;
              std::memcpy(&bits, reader.record + index * type.bits / 8, type.bits / 8);
              return type.wrap(bits);
            }};
  }

  static Integer joined(const Integer& left, const Integer& right, char sign) {
    return changed(
        left, left.type, format("ulong({{}}) {} ulong({})", sign, right.text),
        [=](uint64_t x, const Reader& reader) { return sign == '&' ? x & right.of(reader) : x | right.of(reader); });
  }

  static Integer masked(const Integer& operand, uint64_t mask) {
    return changed(operand, operand.type, format("{{}} & {}ul", mask), [=](uint64_t x, auto&) { return x & mask; });
  }

  uint64_t mask(uint32_t bits) {
    const uint64_t ones = (uint64_t{2} << dice_.below(dice_.oneIn(4) ? 26 : 8)) - 1;
    return dice_.oneIn(2) ? ones : ones << dice_.below(bits);
  }

  Integer integer(uint32_t depth) {
    if (depth == 0) return element();
    const Integer operand = integer(depth - 1);
    const Type type = operand.type;
    const uint32_t distance = dice_.below(type.bits);
    const uint64_t bits = mask(type.bits);
    switch (dice_.below(10)) {
      case 0: return changed(operand, dice_.pick(kTypes), "{}", [](uint64_t x, auto&) { return x; });
      case 1:
        return changed(operand, type, format("ulong({{}}) << {}", distance),
                       [=](uint64_t x, auto&) { return x << distance; });
      case 2:
        return changed(operand, type, format("{{}} >> {}", distance), [=](uint64_t x, auto&) {
          return type.isSigned ? static_cast<uint64_t>(static_cast<int64_t>(x) >> distance) : x >> distance;
        });
      case 3:
        return changed(
            operand, kUint, format("uint({{}}) >> ((id & 8) + {})", distance % 24),
            [=](uint64_t x, const Reader& reader) { return kUint.wrap(x) >> ((reader.id & 8) + distance % 24); });
      case 4: {
        const int64_t added = dice_.pick({-32, -8, 1, 300, -32768, 1 << 22});
        return changed(operand, kInt, format("uint({{}}) + {}", added), [=](uint64_t x, auto&) { return x + added; });
      }
      case 5: return changed(operand, type, format("{{}} | {}ul", bits), [=](uint64_t x, auto&) { return x | bits; });
      case 6: {
        const Integer other = integer(depth - 1);
        return joined(masked(operand, bits), masked(other, mask(type.bits) & (dice_.oneIn(4) ? ~0ULL : ~bits)), '|');
      }
      case 7: return joined(operand, element(), '&');
      default: return masked(operand, bits);
    }
  }

  Dice& dice_;
};

class Unpacking : public DeviceTest {
 private:
  const ForcedTier tier_{"exact"};
  const ForcedSwitch rewrites_{"SMELT_TEST_GPU_REWRITES", "1"};
};
SMELT_ON_EVERY_DEVICE(Unpacking);

TEST_P(Unpacking, BitFieldsBecomeTheSameNumbers) {
  constexpr uint32_t kResults = 40;
  for (const uint32_t seed : seeds(24)) {
    Dice dice(seed);
    std::vector<Integer> results;
    std::string body;
    for (uint32_t row = 0; row < kResults; ++row)
      body += format("out[{} + id] = {};\n", row * kThreads, results.emplace_back(Writer(dice).result()).text);
    const auto in = poisoned<uint8_t>(size_t{kThreads} * kRecordBytes);
    for (uint8_t& byte : in) byte = dice.oneIn(2) ? dice.word() : dice.pick({0, 0x7F, 0x80, 0xFF});
    const auto out = poisoned<uint32_t>(size_t{kResults} * kThreads);
    // Without widening, the loads stay narrow or become vectors.
    const ForcedSwitch narrow("SMELT_TEST_NO_WIDENING", dice.pick({"", "1"}));
    run(compile(R"(kernel void k(device uint* out, const device uint4* in, uint id [[thread_position_in_grid]]) {
                     const device uint4* record = in + id;)" +
                body + "}"),
        {kThreads, 64}, {out, in});
    for (uint32_t i = 0; i < out.size(); ++i) {
      const Integer& result = results[i / kThreads];
      const uint32_t id = i % kThreads;
      ASSERT_EQ(out[i], result.of({id, &in[size_t{id} * kRecordBytes]})) << "seed " << seed << ": " << result.text;
    }
  }
}

TEST_P(Unpacking, ALanesOwnRunKeepsItsOrder) {
  for (const uint32_t seed : seeds(16)) {
    Dice dice(seed);
    const uint32_t pitch = dice.pick({1U, 2U, 4U, 8U, 8U, 9U, 16U});  // these in pieces of 16 bytes
    const uint32_t rounds = 1 + dice.below(5);
    std::vector<uint32_t> pieces(2 + dice.below(14));
    std::string body;
    for (uint32_t& piece : pieces) body += format("sum = sum * 3 + run[{}];", piece = dice.below(10));
    SCOPED_TRACE(format("seed {}: {}", seed, body));
    const ForcedSwitch merge("SMELT_TEST_MERGE", dice.pick({"1x1", "2x1"}));
    const size_t last = (size_t{rounds} * kThreads - 1) * pitch + std::ranges::max(pieces);
    const auto in = random<uint32_t>(4 * (last + 1), 0, UINT32_MAX);
    const auto out = poisoned<uint32_t>(size_t{4} * kThreads);
    run(compile(
            format(R"(kernel void k(device uint4* out, const device uint4* in, uint id [[thread_position_in_grid]]) {{
                            uint4 sum = 0;
                            for (uint i = id; i < {}; i += 128) {{ const device uint4* run = in + ulong(i) * {}; {} }}
                            out[id] = sum;
                          }})",
                   rounds * kThreads, pitch, body)),
        {kThreads, dice.pick({16U, 32U, 64U})}, {out, in});
    std::vector<uint32_t> expected(out.size());
    for (size_t word = 0; word < expected.size(); ++word)
      for (size_t i = word / 4; i < size_t{rounds} * kThreads; i += kThreads)
        for (const uint32_t piece : pieces)
          expected[word] = expected[word] * 3 + in[(i * pitch + piece) * 4 + word % 4];
    EXPECT_EQ(out.values(), expected);
  }
}

TEST_P(Unpacking, ASmallVariableKeepsItsBytes) {
  for (const uint32_t seed : seeds(12)) {
    Dice dice(seed);
    const uint32_t bytes = dice.pick({2U, 4U, 6U, 8U});
    const uint32_t written = dice.pick({1U, 2U});
    const uint32_t read = dice.pick({1U, 2U});
    const auto in = random<uint32_t>(kThreads, 0, UINT32_MAX);
    const auto out = poisoned<uint32_t>(kThreads);
    run(compile(format(R"(kernel void k(device uint* out, const device uint* in, uint id [[thread_position_in_grid]]) {{
                            const uint data = in[id];
                            ushort own[{0} / 2];
                            for (uint i = 0; i < {0} / 2; ++i) own[i] = data >> i;
                            for (uint i = 0; i < id % 3; ++i) ((thread {1}*)own)[(data + i) % ({0} / sizeof({1}))] = data >> 9;
                            out[id] = ((thread {2}*)own)[id % ({0} / sizeof({2}))];
                          }})",
                       bytes, written == 1 ? "uchar" : "ushort", read == 1 ? "uchar" : "ushort")),
        {kThreads, 64}, {out, in});
    std::vector<uint32_t> expected(kThreads);
    for (uint32_t id = 0; id < kThreads; ++id) {
      std::vector<uint8_t> own(bytes);
      const auto put = [&](size_t index, size_t size, uint32_t bits) { std::memcpy(&own[index * size], &bits, size); };
      for (uint32_t i = 0; i < bytes / 2; ++i) put(i, 2, in[id] >> i);
      for (uint32_t i = 0; i < id % 3; ++i) put((in[id] + i) % (bytes / written), written, in[id] >> 9);
      std::memcpy(&expected[id], &own[size_t{id} % (bytes / read) * read], read);
    }
    EXPECT_EQ(out.values(), expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace smelt::test::generated
