#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/long_code.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr uint64_t kMostInlinedInstructions = 20'000'000;
/// In instructions. LLVM reads a whole block again for each variable that it takes out of memory there.
constexpr unsigned kLongestPromoted = 200;
constexpr const char* kPostponed = "smelt.postponed";

void callInitializers(Module& module, Function& entry) {
  GlobalVariable* list = module.getNamedGlobal("llvm.global_ctors");
  if (!list) return;
  IRBuilder<> builder(&entry.front().front());
  builder.SetCurrentDebugLocation(entry.front().getTerminator()->getDebugLoc());
  for (const Use& item : list->getInitializer()->operands())
    builder.CreateCall(cast<Function>(cast<Constant>(item)->getAggregateElement(1)));
  list->eraseFromParent();
}

/// Also refuses recursion, which has no size.
uint64_t inlinedSize(Function& function, DenseMap<Function*, uint64_t>& sizes) {
  constexpr uint64_t kInProgress = UINT64_MAX;
  if (const auto [known, isNew] = sizes.try_emplace(&function, kInProgress); !isNew) return known->second;
  uint64_t size = function.getInstructionCount();
  for (const CallInst* call : instructionsOf<CallInst>(function)) {
    Function* callee = call->getCalledFunction();
    const uint64_t added = callee ? inlinedSize(*callee, sizes) : 0;
    if (added == kInProgress)
      fail(ErrorKind::source, "{}: error: '{}' calls itself: recursion is not supported in Metal\n", placeOf(*call),
           demangle(callee->getName()));
    size += added;
    if (size > kMostInlinedInstructions)
      fail(ErrorKind::source, "{}: error: with its calls inlined, this function has more than {} instructions\n",
           placeOf(*call), kMostInlinedInstructions);
  }
  return sizes[&function] = size;
}

bool pointsToThreadgroup(const Value* constant) {
  if (const auto* global = dyn_cast<GlobalValue>(constant)) return global->getAddressSpace() == msl::kThreadgroupSpace;
  return any_of(cast<User>(constant)->operand_values(), pointsToThreadgroup);
}

void storeEachElement(IRBuilder<>& builder, Constant* value, Value* pointer) {
  Type* type = value->getType();
  if (!type->isAggregateType()) {
    builder.CreateAlignedStore(value, pointer, Align(1));
    return;
  }
  for (unsigned i = 0; Constant* element = value->getAggregateElement(i); ++i)
    storeEachElement(builder, element, builder.CreateConstInBoundsGEP2_32(type, pointer, 0, i));
}

void addFunctionsThatUse(Value& value, SmallPtrSetImpl<Function*>& functions) {
  for (User* user : value.users()) {
    auto* instruction = dyn_cast<Instruction>(user);
    if (!instruction && !isa<GlobalValue>(user)) addFunctionsThatUse(*user, functions);
    if (instruction && functions.insert(instruction->getFunction()).second)
      addFunctionsThatUse(*instruction->getFunction(), functions);
  }
}

/// Whether a function is long enough to be a routine may depend on the function constants that it reads.
void postponeReadersOfConstants(Module& module) {
  SmallPtrSet<Function*, 16> readers;
  for (GlobalVariable& global : module.globals())
    if (isFunctionConstant(global)) addFunctionsThatUse(global, readers);
  for (Function* reader : readers) {
    if (copiesOf(*reader) < 2) continue;
    reader->addFnAttr(kPostponed);
    dropAlwaysInline(*reader);
  }
}

bool callsThroughPointer(const Function& function) {
  return any_of(instructions(function),
                [](const Instruction& each) { return isa<CallInst>(each) && cast<CallInst>(each).isIndirectCall(); });
}

void inlineAllButRoutines(Module& module) {
  runPasses(module,
            "globaldce,cgscc(devirt<4>(inline<only-mandatory>,function(custom,sroa<modify-cfg>,early-cse,simplifycfg)),"
            "function(choose-routine)),globaldce",
            lockstepMachine(), [](Function& each) { splitLongBlocks(each, kLongestPromoted); });
}

}  // namespace

