// Beside each value that may be stray runs its origin: 0, or the number of the site that read it. Each block ends by
// reporting the origins that it has used or lost. All origins are 0 until a read strays, so until then that code is
// skipped.
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/passes/shadow_variables.hpp"
#include "compiler/passes/stray_flow.hpp"

namespace smelt::passes {

using namespace llvm;
using Fate = StrayFlow::Fate;

namespace {

/// The optimiser joins neighbouring reads, of which only the last may be stray.
bool isTakenApart(const Instruction& read) {
  return read.getType()->isVectorTy() || any_of(read.users(), [](const User* user) {
           const auto& part = *cast<Instruction>(user);
           return isa<TruncInst, BitCastInst>(part) || part.isShift() || part.getOpcode() == Instruction::And;
         });
}

/// Moves what is not `original` to the end of its block, behind a test of whether anything has strayed yet.
void skipUntilStray(BasicBlock& block, const DenseSet<const Instruction*>& original) {
  const auto added = filter_to_vector(make_pointer_range(block), [&](const Instruction* each) {
    return !isa<PHINode>(each) && !original.contains(each);
  });
  if (added.empty()) return;
  IRBuilder<> builder(block.getTerminator());
  const auto hasStrayed = [&](Value* force) {
    return callBuiltin(builder, Builtin::hasStrayed, builder.getInt1Ty(), force);
  };
  Value* isNeeded = hasStrayed(builder.getFalse());
  if (any_of(added, [](const Instruction* each) { return isSimdBuiltin(builtinOf(each)); }))
    isNeeded =
        hasStrayed(builder.CreateIsNotNull(callBuiltin(builder, Builtin::ballot, builder.getInt32Ty(), isNeeded)));
  Instruction* end = SplitBlockAndInsertIfThen(isNeeded, block.getTerminator(), false,
                                               MDBuilder(block.getContext()).createUnlikelyBranchWeights());
  for (Instruction* each : added) each->moveBefore(end->getIterator());
  for (Instruction* each : added) {
    if (!each->isUsedOutsideOfBlock(end->getParent())) continue;
    PHINode* result = PHINode::Create(each->getType(), 2, "", end->getSuccessor(0)->begin());
    each->replaceUsesOutsideBlock(result, end->getParent());
    result->addIncoming(each, end->getParent());
    result->addIncoming(Constant::getNullValue(each->getType()), &block);
  }
}

class Follower {
 public:
  Follower(Function& body, StrayFlow& flow, backend::Strays purpose)
      : body_(body),
        flow_(flow),
        purpose_(purpose),
        trustsData_(purpose != backend::Strays::rehearseWithoutData),
        builder_(body.getContext()),
        origins_(body, flow.carriers(), [&](CallInst&) { return builder_.getInt32(0); }) {}

  void run(ArrayRef<Instruction*> reads) {
    if (!trustsData_) data_ = dependentsOf(loadsOfData());
    for (Instruction* instruction : instructionsOf(body_))
      if (instruction->getNumOperands() != 0 && instruction->isTerminator()) prepareChoice(*instruction);
    for (AllocaInst* variable : flow_.variables()) shadows_.try_emplace(variable, *variable);
    for (Instruction* read : reads) reads_[read] = lookUpIfLoose(*Access::of(*read));

    const ReversePostOrderTraversal<Function*> blocks(&body_);
    std::vector<Instruction*> order;
    for (BasicBlock* block : blocks) append_range(order, make_pointer_range(*block));
    for (Instruction* instruction : order) visit(*instruction);
    origins_.finish();
    // A rehearsal drops the reads whose values it does not need, and so would never learn that they stray.
    if (!isRehearsal(purpose_)) {
      const DenseSet<const Instruction*> original(from_range, order);
      for (BasicBlock* block : blocks) skipUntilStray(*block, original);
    }
    DominatorTree dominators(body_);
    PromoteMemToReg(to_vector(make_second_range(choices_)), dominators);
  }

 private:
  SmallVector<Instruction*> loadsOfData() {
    SmallVector<Instruction*> loads;
    for (const Access& access : accessesOf(body_))
      if (access.reads && Address::of(access)) loads.push_back(access.instruction);
    return loads;
  }

