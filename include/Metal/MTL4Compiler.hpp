#pragma once

#include "MTLComputePipeline.hpp"

namespace MTL4 {

enum IndirectCommandBufferSupportState : NS::Integer {
  IndirectCommandBufferSupportStateDisabled,
  IndirectCommandBufferSupportStateEnabled,
};
enum CompilerTaskStatus : NS::Integer {
  CompilerTaskStatusNone,
  CompilerTaskStatusScheduled,
  CompilerTaskStatusCompiling,
  CompilerTaskStatusFinished,
};

using ShaderReflection = NS::UInteger;
enum : ShaderReflection {
  ShaderReflectionNone = 0,
  ShaderReflectionBindingInfo = 1,
  ShaderReflectionBufferTypeInfo = 2
};

using NewComputePipelineStateCompletionHandlerFunction = std::function<void(MTL::ComputePipelineState*, NS::Error*)>;

class LibraryDescriptor : public NS::Copying<LibraryDescriptor> {
 public:
  static LibraryDescriptor* alloc();
  LibraryDescriptor* init();

  NS::String* name() const;
  void setName(const NS::String* value);
  NS::String* source() const;
  void setSource(const NS::String* value);
  MTL::CompileOptions* options() const;
  void setOptions(const MTL::CompileOptions* value);
};

class FunctionDescriptor : public NS::Copying<FunctionDescriptor> {};

class LibraryFunctionDescriptor : public NS::Copying<LibraryFunctionDescriptor, FunctionDescriptor> {
 public:
  static LibraryFunctionDescriptor* alloc();
  LibraryFunctionDescriptor* init();

  MTL::Library* library() const;
  void setLibrary(const MTL::Library* value);
  NS::String* name() const;
  void setName(const NS::String* value);
};

class SpecializedFunctionDescriptor : public NS::Copying<SpecializedFunctionDescriptor, FunctionDescriptor> {
 public:
  static SpecializedFunctionDescriptor* alloc();
  SpecializedFunctionDescriptor* init();

  FunctionDescriptor* functionDescriptor() const;
  void setFunctionDescriptor(const FunctionDescriptor* value);
  MTL::FunctionConstantValues* constantValues() const;
  void setConstantValues(const MTL::FunctionConstantValues* value);
  NS::String* specializedName() const;
  void setSpecializedName(const NS::String* value);
};

/// It is kept, and every pipeline has its reflection.
class PipelineOptions : public NS::Copying<PipelineOptions> {
 public:
  static PipelineOptions* alloc();
  PipelineOptions* init();

  ShaderReflection shaderReflection() const;
  void setShaderReflection(ShaderReflection value);
};

class PipelineDescriptor : public NS::Copying<PipelineDescriptor> {
 public:
  NS::String* label() const;
  void setLabel(const NS::String* label);
  PipelineOptions* options() const;
  void setOptions(const PipelineOptions* value);
};

/// As MTL::ComputePipelineDescriptor.
class ComputePipelineDescriptor : public NS::Copying<ComputePipelineDescriptor, PipelineDescriptor> {
 public:
  static ComputePipelineDescriptor* alloc();
  ComputePipelineDescriptor* init();
  void reset();

  FunctionDescriptor* computeFunctionDescriptor() const;
  void setComputeFunctionDescriptor(const FunctionDescriptor* value);
  NS::UInteger maxTotalThreadsPerThreadgroup() const;
  void setMaxTotalThreadsPerThreadgroup(NS::UInteger value);
  MTL::Size requiredThreadsPerThreadgroup() const;
  void setRequiredThreadsPerThreadgroup(MTL::Size value);
  bool threadGroupSizeIsMultipleOfThreadExecutionWidth() const;
  void setThreadGroupSizeIsMultipleOfThreadExecutionWidth(bool value);
  IndirectCommandBufferSupportState supportIndirectCommandBuffers() const;
  void setSupportIndirectCommandBuffers(IndirectCommandBufferSupportState value);
};

class CompilerDescriptor : public NS::Copying<CompilerDescriptor> {
 public:
  static CompilerDescriptor* alloc();
  CompilerDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
};

class CompilerTaskOptions : public NS::Copying<CompilerTaskOptions> {
 public:
  static CompilerTaskOptions* alloc();
  CompilerTaskOptions* init();
};

class CompilerTask : public NS::Referencing<CompilerTask> {
 public:
  Compiler* compiler() const;
  CompilerTaskStatus status() const;
  /// Returns once its handler has.
  void waitUntilCompleted();
};

class Compiler : public NS::Referencing<Compiler> {
 public:
  MTL::Device* device() const;
  NS::String* label() const;

  MTL::Library* newLibrary(const LibraryDescriptor* descriptor, NS::Error** error);
  CompilerTask* newLibrary(const LibraryDescriptor* descriptor,
                           const NS::detail::Handler<MTL::Library*, NS::Error*>& handler);
  MTL::ComputePipelineState* newComputePipelineState(const ComputePipelineDescriptor* descriptor,
                                                     const CompilerTaskOptions* options, NS::Error** error);
  CompilerTask* newComputePipelineState(const ComputePipelineDescriptor* descriptor, const CompilerTaskOptions* options,
                                        const NS::detail::Handler<MTL::ComputePipelineState*, NS::Error*>& handler);
};

}  // namespace MTL4
