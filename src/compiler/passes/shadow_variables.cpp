#include "compiler/passes/shadow_variables.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "abi/abi.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr uint64_t kLargestShadowed = 1024;  // in bytes
constexpr uint64_t kOriginBytes = 4;

}  // namespace

AllocaInst* shadowedBy(const Address& address) {
  auto* variable = dyn_cast<AllocaInst>(address.base());
  const bool fits = variable && *variable->getAllocationSize(variable->getDataLayout()) <= kLargestShadowed &&
                    all_of(variable->users(), [](const User* user) {
                      return builtinOf(user) == Builtin::address && none_of(user->users(), [](const User* access) {
                               return cast<Instruction>(access)->isAtomic();
                             });
                    });
  return fits ? variable : nullptr;
}

SmallVector<Access> accessesOf(AllocaInst& variable) {
  SmallVector<Access> accesses;
  for (User* address : variable.users())
    for (User* user : address->users()) accesses.push_back(*Access::of(*cast<Instruction>(user)));
  return accesses;
}

ShadowVariable::ShadowVariable(AllocaInst& variable) {
  const DataLayout& layout = variable.getDataLayout();
  for (const Access& access : accessesOf(variable))
    unit_ = commonAlignment(std::min(unit_, access.alignment), layout.getTypeStoreSize(access.type->getScalarType()));
  count_ = divideCeil(*variable.getAllocationSize(layout), unit_.value());

  BasicBlock& entry = variable.getFunction()->front();
  for (AllocaInst* each : instructionsOf<AllocaInst>(*variable.getFunction())) each->moveBefore(entry, entry.begin());
  IRBuilder<> builder(&variable);
  shadow_ = builder.CreateAlloca(ArrayType::get(builder.getInt32Ty(), count_));
  const auto [inside, index] =
      SplitBlockAndInsertSimpleForLoop(builder.getInt64(count_), entry.getFirstNonPHIOrDbgOrAlloca());
  builder.SetInsertPoint(inside);
  builder.CreateStore(builder.getInt32(0), slot(builder, index, nullptr));
}

/// It is checked if the original is, but never reported.
Value* ShadowVariable::slot(IRBuilderBase& builder, Value* index, const Address* original) const {
  const bool isChecked = original && original->checksBounds();
  CallInst* address =
      callBuiltin(builder, Builtin::address, shadow_->getType(),
                  {shadow_, builder.CreateShl(index, Log2_64(kOriginBytes)),
                   builder.getInt64(isChecked ? count_ * kOriginBytes : UINT64_MAX), builder.getInt32(0),
                   isChecked ? builder.getInt32(backend::kSuppressedSite)
                             : ConstantInt::getSigned(builder.getInt32Ty(), Address::kUnchecked)});
  address->addRetAttr(Attribute::getWithAlignment(builder.getContext(), Align(kOriginBytes)));
  return address;
}

Value* ShadowVariable::slotOf(IRBuilderBase& builder, const Access& access, unsigned part) const {
  const Address address = *Address::of(access);
  return slot(builder, builder.CreateAdd(builder.CreateLShr(address.offset(), Log2(unit_)), builder.getInt64(part)),
              &address);
}

SmallVector<Value*> ShadowVariable::load(IRBuilderBase& builder, const Access& read) const {
  return map_to_vector(seq<unsigned>(read.size() / unit_.value()), [&](unsigned part) -> Value* {
    return builder.CreateLoad(builder.getInt32Ty(), slotOf(builder, read, part));
  });
}

void ShadowVariable::store(IRBuilderBase& builder, const Access& write, Origins& origins) const {
  for (const unsigned part : seq<unsigned>(write.size() / unit_.value())) {
    Value* origin = origins.originOf(builder, write.instruction->getOperand(0), part * unit_.value(), unit_.value());
    builder.CreateStore(origin, slotOf(builder, write, part));
  }
}

}  // namespace smelt::passes
