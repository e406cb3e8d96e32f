#pragma once

#include "MTLDataType.hpp"
#include "MTLTensor.hpp"
#include "MTLTexture.hpp"

namespace MTL {

enum BindingType : NS::Integer {
  BindingTypeBuffer,
  BindingTypeThreadgroupMemory,
  BindingTypeTexture,
  BindingTypeSampler,
  BindingTypeTensor = 37
};
enum ArgumentType : NS::UInteger {
  ArgumentTypeBuffer,
  ArgumentTypeThreadgroupMemory,
  ArgumentTypeTexture,
  ArgumentTypeSampler
};
enum BindingAccess : NS::UInteger {
  BindingAccessReadOnly = 0,
  BindingAccessReadWrite = 1,
  BindingAccessWriteOnly = 2,
  ArgumentAccessReadOnly = 0,
  ArgumentAccessReadWrite = 1,
  ArgumentAccessWriteOnly = 2,
};

class ArrayType;
class PointerType;
class StructType;

class Type : public NS::Referencing<Type> {
 public:
  DataType dataType() const;
};

class TextureReferenceType : public NS::Referencing<TextureReferenceType, Type> {
 public:
  DataType textureDataType() const;
  TextureType textureType() const;
  BindingAccess access() const;
  bool isDepthTexture() const;
};

class StructMember : public NS::Referencing<StructMember> {
 public:
  NS::String* name() const;
  NS::UInteger offset() const;
  NS::UInteger argumentIndex() const;
  DataType dataType() const;
  // Null unless the member is of that kind.
  StructType* structType() const;
  ArrayType* arrayType() const;
  PointerType* pointerType() const;
  TextureReferenceType* textureReferenceType() const;
};

class StructType : public NS::Referencing<StructType, Type> {
 public:
  NS::Array* members() const;
  StructMember* memberByName(const NS::String* name);
};

/// An array of arrays is described as one long array.
class ArrayType : public NS::Referencing<ArrayType, Type> {
 public:
  DataType elementType() const;
  NS::UInteger arrayLength() const;
  NS::UInteger stride() const;
  NS::UInteger argumentIndexStride() const;
  StructType* elementStructType() const;
  PointerType* elementPointerType() const;
  TextureReferenceType* elementTextureReferenceType() const;
};

class PointerType : public NS::Referencing<PointerType, Type> {
 public:
  DataType elementType() const;
  BindingAccess access() const;
  NS::UInteger alignment() const;
  NS::UInteger dataSize() const;
  bool elementIsArgumentBuffer() const;
  StructType* elementStructType() const;
};

/// A kernel parameter that the host binds. type() tells which subclass it is.
class Binding : public NS::Referencing<Binding> {
 public:
  NS::String* name() const;
  BindingType type() const;
  NS::UInteger index() const;
  /// As declared: read-only if const or in constant memory.
  BindingAccess access() const;
  bool isUsed() const;
  bool isArgument() const;
};

class BufferBinding : public NS::Referencing<BufferBinding, Binding> {
 public:
  NS::UInteger bufferAlignment() const;
  NS::UInteger bufferDataSize() const;
  DataType bufferDataType() const;
  StructType* bufferStructType() const;
  PointerType* bufferPointerType() const;
};

class ThreadgroupBinding : public NS::Referencing<ThreadgroupBinding, Binding> {
 public:
  NS::UInteger threadgroupMemoryAlignment() const;
  NS::UInteger threadgroupMemoryDataSize() const;
};

class TextureBinding : public NS::Referencing<TextureBinding, Binding> {
 public:
  DataType textureDataType() const;
  TextureType textureType() const;
  bool isDepthTexture() const;
  bool depthTexture() const { return isDepthTexture(); }
  NS::UInteger arrayLength() const;
};

class TensorBinding : public NS::Referencing<TensorBinding, Binding> {
 public:
  TensorDataType tensorDataType() const;
  DataType indexType() const;
  /// A dynamic one is -1.
  TensorExtents* dimensions() const;
};

/// The older spelling of Binding.
class Argument : public NS::Referencing<Argument> {
 public:
  NS::String* name() const;
  ArgumentType type() const;
  NS::UInteger index() const;
  BindingAccess access() const;
  bool isActive() const;
  NS::UInteger bufferAlignment() const;
  NS::UInteger bufferDataSize() const;
  DataType bufferDataType() const;
  StructType* bufferStructType() const;
  PointerType* bufferPointerType() const;
  NS::UInteger threadgroupMemoryAlignment() const;
  NS::UInteger threadgroupMemoryDataSize() const;
  DataType textureDataType() const;
  TextureType textureType() const;
  bool isDepthTexture() const;
  NS::UInteger arrayLength() const;
};

using AutoreleasedArgument = Argument*;

}  // namespace MTL
