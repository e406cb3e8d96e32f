// A gap after every so many bytes moves what follows to other banks. Unlike a swizzle by exclusive or, it leaves
// neighbouring accesses a constant apart, so that they still share one register for their address.
#include <map>

#include "compiler/gpu/costs.hpp"
#include "compiler/gpu/regions.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kMostGaps = 3;
constexpr double kLeastSaving = 0.1;

struct Gap {
  uint32_t period;
  uint32_t bytes;
};

using Padding = SmallVector<Gap, kMostGaps>;

int64_t padded(int64_t offset, ArrayRef<Gap> padding) {
  const auto narrow = static_cast<uint32_t>(offset);
  uint32_t result = narrow;
  for (const Gap& gap : padding) result += narrow / gap.period * gap.bytes;
  return result;
}

Value* padded(IRBuilder<>& builder, Value* offset, int64_t added, ArrayRef<Gap> padding) {
  Value* narrow = builder.CreateAdd(builder.CreateTrunc(offset, builder.getInt32Ty()),
                                    builder.getInt32(static_cast<uint32_t>(added)));
  Value* result = narrow;
  for (const Gap& gap : padding)
    result = builder.CreateAdd(result, builder.CreateMul(builder.CreateUDiv(narrow, builder.getInt32(gap.period)),
                                                         builder.getInt32(gap.bytes)));
  return builder.CreateZExt(result, builder.getInt64Ty());
}

/// Each number less the first.
template <class Numbers>
Numbers distances(Numbers numbers) {
  for (int64_t& number : reverse(numbers)) number -= numbers[0];
  return numbers;
}

class Padder {
 public:
  Padder(const Region& region, ThreadTables& tables, LoopAnalyses& analyses, const Machine& machine)
      : region_(region), machine_(machine) {
    for (const Region::Member& member : region.members) {
      const auto& [access, address, start] = member;
      Table offsets = region.offsetsOf(member, tables);
      const uint64_t size = PowerOf2Ceil(access.size());
      const bool isMatrix = feedsProduct(*access.instruction);
      const unsigned zeros = analyses.evolution.getMinTrailingZeros(analyses.evolution.getSCEV(address.offset()));
      const bool isAligned = offsets.empty() ? zeros >= Log2_64(size) && start % size == 0
                                             : all_of(offsets, [&](int64_t offset) { return offset % size == 0; });
      // A check must see the offset that the kernel meant, and no access may straddle a gap.
      isPossible_ &= !address.isChecked() && isAligned && size <= 16;
      unit_ = std::max<uint32_t>(unit_, isMatrix ? 16 : size);
      members_.push_back({std::move(offsets), size, frequencyOf(*access.instruction->getParent(), analyses), isMatrix});
    }
  }

  /// Empty if none is worth having.
  Padding choose(int64_t mostBytes) const {
    Padding best;
    if (!isPossible_) return best;
    const double before = cyclesWith(best);
    double least = before;
    const std::set<uint32_t> periods = periodsToTry();
    const auto consider = [&](const Padding& trial) {
      if (sizeWith(trial) > mostBytes) return;
      const double cycles = cyclesWith(trial);
      if (cycles >= least - before / 200) return;
      least = cycles;
      best = trial;
    };
    for (size_t gaps = 0; gaps < kMostGaps && best.size() == gaps; ++gaps) {
      Padding trial = best;
      trial.emplace_back();
      // The sparsest comes first, and others must do better.
      for (const uint32_t period : reverse(periods))
        for (uint32_t bytes = unit_; bytes < kAllBanks && bytes <= period / 4; bytes *= 2) {
          trial.back() = {period, bytes};
          consider(trial);
        }
    }
    // Short rows that are written across and read down need a new pitch and a gap at once.
    for (const uint32_t pitch : periods)
      for (uint32_t bytes = 16; pitch < kAllBanks && bytes <= pitch; bytes += 16)
        for (const uint32_t rows : {2, 4}) consider({{pitch, bytes}, {rows * pitch, 16}});
    if (const Padding any = {{kAllBanks, unit_}};
        isOn(Switch::gpuRewrites) && best.empty() && sizeWith(any) <= mostBytes)
      return any;
    return least < (1 - kLeastSaving) * before ? best : Padding();
  }

