#include "compiler/instrument/atomic_roles.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;
using Role = Probe::Role;

namespace {

/// Where the result of one atomic operation goes.
class Flow {
 public:
  Flow(Instruction& source, const LoopInfo& loops, const PostDominatorTree& joins)
      : source_(source), loops_(loops), joins_(joins) {
    reached_.insert({&source, true});
    for (size_t next = 0; next < reached_.size(); ++next) {
      const auto [value, isData] = reached_[next];
      for (Use& use : value->uses()) follow(use, isData);
    }
  }

  bool endsOwnLoop = false;
  bool decides = false;       // a branch, or it goes to memory from which it may
  bool isResult = false;      // it is stored, added to a total, or used as an index or a limit
  bool feedsSwap = false;     // a compare-and-exchange expects or writes it
  bool feedsOwnSwap = false;  // that is the source, which writes something made of its last result

 private:
  void follow(Use& use, bool isData) {
    auto& user = *cast<Instruction>(use.getUser());
    if (user.isTerminator()) return followBranch(*user.getParent());
    if (const auto access = Access::of(user)) return followAccess(*access, use, isData);
    if (const auto* comparison = dyn_cast<CmpInst>(&user)) {
      isResult |= isData && comparison->isRelational() && !isa<Constant>(user.getOperand(1 - use.getOperandNo()));
      isData = false;
    }
    reached_.insert({&user, isData});
  }

  void followAccess(const Access& access, const Use& use, bool isData) {
    Instruction& user = *access.instruction;
    if (&use == access.pointer) {
      isResult |= isData;
    } else if (isa<AtomicCmpXchgInst>(user)) {
      feedsSwap |= isData;
      feedsOwnSwap |= isData && &user == &source_ && use.getOperandNo() == 2;
    } else if (const auto* update = dyn_cast<AtomicRMWInst>(&user)) {
      using enum AtomicRMWInst::BinOp;
      isResult |= isData && is_contained({Add, Sub, FAdd, FSub}, update->getOperation());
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
    SetVector<BasicBlock*> between;
    between.insert(&block);
    for (size_t next = 0; next < between.size(); ++next) {
      for (BasicBlock* successor : successors(between[next])) {
        for (const Loop* loop = loops_.getLoopFor(source_.getParent()); loop; loop = loop->getParentLoop())
          endsOwnLoop |= loop->contains(between[next]) && !loop->contains(successor);
        for (PHINode& phi : successor->phis()) reached_.insert({&phi, false});
        if (successor != join) between.insert(successor);
      }
    }
  }

  Instruction& source_;
  const LoopInfo& loops_;
  const PostDominatorTree& joins_;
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

Role roleOf(const Access& access, const Flow& flow, const DominatorTree& dominators) {
  if (!access.reads) return Role::sets;
  if (onlyReads(access)) {
    const bool collects =
        flow.isResult && !flow.endsOwnLoop && !flow.feedsSwap && !looksBeforeUpdating(access, dominators);
    return collects ? Role::collects : Role::signals;
  }
  const auto* update = dyn_cast<AtomicRMWInst>(access.instruction);
  if (!update) return flow.feedsOwnSwap ? Role::accumulates : Role::signals;
  switch (update->getOperation()) {
    case AtomicRMWInst::Xchg: return flow.decides || flow.isResult ? Role::signals : Role::sets;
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
