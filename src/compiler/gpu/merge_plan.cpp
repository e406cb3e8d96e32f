// Merging saves the work that threadgroups share, and costs registers and blocks, without which a multiprocessor cannot
// hide its waits. The figures are an H100's.
#include "compiler/gpu/merge_plan.hpp"

#include <cmath>

#include "compiler/gpu/costs.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/tile_product.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kMostAlongAxis = 8;
constexpr unsigned kMostInAll = 16;
constexpr double kMostInstructions = 16000;
constexpr double kLeastGain = 1.12;

constexpr double kWarpRegisters = double{kRegisters} / kLanes;  // each as wide as a warp
constexpr double kMostWarps = 64;
constexpr double kMostThreadRegisters = 240;
constexpr double kSpareRegisters = 24;
constexpr double kWarpsToHideHalf = 2.5;
constexpr double kWarpsToHideHalfOfMemory = 8;
constexpr double kIdlingAtBarriers = 0.25;  // with no other block to run meanwhile
constexpr double kSplittingCycles = 2.5;    // to take a float apart for the tensor cores
constexpr double kMemoryBytesInCycle = 12;
constexpr double kCachedBytesInCycle = 36;
constexpr double kTileProductsInCycle = 4096;
constexpr double kCopyingRegisters = 32;
constexpr double kUsualDepth = 1024;

/// What one warp needs for the instructions that differ along the same axes.
struct Demand {
  double issue = 0;  // these four in cycles
  double banks = 0;
  double products = 0;
  double memory = 0;
  double registers = 0;
  double instructions = 0;

  void add(const Demand& other, double times) {
    for (double Demand::* part : {&Demand::issue, &Demand::banks, &Demand::products, &Demand::memory,
                                  &Demand::registers, &Demand::instructions})
      this->*part += times * other.*part;
  }
};

bool isFree(const Instruction& instruction) {
  if (isa<FPExtInst>(instruction)) return feedsProduct(instruction);
  if (instruction.getOpcode() == Instruction::Add) return isa<Constant>(instruction.getOperand(1));
  return isa<PHINode, ExtractElementInst, ExtractValueInst, InsertElementInst, BitCastInst, ZExtInst, TruncInst>(
             instruction) ||
         is_contained({Builtin::address, Builtin::never, Builtin::simdBarrier, Builtin::matrixMultiply},
                      builtinOf(&instruction));
}

double wordsOf(const Instruction& value) {
  return static_cast<double>(divideCeil(value.getDataLayout().getTypeStoreSize(value.getType()), 4));
}

/// The demands of a kernel that is merged along some axes.
class Estimate {
 public:
  Estimate(Lowering& work, const Machine& machine, ThreadTables& threads, LaneTables& lanes, Axes merged)
      : work_(work), machine_(machine), lanes_(lanes), dependence_(*work.function, work.binary, threads, merged) {
    if (!dependence_.isMergeable()) return;
    const Loop* busiest = nullptr;
    double most = 0;
    for (BasicBlock& block : *work.function) {
      const double frequency = frequencyOf(block, dependence_.analyses());
      const bool isJoint = dependence_.isJoint(&block);
      if (!isJoint && hasTileProducts_) continue;
      for (Instruction& instruction : block) {
        if (builtinOf(&instruction) == Builtin::tileProduct) add(TileProduct{cast<CallInst>(&instruction)}, frequency);
        Demand& demand = byAxes_[isJoint ? dependence_.of(&instruction) : merged];
        demand.add(cyclesOf(instruction), frequency);
        demand.instructions += isJoint ? 1 : 0;
      }
      if (const double weight = frequency * static_cast<double>(block.size()); isJoint && weight > most) {
        most = weight;
        busiest = dependence_.analyses().loops.getLoopFor(&block);
      }
    }
    if (busiest) countRegisters(*busiest);
  }

  bool allows(const Merger& merger) const {
    return dependence_.isMergeable() && demandOf(merger).instructions <= kMostInstructions &&
           fitsInMemory(work_, machine_, dependence_, merger);
  }

