#include "compiler/instrument/atomic_roles.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;
using Role = Probe::Role;

namespace {

Value* placeOf(Instruction& atomic) { return Access::of(atomic)->pointer->get(); }

unsigned spaceOf(Instruction& atomic) { return placeOf(atomic)->getType()->getPointerAddressSpace(); }

Value* withoutBitCasts(Value* value) {
  while (auto* cast = dyn_cast<BitCastInst>(value)) value = cast->getOperand(0);
  return value;
}

/// Whether it tries again with whatever it found, as an update does. One that expects something else may be waiting.
bool retriesWithLastSeen(AtomicCmpXchgInst& swap) {
  SetVector<Value*> sources;
  sources.insert(swap.getCompareOperand());
  for (size_t next = 0; next < sources.size(); ++next) {
    auto* source = dyn_cast<Instruction>(sources[next]);
    if (auto* choice = dyn_cast_or_null<SelectInst>(source))
      sources.insert_range(std::array{choice->getTrueValue(), choice->getFalseValue()});
    else if (isa_and_nonnull<PHINode, BitCastInst, ExtractValueInst>(source))
      sources.insert_range(source->operand_values());
    else if (!source || !source->isAtomic())
      return false;
  }
  return sources.contains(&swap);
}

/// The comparison of `while (seen < value && !compare_exchange(place, &seen, value))`, which makes an extreme.
bool guardsExtreme(const CmpInst& comparison, const Use& seen, Value* place) {
  Value* other = withoutBitCasts(comparison.getOperand(1 - seen.getOperandNo()));
  return comparison.isRelational() && any_of(place->users(), [&](User* user) {
           auto* swap = dyn_cast<AtomicCmpXchgInst>(user);
           return swap && withoutBitCasts(swap->getNewValOperand()) == other && retriesWithLastSeen(*swap);
         });
}

/// Where the result of one atomic operation goes.
class Flow {
 public:
  Flow(Instruction& source, const LoopInfo& loops, const PostDominatorTree& joins)
      : source_(source), loops_(loops), joins_(joins) {
    auto* swap = dyn_cast<AtomicCmpXchgInst>(&source);
    isRetried_ = swap && retriesWithLastSeen(*swap);
    reached_.insert({&source, true});
    for (size_t next = 0; next < reached_.size(); ++next) {
      const auto [value, isData] = reached_[next];
      for (Use& use : value->uses()) follow(use, isData);
    }
  }

  bool endsOwnLoop = false;
  bool decides = false;       // a branch, or it goes to memory from which it may
  bool isResult = false;      // it is stored, added to a total elsewhere, or used as an index
  bool isLimit = false;       // it is compared with another variable
  bool guardsUpdate = false;  // an atomic one in the same address space, which can look again
  bool relaxes = false;       // it goes into an extreme or a set of bits, where a stale value is made up for later
  bool makesExtreme = false;  // by compare-and-exchange
  bool feedsSwap = false;     // a compare-and-exchange expects or writes it
  bool feedsOwnSwap = false;  // that is the source, which writes something made of its last result

 private:
  void follow(Use& use, bool isData) {
    auto& user = *cast<Instruction>(use.getUser());
    if (user.isTerminator()) return followBranch(*user.getParent());
    if (const auto access = Access::of(user)) return followAccess(*access, use, isData);
    // That a retried update has succeeded tells nothing of other threads.
    if (const auto* part = dyn_cast<ExtractValueInst>(&user);
        part && isRetried_ && use == &source_ && part->getIndices()[0] == 1)
      return;
    if (const auto* comparison = dyn_cast<CmpInst>(&user)) {
      if (isData && guardsExtreme(*comparison, use, placeOf(source_))) {
        makesExtreme = true;
        return;
      }
      isLimit |= isData && comparison->isRelational() && !isa<Constant>(user.getOperand(1 - use.getOperandNo()));
      isData = false;
    }
    reached_.insert({&user, isData});
  }

  void followAccess(const Access& access, const Use& use, bool isData) {
    Instruction& user = *access.instruction;
    using enum AtomicRMWInst::BinOp;
    const auto* update = dyn_cast<AtomicRMWInst>(&user);
    if (update && is_contained({Min, Max, UMin, UMax, And, Or}, update->getOperation())) {
      relaxes |= isData && spaceOf(user) == spaceOf(source_);
      isResult |= isData && &use == access.pointer;
    } else if (&use == access.pointer) {
      isResult |= isData;
    } else if (isa<AtomicCmpXchgInst>(user)) {
      feedsSwap |= isData;
      feedsOwnSwap |= isData && &user == &source_ && use.getOperandNo() == 2;
    } else if (update) {
      const bool isElsewhere = getUnderlyingObject(placeOf(user)) != getUnderlyingObject(placeOf(source_));
      isResult |= isData && isElsewhere && is_contained({Add, Sub, FAdd, FSub}, update->getOperation());
    } else {
      isResult |= isData && !user.isAtomic();
      decides |= !isData || access.pointer->get()->getType()->getPointerAddressSpace() != msl::kDeviceSpace;
    }
  }

