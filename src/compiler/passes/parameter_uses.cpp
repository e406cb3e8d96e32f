#include <llvm/IR/IntrinsicInst.h>

#include "abi/arguments.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/steps.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr int64_t kLargestScalar = 1024;

/// Follows one parameter's pointer to all that is done with it.
class UseFinder {
 public:
  explicit UseFinder(backend::ParameterUse& use) : use_(use) {}

  /// `offset` is empty once it is no longer a constant.
  void follow(Value& pointer, std::optional<int64_t> offset) {
    if (!seen_.insert(&pointer).second) return;
    for (Use& use : pointer.uses()) {
      auto& user = *cast<Instruction>(use.getUser());
      const auto access = Access::of(user);
      if (access && access->pointer == &use) {
        record(*access, offset);
      } else if (auto* element = dyn_cast<GetElementPtrInst>(&user)) {
        APInt step(64, 0);
        const bool isFixed = offset && element->accumulateConstantOffset(user.getDataLayout(), step);
        follow(user, isFixed ? std::optional(*offset + step.getSExtValue()) : std::nullopt);
      } else if (isa<AddrSpaceCastInst>(user)) {
        follow(user, offset);
      } else if (isa<PHINode, SelectInst, FreezeInst>(user)) {
        isScalar_ = false;
        follow(user, std::nullopt);
      } else {
        // Copied from, compared, copied to, or escaping.
        const bool onlyRead = isa<ICmpInst>(user) || (isa<MemTransferInst>(user) && use.getOperandNo() == 1);
        isScalar_ = false;
        use_.read = use_.read || !isa<MemIntrinsic>(user) || onlyRead;
        use_.written = use_.written || !onlyRead;
      }
    }
  }

  bool isScalar() const { return isScalar_; }

 private:
  void record(const Access& access, std::optional<int64_t> offset) {
    use_.read = use_.read || access.reads;
    use_.written = use_.written || access.writes;
    const int64_t end = offset.value_or(0) + static_cast<int64_t>(access.size());
    if (!offset || *offset < 0 || end > kLargestScalar || access.writes || access.instruction->isAtomic()) {
      isScalar_ = false;
      return;
    }
    use_.integerMask.resize(std::max<size_t>(use_.integerMask.size(), end));
    if (access.type->isIntOrIntVectorTy()) std::fill_n(use_.integerMask.begin() + *offset, access.size(), 0xFF);
  }

  backend::ParameterUse& use_;
  SmallPtrSet<Value*, 32> seen_;
  bool isScalar_ = true;
};

bool isLoadedDevicePointer(const Value* root) {
  return root->getType()->getPointerAddressSpace() == msl::kDeviceSpace && builtinOf(root) != Builtin::parameter &&
         !isa<GlobalVariable, ConstantPointerNull, UndefValue>(root);
}

}  // namespace

void findParameterUses(Function& entry, backend::Kernel& kernel) {
  const size_t count = kernel.signature.parameters.size();
  kernel.uses.resize(count);
  if (backend::argumentBytes(kernel.uses) > backend::kMaxArgumentBytes)
    fail(ErrorKind::source, "error: '{}' has {} buffer and threadgroup parameters, and the limit is {}\n",
         kernel.signature.name, count,
         (backend::kMaxArgumentBytes - sizeof(backend::ArgumentHeader)) / sizeof(backend::BoundParameter));

  const std::vector<CallInst*> calls = callsTo(entry, Builtin::parameter);
  for (size_t i = 0; i < count; ++i) {
    backend::ParameterUse& use = kernel.uses[i];
    const msl::Space space = kernel.signature.parameters[i].space;
    UseFinder finder(use);
    for (CallInst* call : calls)
      if (parameterIndex(*call) == i) finder.follow(*call, 0);
    if (space == msl::Space::constant) use.written = false;
    if (finder.isScalar() && space != msl::Space::threadgroup) use.scalarBytes = use.integerMask.size();
    if (backend::argumentBytes(kernel.uses) > backend::kMaxArgumentBytes) use.scalarBytes = 0;
    use.integerMask.resize(use.scalarBytes);
  }

  for (Instruction& instruction : instructions(entry))
    if (instruction.mayReadOrWriteMemory())
      for (const Use& operand : instruction.operands()) {
        const bool isStoredValue = isa<StoreInst>(instruction) && operand.getOperandNo() == 0;
        if (operand->getType()->isPointerTy() && !isStoredValue && any_of(rootsOf(operand), isLoadedDevicePointer))
          kernel.followsPointers = true;
      }
}

}  // namespace smelt::passes
