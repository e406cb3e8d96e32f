// What a pipeline says of its parameters and their types. Types may form cycles, so their objects are made on request.
#include "metal/reflection.hpp"

#include "metal/data_type.hpp"
#include "metal/tensor.hpp"

namespace smelt::metal {
namespace {

struct BufferBindingObject final : BindingObject {
  SMELT_CLASS(MTLBufferBinding)
  using BindingObject::BindingObject;
};

struct ThreadgroupBindingObject final : BindingObject {
  SMELT_CLASS(MTLThreadgroupBinding)
  using BindingObject::BindingObject;
};

struct TextureBindingObject final : BindingObject {
  SMELT_CLASS(MTLTextureBinding)
  using BindingObject::BindingObject;
};

struct TensorBindingObject final : BindingObject {
  SMELT_CLASS(MTLTensorBinding)
  using BindingObject::BindingObject;
};

struct SamplerBindingObject final : BindingObject {
  SMELT_CLASS(MTLBinding)
  using BindingObject::BindingObject;
};

struct ArgumentObject final : BindingObject {
  SMELT_CLASS(MTLArgument)
  using BindingObject::BindingObject;
};

struct ReflectionObject final : Object {
  SMELT_CLASS(MTLComputePipelineReflection)
  Ref<NS::Array> bindings;
  Ref<NS::Array> arguments;
};

MTL::BindingAccess accessOf(bool isConst) { return isConst ? MTL::BindingAccessReadOnly : MTL::BindingAccessReadWrite; }
bool isReadOnly(const msl::Parameter& parameter) {
  return parameter.isConst || parameter.space == msl::Space::constant;
}

MTL::BindingAccess accessOf(const msl::TextureDeclaration& texture) {
  return texture.isReadable ? accessOf(!texture.isWritable) : MTL::BindingAccessWriteOnly;
}

MTL::BindingAccess accessOf(const msl::Parameter& parameter) {
  if (parameter.isTensor()) return accessOf(!parameter.type.tensor.isWritable);
  return parameter.table() == msl::Table::texture ? accessOf(parameter.type.texture) : accessOf(isReadOnly(parameter));
}

MTL::DataType elementTypeOf(const msl::ValueType& texture) { return dataTypeOf({.scalar = texture.scalar}); }

/// One view of a member: as itself, or as its array, its pointer or its structure.
struct MemberView : Object {
  MemberView(SharedSignature kernel, msl::Member viewed) : signature(std::move(kernel)), member(std::move(viewed)) {}

  virtual MTL::DataType dataType() const { return member.count != 0 ? MTL::DataTypeArray : elementType(); }
  MTL::DataType elementType() const { return member.isPointer ? MTL::DataTypePointer : dataTypeOf(member.type); }
  const msl::Structure* structure() const { return signature->structureOf(member.type); }

  /// Null unless it `applies`.
  template <class View>
  auto* viewAs(bool applies) const {
    return applies ? autoreleased(reinterpret_cast<typename View::Handle*>(new View(signature, member))) : nullptr;
  }

  const SharedSignature signature;
  const msl::Member member;
};

struct StructMemberObject final : MemberView {
  SMELT_CLASS(MTLStructMember)
  using MemberView::MemberView;
  const Ref<NS::String> name = makeString(member.name);
};

struct StructTypeObject final : MemberView {
  SMELT_CLASS(MTLStructType)
  using Handle = MTL::StructType;
  StructTypeObject(const SharedSignature& kernel, const msl::Member& viewed) : MemberView(kernel, viewed) {
    std::vector<Ref<NS::Object>> all;
    for (const msl::Member& each : structure()->members) all.push_back(makeObject<StructMemberObject>(kernel, each));
    members = makeArray(std::move(all));
  }
  MTL::DataType dataType() const override { return MTL::DataTypeStruct; }

  Ref<NS::Array> members;
};

struct ArrayTypeObject final : MemberView {
  SMELT_CLASS(MTLArrayType)
  using Handle = MTL::ArrayType;
  using MemberView::MemberView;
};

struct TextureTypeObject final : MemberView {
  SMELT_CLASS(MTLTextureReferenceType)
  using Handle = MTL::TextureReferenceType;
  using MemberView::MemberView;
  MTL::DataType dataType() const override { return MTL::DataTypeTexture; }
};

struct PointerTypeObject final : MemberView {
  SMELT_CLASS(MTLPointerType)
  using Handle = MTL::PointerType;
  using MemberView::MemberView;
  MTL::DataType dataType() const override { return MTL::DataTypePointer; }

