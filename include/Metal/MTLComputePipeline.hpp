#pragma once

#include "MTLArgument.hpp"
#include "MTLLibrary.hpp"
#include "MTLLinkedFunctions.hpp"
#include "MTLResource.hpp"

namespace MTL {

using PipelineOption = NS::UInteger;
enum : PipelineOption {
  PipelineOptionNone = 0,
  PipelineOptionArgumentInfo = 1,
  PipelineOptionBindingInfo = 1,
  PipelineOptionBufferTypeInfo = 2,
  PipelineOptionFailOnBinaryArchiveMiss = 4,
};

enum Mutability : NS::UInteger { MutabilityDefault, MutabilityMutable, MutabilityImmutable };

/// It is kept, and changes no kernel.
class PipelineBufferDescriptor : public NS::Copying<PipelineBufferDescriptor> {
 public:
  static PipelineBufferDescriptor* alloc();
  PipelineBufferDescriptor* init();

  Mutability mutability() const;
  void setMutability(Mutability value);
};

/// Has an element for each buffer index.
class PipelineBufferDescriptorArray : public NS::Referencing<PipelineBufferDescriptorArray> {
 public:
  PipelineBufferDescriptor* object(NS::UInteger index);
  void setObject(const PipelineBufferDescriptor* element, NS::UInteger index);
};

class ComputePipelineReflection : public NS::Referencing<ComputePipelineReflection> {
 public:
  // One element for each buffer or threadgroup parameter, in the order declared.
  NS::Array* bindings() const;
  NS::Array* arguments() const;
};

class ComputePipelineDescriptor : public NS::Copying<ComputePipelineDescriptor> {
 public:
  static ComputePipelineDescriptor* alloc();
  ComputePipelineDescriptor* init();
  void reset();

  NS::String* label() const;
  void setLabel(const NS::String* label);
  Function* computeFunction() const;
  void setComputeFunction(const Function* value);
  LinkedFunctions* linkedFunctions() const;
  void setLinkedFunctions(const LinkedFunctions* value);
  NS::Array* binaryArchives() const;
  void setBinaryArchives(const NS::Array* value);
  bool supportIndirectCommandBuffers() const;
  void setSupportIndirectCommandBuffers(bool value);
  PipelineBufferDescriptorArray* buffers() const;
  NS::UInteger maxCallStackDepth() const;
  void setMaxCallStackDepth(NS::UInteger value);

  // Each of these is a promise about dispatches, and a dispatch that breaks it fails. Zero promises nothing.
  NS::UInteger maxTotalThreadsPerThreadgroup() const;
  void setMaxTotalThreadsPerThreadgroup(NS::UInteger value);
  Size requiredThreadsPerThreadgroup() const;
  void setRequiredThreadsPerThreadgroup(Size value);
  bool threadGroupSizeIsMultipleOfThreadExecutionWidth() const;
  void setThreadGroupSizeIsMultipleOfThreadExecutionWidth(bool value);
};

class ComputePipelineState : public NS::Referencing<ComputePipelineState, Allocation> {
 public:
  Device* device() const;
  NS::String* label() const;

  NS::UInteger maxTotalThreadsPerThreadgroup() const;
  Size requiredThreadsPerThreadgroup() const;
  NS::UInteger threadExecutionWidth() const;
  NS::UInteger staticThreadgroupMemoryLength() const;
  bool supportIndirectCommandBuffers() const;
  ComputePipelineReflection* reflection() const;
};

}  // namespace MTL
