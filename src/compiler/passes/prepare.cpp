#include "compiler/passes/prepare.hpp"

#include <llvm/Demangle/Demangle.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/passes/compilation.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/lockstep.hpp"
#include "compiler/passes/plain_products.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/textures.hpp"
#include "support/error.hpp"

namespace smelt::passes {
namespace {

using namespace llvm;

/// Clang spells a null thread pointer as a cast from the generic space to the same space, which is not valid.
void mendNullPointers(Module& module) {
  Constant* null = ConstantPointerNull::get(PointerType::get(module.getContext(), msl::kThreadSpace));
  ConstantExpr::getAddrSpaceCast(null, null->getType())->replaceAllUsesWith(null);
}

void rejectInstructions(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) {
      const Function* callee = call->getCalledFunction();
      // The optimiser may have found out where a pointer leads, too late for the inliner.
      if (!callee || (!callee->isDeclaration() && !isRoutine(*callee)))
        fail(ErrorKind::unsupported, "{}: error: calls through function pointers are not supported\n", placeOf(*call));
      if (!callee->isIntrinsic() && builtinOf(call) == Builtin::none && !isLibraryFunction(*callee) &&
          !isRoutine(*callee))
        fail(ErrorKind::source,
             "{}: error: '{}' is declared but never defined: if another file has it, link both into a .metallib\n",
             placeOf(*call), msl::inMslWords(demangle(callee->getName())));
    }
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction); variable && !variable->isStaticAlloca())
      fail(ErrorKind::source, "{}: error: arrays of variable length are not supported in Metal\n",
           placeOf(instruction));
  }
}

void rejectWhatRemains(Function& entry) {
  for (Function* function : functionsOf(entry)) rejectInstructions(*function);
  for (const GlobalObject& global : entry.getParent()->global_objects()) {
    if (isa<Function>(global) && !global.isDeclaration() && &global != &entry && !isRoutine(cast<Function>(global)))
      fail(ErrorKind::unsupported, "error: function pointers are not supported, and one points to '{}'\n",
           demangle(global.getName()));
    if (isa<GlobalVariable>(global) && global.isDeclaration() && global.getAddressSpace() != msl::kThreadgroupSpace &&
        !variableBehind(global))
      fail(ErrorKind::source, "error: '{}' is declared but never defined\n", demangle(global.getName()));
  }
}

void checkMemoryLimits(Function& entry, backend::Kernel& kernel) {
  constexpr uint64_t kMaxThreadMemory = 256 << 10;
  std::map<GlobalVariable*, uint64_t> offsets;
  const uint64_t shared = layOutThreadgroupMemory(*entry.getParent(), offsets);
  if (shared > backend::kMaxThreadgroupMemory)
    fail(ErrorKind::source, "{}: error: '{}' declares {} bytes of threadgroup memory, and the limit is {}\n",
         placeOf(entry.front().front()), kernel.signature.name, shared, backend::kMaxThreadgroupMemory);
  kernel.staticThreadgroupBytes = shared;

  uint64_t tables = 0;
  for (const GlobalVariable& table : entry.getParent()->globals())
    if (table.hasInitializer()) tables += entry.getDataLayout().getTypeAllocSize(table.getValueType());
  if (tables > msl::kMostConstantBytes)
    fail(ErrorKind::source, "{}: error: '{}' uses {} bytes of constant tables, and the limit is {}\n",
         placeOf(entry.front().front()), kernel.signature.name, tables, msl::kMostConstantBytes);

  uint64_t own = 0;
  for (Function* function : functionsOf(entry))
    for (const AllocaInst* variable : instructionsOf<AllocaInst>(*function))
      own += *variable->getAllocationSize(entry.getDataLayout());
  if (own > kMaxThreadMemory)
    fail(ErrorKind::source, "{}: error: each thread of '{}' needs {} bytes for its variables, and the limit is {}\n",
         placeOf(entry.front().front()), kernel.signature.name, own, kMaxThreadMemory);
}

}  // namespace

EmittedKernel::EmittedKernel(msl::Unit& unit, const std::string& name)
    : signature_(unit.signature(name).withLayouts()),
      context_(std::make_unique<LLVMContext>()),
      work_(std::make_unique<Compilation>(name, "prepare", unit.emit(name, *context_))) {}

EmittedKernel::EmittedKernel(const msl::Signature& signature, const std::string& saved)
    : signature_(signature.withLayouts()),
      context_(std::make_unique<LLVMContext>()),
      work_(std::make_unique<Compilation>(signature.name, "prepare", readBitcode(saved, *context_))) {}