  bool pointsToPointers() const {
    return structure() && std::ranges::any_of(structure()->members, [](const msl::Member& each) {
             return each.isPointer || each.type.handle != msl::Handle::none;
           });
  }
};

/// A buffer parameter is described as a pointer member would be.
PointerTypeObject pointerOf(const BindingObject& binding) {
  return {binding.signature,
          msl::Member{.type = binding.parameter.type, .isPointer = true, .isConst = isReadOnly(binding.parameter)}};
}

MTL::PointerType* pointerTypeOf(const BindingObject& binding) {
  return pointerOf(binding).viewAs<PointerTypeObject>(true);
}

MTL::StructType* structTypeOf(const BindingObject& binding) {
  const PointerTypeObject pointer = pointerOf(binding);
  return pointer.viewAs<StructTypeObject>(pointer.structure());
}

Ref<NS::Object> bindingOf(const SharedSignature& signature, size_t index, bool used) {
  if (signature->parameters[index].isTensor()) return makeObject<TensorBindingObject>(signature, index, used);
  switch (signature->parameters[index].table()) {
    case msl::Table::threadgroup: return makeObject<ThreadgroupBindingObject>(signature, index, used);
    case msl::Table::texture: return makeObject<TextureBindingObject>(signature, index, used);
    case msl::Table::sampler: return makeObject<SamplerBindingObject>(signature, index, used);
    default: return makeObject<BufferBindingObject>(signature, index, used);
  }
}

}  // namespace

SMELT_HANDLE(MTL::ComputePipelineReflection, ReflectionObject)
SMELT_HANDLE(MTL::Argument, ArgumentObject)
SMELT_HANDLE(MTL::Type, MemberView)
SMELT_HANDLE(MTL::StructMember, StructMemberObject)
SMELT_HANDLE(MTL::StructType, StructTypeObject)
SMELT_HANDLE(MTL::PointerType, PointerTypeObject)

MTL::Argument* autoreleasedArgument(const SharedSignature& signature, size_t index) {
  return autoreleased(handle(new ArgumentObject(signature, index, true)));
}

Ref<MTL::ComputePipelineReflection> reflect(const backend::Kernel& kernel) {
  const auto signature = std::make_shared<const msl::Signature>(kernel.signature);
  std::vector<Ref<NS::Object>> bindings;
  std::vector<Ref<NS::Object>> arguments;
  for (size_t index = 0; index < kernel.uses.size() && !signature->parameters[index].isLayout(); ++index) {
    const bool used = kernel.uses[index].used();
    bindings.push_back(bindingOf(signature, index, used));
    arguments.push_back(makeObject<ArgumentObject>(signature, index, used));
  }
  auto* reflection = new ReflectionObject;
  reflection->bindings = makeArray(std::move(bindings));
  reflection->arguments = makeArray(std::move(arguments));
  return NS::TransferPtr(handle(reflection));
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_GETTER(ComputePipelineReflection, bindings, self->bindings)
SMELT_GETTER(ComputePipelineReflection, arguments, self->arguments)

SMELT_GETTER(Binding, type,
             self->parameter.isTensor() ? BindingTypeTensor : static_cast<BindingType>(self->parameter.table()))
SMELT_GETTER(Binding, isUsed, self->used)
SMELT_GETTER(Binding, isArgument, true)
SMELT_GETTER(Argument, type, self->parameter.table())
SMELT_GETTER(Argument, isActive, self->used)

#define SMELT_PARAMETER(Any, Buffer, Threadgroup, Texture)                              \
  SMELT_GETTER(Any, name, self->name)                                                   \
  SMELT_GETTER(Any, index, self->parameter.slot)                                        \
  SMELT_GETTER(Any, access, accessOf(self->parameter))                                  \
  SMELT_GETTER(Texture, textureDataType, elementTypeOf(self->parameter.type))           \
  SMELT_GETTER(Texture, textureType, self->parameter.type.texture.type)                 \
  SMELT_GETTER(Texture, isDepthTexture, self->parameter.type.texture.isDepth)           \
  SMELT_GETTER(Texture, arrayLength, std::max(self->parameter.count, 1U))               \
  SMELT_GETTER(Buffer, bufferAlignment, self->parameter.type.alignment)                 \
  SMELT_GETTER(Buffer, bufferDataSize, self->parameter.type.size)                       \
  SMELT_GETTER(Buffer, bufferDataType, dataTypeOf(self->parameter.type))                \
  SMELT_GETTER(Buffer, bufferPointerType, pointerTypeOf(*self))                         \
  SMELT_GETTER(Buffer, bufferStructType, structTypeOf(*self))                           \
  SMELT_GETTER(Threadgroup, threadgroupMemoryAlignment, self->parameter.type.alignment) \
  SMELT_GETTER(Threadgroup, threadgroupMemoryDataSize, self->parameter.type.size)
SMELT_PARAMETER(Binding, BufferBinding, ThreadgroupBinding, TextureBinding)
SMELT_PARAMETER(Argument, Argument, Argument, Argument)

SMELT_GETTER(TensorBinding, tensorDataType, smelt::backend::dataTypeOfElement(self->parameter.type.tensor.element))
SMELT_GETTER(TensorBinding, indexType, dataTypeOf({.scalar = self->parameter.type.tensor.index}))
SMELT_GETTER(TensorBinding, dimensions, autoreleased(transfer(makeExtents(self->parameter.type.tensor.extents))))

SMELT_GETTER(Type, dataType, self->dataType())

SMELT_GETTER(StructMember, name, self->name)
SMELT_GETTER(StructMember, offset, self->member.offset)
SMELT_GETTER(StructMember, argumentIndex, self->member.id)
SMELT_GETTER(StructMember, dataType, self->dataType())
SMELT_GETTER(StructMember, arrayType, self->viewAs<ArrayTypeObject>(self->dataType() == DataTypeArray))
SMELT_GETTER(StructMember, pointerType, self->viewAs<PointerTypeObject>(self->dataType() == DataTypePointer))
SMELT_GETTER(StructMember, structType,
             self->viewAs<StructTypeObject>(self->dataType() == DataTypeStruct && self->structure()))

SMELT_GETTER(StructMember, textureReferenceType, self->viewAs<TextureTypeObject>(self->dataType() == DataTypeTexture))

SMELT_GETTER(TextureReferenceType, textureDataType, elementTypeOf(self->member.type))
SMELT_GETTER(TextureReferenceType, textureType, self->member.type.texture.type)
SMELT_GETTER(TextureReferenceType, access, accessOf(self->member.type.texture))
SMELT_GETTER(TextureReferenceType, isDepthTexture, self->member.type.texture.isDepth)

SMELT_GETTER(StructType, members, self->members)

StructMember* StructType::memberByName(const NS::String* name) {
  for (NS::UInteger index = 0; index < members()->count(); ++index) {
    if (auto* member = members()->object<StructMember>(index); member->name()->isEqual(name)) return member;
  }
  return nullptr;
}

SMELT_GETTER(ArrayType, arrayLength, self->member.count)
SMELT_GETTER(ArrayType, stride, self->member.stride())
SMELT_GETTER(ArrayType, argumentIndexStride, self->signature->idsOfElement(self->member))
SMELT_GETTER(ArrayType, elementType, self->elementType())
SMELT_GETTER(ArrayType, elementPointerType, self->viewAs<PointerTypeObject>(self->member.isPointer))
SMELT_GETTER(ArrayType, elementTextureReferenceType,
             self->viewAs<TextureTypeObject>(self->elementType() == DataTypeTexture))
SMELT_GETTER(ArrayType, elementStructType, self->viewAs<StructTypeObject>(!self->member.isPointer && self->structure()))

SMELT_GETTER(PointerType, elementType, dataTypeOf(self->member.type))
SMELT_GETTER(PointerType, access, accessOf(self->member.isConst))
SMELT_GETTER(PointerType, alignment, self->member.type.alignment)
SMELT_GETTER(PointerType, dataSize, self->member.type.size)
SMELT_GETTER(PointerType, elementIsArgumentBuffer, self->pointsToPointers())
SMELT_GETTER(PointerType, elementStructType, self->viewAs<StructTypeObject>(self->structure()))

}  // namespace MTL
