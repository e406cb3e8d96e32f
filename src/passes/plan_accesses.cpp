#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Support/KnownBits.h>

#include "msl/builtins.hpp"
#include "passes/ranges.hpp"
#include "passes/steps.hpp"
#include "passes/trace.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// Two uses of an undefined value may differ, and an access must use the offset that was checked.
void defineUndefinedValues(Function& body) {
  for (Instruction& instruction : instructions(body)) {
    if (isa<InsertElementInst, InsertValueInst, ShuffleVectorInst>(instruction)) continue;
    for (Use& operand : instruction.operands())
      if (isa<UndefValue>(operand) && !operand->getType()->isPointerTy())
        operand = Constant::getNullValue(operand->getType());
  }
}

struct Plan {
  Access access;
  Trace trace;
  Value* offset;
};

bool isInside(const Plan& plan, Ranges& ranges) {
  const auto* length = dyn_cast<ConstantInt>(plan.trace.extent.length);
  if (!length || length->getZExtValue() < plan.access.size()) return false;
  return ranges.at(plan.offset, plan.access.instruction)
      .getUnsignedMax()
      .ule(length->getZExtValue() - plan.access.size());
}

bool isAligned(const Plan& plan) {
  const Align needed = std::min(plan.access.alignment, Align(PowerOf2Ceil(plan.access.size())));
  return plan.trace.baseAlignment >= needed &&
         computeKnownBits(plan.offset, plan.access.instruction->getDataLayout()).countMinTrailingZeros() >=
             Log2(needed);
}

bool readsBuffer(const Plan& plan, const backend::Binary& binary) {
  using Kind = backend::Object::Kind;
  const auto* object = dyn_cast<ConstantInt>(plan.trace.extent.object);
  return !plan.access.writes && plan.trace.extent.base->getType()->getPointerAddressSpace() == msl::kDeviceSpace &&
         !(object && binary.objects[object->getZExtValue()].kind == Kind::constant);
}

}  // namespace

void planAccesses(Function& body, const backend::Kernel& kernel, const backend::Variant& variant, bool checkAlignment,
                  backend::Binary& binary) {
  defineUndefinedValues(body);
  Tracer tracer(body, kernel, variant, binary);
  std::vector<Plan> plans;
  for (const Access& access : accessesOf(body)) {
    if (access.pointer->get()->stripInBoundsConstantOffsets() == body.getArg(kArguments)) continue;
    const Trace trace = tracer.trace(access.pointer->get());
    IRBuilder<> builder(access.instruction);
    plans.push_back(
        {access, trace,
         trace.displacement ? builder.CreateAdd(trace.offset, builder.getInt64(trace.displacement)) : trace.offset});
  }

  Ranges ranges(body);
  for (const Plan& plan : plans) {
    IRBuilder<> builder(plan.access.instruction);
    const bool checksBounds = variant.check != Check::off && !isInside(plan, ranges);
    // Apple's GPUs take a vector at any element's address, so programs rely on that even with checks off.
    const bool checksAlignment =
        checkAlignment && (variant.check != Check::off || plan.access.size() > 4) && !isAligned(plan);
    int site = Address::kUnchecked;
    if (checksBounds || checksAlignment) {
      site = static_cast<int>(binary.sites.size() |
                              (variant.check != Check::all && readsBuffer(plan, binary) ? backend::kLenientSite : 0));
      binary.sites.push_back({plan.access.writes ? backend::Site::Kind::write : backend::Site::Kind::read,
                              placeOf(*plan.access.instruction)});
    }
    const Extent& extent = plan.trace.extent;
    CallInst* address =
        callBuiltin(builder, Builtin::address, extent.base->getType(),
                    {extent.base, plan.offset, checksBounds ? extent.length : builder.getInt64(UINT64_MAX),
                     extent.object, ConstantInt::getSigned(builder.getInt32Ty(), site)});
    if (!checksAlignment && checkAlignment)
      address->addRetAttr(Attribute::getWithAlignment(body.getContext(), plan.access.alignment));
    plan.access.pointer->set(address);
  }
  tracer.finish();
}

}  // namespace smelt::passes
