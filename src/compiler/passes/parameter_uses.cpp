#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <set>

#include "abi/arguments.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/textures.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr int64_t kLargestScalar = 1024;

/// Of its elements, or zero if they are not integers that a variant can know.
uint32_t fieldSize(const Type& type) {
  const unsigned bits = type.getScalarSizeInBits();
  return type.isIntOrIntVectorTy() && bits % 8 == 0 && bits <= 64 ? bits / 8 : 0;
}

/// Whether the kernel takes from an address only bits that tell its alignment, by which nothing can be reached.
bool showsOnlyAlignment(const Value& address) {
  using namespace PatternMatch;
  constexpr uint64_t kLargestMask = 4095;
  return all_of(address.users(), [](const User* user) {
    uint64_t mask = 0;
    return match(user, m_And(m_Value(), m_ConstantInt(mask))) ? mask <= kLargestMask
                                                              : isa<TruncInst>(user) && showsOnlyAlignment(*user);
  });
}

/// Follows one parameter's pointer to all that is done with it.
class UseFinder {
 public:
  UseFinder(uint32_t parameter, backend::ParameterUse& use) : parameter_(parameter), use_(use) {}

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
      } else if (isa<PtrToIntInst>(user) && showsOnlyAlignment(user)) {
        isScalar_ = false;
        use_.read = true;
      } else if (isTextureCall(&user) || builtinOf(&user) == Builtin::tileRequest) {
        isScalar_ = false;
        (builtinOf(&user) == Builtin::textureWrite ? use_.written : use_.read) = true;
      } else if (Function* routine = routineOf(&user)) {
        Argument& parameter = *routine->getArg(use.getOperandNo());
        isScalar_ = false;
        use_.escapes = use_.escapes || !parameter.use_empty();
        follow(parameter, std::nullopt);
      } else {
        // Copied from, compared, copied to, or escaping.
        const bool onlyRead = isa<ICmpInst>(user) || (isa<MemTransferInst>(user) && use.getOperandNo() == 1);
        isScalar_ = false;
        use_.read = use_.read || !isa<MemIntrinsic>(user) || onlyRead;
        use_.written = use_.written || !onlyRead;
        use_.escapes = use_.escapes || !isa<ICmpInst, MemIntrinsic>(user);
      }
    }
  }

  /// Zero if it is no scalar.
  uint32_t scalarBytes() const { return isScalar_ ? end_ : 0; }
  const std::set<backend::Field>& fields() const { return fields_; }

 private:
  void record(const Access& access, std::optional<int64_t> offset) {
    use_.read = use_.read || access.reads;
    use_.written = use_.written || access.writes;
    use_.polled = use_.polled || access.instruction->isAtomic() || access.instruction->isVolatile();
    const int64_t end = offset.value_or(0) + static_cast<int64_t>(access.size());
    if (!offset || *offset < 0 || end > kLargestScalar || access.writes || access.instruction->isAtomic()) {
      isScalar_ = false;
      return;
    }
    end_ = std::max<uint32_t>(end_, end);
    if (const uint32_t size = fieldSize(*access.type); size != 0)
      for (int64_t at = *offset; at < end; at += size) fields_.insert({parameter_, static_cast<uint32_t>(at), size});
  }

  uint32_t parameter_;
  backend::ParameterUse& use_;
  uint32_t end_ = 0;
  std::set<backend::Field> fields_;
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
    fail(ErrorKind::source,
         "'{}' has {} parameters, where a tensor, or a texture outside an array, counts twice, and the limit is {}\n",
         kernel.signature.name, count,
         (backend::kMaxArgumentBytes - sizeof(backend::ArgumentHeader)) / sizeof(backend::BoundParameter));

  const std::vector<CallInst*> calls = callsTo(entry, Builtin::parameter);
  for (size_t i = 0; i < count; ++i) {
    backend::ParameterUse& use = kernel.uses[i];
    const msl::Space space = kernel.signature.parameters[i].space;
    UseFinder finder(i, use);
    for (CallInst* call : calls)
      if (parameterIndex(*call) == i) finder.follow(*call, 0);
    if (space == msl::Space::constant) use.written = false;
    if (space != msl::Space::threadgroup && !kernel.signature.parameters[i].hasLayout())
      use.scalarBytes = finder.scalarBytes();
    if (backend::argumentBytes(kernel.uses) > backend::kMaxArgumentBytes) use.scalarBytes = 0;
    if (use.scalarBytes != 0) append_range(kernel.fields, finder.fields());
  }
  noteTextures(kernel);

  for (Instruction& instruction : instructions(entry))
    if (instruction.mayReadOrWriteMemory())
      for (const Use& operand : instruction.operands()) {
        const bool isStoredValue = isa<StoreInst>(instruction) && operand.getOperandNo() == 0;
        if (!operand->getType()->isPointerTy() || isStoredValue || none_of(rootsOf(operand), isLoadedDevicePointer))
          continue;
        kernel.followsPointers = true;
        const bool isOnlyRead = isa<LoadInst>(instruction) || builtinOf(&instruction) == Builtin::tileRequest ||
                                (isTextureCall(&instruction) && builtinOf(&instruction) != Builtin::textureWrite) ||
                                (isa<MemTransferInst>(instruction) && operand.getOperandNo() == 1);
        kernel.writesThroughPointers = kernel.writesThroughPointers || !isOnlyRead;
      }
}

std::optional<size_t> fieldOf(const LoadInst& load, uint64_t element, const backend::Kernel& kernel) {
  APInt offset(64, 0);
  const Value* root = load.getPointerOperand()->stripAndAccumulateConstantOffsets(load.getDataLayout(), offset, true);
  const uint32_t size = fieldSize(*load.getType());
  if (builtinOf(root) != Builtin::parameter || size == 0) return std::nullopt;
  const backend::Field field{parameterIndex(*root), static_cast<uint32_t>(offset.getZExtValue() + element * size),
                             size};
  const auto found = std::ranges::lower_bound(kernel.fields, field);
  if (found == kernel.fields.end() || *found != field) return std::nullopt;
  return found - kernel.fields.begin();
}

}  // namespace smelt::passes