  void apply(Module& module, ArrayRef<Gap> padding) const {
    GlobalVariable* tile = newTile(module, sizeWith(padding));
    Align kept(16);
    for (const Gap& gap : padding) kept = commonAlignment(kept, gap.period | gap.bytes);
    struct Leader {
      Value* offset;
      int64_t added;
      int64_t inFirstThread;
      DenseMap<BasicBlock*, Value*> padded;
    };
    std::map<Table, Leader> leaders;
    for (const auto& [member, own] : zip(region_.members, members_)) {
      CallInst* call = member.address.call;
      IRBuilder<> builder(call);
      const int64_t added = region_.baseOf(member);
      call->setArgOperand(0, tile);
      const Align alignment = std::min(member.access.alignment, kept);
      setLoadStoreAlignment(member.access.instruction, alignment);
      call->removeRetAttr(Attribute::Alignment);
      call->addRetAttr(Attribute::getWithAlignment(call->getContext(), alignment));
      if (own.offsets.empty()) {
        call->setArgOperand(1, padded(builder, member.address.offset(), added, padding));
        continue;
      }
      Table offsets = own.offsets;
      for (int64_t& offset : offsets) offset = padded(offset, padding);
      Leader& leader = leaders
                           .try_emplace(distances(offsets), Leader{member.address.offset(), added, offsets[0],
                                                                   DenseMap<BasicBlock*, Value*>()})
                           .first->second;
      Value*& shared = leader.padded[call->getParent()];
      if (!shared) {
        IRBuilder<> early(call->getParent(), call->getParent()->getFirstNonPHIOrDbgOrAlloca());
        Value* offset = ThreadTables::inThread(early, leader.offset, call->getFunction()->getArg(kThreadIndex));
        shared = padded(early, offset, leader.added, padding);
      }
      call->setArgOperand(1, builder.CreateAdd(shared, builder.getInt64(offsets[0] - leader.inFirstThread)));
    }
  }

 private:
  struct Member {
    Table offsets;  // in the region; empty if they are not known
    uint64_t size;
    double frequency;
    bool isMatrix;

    LaneTable inFirstWarp(ArrayRef<Gap> padding) const {
      LaneTable lanes{};
      for (const size_t lane : seq(lanes.size())) lanes[lane] = padded(offsets[lane % offsets.size()], padding);
      return lanes;
    }
  };

  int64_t sizeWith(ArrayRef<Gap> padding) const { return (padded(region_.size() - 1, padding) + 16) & -16; }

  /// Powers of two, and the strides of the accesses that have conflicts. None if no access has.
  std::set<uint32_t> periodsToTry() const {
    constexpr size_t kMostPeriods = 12;
    std::set<uint32_t> periods;
    for (const Member& member : members_) {
      if (member.offsets.empty()) continue;
      const LaneTable lanes = member.inFirstWarp({});
      if (bankCycles(lanes, member.size, machine_) <= divideCeil(member.size, 4)) continue;
      for (uint32_t period = kAllBanks; period < region_.size(); period *= 2) periods.insert(period);
      for (unsigned lane = 1; lane < kLanes && periods.size() < kMostPeriods; lane *= 2)
        if (const int64_t stride = std::abs(lanes[lane] - lanes[0]);
            stride >= kAllBanks / 4 && stride < region_.size() && stride % unit_ == 0)
          periods.insert(stride);
    }
    return periods;
  }

  double cyclesWith(ArrayRef<Gap> padding) const {
    constexpr double kLostTileLoad = 4;
    constexpr double kAddressRegister = 0.5;
    double cycles = 0;
    std::set<LaneTable> addresses;
    for (const Member& member : members_) {
      double own = 0;
      if (!member.offsets.empty()) {
        const LaneTable lanes = member.inFirstWarp(padding);
        own = bankCycles(lanes, member.size, machine_) +
              (addresses.insert(distances(lanes)).second ? kAddressRegister : 0);
      } else if (!padding.empty()) {
        own = 4 * kInstructionCycles * static_cast<double>(padding.size()) + (member.isMatrix ? kLostTileLoad : 0);
      }
      cycles += own * member.frequency;
    }
    return cycles;
  }

  const Region& region_;
  const Machine& machine_;
  std::vector<Member> members_;
  uint32_t unit_ = 4;
  bool isPossible_ = true;
};

}  // namespace

void padTiles(Lowering& work, const Machine& machine) {
  Function& body = *work.function;
  if (!work.module->getNamedGlobal(kThreadgroupBlock)) return;
  ThreadTables tables(body, backend::volume(work.variant.group));
  const auto regions = findRegions(body, accessesOf(body), work.binary, tables);
  if (!regions) return;
  LoopAnalyses analyses(body);
  for (const Region& region : *regions) {
    // A tile of the greatest size would take the room of other blocks and of the cache.
    if (region.hasUnknownEnd()) continue;
    const Padder padder(region, tables, analyses, machine);
    const Padding padding = padder.choose(freeSharedBytes(work, machine));
    if (!padding.empty()) padder.apply(*work.module, padding);
  }
}

}  // namespace smelt::gpu