  bool carries(const Value* value) const { return flow_.carriers().contains(value); }
  Value* originOf(ArrayRef<Value*> values) { return origins_.originOf(builder_, values); }

  /// Gives a join the variable that takes the origins of the conditions which led to it.
  void prepareChoice(Instruction& branch) {
    Value* condition = branch.getOperand(0);
    if (!carries(condition) || !flow_.joinOf(branch)) return;
    joins_[&branch] = flow_.joinOf(branch);
    AllocaInst*& variable = choices_[joins_[&branch]];
    if (variable) return;
    builder_.SetInsertPoint(&body_.front().front());
    variable = builder_.CreateAlloca(builder_.getInt32Ty());
    builder_.CreateStore(builder_.getInt32(0), variable);
  }

  Value* isOutside(Value* offset, Value* length, const Access& access) {
    return builder_.CreateICmpUGE(offset, offsetLimit(builder_, length, access.size()));
  }

  /// Whether a read through a pointer from memory is in no buffer. Null for any other read.
  Value* lookUpIfLoose(const Access& access) {
    const Address address = *Address::of(access);
    if (!address.hasFlag(backend::kLooseSite)) return nullptr;
    builder_.SetInsertPoint(access.instruction);
    Value* outside = isOutside(address.offset(), address.length(), access);
    BasicBlock* before = builder_.GetInsertBlock();
    Instruction* lookUp = SplitBlockAndInsertIfThen(outside, access.instruction, false);
    builder_.SetInsertPoint(lookUp);
    Type* word = builder_.getInt64Ty();
    Value* place = builder_.CreateAdd(builder_.CreatePtrToInt(address.base(), word), address.offset());
    const auto ofBuffer = [&](unsigned field) {
      return callBuiltin(builder_, Builtin::liveBuffer, word,
                         {body_.getArg(kArguments), place, builder_.getInt32(field)});
    };
    Value* offset = builder_.CreateSub(place, ofBuffer(0));
    PHINode* stray = PHINode::Create(builder_.getInt1Ty(), 2, "", access.instruction->getIterator());
    stray->addIncoming(isOutside(offset, ofBuffer(1), access), lookUp->getParent());
    stray->addIncoming(builder_.getFalse(), before);
    return stray;
  }

  void visitRead(const Access& access, Value* lookedUp) {
    const Address address = *Address::of(access);
    Value* stray = lookedUp ? lookedUp : isOutside(address.offset(), address.length(), access);
    Type* word = builder_.getInt64Ty();
    Value* mask = builder_.CreateZExt(loadArgument(builder_, body_.getArg(kArguments), builder_.getInt32Ty(),
                                                   offsetof(backend::ArgumentHeader, pageMask)),
                                      word);
    Value* pages = builder_.CreateAnd(builder_.CreateAdd(address.length(), mask), builder_.CreateNot(mask));
    Value* origin = builder_.CreateSelect(isOutside(address.offset(), pages, access),
                                          builder_.CreateOr(address.site(), backend::kBeyondPage), address.site());
    Instruction& read = *access.instruction;
    if (!isTakenApart(read) || carries(address.call))
      return origins_.set(read, either(builder_, onlyIf(builder_, stray, origin), originOf(address.call)));
    Value* inside = builder_.CreateBinaryIntrinsic(Intrinsic::usub_sat, address.length(), address.offset());
    Value* bytes = builder_.CreateShl(builder_.getInt32(UINT32_MAX),
                                      builder_.CreateAnd(builder_.CreateTrunc(inside, builder_.getInt32Ty()), 31));
    origins_.setLoaded(read, onlyIf(builder_, stray, bytes), origin);
  }

  /// Whether a factor is 0, and is not stray itself.
  Value* isSoundZero(Value* factor, bool isInverted = false) {
    if (data_.contains(factor)) return builder_.getFalse();
    Constant* zero = isInverted ? builder_.getTrue() : Constant::getNullValue(factor->getType());
    Value* isZero = builder_.CreateCmp(factor->getType()->isIntegerTy() ? CmpInst::ICMP_EQ : CmpInst::FCMP_OEQ,
                                       builder_.CreateFreeze(factor), zero);
    return builder_.CreateAnd(isZero, builder_.CreateIsNull(originOf(factor)));
  }

