#include "compiler/passes/stray_flow.hpp"

#include <llvm/IR/IntrinsicInst.h>

#include "compiler/passes/roots.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/shadow_variables.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

// Searches give up after so many blocks, with the answer that is safe.
constexpr unsigned kLargestChoice = 128;
constexpr unsigned kLongestWayToUse = 512;

/// Whether the user's result is stray whenever this operand is.
bool alwaysPasses(const Use& use) {
  const auto& user = *cast<Instruction>(use.getUser());
  if (const Value* factor = factorBeside(use))
    return factor == use.get() ||
           (!user.isBitwiseLogicOp() && isa<ConstantInt, ConstantFP>(factor) && !cast<Constant>(factor)->isZeroValue());
  if (isa<SelectInst>(user)) return use.getOperandNo() == 0 && !user.getType()->isIntegerTy(1);
  if (isSimdBuiltin(builtinOf(&user))) return builtinOf(&user) == Builtin::reduce;
  // The bytes that these drop may be the only stray ones.
  if (isa<TruncInst>(user) || user.getOpcode() == Instruction::LShr || user.getOpcode() == Instruction::AShr)
    return false;
  if (user.getOpcode() == Instruction::Shl) return user.getType()->isIntegerTy(64);
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, FreezeInst, CallInst, LoadInst>(user);
}

}  // namespace

Value* factorBeside(const Use& use) {
  const auto& user = *cast<Instruction>(use.getUser());
  const auto* call = dyn_cast<IntrinsicInst>(&user);
  const bool multiplies =
      call ? is_contained({Intrinsic::fma, Intrinsic::fmuladd}, call->getIntrinsicID())
           : is_contained({Instruction::Mul, Instruction::FMul, Instruction::And}, user.getOpcode()) ||
                 (user.getOpcode() == Instruction::Or && user.getType()->isIntegerTy(1));
  return multiplies && use.getOperandNo() < 2 ? user.getOperand(1 - use.getOperandNo()) : nullptr;
}

StrayFlow::StrayFlow(Function& body, ArrayRef<Instruction*> reads) : body_(body), postDominators_(body) {
  findCarriers(reads);
  findDoomed();
  carriers_.clear();
  variables_.clear();
  findCarriers(filter_to_vector(reads, [&](const Instruction* read) { return !isDoomed(read); }));
}

StrayFlow::Fate StrayFlow::fateOf(const Use& use) {
  auto& user = *cast<Instruction>(use.getUser());
  if (const Function* routine = routineOf(&user)) return isMathRoutine(*routine) ? Fate::followed : Fate::lost;
  if (isa<ReturnInst>(user)) return Fate::lost;
  if (user.isTerminator()) return joinOf(user) ? Fate::followed : Fate::used;
  const auto access = Access::of(user);
  const auto address = access ? Address::of(*access) : std::nullopt;
  if (!address) return Fate::followed;
  if (reachesBuffer(address->base())) return Fate::used;
  // Looking a value up in one of the kernel's own tables is arithmetic by other means.
  if (&use == access->pointer) return access->writes ? Fate::used : Fate::followed;
  return variableOf(*address) ? Fate::followed : Fate::lost;
}

AllocaInst* StrayFlow::variableOf(const Address& address) {
  const auto [known, isNew] = shadowed_.try_emplace(address.base());
  if (isNew) known->second = shadowedBy(address);
  return known->second;
}

BasicBlock* StrayFlow::joinOf(const Instruction& branch) {
  const auto [known, isNew] = joins_.try_emplace(&branch);
  if (!isNew) return known->second;
  const DomTreeNode* node = postDominators_.getNode(branch.getParent());
  BasicBlock* join = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  if (!join) return nullptr;
  const auto hasEffect = [](const Instruction& each) {
    return each.mayWriteToMemory() && !is_contained({Builtin::address, Builtin::never}, builtinOf(&each));
  };
  SmallSetVector<const BasicBlock*, 8> between(from_range, successors(&branch));
  for (size_t i = 0; i < between.size(); ++i) {
    const BasicBlock* block = between[i];
    if (block == join) continue;
    if (block == branch.getParent() || i > kLargestChoice || any_of(*block, hasEffect)) return nullptr;
    between.insert_range(successors(block));
  }
  return known->second = join;
}

