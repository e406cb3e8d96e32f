// The flags go on before any pass runs, because LLVM keeps only what two instructions agree on when it merges them.
// A library function that is called with several latitudes is copied for each.
#include "compiler/msl/mark_arithmetic.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/msl/builtins.hpp"

namespace smelt::msl {
namespace {

using namespace llvm;

bool isLibrary(const Function* function) {
  const DISubprogram* described = function && !function->isDeclaration() ? function->getSubprogram() : nullptr;
  return described && isStdlibFile(described->getFilename());
}

bool isSum(const Instruction& instruction) {
  return instruction.getOpcode() == Instruction::FAdd || instruction.getOpcode() == Instruction::FSub;
}

/// Nothing is optimised yet, so a value reaches another statement only through memory.
bool isTermOfSum(const Instruction& value) {
  if (!value.hasOneUse()) return false;
  const auto& user = *cast<Instruction>(value.user_back());
  return isSum(user) || (user.getOpcode() == Instruction::FNeg && isTermOfSum(user));
}

bool callsOperator(const CallBase& call, ArrayRef<StringRef> mangledNames) {
  if (!isLibrary(call.getCalledFunction())) return false;
  StringRef name = call.getCalledFunction()->getName();
  return name.consume_front("_ZN5metal") && any_of(mangledNames, [&](StringRef wanted) {
           return name.starts_with(wanted) || (name.starts_with("5__vec") && name.contains(("EE" + wanted).str()));
         });
}

/// Where the vector that `value` is, or is a part of, is stored.
const Value* destinationOf(const Value& value) {
  const User* user = value.use_empty() ? nullptr : value.user_back();
  if (const auto* store = dyn_cast_or_null<StoreInst>(user)) return store->getPointerOperand()->stripInBoundsOffsets();
  return isa_and_nonnull<ExtractValueInst>(user) ? destinationOf(*user) : nullptr;
}

/// The same as isTermOfSum for vectors, whose operators are calls that take their operands from temporaries.
bool isProductInSum(const CallBase& call) {
  const Value* result = callsOperator(call, {"ml"}) ? destinationOf(call) : nullptr;
  return result && result->getName().starts_with("agg.tmp") && any_of(result->users(), [](const User* user) {
           return isa<CallBase>(user) && callsOperator(*cast<CallBase>(user), {"pl", "mi", "pL", "mI"});
         });
}

FastMathFlags flagsOf(const Instruction& instruction, Latitude latitude) {
  FastMathFlags flags;
  flags.setAllowContract(latitude >= Latitude::fuse ||
                         (latitude == Latitude::fuseInExpression && (isSum(instruction) || isTermOfSum(instruction))));
  flags.setAllowReciprocal(latitude == Latitude::reorder);
  flags.setApproxFunc(latitude == Latitude::reorder);
  return flags;
}

class Marker {
 public:
  void mark(Function& function, function_ref<Latitude(const Instruction&)> latitudeOf) {
    for (Instruction& instruction : instructions(function)) {
      auto* call = isa<IntrinsicInst>(instruction) ? nullptr : dyn_cast<CallBase>(&instruction);
      if (call && isLibrary(call->getCalledFunction())) {
        Latitude latitude = latitudeOf(instruction);
        if (latitude == Latitude::fuseInExpression && isProductInSum(*call)) latitude = Latitude::fuse;
        if (call->getCalledFunction()->getName().starts_with("_ZN5metal7precise"))
          latitude = std::min(latitude, Latitude::fuseInExpression);
        call->setCalledOperand(&versionOf(*call->getCalledFunction(), latitude));
      } else if (!call && isa<FPMathOperator>(instruction)) {
        instruction.copyFastMathFlags(flagsOf(instruction, latitudeOf(instruction)));
      }
    }
  }

  /// The first to ask gets the function itself, so that a source with one latitude needs no copies.
  Function& versionOf(Function& function, Latitude latitude) {
    const auto [known, isUnclaimed] = originals_.try_emplace(&function, &function);
    Function* original = known->second;
    Function*& version = versions_[{original, latitude}];
    if (version) return *version;
    ValueToValueMapTy copies;
    version = isUnclaimed ? original : CloneFunction(original, copies);
    originals_[version] = original;
    mark(*version, [&](const Instruction&) { return latitude; });
    return *version;
  }

 private:
  DenseMap<Function*, Function*> originals_;
  std::map<std::pair<Function*, Latitude>, Function*> versions_;
};

}  // namespace

void markArithmetic(Module& module, const MathRegions& regions, bool fastFunctions) {
  if (Function* asks = module.getFunction("__smelt_fast_functions"))
    for (User* call : make_early_inc_range(asks->users())) {
      call->replaceAllUsesWith(ConstantInt::getBool(module.getContext(), fastFunctions));
      cast<Instruction>(call)->eraseFromParent();
    }

  Marker marker;
  const SmallVector<Function*> functions(make_pointer_range(module));
  // A call through a pointer could come from anywhere.
  for (Function* function : functions)
    if (isLibrary(function) && function->hasAddressTaken()) marker.versionOf(*function, Latitude::none);
  for (Function* function : functions) {
    if (isLibrary(function)) continue;
    marker.mark(*function, [&](const Instruction& instruction) {
      return function->hasOptNone() ? Latitude::none : regions.at(instruction.getDebugLoc().get());
    });
  }
}

}  // namespace smelt::msl