EmittedKernel::~EmittedKernel() = default;

std::string EmittedKernel::save() const { return writeBitcode(*work_->module); }

void EmittedKernel::begin() {
  work_->run({
      Step("front-end", [] {}).verified(),
      {"mend-null-pointers", mendNullPointers},
      {"define-behaviour", defineBehaviour},
      {"describe-builtins", describeBuiltins},
      {"define-arithmetic", defineArithmetic},
      {"define-divisions", defineDivisions},
      {"keep-lanes-together", keepLanesTogether},
  });
}

backend::Kernel EmittedKernel::finish() {
  Function& entry = *work_->function;
  backend::Kernel kernel{.signature = signature_};
  rejectWhatRemains(entry);
  checkMemoryLimits(entry, kernel);
  bindTexels(entry, signature_);
  findParameterUses(entry, kernel);
  kernel.bitcode = writeBitcode(*work_->module);
  kernel.instructions = work_->module->getInstructionCount();
  for (const Instruction& instruction : instructions(entry)) kernel.instructions += weightOfTextureCall(&instruction);
  return kernel;
}

backend::Kernel EmittedKernel::prepareFaithfully(const std::map<uint32_t, std::string>& constants,
                                                 const std::function<void(Module&)>& inlineAll) {
  Module& module = *work_->module;
  begin();
  work_->run({
      {"apply-function-constants", [&] { applyFunctionConstants(module, constants); }},
      {"zero-missing-constants", [&] { zeroMissingFunctionConstants(module); }},
      {"give-first-values", [&] { giveFirstValues(module, /*onlyPointers=*/true); }},
      {"inline-faithfully", [&] { inlineAll(module); }},
      {"keep-bytes-of-copied-bools", keepBytesOfCopiedBools},
      {"apply-math-mode", applyMathMode},
      {"make-products-plain", makeProductsPlain},
  });
  backend::Kernel kernel = finish();
  kernel.isFaithful = true;
  // The sanitizer watches all reads but those of what the host makes up.
  for (const auto [parameter, use] : zip(kernel.signature.parameters, kernel.uses))
    if (!parameter.isLayout()) use.scalarBytes = 0;
  kernel.fields.clear();
  return kernel;
}

EmittedKernel& EmittedKernel::withCommonPart() {
  Module& module = *work_->module;
  begin();
  work_->run({
      {"drop-hidden-misuses", dropHiddenMisuses},
      {"give-first-values", [&] { giveFirstValues(module, /*onlyPointers=*/false); }},
      {"hide-tables", [&] { hideTables(module, true); }},
      {"inline-calls", inlineCalls},
  });
  return *this;
}

backend::Kernel EmittedKernel::prepare(const std::map<uint32_t, std::string>& constants) {
  Module& module = *work_->module;
  std::string unset;
  const auto anyIsUnset = [&] { return !unset.empty(); };
  work_->run({
      {"apply-function-constants", [&] { applyFunctionConstants(module, constants); }},
      {"finish-inlining", finishInlining},
      {"keep-bytes-of-copied-bools", keepBytesOfCopiedBools},
      {"localize-globals", [&] { localizeGlobals(*work_->function); }},
      {"apply-math-mode", applyMathMode},  // before the precise functions come in
      {"link-math", [&] { linkDeviceLibrary(module, "math.bc"); }},
      {"order-volatile-stores", orderVolatileStores},
      {"inline-math", [&] { inlineMath(*work_->function); }},
      {"order-leaders-stores", orderLeadersStores},
      {"keep-tables-in-one-space", keepTablesInOneSpace},
      {"infer-address-spaces", "function(infer-address-spaces,simplifycfg)"},
      {"rejoin-quotients", rejoinQuotients},
      {"drop-needless-pins", dropNeedlessPins},
      {"defer-large-unrolls", deferLargeUnrolls},
      {"simplify", "function(simplify),globaldce"},
      Step("share-temporaries", shareTemporaries).verified(),
      {"show-tables", [&] { hideTables(module, false); }},
      // Only now is it known which of them the kernel reads.
      {"zero-missing-constants", [&] { unset = zeroMissingFunctionConstants(module); }},
      Step("fold-missing-constants", "function(instsimplify,simplifycfg,adce),globaldce").onlyIf(anyIsUnset),
  });
  backend::Kernel kernel = finish();
  work_->run({{"find-extents", [&] { kernel.extents = findExtents(*work_->function, kernel); }}});
  kernel.unsetConstants = std::move(unset);
  return kernel;
}

}  // namespace smelt::passes
