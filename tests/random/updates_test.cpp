// Short kernels in which each thread reads and overwrites its own elements, behind branches that part the lanes. In
// long ones, a load is seldom near enough to a store and to a join for an optimiser to confuse their order.
#include <fmt/core.h>

#include <functional>

#include "random/expressions.hpp"
#include "random/seeds.hpp"
#include "support/device_test.hpp"
#include "support/forced_tier.hpp"

namespace smelt::test::generated {
namespace {

using fmt::format;

constexpr uint32_t kSlots = 4;
constexpr uint32_t kTwo = 2;  // the kernel's `two`, which only the exact tier knows
constexpr std::array kMemories = {"BUFFER", "TILE", "OWN"};

struct Element {
  const char* type;
  const char* member;
  uint32_t mask;  // of the numbers that it holds exactly
};
constexpr Element kElements[] = {
    {"uint", "", ~0U},      {"uint", "", ~0U},  {"float", "", 0xFFFF}, {"half", "", 0xFF},   {"uchar", "", 0xFF},
    {"ushort", "", 0xFFFF}, {"ulong", "", ~0U}, {"bool", "", 1},       {"uint2", ".y", ~0U}, {"float4", ".z", 0xFFFF}};
/// Of thread `t` among `n`.
constexpr const char* kLayouts[] = {
    "(s) * n + t",        "(s) * n + t", "t * 4 + (s)", "(s) * n + n - 1 - t", "(s) / 2 * 2 * n + t * 2 + (s) % 2",
    "(s) * n + t * 7 % n"};

struct Worker {
  uint32_t id = 0;
  uint32_t data = 0;
  std::array<uint32_t, 3> variables{};
  std::array<std::array<uint32_t, kSlots>, kMemories.size()> memories{};
  uint32_t round = 0;
  bool hasLeftLoop = false;
};

struct Number {
  std::string text;
  std::function<uint32_t(const Worker&)> of;
};

struct Action {
  std::string text;
  std::function<void(Worker&)> on;
};

class Writer {
 public:
  Writer(Dice& dice, uint32_t mask) : dice_(dice), mask_(mask) {}

  Action block(uint32_t depth, bool isInLoop) {
    std::vector<Action> actions(1 + dice_.below(3));
    std::string text;
    for (Action& action : actions) text += (action = statement(depth, isInLoop)).text + "\n";
    return {text, [actions](Worker& worker) {
              for (const Action& action : actions)
                if (!worker.hasLeftLoop) action.on(worker);
            }};
  }

 private:
  Number number() {
    const uint32_t small = dice_.below(3);
    switch (dice_.below(7)) {
      case 0: return {std::to_string(small), [=](const Worker&) { return small; }};
      case 1: return {"two", [](const Worker&) { return kTwo; }};
      case 2: return {"round", [](const Worker& worker) { return worker.round; }};
      case 3: return {"id", [](const Worker& worker) { return worker.id; }};
      case 4: return {"data", [](const Worker& worker) { return worker.data; }};
      default: return {format("v{}", small), [=](const Worker& worker) { return worker.variables[small]; }};
    }
  }

  /// Reads an element, writes one, or does both.
  Action update() {
    const uint32_t memory = dice_.below(kMemories.size());
    const uint32_t variable = dice_.below(3);
    const Number from = number();
    const Number to = dice_.oneIn(3) ? number() : from;
    const Number value = number();
    const bool reads = !dice_.oneIn(4);
    const bool writes = !reads || !dice_.oneIn(4);
    std::string text = format("{{ uint old = {}({} % 4);", kMemories[memory], from.text);
    if (writes) text += format(" {}({} % 4) = ({} + 5) & {}u;", kMemories[memory], to.text, value.text, mask_);
    if (reads) text += format(" v{} = old;", variable);
    return {text + " }", [=, mask = mask_](Worker& worker) {
              const uint32_t old = worker.memories[memory][from.of(worker) % kSlots];
              if (writes) worker.memories[memory][to.of(worker) % kSlots] = (value.of(worker) + 5) & mask;
              if (reads) worker.variables[variable] = old;
            }};
  }

  Action branch(uint32_t depth, bool isInLoop) {
    const Number tested = number();
    const Action yes = block(depth + 1, isInLoop);
    const Action no = dice_.oneIn(3) ? block(depth + 1, isInLoop) : Action{"", [](Worker&) {}};
    const bool leaves = isInLoop && dice_.oneIn(3);
    return {
        format("if (({} + data) % 3) {{\n{}{}}} else {{\n{}}}", tested.text, yes.text, leaves ? "break;" : "", no.text),
        [=](Worker& worker) {
          if ((tested.of(worker) + worker.data) % 3 == 0) return no.on(worker);
          yes.on(worker);
          worker.hasLeftLoop |= leaves;
        }};
  }