void StrayFlow::findCarriers(ArrayRef<Instruction*> reads) {
  SmallVector<Instruction*> pending(reads);
  while (!pending.empty()) {
    Instruction* value = pending.pop_back_val();
    if (!carriers_.insert(value).second || isDoomed(value)) continue;
    for (const Use& use : value->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (fateOf(use) != Fate::followed) continue;
      if (user->isTerminator()) {
        append_range(pending, make_pointer_range(joinOf(*user)->phis()));
      } else if (isa<StoreInst>(user)) {
        AllocaInst* variable = variableOf(*Address::of(*Access::of(*user)));
        if (!variables_.insert(variable)) continue;
        for (const Access& access : accessesOf(*variable))
          if (access.reads) pending.push_back(access.instruction);
      } else if (!user->getType()->isVoidTy()) {
        pending.push_back(user);
      }
    }
  }
}

// Starts from all of them, so that a sum which a loop carries round is doomed if its end is.
void StrayFlow::findDoomed() {
  doomed_ = carriers_;
  SetVector<Instruction*> pending;
  for (Instruction& instruction : instructions(body_))
    if (isDoomed(&instruction)) pending.insert(&instruction);
  while (!pending.empty()) {
    Instruction* value = pending.pop_back_val();
    if (staysDoomed(*value)) continue;
    doomed_.erase(value);
    for (Value* operand : value->operands())
      if (isDoomed(operand)) pending.insert(cast<Instruction>(operand));
  }
}

/// As for neighbouring reads that were joined.
bool StrayFlow::hasOnlyDoomedElements(Instruction& value) {
  const auto* vector = dyn_cast<FixedVectorType>(value.getType());
  if (!vector) return false;
  SmallDenseSet<uint64_t> elements;
  for (User* user : value.users()) {
    const auto* part = dyn_cast<ExtractElementInst>(user);
    const auto* index = part ? dyn_cast<ConstantInt>(part->getIndexOperand()) : nullptr;
    if (index && index->getValue().ult(vector->getNumElements()) && part->getParent() == value.getParent() &&
        isDoomed(part))
      elements.insert(index->getZExtValue());
  }
  return elements.size() == vector->getNumElements();
}

/// Whether every path meets a use that dooms the value, before the thread ends or computes it anew.
bool StrayFlow::staysDoomed(Instruction& value) {
  const BasicBlock* home = value.getParent();
  if (hasOnlyDoomedElements(value)) return true;
  SmallPtrSet<const BasicBlock*, 8> blocks;
  SmallDenseSet<std::pair<const BasicBlock*, const BasicBlock*>> edges;
  for (const Use& use : value.uses()) {
    const auto* user = cast<Instruction>(use.getUser());
    if (const auto* phi = dyn_cast<PHINode>(user)) {
      if (isDoomed(phi)) edges.insert({phi->getIncomingBlock(use), phi->getParent()});
    } else if (fateOf(use) == Fate::used || (isDoomed(user) && alwaysPasses(use))) {
      if (user->getParent() == home) return true;
      blocks.insert(user->getParent());
    }
  }
  if (blocks.empty() && edges.empty()) return false;

  SmallSetVector<const BasicBlock*, 8> reached;
  reached.insert(home);
  for (size_t i = 0; i < reached.size(); ++i) {
    const BasicBlock* from = reached[i];
    if (succ_empty(from) || i > kLongestWayToUse) return false;
    for (const BasicBlock* to : successors(from)) {
      if (edges.contains({from, to}) || blocks.contains(to)) continue;
      if (to == home) return false;
      reached.insert(to);
    }
  }
  return true;
}

}  // namespace smelt::passes
