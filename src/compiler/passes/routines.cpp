#include "compiler/passes/routines.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/steps.hpp"
#include "support/switches.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr const char* kRoutine = "smelt.routine";
constexpr const char* kCopies = "smelt.copies";
constexpr const char* kCollective = "smelt.collective";

// In instructions, once small loops are unrolled. A call costs about as much as the smallest routine does.
constexpr uint64_t kSmallestRoutine = 120;
constexpr uint64_t kLeastSaving = 6000;
constexpr uint64_t kLongestUnrolled = 1000;
constexpr unsigned kMostResults = 64;

void addCalleesFirst(Function& function, SetVector<Function*>& order) {
  for (const CallInst* call : instructionsOf<CallInst>(function))
    if (Function* callee = call->getCalledFunction(); callee && !callee->isDeclaration() && !order.contains(callee))
      addCalleesFirst(*callee, order);
  order.insert(&function);
}

/// Whether a constant mentions only what means the same in every function.
bool isPortable(const Value* value) {
  if (const auto* global = dyn_cast<GlobalVariable>(value))
    return variableBehind(*global) ||
           (global->isConstant() && global->hasInitializer() && !global->getInitializer()->needsRelocation());
  return !isa<ConstantExpr, ConstantAggregate>(value) || all_of(cast<User>(value)->operand_values(), isPortable);
}

/// Pointers must stay in the tracer's sight, and what waits for other SIMD-groups or ends a thread stays in the kernel.
bool mayBeInRoutine(const Instruction& instruction) {
  if (instruction.isAtomic() || instruction.hasMetadata(kVolatileInSource) ||
      isa<PtrToIntInst, IntToPtrInst>(instruction) || !all_of(instruction.operand_values(), isPortable))
    return false;
  if (const auto access = Access::of(const_cast<Instruction&>(instruction))) return !holdsPointer(access->type);
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return true;
  const Function* callee = call->getCalledFunction();
  if (!callee || (!callee->isDeclaration() && !isRoutine(*callee))) return false;
  const Builtin builtin = builtinOf(call);
  return is_contained({Builtin::none, Builtin::never, Builtin::undefined}, builtin) ||
         (isSimdBuiltin(builtin) && builtin != Builtin::matrixMultiply);
}

bool mayBeRoutine(Function& function) {
  const DISubprogram* described = function.getSubprogram();
  Type* result = function.getReturnType();
  const auto isPlain = [](const Argument& parameter) {
    return !parameter.getType()->isAggregateType() &&
           !(parameter.hasByValAttr() && holdsPointer(parameter.getParamByValType()));
  };
  return !(described && isStdlibFile(described->getFilename())) && !function.hasAddressTaken() &&
         !holdsPointer(result) &&
         (result->isVoidTy() || function.getDataLayout().getTypeAllocSize(result) <= kMostResults * sizeof(uint64_t)) &&
         all_of(function.args(), isPlain) && all_of(instructions(function), mayBeInRoutine);
}

/// What unrolling will add to a loop's instructions.
uint64_t growthOf(const Loop& loop, ScalarEvolution& evolution) {
  uint64_t growth = 0;
  for (const Loop* inner : loop) growth += growthOf(*inner, evolution);
  uint64_t size = growth;
  for (const BasicBlock* block : loop.blocks()) size += block->size();
  // Before rotation, the test runs once more than the body.
  const uint64_t copies = std::max(evolution.getSmallConstantTripCount(&loop), 2U) - 1;
  return size * copies <= kLongestUnrolled ? growth + size * (copies - 1) : growth;
}

bool repaysCalls(Function& function, uint64_t copies) {
  const auto isFromEntry = [](const User* call) {
    return isa<CallInst>(call) && cast<CallInst>(call)->getFunction()->getName() == msl::kEntryName;
  };
  if (isOn(Switch::routines)) return isLibraryFunction(function) || none_of(function.users(), isFromEntry);
  uint64_t size = function.getInstructionCount();
  if (copies < 2 || size * (copies - 1) < kLeastSaving / 64) return false;
  if (function.size() > 1) {
    LoopAnalyses analyses(function);
    for (const Loop* loop : analyses.loops) size += growthOf(*loop, analyses.evolution);
  }
  return size >= kSmallestRoutine && size * (copies - 1) >= kLeastSaving;
}

}  // namespace

bool isRoutine(const Function& function) { return function.hasFnAttribute(kRoutine); }

Function* routineOf(const Value* value) {
  const auto* call = dyn_cast<CallInst>(value);
  Function* callee = call ? call->getCalledFunction() : nullptr;
  return callee && !callee->isDeclaration() && isRoutine(*callee) ? callee : nullptr;
}

std::vector<Function*> routinesOf(Module& module) {
  SetVector<Function*> order;
  for (Function& function : module)
    if (isRoutine(function) && !order.contains(&function)) addCalleesFirst(function, order);
  std::vector<Function*> routines;
  copy_if(order, std::back_inserter(routines), [](const Function* each) { return isRoutine(*each); });
  return routines;
}

std::vector<Function*> functionsOf(Function& entry) {
  std::vector<Function*> functions = routinesOf(*entry.getParent());
  functions.push_back(&entry);
  return functions;
}

bool isCollectiveRoutine(const Function& routine) { return routine.hasFnAttribute(kCollective); }

bool isMathRoutine(const Function& routine) {
  return routine.getName().starts_with("__smelt_") && pointerParametersOf(routine).empty();
}

void countCopies(Function& entry) {
  SetVector<Function*> order;
  addCalleesFirst(entry, order);
  DenseMap<const Function*, uint64_t> copies;
  for (Function* function : reverse(order)) {
    const uint64_t own = function == &entry || isRoutine(*function) ? 1 : copies[function];
    for (const CallInst* call : instructionsOf<CallInst>(*function)) copies[call->getCalledFunction()] += own;
    if (function->hasFnAttribute(Attribute::AlwaysInline)) function->addFnAttr(kCopies, std::to_string(own));
  }
}

uint64_t copiesOf(const Function& function) { return function.getFnAttributeAsParsedInteger(kCopies); }

void dropAlwaysInline(Function& function) {
  function.removeFnAttr(Attribute::AlwaysInline);
  for (User* user : function.users())
    if (auto* call = dyn_cast<CallInst>(user); call && call->getCalledFunction() == &function)
      call->removeFnAttr(Attribute::AlwaysInline);
}

void chooseRoutine(Function& function) {
  const uint64_t copies = copiesOf(function);
  if (copies == 0 || isOn(Switch::noRoutines) || !repaysCalls(function, copies) || !mayBeRoutine(function)) return;
  function.removeFnAttr(kCopies);
  dropAlwaysInline(function);
  function.addFnAttr(Attribute::NoInline);
  function.addFnAttr(kRoutine);
  if (usesSimdBuiltins(function)) function.addFnAttr(kCollective);
}

Function& createRoutine(Module& module, Type* result, ArrayRef<Type*> parameters) {
  SmallVector<Type*> all(kFirstOwnArgument, Type::getInt32Ty(module.getContext()));
  all[kArguments] = PointerType::get(module.getContext(), 0);
  append_range(all, parameters);
  Function& routine =
      *Function::Create(FunctionType::get(result, all, false), GlobalValue::InternalLinkage, "smelt.routine", module);
  routine.addFnAttr(kRoutine);
  return routine;
}

}  // namespace smelt::passes