  Action loop(uint32_t depth) {
    const Number bound = number();
    const Action body = block(depth + 1, true);
    return {format("round = 0; do {{\n{}}} while (++round < {} % 4);", body.text, bound.text), [=](Worker& worker) {
              worker.round = 0;
              for (bool goesOn = true; goesOn;) {
                body.on(worker);
                if (std::exchange(worker.hasLeftLoop, false)) break;
                ++worker.round;
                goesOn = worker.round < bound.of(worker) % 4;
              }
            }};
  }

  Action statement(uint32_t depth, bool isInLoop) {
    constexpr uint32_t kDeepest = 2;
    if (depth == kDeepest || dice_.oneIn(3 - depth)) return update();
    return !isInLoop && dice_.oneIn(3) ? loop(depth) : branch(depth, isInLoop);
  }

  Dice& dice_;
  const uint32_t mask_;
};

constexpr const char* kKernel = R"(
  uint placeOf(uint s, uint t, uint n) {{ return {layout}; }}
  #define BUFFER(s) buffer[placeOf(s, id, count)]{member}
  #define TILE(s) tile[placeOf(s, index, size)]{member}
  #define OWN(s) own[s]{member}
  #define PARAMETERS device uint* out, device {type}* buffer, const device uint* in, constant uint& two, \
      uint id [[thread_position_in_grid]], uint count [[threads_per_grid]], \
      uint index [[thread_index_in_threadgroup]], uint size [[threads_per_threadgroup]]
  kernel void fill(PARAMETERS) {{ for (uint s = 0; s < 4; ++s) BUFFER(s) = (id + s) & {mask}u; }}
  kernel void read(PARAMETERS) {{ for (uint s = 0; s < 4; ++s) out[(4 + s) * count + id] = BUFFER(s); }}
  kernel void k(PARAMETERS) {{
    threadgroup {type} tile[256];
    {type} own[4];
    for (uint s = 0; s < 4; ++s) TILE(s) = OWN(s) = (id + s) & {mask}u;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint data = in[id], round = 0, v0 = 7, v1 = data / 3, v2 = two;
    {body}
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[id] = v0, out[count + id] = v1, out[2 * count + id] = v2;
    out[3 * count + id] = uint(TILE(data % 4)) * 3 + uint(OWN(data % 4));
  }})";

class Updates : public DeviceTest {};
SMELT_ON_EVERY_DEVICE(Updates);

TEST_P(Updates, ReadsAndWritesKeepTheirOrder) {
  for (const uint32_t seed : seeds(40)) {
    Dice dice(seed);
    const Element element = dice.pick(kElements);
    const Action body = Writer(dice, element.mask).block(0, false);
    const std::string source =
        format(fmt::runtime(kKernel), fmt::arg("layout", dice.pick(kLayouts)), fmt::arg("type", element.type),
               fmt::arg("member", element.member), fmt::arg("mask", element.mask), fmt::arg("body", body.text));
    const char* tier = dice.pick({"exact", "exact", "shaped", "general"});
    const uint32_t group = dice.pick({32U, 64U, 48U});
    const uint32_t count = 2 * group;
    setCheck(dice.pick({Check::off, Check::bounds}));
    SCOPED_TRACE(format("seed {}, in the {} tier:{}", seed, tier, source));

    const auto in = poisoned<uint32_t>(count);
    std::vector<uint32_t> expected(size_t{8} * count);
    for (uint32_t id = 0; id < count; ++id) {
      const uint32_t data = in[id] = dice.word();
      Worker worker{id, data, {7, data / 3, kTwo}};
      for (auto& memory : worker.memories)
        for (uint32_t slot = 0; slot < kSlots; ++slot) memory[slot] = (id + slot) & element.mask;
      body.on(worker);
      const auto& [buffer, tile, own] = worker.memories;
      const auto& [v0, v1, v2] = worker.variables;
      const std::array results = {v0,        v1,        v2,        tile[data % 4] * 3 + own[data % 4],
                                  buffer[0], buffer[1], buffer[2], buffer[3]};
      for (size_t row = 0; row < results.size(); ++row) expected[row * count + id] = results[row];
    }

    const Library compiled = library(kPreamble + source);
    const auto out = poisoned<uint32_t>(expected.size());
    const auto buffer = poisoned<uint32_t>(size_t{count} * kSlots * 4);
    for (const std::string name : {"fill", "k", "read"}) {
      const ForcedTier forced(name == "k" ? tier : "quick");
      run(pipeline(compiled, name.c_str()), {count, group}, {out, buffer, in, kTwo});
    }
    const auto [got, wanted] = std::ranges::mismatch(out, expected);
    EXPECT_TRUE(got == out.end()) << format("out[{}] is {}, not {}", got - out.begin(), *got, *wanted);
  }
}

}  // namespace
}  // namespace smelt::test::generated
