// A variable that is read as an array of its own bytes stays in memory, which on a GPU is as slow as a buffer. If it
// fits in a register or two, shifts can pick the bytes instead.
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr uint64_t kMostBytes = 8;

/// Empty unless they are all that uses it, and are plain, unchecked and of numbers.
SmallVector<Access> accessesTo(AllocaInst& variable, uint64_t bytes) {
  SmallVector<Access> accesses;
  for (User* address : variable.users()) {
    if (builtinOf(address) != Builtin::address || Address{cast<CallInst>(address)}.isChecked()) return {};
    for (User* user : address->users()) {
      const auto access = Access::of(*cast<Instruction>(user));
      if (!access || access->instruction->isAtomic() || access->instruction->isVolatile() || access->size() > bytes ||
          access->type->getPrimitiveSizeInBits() != 8 * access->size())
        return {};
      accesses.push_back(*access);
    }
  }
  return accesses;
}

void redirect(const Access& access, AllocaInst& packed) {
  IRBuilder<> builder(access.instruction);
  auto* type = cast<IntegerType>(packed.getAllocatedType());
  Type* part = builder.getIntNTy(8 * access.size());
  Value* offset = builder.CreateTrunc(Address::of(access)->offset(), type);
  Value* shift = builder.CreateAnd(builder.CreateShl(offset, 3), type->getBitWidth() - 1);
  Value* whole = builder.CreateLoad(type, &packed);
  if (access.reads)
    return replaceInstruction(
        *access.instruction,
        builder.CreateBitCast(builder.CreateTrunc(builder.CreateLShr(whole, shift), part), access.type));
  const auto inPlace = [&](Value* bits) { return builder.CreateShl(builder.CreateZExt(bits, type), shift); };
  // Poison in one part must not spread to the others.
  Value* stored = builder.CreateBitCast(builder.CreateFreeze(access.instruction->getOperand(0)), part);
  Value* kept = builder.CreateAnd(whole, builder.CreateNot(inPlace(Constant::getAllOnesValue(part))));
  builder.CreateStore(builder.CreateOr(inPlace(stored), kept), &packed);
  access.instruction->eraseFromParent();
}

}  // namespace

void packVariables(Function& body) {
  SmallVector<AllocaInst*> packed;
  for (AllocaInst* variable : instructionsOf<AllocaInst>(body)) {
    const auto bytes = variable->getAllocationSize(body.getDataLayout());
    if (!bytes || *bytes > kMostBytes) continue;
    const SmallVector<Access> accesses = accessesTo(*variable, *bytes);
    if (accesses.empty()) continue;
    IRBuilder<> builder(variable);
    Type* type = *bytes <= 4 ? builder.getInt32Ty() : builder.getInt64Ty();
    packed.push_back(builder.CreateAlloca(type));
    builder.CreateStore(Constant::getNullValue(type), packed.back());
    for (const Access& access : accesses) redirect(access, *packed.back());
    while (!variable->use_empty()) variable->user_back()->eraseFromParent();
    variable->eraseFromParent();
  }
  if (packed.empty()) return;
  DominatorTree dominators(body);
  PromoteMemToReg(packed, dominators);
  runPasses(body, "instsimplify");
}

}  // namespace smelt::gpu
