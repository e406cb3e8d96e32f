#include "compiler/passes/lockstep.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/routines.hpp"

namespace smelt::passes {
namespace {

using namespace llvm;

// The bits of mem_flags.
constexpr unsigned kDeviceMemory = 1;
constexpr unsigned kThreadgroupMemory = 2;

void addBarrier(Instruction& before, unsigned memory) {
  IRBuilder<> builder(&before);
  callBuiltin(builder, Builtin::simdBarrier, builder.getVoidTy(), builder.getInt32(memory));
}

using Values = SetVector<const Value*>;

/// What is computed from the results of these builtins, without passing through memory.
Values computedFrom(Function& entry, ArrayRef<Builtin> sources) {
  Values values;
  for (const Builtin source : sources) values.insert_range(callsTo(entry, source));
  // What passes in or out of a routine may be anything.
  for (const Argument& parameter : entry.args())
    if (!parameter.getType()->isPointerTy()) values.insert(&parameter);
  for (const CallInst* call : instructionsOf<CallInst>(entry))
    if (routineOf(call) && isSimdCall(*call)) values.insert(call);
  for (size_t next = 0; next < values.size(); ++next) {
    for (const User* user : values[next]->users())
      if (!isa<LoadInst>(user)) values.insert(user);
  }
  return values;
}

/// The first block of the branch that a test such as `lane == 0` guards, if `block` is in one.
const BasicBlock* leadersBranch(const BasicBlock* block, const DominatorTree& dominators, const Values& ofLane) {
  for (const DomTreeNode* node = dominators.getNode(block); node; node = node->getIDom()) {
    const BasicBlock* before = node->getBlock()->getSinglePredecessor();
    const auto* branch = before ? dyn_cast<BranchInst>(before->getTerminator()) : nullptr;
    if (!branch || !branch->isConditional() || !ofLane.contains(branch->getCondition())) continue;
    const Value* condition = branch->getCondition();
    const auto* comparison = dyn_cast<ICmpInst>(condition);
    if (comparison && !comparison->isEquality()) continue;
    const bool isNegated = comparison && comparison->getPredicate() == ICmpInst::ICMP_NE;
    if (branch->getSuccessor(isNegated ? 1 : 0) == node->getBlock()) return node->getBlock();
  }
  return nullptr;
}

bool shareAnObject(const Value* first, const Value* second) {
  SmallVector<const Value*> ofFirst;
  SmallVector<const Value*> ofSecond;
  getUnderlyingObjects(first, ofFirst, nullptr, /*MaxLookup=*/0);
  getUnderlyingObjects(second, ofSecond, nullptr, /*MaxLookup=*/0);
  return any_of(ofFirst, [&](const Value* object) { return is_contained(ofSecond, object); });
}

/// The loads of the store's object that can follow it with no barrier between.
std::vector<LoadInst*> loadsAfter(StoreInst& store) {
  std::vector<LoadInst*> loads;
  SetVector<Instruction*> starts;
  starts.insert(store.getNextNode());
  for (size_t next = 0; next < starts.size(); ++next) {
    for (Instruction* each = starts[next]; each; each = each->getNextNode()) {
      if (builtinOf(each) == Builtin::barrier || builtinOf(each) == Builtin::simdBarrier) break;
      auto* load = dyn_cast<LoadInst>(each);
      if (load && shareAnObject(load->getPointerOperand(), store.getPointerOperand())) loads.push_back(load);
      if (!each->isTerminator()) continue;
      for (BasicBlock* successor : successors(each)) starts.insert(&successor->front());
    }
  }
  return loads;
}

}  // namespace

void orderVolatileStores(Function& entry) {
  for (StoreInst* store : instructionsOf<StoreInst>(entry)) {
    if (!store->isVolatile() || store->isAtomic() || store->getPointerAddressSpace() != msl::kThreadgroupSpace)
      continue;
    addBarrier(*store, kThreadgroupMemory);
    addBarrier(*store->getNextNode(), kThreadgroupMemory);
  }
}

void orderLeadersStores(Function& entry) {
  if (!usesSimdBuiltins(entry)) return;
  // The leader's store and the others' loads may lie on either side of a call.
  for (CallInst* call : instructionsOf<CallInst>(entry)) {
    const auto isShared = [](const Value* argument) {
      return argument->getType()->isPointerTy() && !isa<AllocaInst>(getUnderlyingObject(argument));
    };
    if (!routineOf(call) || none_of(call->args(), isShared)) continue;
    addBarrier(*call, kDeviceMemory | kThreadgroupMemory);
    addBarrier(*call->getNextNode(), kDeviceMemory | kThreadgroupMemory);
  }
  const Values ofGroup = computedFrom(entry, {Builtin::reduce, Builtin::scan, Builtin::shuffle});
  if (ofGroup.empty()) return;
  const Values ofLane = computedFrom(entry, {Builtin::position, Builtin::ballot});
  const DominatorTree dominators(entry);

  SetVector<LoadInst*> reads;
  for (StoreInst* store : instructionsOf<StoreInst>(entry)) {
    if (store->getPointerAddressSpace() == msl::kThreadSpace || !ofGroup.contains(store->getValueOperand())) continue;
    const BasicBlock* branch = leadersBranch(store->getParent(), dominators, ofLane);
    if (!branch) continue;
    for (LoadInst* load : loadsAfter(*store))
      if (!dominators.dominates(branch, load->getParent())) reads.insert(load);
  }
  for (LoadInst* load : reads) addBarrier(*load, kDeviceMemory | kThreadgroupMemory);
}

}  // namespace smelt::passes
