// LLVM deletes a branch on an uninitialised value together with both its arms, so every variable gets a first value.
// Zeroing an array would cost time. It is filled instead with a byte that the optimiser cannot know, and once the
// optimiser is done, the filling is dropped and what is left of that byte becomes 0.
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

struct Variable {
  Value* memory;
  Type* type;
  Align alignment;
  Instruction* start;  // the first instruction of its life
};

/// Whether the first thing done with it sets all of it.
bool isInitialized(const Variable& variable) {
  const Use* first = nullptr;
  for (const Use& use : variable.memory->uses()) {
    const auto* user = cast<Instruction>(use.getUser());
    if (user->getParent() == variable.start->getParent() && !user->comesBefore(variable.start) &&
        (!first || user->comesBefore(cast<Instruction>(first->getUser()))))
      first = &use;
  }
  if (!first) return variable.memory->use_empty();
  const DataLayout& layout = variable.start->getDataLayout();
  const uint64_t size = layout.getTypeAllocSize(variable.type);
  if (const auto* store = dyn_cast<StoreInst>(first->getUser()))
    return first->getOperandNo() == 1 && layout.getTypeStoreSize(store->getAccessType()) == size;
  if (const auto* fill = dyn_cast<MemIntrinsic>(first->getUser()))
    return first->getOperandNo() == 0 && fill->getLengthInBytes() == size;
  const auto* call = dyn_cast<CallInst>(first->getUser());
  return call && call->isArgOperand(first) && call->paramHasAttr(first->getOperandNo(), Attribute::StructRet);
}

SmallVector<Variable> variablesOf(Function& function) {
  SmallVector<Variable> variables;
  Instruction* entry = &*function.front().getFirstNonPHIOrDbgOrAlloca();
  for (Argument& result : function.args())
    if (result.hasStructRetAttr())
      variables.push_back({&result, result.getParamStructRetType(), result.getParamAlign().valueOrOne(), entry});
  for (AllocaInst* memory : instructionsOf<AllocaInst>(function)) {
    if (!memory->isStaticAlloca() || memory->isArrayAllocation()) continue;
    const size_t before = variables.size();
    for (User* user : memory->users())
      if (auto* call = dyn_cast<IntrinsicInst>(user); call && call->getIntrinsicID() == Intrinsic::lifetime_start)
        variables.push_back({memory, memory->getAllocatedType(), memory->getAlign(), call->getNextNode()});
    if (variables.size() == before && !memory->getName().starts_with("cleanup."))
      variables.push_back({memory, memory->getAllocatedType(), memory->getAlign(),
                           memory->comesBefore(entry) ? entry : memory->getNextNode()});
  }
  return variables;
}

void initialize(const Variable& variable) {
  IRBuilder<> builder(variable.start);
  if (!variable.type->isAggregateType()) {
    builder.CreateAlignedStore(Constant::getNullValue(variable.type), variable.memory, variable.alignment);
    return;
  }
  Value* byte = builder.getInt8(0);
  if (!holdsPointer(variable.type))
    byte = callBuiltin(builder, Builtin::undefined, builder.getInt8Ty(), builder.getInt32(0));
  builder.CreateMemSet(variable.memory, byte, variable.start->getDataLayout().getTypeAllocSize(variable.type),
                       variable.alignment);
}

/// Whether it is the unknown byte, repeated.
bool isUnknownBytes(Value* value) {
  using namespace PatternMatch;
  while (isa<BitCastInst, TruncInst>(value)) value = cast<Instruction>(value)->getOperand(0);
  Value* byte = nullptr;
  const APInt* ones = nullptr;
  if (match(value, m_Mul(m_ZExt(m_Value(byte)), m_APInt(ones))) && ones->isSplat(8) && ones->trunc(8) == 1)
    value = byte;
  // The sanitizer numbers its variables from 1.
  return builtinOf(value) == Builtin::undefined && match(cast<CallInst>(value)->getArgOperand(0), m_Zero());
}

}  // namespace

void giveFirstValues(Module& module, bool onlyPointers) {
  for (Function& function : module) {
    const DISubprogram* described = function.getSubprogram();
    if (function.isDeclaration() || !described || isStdlibFile(described->getFilename())) continue;
    SmallVector<Variable> variables = variablesOf(function);
    erase_if(variables,
             [&](const Variable& each) { return (onlyPointers && !holdsPointer(each.type)) || isInitialized(each); });
    for (const Variable& variable : variables) initialize(variable);
  }
}

bool isFilling(const Instruction& instruction) {
  return isa<MemSetInst, StoreInst>(instruction) && !instruction.isVolatile() && !instruction.isAtomic() &&
         isUnknownBytes(instruction.getOperand(isa<MemSetInst>(instruction) ? 1 : 0));
}

void dropFillings(Function& body) {
  for (Instruction* instruction : instructionsOf(body))
    if (isFilling(*instruction)) instruction->eraseFromParent();
  for (CallInst* byte : callsTo(body, Builtin::undefined))
    replaceInstruction(*byte, Constant::getNullValue(byte->getType()));
}

}  // namespace smelt::passes