  void visitProduct(Instruction& product) {
    Value* origin = isa<CallInst>(product) ? originOf(product.getOperand(2)) : builder_.getInt32(0);
    for (const Use& use : make_range(product.op_begin(), product.op_begin() + 2)) {
      if (!carries(use)) continue;
      Value* isDiscarded = isSoundZero(factorBeside(use), product.getOpcode() == Instruction::Or);
      // 1 / 0 times 0 is a NaN.
      if (product.getType()->isFloatingPointTy() && !isa<LoadInst>(use))
        isDiscarded = builder_.CreateAnd(
            isDiscarded,
            builder_.CreateFCmpOLT(builder_.CreateUnaryIntrinsic(Intrinsic::fabs, builder_.CreateFreeze(use)),
                                   ConstantFP::getInfinity(product.getType())));
      origin = either(builder_, origin, onlyIf(builder_, builder_.CreateNot(isDiscarded), originOf(use.get())));
    }
    origins_.set(product, origin);
  }

  /// This is how `stray && false` is spelt.
  void visitLogic(SelectInst& select) {
    Value* first = select.getTrueValue();
    Value* second = select.getFalseValue();
    Value* matters = builder_.CreateOr(builder_.CreateFreeze(builder_.CreateXor(first, second)),
                                       builder_.CreateIsNotNull(originOf({first, second})));
    Value* ofFirst = originOf(first);
    Value* chosen = builder_.CreateSelect(select.getCondition(), ofFirst, originOf(second));
    origins_.set(select, either(builder_, chosen, onlyIf(builder_, matters, originOf(select.getCondition()))));
  }

  /// Counts, by products of ones and zeros, the terms in which a stray factor meets one that is not 0.
  void visitMatrices(CallInst& product) {
    constexpr unsigned kFactors = 4;
    Type* real = builder_.getFloatTy();
    const SmallVector<Value*> arguments(product.args());
    std::array<Value*, 2> counts = {ConstantFP::getZero(real), ConstantFP::getZero(real)};
    for (const unsigned side : {0, 1}) {
      if (none_of(ArrayRef(arguments).slice(2 * side, 2), [&](const Value* each) { return carries(each); })) continue;
      auto* counting = cast<CallInst>(product.clone());
      for (const unsigned i : seq(kFactors)) {
        Value* isOne = i / 2 == side ? builder_.CreateIsNotNull(originOf(arguments[i]))
                                     : builder_.CreateNot(isSoundZero(arguments[i]));
        counting->setArgOperand(i, builder_.CreateUIToFP(isOne, real));
      }
      for (const unsigned i : {0, 1}) counting->setArgOperand(kFactors + i, counts[i]);
      builder_.Insert(counting);
      for (const unsigned i : {0, 1}) counts[i] = builder_.CreateExtractValue(counting, i);
    }
    Value* origin = ofAnyLane(builder_, originOf(ArrayRef(arguments).take_front(kFactors)));
    origins_.set(product, map_to_vector(seq(2U), [&](unsigned i) {
                   Value* isCounted = builder_.CreateFCmpOGT(counts[i], ConstantFP::getZero(real));
                   return either(builder_, onlyIf(builder_, isCounted, origin), originOf(arguments[kFactors + i]));
                 }));
  }

  void derive(Instruction& instruction) {
    if (reads_.contains(&instruction)) return visitRead(*Access::of(instruction), reads_[&instruction]);
    if (builtinOf(&instruction) == Builtin::matrixMultiply) return visitMatrices(cast<CallInst>(instruction));
    if (isa<SelectInst>(instruction) && instruction.getType()->isIntegerTy(1))
      return visitLogic(cast<SelectInst>(instruction));
    const Value* factor = instruction.getType()->isVectorTy() ? nullptr : factorBeside(instruction.getOperandUse(0));
    // Origins knows which bytes a constant mask keeps.
    if (factor && !(isa<Constant>(factor) && instruction.isBitwiseLogicOp())) return visitProduct(instruction);
    origins_.visit(instruction);
  }