void readyForInlining(Module& module) {
  Function& entry = *module.getFunction(msl::kEntryName);
  callInitializers(module, entry);

  const auto strip = [](auto& callable, unsigned parameters) {
    callable.removeFnAttr(Attribute::NoInline);
    callable.removeFnAttr(Attribute::OptimizeNone);
    // A reference may be to a buffer that is too short or absent, so no load through it may be speculated.
    for (const auto kind : {Attribute::Dereferenceable, Attribute::DereferenceableOrNull, Attribute::NonNull}) {
      callable.removeRetAttr(kind);
      for (unsigned i = 0; i < parameters; ++i) callable.removeParamAttr(i, kind);
    }
  };
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    strip(function, function.arg_size());
    if (&function != &entry) function.addFnAttr(Attribute::AlwaysInline);
    for (CallInst* call : instructionsOf<CallInst>(function)) {
      strip(*call, call->arg_size());
      if (call->getIntrinsicID() == Intrinsic::invariant_start && call->use_empty()) call->eraseFromParent();
    }
  }
  // Apple's compiler takes a function that calls itself last, since that is a loop.
  const auto callsItself = [](const Function& function) {
    return any_of(function.users(), [&](const User* user) {
      return isa<CallInst>(user) && cast<CallInst>(user)->getFunction() == &function;
    });
  };
  if (any_of(module, callsItself)) runPasses(module, "function(sroa<modify-cfg>,simplifycfg,tailcallelim)");
  DenseMap<Function*, uint64_t> sizes;
  inlinedSize(entry, sizes);
  countCopies(entry);
}

void inlineCalls(Module& module) {
  readyForInlining(module);
  postponeReadersOfConstants(module);
  inlineAllButRoutines(module);
}

void finishInlining(Module& module) {
  bool hasWork = any_of(module.globals(), isFunctionConstant);
  for (Function& function : module) {
    if (!function.hasFnAttribute(kPostponed)) continue;
    function.removeFnAttr(kPostponed);
    if (!isRoutine(function)) function.addFnAttr(Attribute::AlwaysInline);
    hasWork = true;
  }
  // A constant may choose from a table of functions, which can take a few rounds to show.
  constexpr int kMostRounds = 4;
  for (int round = 0; hasWork && round < kMostRounds; ++round) {
    inlineAllButRoutines(module);
    hasWork = any_of(module, callsThroughPointer);
  }
  flattenRoutines(module);
  passConstants(module);
}

void inlineMath(Function& entry) {
  Module& module = *entry.getParent();
  countCopies(entry);
  runPasses(module, "cgscc(inline<only-mandatory>,function(choose-routine)),globaldce");
  flattenRoutines(module);
  runPasses(module, "function(sroa<modify-cfg>,early-cse)");
}

void localizeGlobals(Function& kernel) {
  for (GlobalVariable& global : make_early_inc_range(kernel.getParent()->globals())) {
    if (global.isDeclaration() || global.getName().starts_with("llvm.")) continue;
    // Threadgroup memory has no address until the kernel runs.
    const bool needsAddresses = pointsToThreadgroup(global.getInitializer());
    if (global.isConstant() && !needsAddresses) continue;
    convertUsersOfConstantsToInstructions(&global, &kernel);
    IRBuilder<> builder(&kernel.front().front());
    AllocaInst* local = builder.CreateAlloca(global.getValueType(), nullptr, demangle(global.getName()));
    local->setAlignment(std::max(local->getAlign(), global.getAlign().valueOrOne()));
    const uint64_t size = kernel.getDataLayout().getTypeAllocSize(global.getValueType());
    Value* pointer = builder.CreateAddrSpaceCast(local, global.getType());
    global.replaceUsesWithIf(pointer, [](const Use& use) { return isa<Instruction>(use.getUser()); });
    global.setConstant(true);
    if (needsAddresses)
      storeEachElement(builder, global.getInitializer(), local);
    else
      builder.CreateMemCpy(local, local->getAlign(), &global, global.getAlign(), size);
  }
}

void keepTablesInOneSpace(Function& kernel) {
  const auto isCastToDevice = [](const User* user) {
    return isa<AddrSpaceCastInst>(user) && user->getType()->getPointerAddressSpace() == msl::kDeviceSpace;
  };
  for (AllocaInst* table : instructionsOf<AllocaInst>(kernel)) {
    const auto cast = find_if(table->users(), isCastToDevice);
    if (cast == table->user_end()) continue;
    IRBuilder<> builder(table->getNextNode());
    Value* asDevice = builder.CreateAddrSpaceCast(table, cast->getType());
    table->replaceUsesWithIf(builder.CreateAddrSpaceCast(asDevice, table->getType()),
                             [&](const Use& use) { return !isCastToDevice(use.getUser()); });
  }
}

}  // namespace smelt::passes
