#include "compiler/msl/attributes.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/Expr.h>

namespace smelt::msl {
namespace {

using enum Position;
constexpr PositionAttribute kPositions[] = {
    {"thread_position_in_grid", threadPositionInGrid, 3},
    {"thread_position_in_threadgroup", threadPositionInThreadgroup, 3},
    {"threadgroup_position_in_grid", threadgroupPositionInGrid, 3},
    {"threads_per_grid", threadsPerGrid, 3},
    {"grid_size", threadsPerGrid, 3},
    {"grid_origin", gridOrigin, 3},
    {"threads_per_threadgroup", threadsPerThreadgroup, 3},
    {"dispatch_threads_per_threadgroup", dispatchThreadsPerThreadgroup, 3},
    {"threadgroups_per_grid", threadgroupsPerGrid, 3},
    {"thread_index_in_threadgroup", threadIndexInThreadgroup, 1},
    {"thread_index_in_simdgroup", threadIndexInSimdgroup, 1},
    {"thread_index_in_quadgroup", threadIndexInQuadgroup, 1},
    {"simdgroup_index_in_threadgroup", simdgroupIndexInThreadgroup, 1},
    {"quadgroup_index_in_threadgroup", quadgroupIndexInThreadgroup, 1},
    {"simdgroups_per_threadgroup", simdgroupsPerThreadgroup, 1},
    {"quadgroups_per_threadgroup", quadgroupsPerThreadgroup, 1},
    {"dispatch_simdgroups_per_threadgroup", dispatchSimdgroupsPerThreadgroup, 1},
    {"dispatch_quadgroups_per_threadgroup", dispatchQuadgroupsPerThreadgroup, 1},
    {"threads_per_simdgroup", threadsPerSimdgroup, 1},
    {"thread_execution_width", threadsPerSimdgroup, 1},
};

constexpr llvm::StringLiteral kStandard =
    " nodiscard maybe_unused fallthrough deprecated noreturn likely unlikely no_unique_address carries_dependency ";
constexpr llvm::StringLiteral kCompute =
    " kernel buffer threadgroup texture sampler host_name function_constant max_total_threads_per_threadgroup id ";
constexpr llvm::StringLiteral kGraphics =
    " vertex fragment object mesh visible stitchable intersection patch early_fragment_tests stage_in"
    " attribute user position point_size point_coord clip_distance color index depth stencil invariant flat shared"
    " center_perspective center_no_perspective centroid_perspective centroid_no_perspective sample_perspective"
    " sample_no_perspective front_facing sample_id sample_mask post_depth_coverage vertex_id instance_id base_vertex"
    " base_instance amplification_id amplification_count patch_id position_in_patch primitive_id primitive_culled"
    " barycentric_coord render_target_array_index viewport_array_index raster_order_group imageblock_data"
    " threadgroup_imageblock alias_implicit_imageblock alias_implicit_imageblock_color payload"
    " max_total_threadgroups_per_mesh_grid origin direction min_distance max_distance distance opaque geometry_id"
    " access accept_intersection continue_search primitive_data user_instance_id world_space_origin "
    "world_space_direction ";

bool listed(llvm::StringRef list, llvm::StringRef name) { return list.contains((" " + name + " ").str()); }

const clang::Expr* firstArgument(const clang::Decl& decl, llvm::StringRef name) {
  const clang::AnnotateAttr* attribute = findAttribute(decl, name);
  return attribute && attribute->args_size() ? *attribute->args_begin() : nullptr;
}

void addInputs(const KernelInput& input, std::vector<KernelInput>& inputs) {
  const clang::CXXRecordDecl* record = input.decl->getType()->getAsCXXRecordDecl();
  if (!record || record->isFromASTFile() || record->field_empty() || record->getNumBases() != 0 ||
      record->isInvalidDecl() || findPositionAttribute(*input.decl) || asTensor(input.decl->getType()) ||
      handlesIn(input.decl->getType()).kind != Handle::none)
    return inputs.push_back(input);
  for (const clang::FieldDecl* field : record->fields())
    addInputs({field, input.parameter, input.offset + field->getASTContext().getFieldOffset(field) / 8}, inputs);
}

}  // namespace

const clang::ClassTemplateSpecializationDecl* asTensor(clang::QualType type) {
  const auto* instance = dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  const bool isTensor =
      instance && instance->getName() == "tensor" && instance->getSpecializedTemplate()->isFromASTFile();
  return isTensor && instance->getTemplateArgs()[2].getAsType()->isRecordType() ? instance : nullptr;
}

Handles handlesIn(clang::QualType type) {
  if (const auto* array = dyn_cast<clang::ConstantArrayType>(type.getCanonicalType())) {
    Handles inner = handlesIn(array->getElementType());
    inner.count = array->getZExtSize() * std::max<uint64_t>(inner.count, 1);
    return inner;
  }
  const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record) return {};
  const auto* instance = dyn_cast<clang::ClassTemplateSpecializationDecl>(record);
  const clang::CXXRecordDecl& declared = instance ? *instance->getSpecializedTemplate()->getTemplatedDecl() : *record;
  if (!declared.isFromASTFile()) return {};
  if (declared.getName() == "array" && record->hasDefinition()) return handlesIn(record->field_begin()->getType());
  if (const auto* tensor = asTensor(type)) {
    const auto& arguments = tensor->getTemplateArgs();
    const bool isBound =
        arguments[2].getAsType()->getAsCXXRecordDecl()->getName() == "tensor_handle" && arguments[3].pack_size() == 0;
    return isBound ? Handles{Handle::tensor, type} : Handles{};
  }
  if (findAttribute(declared, "texture")) return {Handle::texture, type};
  return findAttribute(declared, "sampler") ? Handles{Handle::sampler, type} : Handles{};
}

