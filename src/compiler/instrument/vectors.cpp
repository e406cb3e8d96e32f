#include "compiler/instrument/vectors.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/instrument/prepare.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

constexpr const char* kVectorNote = "smelt.vector";
constexpr uint64_t kWidestAccess = 16;
// These follow stdlib/core/vector.h.
constexpr StringLiteral kAlignedComponents = "struct.metal::__layout<false>::__components";
constexpr StringLiteral kVectorClass = "5metal5__vecI";

void note(Instruction& before, Value* pointer, uint64_t alignment) {
  alignment = std::min(alignment, kWidestAccess);
  const bool isInVariable = isa<AllocaInst>(getUnderlyingObject(pointer));
  if (alignment == 1 || (isInVariable && getKnownAlignment(pointer, before.getDataLayout()) >= alignment)) return;
  IRBuilder<>(&before).CreateAlignmentAssumption(before.getDataLayout(), pointer, alignment);
}

/// The pointer, or null, and its alignment.
std::pair<Value*, uint64_t> noteIn(const AssumeInst& assumption) {
  const auto bundle = assumption.getOperandBundle("align");
  if (!bundle || isa<UndefValue>(bundle->Inputs[0])) return {};
  return {bundle->Inputs[0], cast<ConstantInt>(bundle->Inputs[1])->getZExtValue()};
}

LoadInst& addLoad(AssumeInst& assumption) {
  const auto [pointer, alignment] = noteIn(assumption);
  IRBuilder<> builder(&assumption);
  LoadInst& load = *builder.CreateAlignedLoad(builder.getInt8Ty(), pointer, Align(alignment), /*isVolatile=*/true);
  load.setMetadata(kVectorNote, MDNode::get(builder.getContext(), {}));
  return load;
}

bool isVectorMethod(const Function& function) {
  StringRef name = function.getName();
  if (!name.consume_front("_ZN")) return false;
  const size_t start = name.find(kVectorClass);
  // Only qualifiers, such as `K` and `U3AS1`, come before the class of a method.
  return start != StringRef::npos && !name.take_front(start).contains("metal") && function.arg_size() != 0 &&
         !function.hasParamAttribute(0, Attribute::StructRet);
}

void noteUseBy(Instruction& instruction) {
  if (auto* component = dyn_cast<GetElementPtrInst>(&instruction)) {
    auto* type = dyn_cast<StructType>(component->getSourceElementType());
    if (type && type->hasName() && type->getName().starts_with(kAlignedComponents) && type->getNumElements() > 1)
      note(instruction, component->getPointerOperand(),
           PowerOf2Ceil(instruction.getDataLayout().getTypeAllocSize(type)));
  } else if (auto* copy = dyn_cast<MemTransferInst>(&instruction)) {
    // A copy through `this` is cut into components before its address space is known.
    const auto* size = dyn_cast<ConstantInt>(copy->getLength());
    const Align piece =
        commonAlignment(std::min(copy->getDestAlign().valueOrOne(), copy->getSourceAlign().valueOrOne()),
                        size ? size->getZExtValue() : 1);
    for (Value* pointer : {copy->getRawDest(), copy->getRawSource()})
      if (pointer->getType()->getPointerAddressSpace() == msl::kThreadSpace) note(instruction, pointer, piece.value());
  } else if (auto* call = dyn_cast<CallInst>(&instruction)) {
    if (const Function* callee = call->getCalledFunction(); callee && isVectorMethod(*callee))
      note(instruction, call->getArgOperand(0), callee->getParamAlign(0).valueOrOne().value());
  }
}

}  // namespace

void noteVectors(Module& module) {
  for (Function& function : module)
    for (Instruction* instruction : instructionsOf(function)) noteUseBy(*instruction);
}

void keepMisalignedNotes(Function& function) {
  for (AssumeInst* assumption : instructionsOf<AssumeInst>(function)) {
    const auto [pointer, alignment] = noteIn(*assumption);
    APInt offset(64, 0);
    if (pointer &&
        isa<AllocaInst>(pointer->stripAndAccumulateConstantOffsets(function.getDataLayout(), offset, true)) &&
        offset.urem(alignment) != 0) {
      LoadInst& load = addLoad(*assumption);
      hideOffset(load, load.getOperandUse(0));
      assumption->eraseFromParent();
    }
  }
}

void keepVectorNotes(Function& entry) {
  DenseSet<std::tuple<BasicBlock*, Value*, uint64_t>> kept;
  for (AssumeInst* assumption : instructionsOf<AssumeInst>(entry)) {
    const auto [pointer, alignment] = noteIn(*assumption);
    if (pointer && kept.insert({assumption->getParent(), pointer, alignment}).second) addLoad(*assumption);
    assumption->eraseFromParent();
  }
}

bool isVectorNote(const Instruction& instruction) { return instruction.hasMetadata(kVectorNote); }

}  // namespace smelt::check