  void visitShadowed(const Access& access, const ShadowVariable& shadow) {
    if (access.writes) return shadow.store(builder_, access, origins_);
    Value* own = originOf(access.instruction);
    origins_.set(*access.instruction, map_to_vector(shadow.load(builder_, access),
                                                    [&](Value* kept) { return either(builder_, own, kept); }));
  }

  /// Call once the block's phis have been visited.
  void finishChoice(BasicBlock& join) {
    AllocaInst* variable = choices_.lookup(&join);
    if (!variable) return;
    builder_.SetInsertPoint(join.getFirstInsertionPt());
    Value* ofConditions = builder_.CreateLoad(builder_.getInt32Ty(), variable);
    builder_.CreateStore(builder_.getInt32(0), variable);
    for (PHINode& phi : join.phis())
      if (carries(&phi)) origins_.set(phi, either(builder_, originOf(&phi), ofConditions));
  }

  void visit(Instruction& instruction) {
    const bool isPhi = isa<PHINode>(instruction);
    builder_.SetInsertPoint(&instruction);
    if (carries(&instruction)) derive(instruction);
    if (const auto access = Access::of(instruction); access && Address::of(*access))
      if (const auto shadow = shadows_.find(Address::of(*access)->base()); shadow != shadows_.end())
        visitShadowed(*access, shadow->second);
    if (carries(&instruction) && flow_.isDoomed(&instruction)) used_.push_back(&instruction);
    if (isPhi && !isa<PHINode>(instruction.getNextNode())) finishChoice(*instruction.getParent());
    for (Use& use : instruction.operands()) {
      if (!carries(use) || flow_.isDoomed(use) || flow_.fateOf(use) == Fate::followed) continue;
      (flow_.fateOf(use) == Fate::used ? used_ : lost_).push_back(use);
    }
    if (!instruction.isTerminator()) return;

    if (AllocaInst* variable = choices_.lookup(joins_.lookup(&instruction))) {
      Value* earlier = builder_.CreateLoad(builder_.getInt32Ty(), variable);
      builder_.CreateStore(either(builder_, earlier, originOf(instruction.getOperand(0))), variable);
    }
    // Without the data, a value that seems to be used may not have been.
    if (!trustsData_) append_range(lost_, std::exchange(used_, {}));
    report(backend::kValueUsed, std::exchange(used_, {}), UINT32_MAX);
    report(backend::kValueLost, std::exchange(lost_, {}), backend::kBeyondPage);
  }

  void report(uint32_t verdict, ArrayRef<Value*> values, uint32_t needed) {
    Value* origin = originOf(values);
    if (isa<Constant>(origin)) return;
    origin = builder_.CreateFreeze(origin);
    Value* none = builder_.getInt32(0);
    callBuiltin(builder_, Builtin::report, builder_.getVoidTy(),
                {builder_.CreateIsNotNull(builder_.CreateAnd(origin, needed)), builder_.getInt32(verdict), none, none,
                 builder_.CreateZExt(origin, builder_.getInt64Ty()), builder_.getInt64(0)});
  }

  Function& body_;
  StrayFlow& flow_;
  const backend::Strays purpose_;
  const bool trustsData_;
  IRBuilder<> builder_;
  Origins origins_;
  DenseSet<const Value*> data_;           // what is not trusted
  DenseMap<Instruction*, Value*> reads_;  // each with the result of lookUpIfLoose
  DenseMap<Instruction*, BasicBlock*> joins_;
  MapVector<BasicBlock*, AllocaInst*> choices_;
  std::map<const Value*, ShadowVariable> shadows_;
  SmallVector<Value*> used_, lost_;  // in the present block
};

}  // namespace

void followStrays(Function& body, ArrayRef<Instruction*> reads, StrayFlow& flow, backend::Strays purpose) {
  Follower(body, flow, purpose).run(reads);
}

}  // namespace smelt::passes
