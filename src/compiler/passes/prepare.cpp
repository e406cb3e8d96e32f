#include "compiler/passes/prepare.hpp"

#include <llvm/Demangle/Demangle.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/lockstep.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/error.hpp"

namespace smelt::passes {
namespace {

using namespace llvm;

/// Clang spells a null thread pointer as a cast from the generic space to the same space, which is not valid.
void mendNullPointers(Module& module) {
  Constant* null = ConstantPointerNull::get(PointerType::get(module.getContext(), msl::kThreadSpace));
  ConstantExpr::getAddrSpaceCast(null, null->getType())->replaceAllUsesWith(null);
}

void rejectWhatRemains(Function& entry) {
  for (Instruction& instruction : instructions(entry)) {
    if (const auto* call = dyn_cast<CallInst>(&instruction)) {
      const Function* callee = call->getCalledFunction();
      if (!callee)
        fail(ErrorKind::unsupported, "{}: error: calls through function pointers are not supported\n", placeOf(*call));
      if (!callee->isIntrinsic() && builtinOf(call) == Builtin::none && !isLibraryFunction(*callee))
        fail(ErrorKind::source, "{}: error: '{}' is declared but never defined\n", placeOf(*call),
             demangle(callee->getName()));
    }
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction); variable && !variable->isStaticAlloca())
      fail(ErrorKind::source, "{}: error: arrays of variable length are not supported in Metal\n",
           placeOf(instruction));
  }
  for (const GlobalObject& global : entry.getParent()->global_objects()) {
    if (isa<Function>(global) && !global.isDeclaration() && &global != &entry)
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
  for (const AllocaInst* variable : instructionsOf<AllocaInst>(entry))
    own += *variable->getAllocationSize(entry.getDataLayout());
  if (own > kMaxThreadMemory)
    fail(ErrorKind::source, "{}: error: each thread of '{}' needs {} bytes for its variables, and the limit is {}\n",
         placeOf(entry.front().front()), kernel.signature.name, own, kMaxThreadMemory);
}

}  // namespace

EmittedKernel::EmittedKernel(msl::Unit& unit, const std::string& name)
    : signature_(unit.signature(name)),
      context_(std::make_unique<LLVMContext>()),
      module_(unit.emit(name, *context_)) {}

EmittedKernel::~EmittedKernel() = default;

Function& EmittedKernel::begin(const std::map<uint32_t, std::string>& constants) {
  verify(*module_, "the front end");

  mendNullPointers(*module_);
  defineBehaviour(*module_);
  describeBuiltins(*module_);
  defineArithmetic(*module_);
  defineDivisions(*module_);
  keepLanesTogether(*module_);
  applyFunctionConstants(*module_, constants);
  return *module_->getFunction(msl::kEntryName);
}

backend::Kernel EmittedKernel::finish(Function& entry) {
  backend::Kernel kernel{.signature = signature_};
  rejectWhatRemains(entry);
  checkMemoryLimits(entry, kernel);
  findParameterUses(entry, kernel);
  kernel.bitcode = writeBitcode(*module_);
  return kernel;
}

backend::Kernel EmittedKernel::prepareFaithfully(const std::map<uint32_t, std::string>& constants,
                                                 const std::function<void(Module&)>& inlineAll) {
  Function& entry = begin(constants);
  zeroMissingFunctionConstants(*module_);
  giveFirstValues(*module_, /*onlyPointers=*/true);
  inlineAll(*module_);
  applyMathMode(entry);
  backend::Kernel kernel = finish(entry);
  kernel.isFaithful = true;
  for (backend::ParameterUse& use : kernel.uses) use.scalarBytes = 0;
  kernel.fields.clear();
  return kernel;
}

backend::Kernel EmittedKernel::prepare(const std::map<uint32_t, std::string>& constants) {
  Function& entry = begin(constants);
  giveFirstValues(*module_, /*onlyPointers=*/false);
  hideTables(*module_, true);
  inlineEverything(*module_);
  localizeGlobals(entry);
  applyMathMode(entry);  // before the precise functions come in
  linkDeviceLibrary(*module_, "math.bc");
  orderVolatileStores(entry);
  runPasses(*module_, "always-inline,function(sroa<modify-cfg>,early-cse)");
  orderLeadersStores(entry);
  keepTablesInOneSpace(entry);
  runPasses(*module_, "function(infer-address-spaces,simplifycfg,custom,simplify),globaldce", lockstepMachine(),
            [](Function& kernel) {
              rejoinQuotients(kernel);
              dropNeedlessPins(kernel);
              deferLargeUnrolls(kernel);
            });

  hideTables(*module_, false);
  // Only now is it known which of them the kernel reads.
  std::string unset = zeroMissingFunctionConstants(*module_);
  if (!unset.empty()) runPasses(*module_, "function(instsimplify,simplifycfg,adce),globaldce", lockstepMachine());
  backend::Kernel kernel = finish(entry);
  kernel.extents = findExtents(entry, kernel);
  kernel.unsetConstants = std::move(unset);
  return kernel;
}

}  // namespace smelt::passes
