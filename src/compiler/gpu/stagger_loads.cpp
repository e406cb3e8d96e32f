// Where each lane reads a run of its own, such as 32 floats, all lanes want the same few banks at once. So some lanes
// load the pieces in another order, and swap them back in registers. Each still reads just the bytes that it did.
#include <map>

#include "compiler/gpu/costs.hpp"
#include "compiler/gpu/load_groups.hpp"
#include "compiler/gpu/thread_tables.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// Cycles for each load. Its swap takes two, of the arithmetic that unpacking needs too.
constexpr unsigned kLeastSaving = 6;

/// The lanes that have `laneBit` in their number exchange the pieces that lie `distance` apart.
struct Exchange {
  int64_t distance;
  unsigned laneBit;
};

/// Exchange `n` is between the loads whose indices differ in bit `n`.
struct Stagger {
  SmallVector<NearLoad> loads;
  SmallVector<Exchange> exchanges;
};

LaneTable exchanged(LaneTable offsets, const Exchange& exchange) {
  for (auto [lane, offset] : enumerate(offsets)) offset += (lane & exchange.laneBit) != 0 ? exchange.distance : 0;
  return offsets;
}

/// Takes its loads out of `pieces`.
Stagger planFromFirst(std::map<int64_t, NearLoad>& pieces, LaneTable offsets, const Machine& machine) {
  Stagger plan{{pieces.extract(pieces.begin()).mapped()}};
  for (int64_t distance = kPiece; distance < kAllBanks; distance *= 2) {
    if (!all_of(plan.loads, [&](const NearLoad& each) { return pieces.contains(each.begin + distance); })) continue;
    const auto cyclesWith = [&](unsigned bit) {
      return bankCycles(exchanged(offsets, {distance, bit}), kPiece, machine);
    };
    const Exchange best{distance, std::ranges::min({1U, 2U, 4U, 8U, 16U}, {}, cyclesWith)};
    if (!isOn(Switch::gpuRewrites) && cyclesWith(best.laneBit) + kLeastSaving > bankCycles(offsets, kPiece, machine))
      continue;
    offsets = exchanged(offsets, best);
    plan.exchanges.push_back(best);
    for (const size_t i : seq(plan.loads.size()))
      plan.loads.push_back(pieces.extract(plan.loads[i].begin + distance).mapped());
  }
  return plan;
}

void apply(const Stagger& plan) {
  const NearLoad& first = earliestOf(plan.loads);
  IRBuilder<> builder(first.load);
  Value* thread = first.load->getFunction()->getArg(kThreadIndex);
  const auto takesPart = map_to_vector(plan.exchanges, [&](const Exchange& each) {
    return builder.CreateIsNotNull(builder.CreateAnd(thread, each.laneBit));
  });
  const auto [varying, constant] = splitConstant(first.address.offset());
  SmallVector<Value*> values;
  for (const auto [index, own] : enumerate(plan.loads)) {
    Value* offset = builder.getInt64(0);
    for (const auto [n, exchange] : enumerate(plan.exchanges)) {
      const int64_t away = (index >> n & 1) != 0 ? -exchange.distance : exchange.distance;
      offset =
          builder.CreateAdd(builder.CreateSelect(takesPart[n], builder.getInt64(away), builder.getInt64(0)), offset);
    }
    // A constant that is added last becomes part of the instruction.
    offset =
        builder.CreateAdd(builder.CreateAdd(varying, offset), builder.getInt64(constant + own.begin - first.begin));
    values.push_back(loadLike(builder, first, FixedVectorType::get(builder.getInt32Ty(), kPiece / 4), offset));
  }
  for (const auto [n, swaps] : enumerate(takesPart))
    for (const size_t low : seq(values.size())) {
      const size_t high = low | size_t{1} << n;
      if (high == low) continue;
      Value* own = builder.CreateSelect(swaps, values[high], values[low]);
      values[high] = builder.CreateSelect(swaps, values[low], values[high]);
      values[low] = own;
    }
  for (auto [value, each] : zip(values, plan.loads)) value = builder.CreateBitCast(value, each.load->getType());
  for (const auto [value, each] : zip(values, plan.loads)) {
    replaceInstruction(*each.load, value);
    each.address.call->eraseFromParent();
  }
}

}  // namespace

void staggerLoads(Function& body, const backend::Variant& variant, const Machine& machine) {
  std::vector<Stagger> plans;
  {
    const Shapes shapes(body);
    LaneTables tables(shapes, variant);
    for (BasicBlock& block : body) {
      // Elsewhere it is the wait for memory that takes the time.
      if (!shapes.loops().getLoopFor(&block) && !isOn(Switch::gpuRewrites)) continue;
      for (const LoadGroup& group : groupLoads(block, variant)) {
        std::map<int64_t, NearLoad> pieces;
        for (const NearLoad& each : group.loads)
          if (each.end - each.begin == kPiece && each.load->getAlign() >= kPiece) pieces.emplace(each.begin, each);
        const auto offsets = pieces.size() > 1 ? tables.guess(group.loads[0].address.offset()) : std::nullopt;
        while (offsets && !pieces.empty())
          if (Stagger plan = planFromFirst(pieces, *offsets, machine); !plan.exchanges.empty())
            plans.push_back(std::move(plan));
      }
    }
  }
  for (const Stagger& plan : plans) apply(plan);
}

}  // namespace smelt::gpu
