// Keeps the optimiser and the back ends from making anything of what C++ leaves undefined. An optimiser may delete
// whatever leads to such an operation, and how much it deletes depends on what the variant knows.
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

void dropPromises(Instruction& instruction) {
  if (isa<OverflowingBinaryOperator>(instruction) && instruction.hasNoSignedWrap())
    instruction.setMetadata(kSignedArithmetic, MDNode::get(instruction.getContext(), {}));
  instruction.dropPoisonGeneratingAnnotations();
  instruction.setMetadata(LLVMContext::MD_noundef, nullptr);
  if (auto* call = dyn_cast<CallInst>(&instruction)) {
    call->removeFnAttr(Attribute::NoReturn);
    for (const unsigned i : seq(call->arg_size())) call->removeParamAttr(i, Attribute::NoAlias);
  }
}

/// Metadata on the loads and stores of bools.
constexpr const char* kBool = "smelt.bool";

void markAsBool(Instruction& access) { access.setMetadata(kBool, MDNode::get(access.getContext(), {})); }

/// Clang takes the low bit of a bool's byte, having promised that there is no other.
void testWholeByte(TruncInst& bit) {
  if (auto* load = dyn_cast<LoadInst>(bit.getOperand(0))) markAsBool(*load);
  IRBuilder<> builder(&bit);
  replaceInstruction(bit, builder.CreateIsNotNull(bit.getOperand(0)));
}

/// For Clang's own vector types. Metal's are classes, whose subscripts are checked accesses.
void wrapIndex(Instruction& element) {
  Use& index = element.getOperandUse(element.getNumOperands() - 1);
  const unsigned count = cast<FixedVectorType>(element.getOperand(0)->getType())->getNumElements();
  index = IRBuilder<>(&element).CreateURem(index, ConstantInt::get(index->getType(), count));
}

void failAsAssertion(IntrinsicInst& trap) {
  IRBuilder<> builder(&trap);
  Constant* text = builder.CreateGlobalString("__builtin_trap()", "", msl::kDeviceSpace);
  callBuiltin(builder, Builtin::assertionFailed, builder.getVoidTy(), text);
  trap.eraseFromParent();
}

void defineIntrinsic(IntrinsicInst& call) {
  switch (call.getIntrinsicID()) {
    case Intrinsic::ctlz:
    case Intrinsic::cttz:
    case Intrinsic::abs: call.setArgOperand(1, ConstantInt::getFalse(call.getContext())); break;
    case Intrinsic::assume: call.eraseFromParent(); break;
    case Intrinsic::trap:
    case Intrinsic::debugtrap: failAsAssertion(call); break;
    default: break;
  }
}

/// Clang leaves a scope through a switch whose default really cannot be reached. Any case serves instead.
void dropImpossibleDefault(SwitchInst& choice) {
  if (choice.getNumCases() == 0 || choice.getDefaultDest()->getName() != "unreachable") return;
  choice.setDefaultDest(choice.case_begin()->getCaseSuccessor());
  choice.removeCase(choice.case_begin());
}

void returnZero(UnreachableInst& end) {
  returnNothing(*end.getParent());
  end.getNextNode()->setDebugLoc(end.getDebugLoc());
  end.eraseFromParent();
}

}  // namespace

void defineBehaviour(Module& module) {
  for (Function& function : module) {
    function.removeFnAttr(Attribute::NoReturn);
    if (function.isDeclaration()) continue;
    function.addFnAttr(Attribute::NullPointerIsValid);
    for (Instruction* instruction : instructionsOf(function)) {
      dropPromises(*instruction);
      if (isa<TruncInst>(instruction) && instruction->getType()->isIntegerTy(1))
        testWholeByte(*cast<TruncInst>(instruction));
      else if (isa<StoreInst>(instruction) && instruction->getOperand(0)->getName().starts_with("storedv"))
        markAsBool(*instruction);
      else if (isa<ExtractElementInst, InsertElementInst>(instruction))
        wrapIndex(*instruction);
      else if (auto* call = dyn_cast<IntrinsicInst>(instruction))
        defineIntrinsic(*call);
      else if (auto* choice = dyn_cast<SwitchInst>(instruction))
        dropImpossibleDefault(*choice);
      else if (auto* end = dyn_cast<UnreachableInst>(instruction))
        returnZero(*end);
    }
    defineUndefinedValues(function);  // such as a literal division by zero, which Clang has folded
  }
}

void keepBytesOfCopiedBools(Function& function) {
  using namespace PatternMatch;
  for (StoreInst* store : instructionsOf<StoreInst>(function)) {
    if (!store->hasMetadata(kBool)) continue;
    Value* byte = store->getValueOperand();
    for (Value* tested = nullptr; match(byte, m_ZExt(m_SpecificICmp(ICmpInst::ICMP_NE, m_Value(tested), m_Zero())));)
      byte = tested;
    const auto* load = dyn_cast<LoadInst>(byte);
    if (load && load->hasMetadata(kBool) && load->getType() == store->getAccessType()) store->setOperand(0, byte);
  }
}

void removeHints(Function& body) {
  for (IntrinsicInst* call : instructionsOf<IntrinsicInst>(body))
    if (call->isAssumeLikeIntrinsic() && call->use_empty()) call->eraseFromParent();
  for (UnreachableInst* end : instructionsOf<UnreachableInst>(body)) returnZero(*end);
}

void defineUndefinedValues(Function& body) {
  for (Instruction& instruction : instructions(body)) {
    if (isa<InsertElementInst, InsertValueInst, ShuffleVectorInst>(instruction)) continue;
    for (Use& operand : instruction.operands())
      if (isa<UndefValue>(operand) && !operand->getType()->isPointerTy())
        operand = Constant::getNullValue(operand->getType());
  }
}

}  // namespace smelt::passes
