#include <llvm/Transforms/Utils/Cloning.h>

#include "abi/patterns.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/ranges.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/trace.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

struct Plan {
  Access access;
  Trace trace;
  Value* offset;
};

uint64_t leastLengthOf(const Extent& extent, const backend::Kernel& kernel, const backend::Variant& variant) {
  if (const auto* length = dyn_cast<ConstantInt>(extent.length)) return length->getZExtValue();
  const auto* object = dyn_cast<ConstantInt>(extent.object);
  const auto& parameters = kernel.signature.parameters;
  const bool isThreadgroupMemory = object && object->getZExtValue() < parameters.size() &&
                                   parameters[object->getZExtValue()].space == msl::Space::threadgroup;
  return isThreadgroupMemory ? variant.leastThreadgroupBytes : 0;
}

bool isInside(const Plan& plan, Ranges& ranges, const backend::Kernel& kernel, const backend::Variant& variant) {
  const uint64_t length = leastLengthOf(plan.trace.extent, kernel, variant);
  return length >= plan.access.size() &&
         ranges.at(plan.offset, plan.access.instruction).getUnsignedMax().ule(length - plan.access.size());
}

/// Whether the host has proved it in bounds.
bool fits(Value* object, const backend::Variant& variant, SmallPtrSetImpl<Value*>& seen) {
  if (const auto* index = dyn_cast<ConstantInt>(object)) return variant.binding(index->getZExtValue()).fits;
  if (!isa<PHINode, SelectInst>(object)) return false;
  if (!seen.insert(object).second) return true;
  return all_of(drop_begin(cast<User>(object)->operands(), isa<SelectInst>(object) ? 1 : 0),
                [&](Value* choice) { return fits(choice, variant, seen); });
}

bool isAligned(const Plan& plan, Ranges& ranges) {
  const Align needed = plan.access.neededAlignment();
  return plan.trace.baseAlignment >= needed && ranges.trailingZeros(plan.offset) >= Log2(needed);
}

bool mayBeLoaded(const Plan& plan, const backend::Binary& binary) {
  const auto* object = dyn_cast<ConstantInt>(plan.trace.extent.object);
  return reachesBuffer(plan.trace.extent.base) &&
         (!object || binary.objects[object->getZExtValue()].kind == backend::Object::Kind::liveBuffer);
}

bool isSuppressed(const Plan& plan, const backend::Kernel& kernel, const backend::Variant& variant) {
  if (variant.suppressed.empty()) return false;
  const std::vector<backend::Place> stack = stackOf(nearestWithLine(*plan.access.instruction));
  return any_of(variant.suppressed, [&](const std::string& pattern) {
    return backend::matchesPattern(pattern, kernel.signature.name, stack);
  });
}

/// The flags that say what becomes of a stray access.
uint32_t treatmentOf(const Plan& plan, const backend::Kernel& kernel, const backend::Variant& variant) {
  if (variant.check == Check::off || isSuppressed(plan, kernel, variant)) return backend::kSuppressedSite;
  if (plan.access.writes || variant.check != Check::bounds) return 0;
  return backend::kDoubtedSite | (reachesBuffer(plan.trace.extent.base) ? 0 : backend::kBeyondPage);
}

/// Identifies a variable across copies of a kernel. Empty for a thread's own, which the optimiser splits.
std::string keyOf(const Plan& plan, const backend::Binary& binary) {
  using Kind = backend::Object::Kind;
  const auto* index = dyn_cast<ConstantInt>(plan.trace.extent.object);
  if (!index) return "";
  const backend::Object& object = binary.objects[index->getZExtValue()];
  return object.kind == Kind::threadgroup || object.kind == Kind::constant ? object.name : "";
}

std::vector<Plan> traceAccesses(Function& body, Tracer& tracer) {
  std::vector<Plan> plans;
  for (const Access& access : accessesOf(body)) {
    if (access.readsArguments()) continue;
    const Trace trace = tracer.trace(access.pointer->get());
    IRBuilder<> builder(access.instruction);
    plans.push_back(
        {access, trace,
         trace.displacement ? builder.CreateAdd(trace.offset, builder.getInt64(trace.displacement)) : trace.offset});
  }
  return plans;
}

}  // namespace

Proofs proveObjects(const Function& original, const backend::Kernel& kernel, const backend::Variant& variant) {
  const std::unique_ptr<Module> copy = CloneModule(*original.getParent());
  Function& body = *copy->getFunction(original.getName());
  defineUndefinedValues(body);
  backend::Binary binary;
  Tracer tracer(body, kernel, variant, binary);
  const std::vector<Plan> plans = traceAccesses(body, tracer);
  Ranges ranges(body);
  Proofs proved;
  for (const Plan& plan : plans) {
    if (!isa<ConstantInt>(plan.trace.extent.object)) return {};
    bool& isProved = proved.try_emplace(keyOf(plan, binary), true).first->second;
    isProved = isProved && isInside(plan, ranges, kernel, variant);
  }
  proved.erase("");
  return proved;
}

void planAccesses(Function& body, const backend::Kernel& kernel, const backend::Variant& variant, const Proofs& proved,
                  bool checkAlignment, backend::Binary& binary) {
  defineUndefinedValues(body);
  Tracer tracer(body, kernel, variant, binary);
  const std::vector<Plan> plans = traceAccesses(body, tracer);
  tracer.traceCalls();
  Ranges ranges(body);
  for (const Plan& plan : plans) {
    IRBuilder<> builder(plan.access.instruction);
    const auto proof = proved.find(keyOf(plan, binary));
    SmallPtrSet<Value*, 4> seen;
    const bool wasProved = (proof != proved.end() && proof->second) || fits(plan.trace.extent.object, variant, seen);
    const bool checksBounds =
        any_of(rootsOf(plan.trace.extent.base), [](const Value* root) { return variableBehind(*root).has_value(); }) ||
        (variant.check != Check::off && !wasProved && (variant.isQuick || !isInside(plan, ranges, kernel, variant)));
    // Apple's GPUs take a vector at any element's address, so programs rely on that even with checks off.
    const bool checksAlignment = checkAlignment && !isAligned(plan, ranges);
    int site = Address::kUnchecked;
    if (checksBounds || checksAlignment) {
      site = static_cast<int>(binary.sites.size() | (checksBounds ? treatmentOf(plan, kernel, variant) : 0));
      if (kernel.followsPointers && mayBeLoaded(plan, binary)) site |= backend::kLooseSite;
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
