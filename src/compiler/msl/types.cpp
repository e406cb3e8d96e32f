#include "compiler/msl/types.hpp"

#include <clang/AST/RecordLayout.h>
#include <clang/Sema/Sema.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/sema_hooks.hpp"

namespace smelt::msl {
namespace {

using namespace clang;

bool isFromLibrary(const CXXRecordDecl& record) {
  const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(&record);
  return instance ? instance->getSpecializedTemplate()->isFromASTFile() : record.isFromASTFile();
}

/// Takes the arrays off a type, metal::array among them, and returns how many elements they hold. Zero for no array.
uint64_t stripArrays(const ASTContext& context, QualType& type) {
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type)) {
    type = array->getElementType();
    return array->getZExtSize() * std::max<uint64_t>(stripArrays(context, type), 1);
  }
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record || !isFromLibrary(*record) || record->getName() != "array") return 0;
  type = record->field_begin()->getType();
  return stripArrays(context, type);
}

/// From the arguments of its base, in stdlib/core/texture_base.h.
TextureDeclaration declarationOf(const CXXRecordDecl& texture) {
  enum class Access : uint8_t { sample, read, write, readWrite };
  const auto& arguments =
      cast<ClassTemplateSpecializationDecl>(texture.bases_begin()->getType()->getAsCXXRecordDecl())->getTemplateArgs();
  const auto access = static_cast<Access>(arguments[1].getAsIntegral().getZExtValue());
  return {.type = static_cast<uint8_t>(arguments[2].getAsIntegral().getZExtValue()),
          .isDepth = arguments[3].getAsIntegral().getBoolValue(),
          .isReadable = access != Access::write,
          .isWritable = access == Access::write || access == Access::readWrite};
}

/// From its arguments, in stdlib/core/tensors/tensor.h.
template <class NameOf>
TensorDeclaration declarationOfTensor(const ClassTemplateSpecializationDecl& tensor, const NameOf& nameOf) {
  const TemplateArgumentList& arguments = tensor.getTemplateArgs();
  const QualType element = arguments[0].getAsType();
  const std::string name = element->isCharType() && element->isSignedIntegerType() ? "char" : nameOf(element);
  TensorDeclaration declared{.element = name.substr(name.rfind(':') + 1),
                             .isWritable = !element.isConstant(tensor.getASTContext())};
  if (tensor.isInvalidDecl() || !tensor.hasDefinition()) return declared;
  const auto& extents =
      cast<ClassTemplateSpecializationDecl>(arguments[1].getAsType()->getAsCXXRecordDecl())->getTemplateArgs();
  declared.index = nameOf(extents[0].getAsType());
  for (const TemplateArgument& extent : extents[1].pack_elements())
    declared.extents.push_back(extent.getAsIntegral().getSExtValue());
  return declared;
}

}  // namespace

ValueType TypeDescriber::describe(QualType type, SourceLocation where) {
  sema_.isCompleteType(where, type);  // instantiates it
  size_t next = structures_.size();
  ValueType described = outline(type);
  for (; next < structures_.size(); ++next) describeMembers(next);
  return described;
}

ValueType TypeDescriber::outline(QualType type) {
  ASTContext& context = sema_.Context;
  const auto nameOf = [&](QualType named) {
    return inMslWords(named.getCanonicalType().getUnqualifiedType().getAsString(context.getPrintingPolicy()));
  };
  ValueType result{.name = nameOf(type)};
  if (!type->isIncompleteType() && type->isObjectType()) {
    result.size = context.getTypeSizeInChars(type).getQuantity();
    result.alignment = context.getTypeAlignInChars(type).getQuantity();
  }
  if (const CXXRecordDecl* record = type->getAsCXXRecordDecl();
      record && result.size != 0 && !record->isInvalidDecl() && !isFromLibrary(*record)) {
    const auto [known, isNew] = indices_.try_emplace(record->getDefinition(), structures_.size());
    result.structure = known->second;
    if (isNew) {
      structures_.emplace_back();
      undescribed_.push_back(known->first);
    }
  }
  if (const Handles handles = handlesIn(type); handles.kind != Handle::none && handles.count == 0) {
    result.handle = handles.kind;
    if (const CXXRecordDecl* record = type->getAsCXXRecordDecl();
        handles.kind == Handle::texture && record->hasDefinition() && record->getNumBases() == 1)
      result.texture = declarationOf(*record);
    if (const auto* tensor = asTensor(type)) result.tensor = declarationOfTensor(*tensor, nameOf);
  }
  QualType element = context.getBaseElementType(type);
  if (const auto* instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(element->getAsCXXRecordDecl()))
    if (isFromLibrary(*instance))
      if (instance->getName() != "__vec" && instance->getTemplateArgs()[0].getKind() == TemplateArgument::Type)
        element = instance->getTemplateArgs()[0].getAsType();  // atomics, matrices and arrays
  if (const VectorType vector = asVector(element); vector.width) {
    element = vector.element;
    result.components = vector.width;
  }
  if (const auto* enumeration = element->getAsEnumDecl()) element = enumeration->getIntegerType();
  if (!element.isNull() && element->isArithmeticType())
    result.scalar = element->isSpecificBuiltinType(BuiltinType::SChar) ? "char" : nameOf(element);
  return result;
}

void TypeDescriber::describeMembers(size_t structure) {
  const CXXRecordDecl* record = std::exchange(undescribed_[structure], nullptr);
  if (!record) return;
  Structure described;  // the list grows meanwhile
  addMembers(*record, 0, described);
  structures_[structure] = std::move(described);
}

void TypeDescriber::addMembers(const CXXRecordDecl& record, uint64_t offset, Structure& structure) {
  const ASTContext& context = sema_.Context;
  const ASTRecordLayout& layout = context.getASTRecordLayout(&record);
  for (const CXXBaseSpecifier& specifier : record.bases()) {
    const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
    addMembers(*base, offset + layout.getBaseClassOffset(base).getQuantity(), structure);
  }
  for (const FieldDecl* field : record.fields()) {
    QualType type = field->getType();
    Member member{.name = field->getNameAsString(),
                  .id = static_cast<uint64_t>(integerAttribute(*field, "id").value_or(structure.idCount)),
                  .offset = offset + layout.getFieldOffset(field->getFieldIndex()) / 8,
                  .count = stripArrays(context, type)};
    member.isPointer = type->isPointerOrReferenceType();
    if (member.isPointer) type = type->getPointeeType();
    member.isConst = type.isConstant(context);
    member.isBitField = field->isBitField();
    member.type = outline(type);

    uint64_t idsEach = 1;
    if (!member.isPointer && member.type.structure >= 0) {
      describeMembers(member.type.structure);
      idsEach = structures_[member.type.structure].idCount;
    }
    structure.idCount = std::max(structure.idCount, member.id + idsEach * std::max<uint64_t>(member.count, 1));
    structure.members.push_back(std::move(member));
  }
}

}  // namespace smelt::msl
