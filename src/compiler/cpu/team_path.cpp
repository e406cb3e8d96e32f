#include "compiler/cpu/team_path.hpp"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/MDBuilder.h>

#include "compiler/cpu/steps.hpp"

namespace smelt::cpu {

using namespace llvm;

TeamPath::TeamPath(const CommonPath& path, Value* team, const Ends& ends)
    : path_(path), team_(team), ends_(ends), builder_(team->getContext()) {
  for (BasicBlock* block : path_.blocks) firsts_[block] = newBlock();
  for (BasicBlock* block : path_.blocks) copyBlock(*block);
  for (BasicBlock* block : drop_begin(path_.blocks))
    for (PHINode& phi : block->phis()) fillPhi(phi);
}

Value* TeamPath::valueOf(Value* original, unsigned member) const {
  const auto found = copies_.find(original);
  if (found == copies_.end()) return original;
  return found->second[path_.own.contains(original) && !path_.agreed.contains(original) ? member : 0];
}

BasicBlock* TeamPath::newBlock() const {
  return BasicBlock::Create(team_->getContext(), "team", ends_.done->getParent());
}

void TeamPath::copyBlock(BasicBlock& block) {
  builder_.SetInsertPoint(firsts_[&block]);
  const bool isInLoop = path_.loop->contains(&block);
  SmallVector<Instruction*> later;
  for (Instruction& instruction : drop_end(block)) {
    if (instruction.hasMetadata(kNoteInFrame)) continue;
    // One member after another needs the fewest registers.
    if (isInLoop && path_.own.contains(&instruction) && !isa<PHINode>(instruction)) {
      later.push_back(&instruction);
      continue;
    }
    for (const unsigned member : seq(countOf(instruction))) copyInstruction(instruction, member);
    if (path_.agreed.contains(&instruction)) goOnIfEqual(copies_[&instruction], *ends_.early);
  }
  for (const unsigned member : seq(path_.members))
    for (Instruction* instruction : later) copyInstruction(*instruction, member);
  copyBranch(*cast<BranchInst>(block.getTerminator()), isInLoop ? *ends_.late : *ends_.early);
  lasts_[&block] = builder_.GetInsertBlock();
}

void TeamPath::copyInstruction(Instruction& instruction, unsigned member) {
  Value* made = nullptr;
  if (&instruction == path_.simdgroup) {
    made = builder_.CreateAdd(builder_.CreateMul(team_, builder_.getInt32(path_.members)), builder_.getInt32(member));
  } else if (isa<PHINode>(instruction)) {
    made = builder_.CreatePHI(instruction.getType(), 2);
  } else {
    Instruction* clone = builder_.Insert(instruction.clone());
    for (Use& operand : clone->operands()) operand = valueOf(operand, member);
    made = clone;
  }
  copies_[&instruction].push_back(made);
}

void TeamPath::copyBranch(BranchInst& branch, BasicBlock& apart) {
  const auto targetOf = [&](BasicBlock* successor) {
    if (branch.getParent() == path_.exiting && successor == path_.exit) return ends_.done;
    return path_.blocks.contains(successor) && successor != path_.blocks.front() ? firsts_[successor] : &apart;
  };
  BasicBlock* taken = targetOf(branch.getSuccessor(0));
  if (branch.isUnconditional()) {
    builder_.CreateBr(taken);
    return;
  }
  BasicBlock* other = targetOf(branch.getSuccessor(1));
  const auto conditions =
      map_to_vector(seq(countOf(branch)), [&](unsigned member) { return valueOf(branch.getCondition(), member); });
  if (taken != &apart && other != &apart) goOnIfEqual(conditions, apart);
  builder_.CreateCondBr(taken == &apart ? builder_.CreateOr(conditions) : builder_.CreateAnd(conditions), taken, other,
                        branch.getMetadata(LLVMContext::MD_prof));
}

void TeamPath::goOnIfEqual(ArrayRef<Value*> values, BasicBlock& apart) {
  if (values.size() == 1) return;
  const auto bitsOf = [&](Value* value) {
    return builder_.CreateBitCast(builder_.CreateFreeze(value),
                                  builder_.getIntNTy(value->getType()->getPrimitiveSizeInBits()));
  };
  Value* first = bitsOf(values[0]);
  const auto tests =
      map_to_vector(values.drop_front(), [&](Value* value) { return builder_.CreateICmpEQ(bitsOf(value), first); });
  BasicBlock* rest = newBlock();
  builder_.CreateCondBr(builder_.CreateAnd(tests), rest, &apart,
                        MDBuilder(rest->getContext()).createLikelyBranchWeights());
  builder_.SetInsertPoint(rest);
}

void TeamPath::fillPhi(PHINode& phi) {
  for (const auto [member, made] : enumerate(copies_[&phi]))
    for (const auto [value, from] : zip(phi.incoming_values(), phi.blocks()))
      if (path_.blocks.contains(from)) cast<PHINode>(made)->addIncoming(valueOf(value, member), lasts_[from]);
}

}  // namespace smelt::cpu