  /// What happens before the branch's paths meet again depends on it too, as `done = true` does.
  void followBranch(BasicBlock& block) {
    decides = true;
    if (!branches_.insert(&block).second) return;
    const DomTreeNode* node = joins_.getNode(&block);
    const BasicBlock* join = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
    const auto isUpdate = [&](Instruction& each) {
      return isa<AtomicRMWInst, AtomicCmpXchgInst>(each) && spaceOf(each) == spaceOf(source_);
    };
    SetVector<BasicBlock*> between;
    between.insert(&block);
    for (size_t next = 0; next < between.size(); ++next) {
      for (BasicBlock* successor : successors(between[next])) {
        for (const Loop* loop = loops_.getLoopFor(source_.getParent()); loop; loop = loop->getParentLoop())
          endsOwnLoop |= loop->contains(between[next]) && !loop->contains(successor);
        for (PHINode& phi : successor->phis()) reached_.insert({&phi, false});
        if (successor != join && between.insert(successor)) guardsUpdate |= any_of(*successor, isUpdate);
      }
    }
  }

  Instruction& source_;
  const LoopInfo& loops_;
  const PostDominatorTree& joins_;
  bool isRetried_ = false;
  SetVector<std::pair<Instruction*, unsigned>> reached_;  // each with whether it is data, and no mere consequence
  SmallPtrSet<BasicBlock*, 8> branches_;
};

/// As in `if (value > load(greatest)) fetch_max(greatest, value)`, which only saves work.
bool looksBeforeUpdating(const Access& load, const DominatorTree& dominators) {
  return any_of(load.pointer->get()->users(), [&](const User* user) {
    const auto* update = dyn_cast<AtomicRMWInst>(user);
    return update && update->getParent() != load.instruction->getParent() &&
           dominators.dominates(load.instruction, update) &&
           !is_contained({AtomicRMWInst::Add, AtomicRMWInst::FAdd}, update->getOperation());
  });
}

/// `fetch_add(flag, 0)` is a load.
bool onlyReads(const Access& access) {
  using enum AtomicRMWInst::BinOp;
  const auto* update = dyn_cast<AtomicRMWInst>(access.instruction);
  return !access.writes || (update && is_contained({Add, Sub, Or, Xor}, update->getOperation()) &&
                            PatternMatch::match(update->getValOperand(), PatternMatch::m_Zero()));
}

/// An exchange may drain a total that others still add to, if a later one takes the rest. In threadgroup memory none
/// can after the last.
bool isLastInThreadgroup(Instruction& atomic) {
  const auto isInThreadgroup = [](Instruction& each) { return spaceOf(each) == msl::kThreadgroupSpace; };
  return isInThreadgroup(atomic) && none_of(accessesOf(*atomic.getFunction()), [&](const Access& other) {
           return other.instruction->isAtomic() && isInThreadgroup(*other.instruction) &&
                  isPotentiallyReachable(atomic.getNextNode(), other.instruction);
         });
}

Role roleOf(const Access& access, const Flow& flow, const DominatorTree& dominators) {
  if (!access.reads) return Role::sets;
  if (onlyReads(access)) {
    const bool isTaken = flow.isResult || (flow.isLimit && !flow.guardsUpdate);
    const bool collects =
        isTaken && !flow.relaxes && !flow.endsOwnLoop && !flow.feedsSwap && !looksBeforeUpdating(access, dominators);
    return collects ? Role::collects : Role::signals;
  }
  const auto* update = dyn_cast<AtomicRMWInst>(access.instruction);
  if (!update) return flow.feedsOwnSwap || (flow.makesExtreme && flow.feedsSwap) ? Role::accumulates : Role::signals;
  switch (update->getOperation()) {
    case AtomicRMWInst::Xchg:
      if (flow.isResult && !flow.decides && isLastInThreadgroup(*access.instruction)) return Role::collects;
      return flow.decides || flow.isResult || flow.isLimit ? Role::signals : Role::sets;
    case AtomicRMWInst::Or:
    case AtomicRMWInst::And: return flow.endsOwnLoop ? Role::signals : Role::accumulates;
    default: return Role::accumulates;
  }
}

}  // namespace

AtomicRoles::AtomicRoles(Function& body, const LoopInfo& loops) {
  const DominatorTree dominators(body);
  const PostDominatorTree joins(body);
  for (const Access& access : accessesOf(body)) {
    if (access.instruction->isAtomic()) {
      const Flow flow(*access.instruction, loops, joins);
      const Role role = roleOf(access, flow, dominators);
      roles_[access.instruction] = {role, flow.decides && role != Role::collects};
    } else if (access.instruction->hasMetadata(kVolatileInSource)) {
      roles_[access.instruction] = {Role::signals, false};
    }
  }
}

void AtomicRoles::describe(const Instruction& access, Probe& probe) const {
  std::tie(probe.role, probe.steers) = roles_.lookup(&access);
}

}  // namespace smelt::check
