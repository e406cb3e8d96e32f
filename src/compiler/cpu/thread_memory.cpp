#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/shapes.hpp"

namespace smelt::cpu {

using namespace llvm;
using namespace passes;

namespace {

/// Takes the accesses that are out of bounds, after the variable's own bytes.
constexpr uint64_t kSpareBytes = 32;

/// The variable's accesses, or nothing if its address is used in any other way.
std::optional<SmallVector<Access>> directAccesses(AllocaInst& variable) {
  SmallVector<Access> accesses;
  for (User* user : variable.users()) {
    if (builtinOf(user) != Builtin::address) return std::nullopt;
    for (User* accessing : user->users()) accesses.push_back(*Access::of(*cast<Instruction>(accessing)));
  }
  if (any_of(accesses, [](const Access& access) { return access.instruction->isAtomic(); })) return std::nullopt;
  return accesses;
}

/// The most bytes of one lane that can lie together with no access starting or ending among them.
uint64_t unitOf(ArrayRef<Access> accesses) {
  Align unit(8);
  for (const Access& access : accesses) {
    const DataLayout& layout = access.instruction->getDataLayout();
    const unsigned zeros = computeKnownBits(Address::of(access)->offset(), layout).countMinTrailingZeros();
    unit = commonAlignment(commonAlignment(unit, layout.getTypeStoreSize(access.type->getScalarType())),
                           uint64_t{1} << std::min(zeros, 3U));
  }
  return unit.value();
}

void interleave(const Access& access, AllocaInst& lanes, Value* lane, uint64_t unit, uint64_t size) {
  const Address address = *Address::of(access);
  IRBuilder<> builder(access.instruction);
  Value* offset = address.offset();
  Value* inside = nullptr;
  if (address.isChecked()) {
    inside = builder.CreateICmpULT(offset, builder.getInt64(size >= access.size() ? size - access.size() + 1 : 0));
    callBuiltin(builder, Builtin::report, builder.getVoidTy(),
                {builder.CreateNot(inside), address.site(), address.object(), builder.getInt32(access.size()), offset,
                 address.length()});
    offset = builder.CreateSelect(inside, offset, builder.getInt64(alignTo(size, unit)));
  }

  const unsigned count = access.size() / unit;
  Type* element = access.type->getScalarType();
  Type* piece = lanes.getDataLayout().getTypeStoreSize(element) == unit ? element : builder.getIntNTy(unit * 8);
  Type* pieces = count == 1 ? piece : FixedVectorType::get(piece, count);
  const auto convert = [&](Value* value, Type* to) {
    if (value->getType()->isPointerTy() == to->isPointerTy()) return builder.CreateBitCast(value, to);
    return to->isPointerTy() ? builder.CreateIntToPtr(builder.CreateBitCast(value, builder.getInt64Ty()), to)
                             : builder.CreateBitCast(builder.CreatePtrToInt(value, builder.getInt64Ty()), to);
  };
  Value* value = access.writes ? convert(access.instruction->getOperand(0), pieces) : PoisonValue::get(pieces);
  Value* first = builder.CreateAdd(builder.CreateMul(offset, builder.getInt64(kLanes)),
                                   builder.CreateMul(lane, builder.getInt64(unit)));
  for (unsigned i = 0; i < count; ++i) {
    Value* pointer = callBuiltin(
        builder, Builtin::address, lanes.getType(),
        {&lanes, builder.CreateAdd(first, builder.getInt64(i * unit * kLanes)), builder.getInt64(UINT64_MAX),
         address.object(), ConstantInt::getSigned(builder.getInt32Ty(), Address::kUnchecked)});
    if (access.writes) {
      builder.CreateAlignedStore(count == 1 ? value : builder.CreateExtractElement(value, i), pointer, Align(unit));
    } else {
      Value* loaded = builder.CreateAlignedLoad(piece, pointer, Align(unit));
      if (inside) loaded = builder.CreateSelect(inside, loaded, Constant::getNullValue(piece));
      value = count == 1 ? loaded : builder.CreateInsertElement(value, loaded, i);
    }
  }
  replaceInstruction(*access.instruction, access.writes ? nullptr : convert(value, access.type));
  address.call->eraseFromParent();
}

}  // namespace

void layOutThreadMemory(Function& body) {
  for (AllocaInst* variable : instructionsOf<AllocaInst>(body)) {
    const uint64_t size = *variable->getAllocationSize(body.getDataLayout());
    const uint64_t room = alignTo(size + kSpareBytes, std::max(variable->getAlign(), Align(8)));
    IRBuilder<> builder(variable);
    AllocaInst* lanes = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), room * kLanes));
    lanes->setAlignment(std::max(variable->getAlign(), Align(64)));
    lanes->setMetadata(kSharedByLanes, MDNode::get(body.getContext(), {}));
    Value* lane = builder.CreateZExt(builder.CreateAnd(body.getArg(kThreadIndex), kLanes - 1), builder.getInt64Ty());

    if (const auto accesses = directAccesses(*variable)) {
      const uint64_t unit = unitOf(*accesses);
      for (const Access& access : *accesses) interleave(access, *lanes, lane, unit, size);
    }
    replaceInstruction(*variable, builder.CreatePtrAdd(lanes, builder.CreateMul(lane, builder.getInt64(room))));
  }
}

}  // namespace smelt::cpu
