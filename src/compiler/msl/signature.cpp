#include "compiler/msl/signature.hpp"

#include <clang/Sema/Sema.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/sema_hooks.hpp"
#include "compiler/msl/target.hpp"
#include "compiler/msl/types.hpp"

namespace smelt::msl {
namespace {

using namespace clang;

constexpr int64_t kMaxConstantIndex = 65535;

void checkPosition(Sema& sema, const ValueDecl& variable, const PositionAttribute& attribute) {
  const VectorType vector = asVector(variable.getType());
  const QualType element = vector.width ? vector.element : variable.getType();
  const bool isUnsigned =
      element->isSpecificBuiltinType(BuiltinType::UInt) || element->isSpecificBuiltinType(BuiltinType::UShort);
  if (!isUnsigned || vector.width > attribute.axes)
    reportError(sema.Diags, variable.getLocation(), "type '{}' is not valid for attribute '{}': use uint or ushort{}",
                variable.getType().getAsString(), attribute.name.str(),
                attribute.axes > 1 ? ", or a vector of 2 or 3" : "");
}

void refuseAttribute(Sema& sema, const DeclaratorDecl& decl, const Parameter& parameter, Table table) {
  if (parameter.handle != Handle::none) {
    reportError(sema.Diags, decl.getLocation(), "attribute '{}' is not valid for '{}', which is a {}", spelling(table),
                parameter.name, parameter.isTensor() ? "tensor" : spelling(parameter.table()));
  } else if (table == Table::buffer || table == Table::threadgroup) {  // the others are for the strict rules
    reportError(sema.Diags, decl.getLocation(),
                "attribute '{}' is not valid for '{}', which is in the {} address space", spelling(table),
                parameter.name, spelling(parameter.space));
  }
}

Parameter describeHandles(const DeclaratorDecl& decl, const Handles& handles, TypeDescriber& types) {
  Parameter parameter{.name = decl.getNameAsString(),
                      .space = Space::constant,
                      .type = types.describe(handles.element, decl.getLocation()),
                      .handle = handles.kind,
                      .count = static_cast<uint32_t>(std::min<uint64_t>(handles.count, UINT32_MAX))};
  if (parameter.hasLayout()) {
    parameter.space = Space::device;
    parameter.type.alignment = 1;  // of its data, for all that is known
  }
  return parameter;
}

/// Explicit indices first; each other parameter then takes the lowest free one of its kind.
void assignSlots(Sema& sema, llvm::ArrayRef<const DeclaratorDecl*> decls, std::vector<Parameter>& parameters,
                 Table table) {
  constexpr int64_t kLimits[] = {kMaxBufferSlots, kMaxThreadgroupSlots, kMaxTextureSlots, kMaxSamplerSlots};
  const char* attribute = spelling(table);
  const int64_t limit = kLimits[static_cast<unsigned>(table)];
  std::map<int64_t, const DeclaratorDecl*> taken;
  for (const bool explicitOnes : {true, false})
    for (auto [decl, parameter] : llvm::zip(decls, parameters)) {
      const bool isExplicit = findAttribute(*decl, attribute);
      if (parameter.table() != table) {
        if (isExplicit && explicitOnes) refuseAttribute(sema, *decl, parameter, table);
        continue;
      }
      if (isExplicit != explicitOnes) continue;
      int64_t slot = isExplicit ? integerAttribute(*decl, attribute).value_or(-1) : 0;
      const int64_t count = std::max(parameter.count, 1U);
      const auto rival = [&] {
        const auto next = taken.lower_bound(slot);
        return next != taken.end() && next->first - slot < count ? next : taken.end();
      };
      while (!isExplicit && rival() != taken.end()) ++slot;
      if (count > limit) {
        reportError(sema.Diags, decl->getLocation(), "'{}' has {} elements, but there are only {} {} indices",
                    parameter.name, count, limit, attribute);
      } else if (slot < 0 || slot > limit - count) {
        reportError(sema.Diags, decl->getLocation(), "the {} index of '{}' is {}, but must be an integer from 0 to {}",
                    attribute, parameter.name, slot, limit - count);
      } else {
        if (const auto owner = rival();
            owner != taken.end() && !findAttribute(*decl, "optional") && !findAttribute(*owner->second, "optional"))
          reportError(sema.Diags, decl->getLocation(), "'{}' and '{}' both use {} index {}",
                      owner->second->getNameAsString(), parameter.name, attribute, owner->first);
        for (const int64_t each : llvm::seq(slot, slot + count)) taken.emplace(each, decl);
      }
      parameter.slot = static_cast<uint32_t>(slot);
    }
}

void reflectGlobal(Sema& sema, const VarDecl& variable, TypeDescriber& types, Signature& signature) {
  if (const PositionAttribute* position = findPositionAttribute(variable)) checkPosition(sema, variable, *position);
  if (findAttribute(variable, "texture") || findAttribute(variable, "sampler"))
    reportError(sema.Diags, variable.getLocation(),
                "bindings at program scope are not supported: make '{}' a parameter of the kernel",
                variable.getNameAsString());
  if (!findAttribute(variable, "function_constant")) return;
  const int64_t index = integerAttribute(variable, "function_constant").value_or(-1);
  const ValueType type = types.describe(variable.getType(), variable.getLocation());
  if (index < 0 || index > kMaxConstantIndex)
    reportError(sema.Diags, variable.getLocation(), "the function constant's index is {}, but must be from 0 to {}",
                index, kMaxConstantIndex);
  if (!variable.getType()->isScalarType() && !asVector(variable.getType()).width)
    reportError(sema.Diags, variable.getLocation(), "a function constant must be a scalar or a vector, not '{}'",
                type.name);
  for (const FunctionConstant& other : signature.constants)
    if (other.index == index)
      reportError(sema.Diags, variable.getLocation(), "'{}' and '{}' both use function constant index {}", other.name,
                  variable.getNameAsString(), index);
  signature.constants.push_back({variable.getNameAsString(), static_cast<uint32_t>(index), type});
}

}  // namespace

Signature reflect(Sema& sema, const FunctionDecl& kernel, const Reach& reach) {
  Signature signature;
  TypeDescriber types(sema, signature.structures);
  if (!kernel.getReturnType()->isVoidType()) reportError(sema.Diags, kernel.getLocation(), "a kernel must return void");
  if (const auto limit = integerAttribute(kernel, "max_total_threads_per_threadgroup")) {
    if (*limit < 1)
      reportError(sema.Diags, kernel.getLocation(), "max_total_threads_per_threadgroup is {}, but must be at least 1",
                  *limit);
    signature.maxThreads = static_cast<uint32_t>(std::min<int64_t>(*limit, kMaxThreadsPerThreadgroup));
  }

  llvm::SmallVector<const DeclaratorDecl*> bound;
  for (const KernelInput& input : kernelInputs(kernel)) {
    const DeclaratorDecl* decl = input.decl;
    if (const PositionAttribute* position = findPositionAttribute(*decl)) {
      checkPosition(sema, *decl, *position);
      const VectorType vector = asVector(decl->getType());
      signature.positions.push_back(
          {decl->getNameAsString(), position->name.str(), std::max(vector.width, 1U),
           static_cast<uint32_t>(sema.Context.getTypeSize(vector.width ? vector.element : decl->getType()))});
      continue;
    }
    if (const Handles handles = handlesIn(decl->getType()); handles.kind != Handle::none) {
      if (handles.kind == Handle::tensor && handles.count != 0)
        reportError(sema.Diags, decl->getLocation(),
                    "an array of tensors cannot be bound by itself: put '{}' in a buffer", decl->getNameAsString());
      bound.push_back(decl);
      signature.parameters.push_back(describeHandles(*decl, handles, types));
      continue;
    }
    const QualType pointee = decl->getType()->getPointeeType();
    const Space space = pointee.isNull() ? Space::thread : fromClang(pointee.getAddressSpace());
    if (space == Space::thread) {
      reportError(sema.Diags, decl->getLocation(),
                  "kernel parameter '{}' must be a pointer or reference in the device, constant or threadgroup address "
                  "space, a texture, a sampler or a tensor_handle, or have a position attribute",
                  decl->getNameAsString());
      continue;
    }
    bound.push_back(decl);
    signature.parameters.push_back({.name = decl->getNameAsString(),
                                    .space = space,
                                    .type = types.describe(pointee, decl->getLocation()),
                                    .isReference = decl->getType()->isReferenceType(),
                                    .isConst = pointee.isConstant(sema.Context)});
  }
  for (const Table table : {Table::buffer, Table::threadgroup, Table::texture, Table::sampler})
    assignSlots(sema, bound, signature.parameters, table);
  for (const Decl* decl : reach.definitions)
    if (const auto* variable = dyn_cast<VarDecl>(decl)) reflectGlobal(sema, *variable, types, signature);
  return signature;
}

}  // namespace smelt::msl