  /// For the whole grid. Infinite if the registers would not do.
  double cyclesOf(const Merger& merger) const {
    const backend::Variant& variant = work_.variant;
    const Demand demand = demandOf(merger);
    const double warps = std::ceil(static_cast<double>(backend::volume(variant.group)) / kLanes);
    const double registers = kSpareRegisters + demand.registers;
    if (merger.count() > 1 && registers > std::min(kMostThreadRegisters, kWarpRegisters / warps)) return INFINITY;

    double blocks = 1;
    for (const auto [axis, merged] : enumerate(std::array{merger.x, merger.y, 1U})) {
      const double groups = variant.groups(axis) != 0 ? variant.groups(axis) : variant.leastGroups[axis];
      // An incomplete block shares nothing.
      blocks *= std::ceil(groups / merged) + (leavesRest(variant, axis, merged) ? 0.5 : 0);
    }
    const double each = std::ceil(blocks / variant.multiprocessors);
    const double resident = std::clamp(std::floor(std::min(kMostWarps, kWarpRegisters / registers) / warps), 1.0, each);
    const double busiest = std::max({demand.issue, demand.banks, demand.products});
    const double busy = busiest + 0.3 * (demand.issue + demand.banks + demand.products - busiest);
    const double waiting = demand.memory * (1 + kWarpsToHideHalfOfMemory / (resident * warps));
    const double idling = hasBarriers_ && resident == 1 && each > 1 ? kIdlingAtBarriers : 0;
    return each * warps *
           std::max(busy * (1 + idling + (hasTileProducts_ ? 0 : kWarpsToHideHalf) / (resident * warps)), waiting);
  }

 private:
  Demand demandOf(const Merger& merger) const {
    Demand sum;
    for (const auto [axes, demand] : enumerate(byAxes_))
      sum.add(demand, static_cast<double>(merger.leaders(axes).size()));
    return sum;
  }

  /// Its copies run ahead, so they are work and not waiting. Merged products share them, unless they take turns.
  void add(const TileProduct& product, double frequency) {
    const auto* known = dyn_cast<ConstantInt>(product.depth());
    const double depth = frequency * (known ? static_cast<double>(known->getZExtValue()) : kUsualDepth);
    const Axes own = dependence_.of(product.call);
    const bool isShared = !dependence_.isInDetour(product.call->getParent()) && dependence_.of(product.depth()) == 0;
    for (const TileProduct::Factor& factor : {product.left(), product.right()}) {
      const Axes axes = dependence_.of(factor.start) | dependence_.of(factor.stride) | dependence_.of(factor.lines);
      byAxes_[isShared ? axes : own].banks += depth * factor.size * 2 / kCachedBytesInCycle / product.groups();
    }
    byAxes_[own].products += depth * product.sumCount() * kLanes / kTileProductsInCycle;
    byAxes_[own].registers += product.sumCount();
    byAxes_[0].registers += kCopyingRegisters;
  }

  Demand cyclesOf(Instruction& instruction) {
    Demand demand{.issue = isFree(instruction) ? 0 : kInstructionCycles};
    if (builtinOf(&instruction) == Builtin::matrixMultiply && machine_.cyclesOfProduct)
      demand.products = machine_.cyclesOfProduct(cast<CallInst>(instruction));
    const auto access = Access::of(instruction);
    const auto address = access ? Address::of(*access) : std::nullopt;
    if (!address) return demand;
    // Conflicts in threadgroup memory will be padded away.
    const bool isShared = getLoadStoreAddressSpace(&instruction) == msl::kThreadgroupSpace;
    demand.banks =
        isShared ? divideCeil(access->size(), 4) : bankCycles(lanes_, address->offset(), access->size(), machine_);
    if (access->type->getScalarType()->isFloatTy() && feedsProduct(instruction))
      demand.issue += kSplittingCycles * wordsOf(instruction);
    // What differs along the grid's only long axis is read once, and so comes from beyond the caches.
    const bool isLine = std::min(work_.variant.leastGroups[0], work_.variant.leastGroups[1]) == 1;
    if (!isShared && isLine && dependence_.of(&instruction) != 0)
      demand.memory = static_cast<double>(kLanes * access->size()) / kMemoryBytesInCycle;
    return demand;
  }

