// Once tiles are split and staged, many of a loop's barriers have nothing left to keep apart. Without them warps
// drift, and one's loads overlap another's products.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "compiler/gpu/dependence.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/msl/builtins.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

bool isStaged(const GlobalVariable& tile) { return tile.hasAttribute(kStaged); }

/// What threads may do between a barrier and the nearest others on one side of it.
class Stretch {
 public:
  enum class Side : bool { before, after };

  Stretch(Instruction& barrier, Side side) : seesStaging_(barrier.hasMetadata(kStaged)) {
    const bool isBefore = side == Side::before;
    SmallPtrSet<BasicBlock*, 16> seen;
    SmallVector<Instruction*> starts;
    const auto goOnFrom = [&](Instruction* done) {
      if (Instruction* next = isBefore ? done->getPrevNode() : done->getNextNode()) return starts.push_back(next);
      if (isBefore) {
        for (BasicBlock* block : predecessors(done->getParent()))
          if (seen.insert(block).second) starts.push_back(&block->back());
      } else {
        for (BasicBlock* block : successors(done))
          if (seen.insert(block).second) starts.push_back(&block->front());
      }
    };
    for (goOnFrom(&barrier); !starts.empty();) {
      Instruction* instruction = starts.pop_back_val();
      if (instruction != &barrier && builtinOf(instruction) == Builtin::barrier) continue;
      if (instruction != &barrier) add(*instruction);
      goOnFrom(instruction);
    }
  }

  /// Whether this changes something that the other may use.
  bool disturbs(const Stretch& other) const {
    if (isOpaque_) return other.isOpaque_ || !other.used_.empty();
    return any_of(written_, [&](const Value* memory) { return other.used_.contains(memory); });
  }

 private:
  void add(Instruction& instruction) {
    if (const auto access = Access::of(instruction)) return add(*access);
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (!instruction.mayReadOrWriteMemory() ||
        is_contained({Builtin::address, Builtin::never, Builtin::simdBarrier}, builtinOf(&instruction)))
      return;
    if (call &&
        is_contained({Intrinsic::nvvm_cp_async_ca_shared_global_16, Intrinsic::nvvm_cp_async_cg_shared_global_16,
                      Intrinsic::nvvm_cp_async_commit_group, Intrinsic::nvvm_cp_async_wait_group},
                     call->getIntrinsicID())) {
      isOpaque_ |= seesStaging_;
    } else {
      isOpaque_ |= !call || !call->onlyAccessesInaccessibleMemory();
    }
  }

  void add(const Access& access) {
    if (access.readsArguments() || access.instruction->hasMetadata(LLVMContext::MD_invariant_load)) return;
    const auto address = Address::of(access);
    const Value* memory = getUnderlyingObject(address ? address->base() : access.pointer->get());
    if (isa<AllocaInst>(memory)) return;
    const auto* tile = dyn_cast<GlobalVariable>(memory);
    // A loop may be waiting for another threadgroup to change a buffer, so even reads of one keep their barriers.
    if (!tile || tile->getAddressSpace() != msl::kThreadgroupSpace || access.instruction->isAtomic() ||
        access.instruction->isVolatile()) {
      isOpaque_ = true;
    } else if (!isStaged(*tile) || seesStaging_) {
      used_.insert(tile);
      if (access.writes) written_.insert(tile);
      isOpaque_ |= isStaged(*tile);
    }
  }

  /// Staging has barriers of its own, so the others need not mind its tiles.
  const bool seesStaging_;
  bool isOpaque_ = false;  // it may touch anything
  SmallPtrSet<const Value*, 8> used_;
  SmallPtrSet<const Value*, 8> written_;
};

bool isNeeded(Instruction& barrier) {
  const Stretch before(barrier, Stretch::Side::before);
  const Stretch after(barrier, Stretch::Side::after);
  return before.disturbs(after) || after.disturbs(before);
}

bool hasWholeBarriers(Lowering& work) {
  if (work.variant.isRagged() || !Dependence::prepare(*work.function)) return false;
  ThreadTables tables(*work.function, backend::volume(work.variant.group));
  return Dependence(*work.function, work.binary, tables, 0).barriersAreWhole();
}

}  // namespace

void thinBarriers(Lowering& work) {
  // Staging has asked for whole ones too.
  if (none_of(work.module->globals(), isStaged) && !(isOn(Switch::gpuRewrites) && hasWholeBarriers(work))) return;
  const LoopAnalyses analyses(*work.function);
  std::vector<CallInst*> barriers = callsTo(*work.function, Builtin::barrier);
  // One of staging's may go only where another serves for it, and that other must then stay.
  std::ranges::stable_partition(barriers, [](const CallInst* each) { return !each->hasMetadata(kStaged); });
  for (CallInst* barrier : barriers)
    if (analyses.loops.getLoopFor(barrier->getParent()) && !isNeeded(*barrier)) barrier->eraseFromParent();
}

}  // namespace smelt::gpu