std::vector<KernelInput> kernelInputs(const clang::FunctionDecl& kernel) {
  std::vector<KernelInput> inputs;
  for (unsigned i = 0; i < kernel.getNumParams(); ++i) addInputs({kernel.getParamDecl(i), i, 0}, inputs);
  return inputs;
}

AttributeKind classifyAttribute(llvm::StringRef name) {
  if (listed(kCompute, name) || llvm::any_of(kPositions, [&](const auto& entry) { return entry.name == name; }))
    return AttributeKind::compute;
  if (listed(kStandard, name)) return AttributeKind::standard;
  return listed(kGraphics, name) ? AttributeKind::graphics : AttributeKind::unknown;
}

bool takesArgument(llvm::StringRef name) { return name != "kernel" && listed(kCompute, name); }

bool describesFunction(llvm::StringRef name) {
  return listed(" kernel host_name max_total_threads_per_threadgroup ", name);
}

const PositionAttribute* findPositionAttribute(const clang::Decl& decl) {
  for (const PositionAttribute& entry : kPositions)
    if (findAttribute(decl, entry.name)) return &entry;
  return nullptr;
}

const clang::AnnotateAttr* findAttribute(const clang::Decl& decl, llvm::StringRef name) {
  const clang::AnnotateAttr* last = nullptr;  // an instantiation's own follows the one from its template
  for (const auto* attribute : decl.specific_attrs<clang::AnnotateAttr>())
    if (llvm::StringRef text = attribute->getAnnotation(); text.consume_front(kAttributePrefix) && text == name)
      last = attribute;
  return last;
}

std::optional<int64_t> integerAttribute(const clang::Decl& decl, llvm::StringRef name) {
  const clang::Expr* argument = firstArgument(decl, name);
  clang::Expr::EvalResult result;
  if (!argument || argument->isValueDependent() || !argument->EvaluateAsInt(result, decl.getASTContext()))
    return std::nullopt;
  return result.Val.getInt().getExtValue();
}

std::optional<std::string> stringAttribute(const clang::Decl& decl, llvm::StringRef name) {
  const clang::Expr* argument = firstArgument(decl, name);
  const auto* literal = argument ? dyn_cast<clang::StringLiteral>(argument->IgnoreParenImpCasts()) : nullptr;
  return literal ? std::optional(literal->getBytes().str()) : std::nullopt;
}

std::string hostName(const clang::FunctionDecl& function) {
  return stringAttribute(function, "host_name").value_or(function.getQualifiedNameAsString());
}

}  // namespace smelt::msl