  /// Those that last from round to round, and those of loads that are under way.
  void countRegisters(const Loop& loop) {
    hasBarriers_ = any_of(loop.blocks(), [](const BasicBlock* block) {
      return any_of(*block, [](const Instruction& each) { return builtinOf(&each) == Builtin::barrier; });
    });
    for (const Loop* around = &loop; around; around = around->getParentLoop())
      for (const PHINode& phi : around->getHeader()->phis())
        if (around == &loop || phi.getType()->isFPOrFPVectorTy())
          byAxes_[dependence_.of(&phi)].registers += wordsOf(phi);
    constexpr double kPartsOfFloats = 8;
    std::array<double, 4> loaded{};
    std::array<bool, 4> splitsFloats{};
    for (BasicBlock* block : loop.blocks())
      for (Instruction& instruction : *block) {
        const Axes axes = dependence_.of(&instruction);
        if (isa<LoadInst>(instruction) && getLoadStoreAddressSpace(&instruction) == msl::kDeviceSpace)
          loaded[axes] += wordsOf(instruction);
        if (cyclesOf(instruction).products > 1 && !std::exchange(splitsFloats[axes], true))
          byAxes_[axes].registers += kPartsOfFloats;
      }
    constexpr double kLoadedAtOnce = 2;
    for (auto [demand, words] : zip(byAxes_, loaded))
      demand.registers += hasBarriers_ ? words : std::min(words, kLoadedAtOnce);
    // A threadgroup that goes on alone needs registers beside those of the others that wait.
    if (dependence_.isParting(loop.getLoopLatch())) byAxes_[0].registers += demandOf(Merger()).registers;
  }

  Lowering& work_;
  const Machine& machine_;
  LaneTables& lanes_;
  Dependence dependence_;
  std::array<Demand, 4> byAxes_;
  const bool hasTileProducts_ = !callsTo(*work_.function, Builtin::tileProduct).empty();
  bool hasBarriers_ = false;  // in the busiest loop
};

/// "4x2" is four along x and two along y.
std::optional<Merger> forcedMerger() {
  const std::string text = valueOf(Switch::merge);
  const auto [x, y] = StringRef(text).split('x');
  Merger merger;
  if (x.getAsInteger(10, merger.x) || y.getAsInteger(10, merger.y)) return std::nullopt;
  return merger;
}

}  // namespace

bool leavesRest(const backend::Variant& variant, size_t axis, unsigned merged) {
  return merged > 1 && (variant.groups(axis) == 0 || variant.groups(axis) % merged != 0);
}

bool fitsInMemory(const Lowering& work, const Machine& machine, const Dependence& dependence, const Merger& merger) {
  int64_t bytes = 0;
  for (const Region& region : dependence.regions())
    bytes += region.size() * std::ssize(merger.leaders(dependence.of(region)));
  const int64_t gaps = bytes / 8;
  return bytes + gaps <= freeSharedBytes(work, machine);
}

Merger chooseMerger(Lowering& work, const Machine& machine) {
  ThreadTables threads(*work.function, backend::volume(work.variant.group));
  const Shapes shapes(*work.function);
  LaneTables lanes(shapes, work.variant);
  if (const auto forced = forcedMerger())
    return Estimate(work, machine, threads, lanes, forced->axes()).allows(*forced) ? *forced : Merger();

  std::array<std::optional<Estimate>, 4> estimates;
  Merger best;
  double bestGain = 1;
  for (unsigned count = 2; count <= kMostInAll; count *= 2)
    for (unsigned x = 1; x <= count; x *= 2) {
      const Merger merger{x, count / x};
      if (std::max(x, merger.y) > kMostAlongAxis || x > work.variant.leastGroups[0] ||
          merger.y > work.variant.leastGroups[1])
        continue;
      std::optional<Estimate>& estimate = estimates[merger.axes()];
      if (!estimate) estimate.emplace(work, machine, threads, lanes, merger.axes());
      if (!estimate->allows(merger)) continue;
      const double gain = estimate->cyclesOf(Merger()) / estimate->cyclesOf(merger);
      if (gain < kLeastGain || gain <= bestGain) continue;
      best = merger;
      bestGain = gain;
    }
  return best;
}

}  // namespace smelt::gpu
