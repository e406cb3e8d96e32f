// The part of routines.hpp that lets a routine see constant arguments, as an inlined copy would. A pointer that a
// flag switches off must not count as used.
#include <llvm/ADT/MapVector.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "compiler/passes/routines.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr size_t kMostCopies = 4;

using Calls = SmallVector<CallInst*>;

/// Calls that give a routine's bools the same constants, if it takes a pointer.
SmallVector<Calls> callsByFlags(Function& routine) {
  const auto all = map_to_vector(routine.users(), CastTo<CallInst>);
  if (none_of(routine.args(), [](const Argument& each) { return each.getType()->isPointerTy(); })) return {all};
  MapVector<std::vector<Value*>, Calls, std::map<std::vector<Value*>, unsigned>> byFlags;
  for (CallInst* call : all) {
    std::vector<Value*> flags;
    for (Value* argument : call->args())
      if (argument->getType()->isIntegerTy(1)) flags.push_back(dyn_cast<ConstantInt>(argument));
    byFlags[flags].push_back(call);
  }
  if (byFlags.size() > kMostCopies) return {all};
  return to_vector(make_second_range(byFlags));
}

void foldCommonConstants(Function& routine, const Calls& calls) {
  bool hasFolded = false;
  for (Argument& parameter : routine.args()) {
    const auto given = map_range(calls, [&](CallInst* call) { return call->getArgOperand(parameter.getArgNo()); });
    if (parameter.use_empty() || !isa<ConstantInt, ConstantFP>(*given.begin()) || !all_equal(given)) continue;
    parameter.replaceAllUsesWith(*given.begin());
    hasFolded = true;
  }
  if (hasFolded) runPasses(routine, "sccp,instsimplify,simplifycfg");
}

}  // namespace

void passConstants(Module& module) {
  const std::vector<Function*> routines = routinesOf(module);
  for (Function* routine : reverse(routines)) {
    if (routine->use_empty()) {
      routine->eraseFromParent();
      continue;
    }
    const SmallVector<Calls> kinds = callsByFlags(*routine);
    for (const Calls& calls : drop_begin(kinds)) {
      ValueToValueMapTy copies;
      Function* copy = CloneFunction(routine, copies);
      for (CallInst* call : calls) call->setCalledFunction(copy);
      foldCommonConstants(*copy, calls);
    }
    foldCommonConstants(*routine, kinds.front());
  }
}

}  // namespace smelt::passes
