#include "compiler/gpu/load_groups.hpp"

#include <llvm/IR/PatternMatch.h>

#include <map>

#include "compiler/gpu/rewrite.hpp"
#include "compiler/msl/builtins.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// The constants within a sum, which the tracer adds in the order of the source's subscripts.
void flattenSum(Value* value, std::vector<Value*>& terms, int64_t& constant) {
  constexpr size_t kMostTerms = 12;
  using namespace PatternMatch;
  Value* left = nullptr;
  Value* right = nullptr;
  if (const auto* number = dyn_cast<ConstantInt>(value); number && number->getValue().isSignedIntN(32)) {
    constant += number->getSExtValue();
  } else if (terms.size() < kMostTerms && match(value, m_AddLike(m_Value(left), m_Value(right)))) {
    flattenSum(right, terms, constant);
    flattenSum(left, terms, constant);
  } else {
    terms.push_back(value);
  }
}

bool isPlainLoad(const Access& access, const Address& address, const backend::Variant& variant) {
  const auto* load = dyn_cast<LoadInst>(access.instruction);
  const auto* object = dyn_cast<ConstantInt>(address.object());
  return load && load->isSimple() && load->getPointerAddressSpace() == msl::kDeviceSpace && !address.isChecked() &&
         object && variant.binding(object->getZExtValue()).aligned && access.size() <= kPiece &&
         (access.type->isIntOrIntVectorTy() || access.type->isFPOrFPVectorTy()) &&
         access.type->getPrimitiveSizeInBits() == 8 * access.size();
}

}  // namespace

std::vector<LoadGroup> groupLoads(BasicBlock& block, const backend::Variant& variant) {
  using Key = std::pair<Value*, std::vector<Value*>>;
  std::map<Key, size_t> open;
  std::vector<LoadGroup> groups;
  for (Instruction& instruction : block) {
    const auto access = Access::of(instruction);
    const auto address = access ? Address::of(*access) : std::nullopt;
    if (address && isPlainLoad(*access, *address, variant)) {
      std::vector<Value*> terms;
      int64_t begin = 0;
      flattenSum(address->offset(), terms, begin);
      const auto [found, isNew] = open.try_emplace({address->base(), terms}, groups.size());
      if (isNew) groups.push_back({terms});
      groups[found->second].loads.push_back(
          {cast<LoadInst>(&instruction), *address, begin, begin + static_cast<int64_t>(access->size())});
    } else if (instruction.mayWriteToMemory() && builtinOf(&instruction) != Builtin::address) {
      open.clear();
    }
  }
  for (LoadGroup& group : groups) std::ranges::sort(group.loads, {}, &NearLoad::begin);
  return groups;
}

const NearLoad& earliestOf(ArrayRef<NearLoad> loads) {
  return *min_element(loads, [](auto& one, auto& other) { return one.load->comesBefore(other.load); });
}

Value* loadLike(IRBuilderBase& builder, const NearLoad& model, Type* type, Value* offset) {
  const Align alignment(type->getPrimitiveSizeInBits() / 8);
  CallInst* address = builder.Insert(cast<CallInst>(model.address.call->clone()));
  address->setArgOperand(1, offset);
  address->removeRetAttr(Attribute::Alignment);
  address->addRetAttr(Attribute::getWithAlignment(builder.getContext(), alignment));
  LoadInst* load = builder.CreateAlignedLoad(type, address, alignment);
  load->copyMetadata(*model.load,
                     {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias, LLVMContext::MD_invariant_load});
  return load;
}

}  // namespace smelt::gpu
