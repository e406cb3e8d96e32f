#pragma once

#include "MTL4CommandQueue.hpp"
#include "MTL4Compiler.hpp"
#include "MTLBinaryArchive.hpp"
#include "MTLBuffer.hpp"
#include "MTLCommandQueue.hpp"
#include "MTLHeap.hpp"
#include "MTLRendering.hpp"
#include "MTLTexture.hpp"

namespace MTL {

enum GPUFamily : NS::Integer {
  GPUFamilyApple1 = 1001,
  GPUFamilyApple2 = 1002,
  GPUFamilyApple3 = 1003,
  GPUFamilyApple4 = 1004,
  GPUFamilyApple5 = 1005,
  GPUFamilyApple6 = 1006,
  GPUFamilyApple7 = 1007,
  GPUFamilyApple8 = 1008,
  GPUFamilyApple9 = 1009,
  GPUFamilyApple10 = 1010,
  GPUFamilyMac1 = 2001,
  GPUFamilyMac2 = 2002,
  GPUFamilyCommon1 = 3001,
  GPUFamilyCommon2 = 3002,
  GPUFamilyCommon3 = 3003,
  GPUFamilyMetal3 = 5001,
  GPUFamilyMetal4 = 5002,
};

/// The older way to ask for a family.
enum FeatureSet : NS::UInteger {
  FeatureSet_macOS_GPUFamily1_v1 = 10000,
  FeatureSet_macOS_GPUFamily1_v2 = 10001,
  FeatureSet_macOS_ReadWriteTextureTier2 = 10002,
  FeatureSet_macOS_GPUFamily1_v3 = 10003,
  FeatureSet_macOS_GPUFamily1_v4 = 10004,
  FeatureSet_macOS_GPUFamily2_v1 = 10005,
};

enum DeviceLocation : NS::UInteger {
  DeviceLocationBuiltIn,
  DeviceLocationSlot,
  DeviceLocationExternal,
  DeviceLocationUnspecified = ~0UL,
};
enum ReadWriteTextureTier : NS::UInteger { ReadWriteTextureTierNone, ReadWriteTextureTier1, ReadWriteTextureTier2 };
enum ArgumentBuffersTier : NS::UInteger { ArgumentBuffersTier1, ArgumentBuffersTier2 };

using AutoreleasedComputePipelineReflection = ComputePipelineReflection*;
using NewLibraryCompletionHandlerFunction = std::function<void(Library*, NS::Error*)>;
using NewComputePipelineStateCompletionHandlerFunction = std::function<void(ComputePipelineState*, NS::Error*)>;
using NewComputePipelineStateWithReflectionCompletionHandlerFunction =
    std::function<void(ComputePipelineState*, ComputePipelineReflection*, NS::Error*)>;

/// The device that SMELT_DEVICE names; if it is unset, the first GPU, else the CPU. Null, with a message on standard
/// error, if that device is absent or a setting is bad.
Device* CreateSystemDefaultDevice();
/// The default device, then the other GPUs, then the CPU. Null, with a message, where the call above gives null.
NS::Array* CopyAllDevices();

class Architecture : public NS::Copying<Architecture> {
 public:
  /// Such as "sm_90" or "x86-64", or an M5's under SMELT_PROFILE=m5.
  NS::String* name() const;
};

/// A call that fails returns null, prints why to standard error, and sets `error` where it has one.
class Device : public NS::Referencing<Device> {
 public:
  NS::String* name() const;
  Architecture* architecture() const;
  /// 0 for the CPU, N + 1 for cuda:N.
  std::uint64_t registryID() const;
  /// True for the CPU.
  bool hasUnifiedMemory() const;
  bool isHeadless() const;
  bool isLowPower() const;
  bool isRemovable() const;
  // Their older names.
  bool headless() const { return isHeadless(); }
  bool lowPower() const { return isLowPower(); }
  bool removable() const { return isRemovable(); }
  /// Built in for the CPU, and slot N for cuda:N.
  DeviceLocation location() const;
  NS::UInteger locationNumber() const;
  // Zero: the rate is not known, and no device has peers.
  std::uint64_t maxTransferRate() const;
  std::uint64_t peerGroupID() const;
  std::uint32_t peerIndex() const;
  std::uint32_t peerCount() const;

  bool supportsFeatureSet(FeatureSet features);
  bool supportsFamily(GPUFamily family);
  bool supportsCounterSampling(CounterSamplingPoint point);
  bool supportsDynamicLibraries() const;
  bool supportsFunctionPointers() const;
  bool supportsRaytracing() const;
  ArgumentBuffersTier argumentBuffersSupport() const;
  ReadWriteTextureTier readWriteTextureSupport() const;
  NS::UInteger maxArgumentBufferSamplerCount() const;
  bool isDepth24Stencil8PixelFormatSupported() const;
  bool supports32BitFloatFiltering() const;
  bool supportsTextureSampleCount(NS::UInteger count);
  NS::UInteger minimumLinearTextureAlignmentForPixelFormat(PixelFormat format);
  NS::UInteger minimumTextureBufferAlignmentForPixelFormat(PixelFormat format);
  // Questions about rendering and about sparse or compressed textures, whose answers are all no.
  NS::UInteger sparseTileSizeInBytes() const;
  bool areRasterOrderGroupsSupported() const;
  bool areBarycentricCoordsSupported() const;
  bool areProgrammableSamplePositionsSupported() const;
  bool supports32BitMSAA() const;
  bool supportsBCTextureCompression() const;
  bool supportsFunctionPointersFromRender() const;
  bool supportsPrimitiveMotionBlur() const;
  bool supportsPullModelInterpolation() const;
  bool supportsQueryTextureLOD() const;
  bool supportsRaytracingFromRender() const;
  bool supportsRenderDynamicLibraries() const;
  bool supportsShaderBarycentricCoordinates() const;
  bool supportsRasterizationRateMap(NS::UInteger layerCount);
  bool supportsVertexAmplificationCount(NS::UInteger count);

  /// It is kept, and changes nothing.
  bool shouldMaximizeConcurrentCompilation() const;
  void setShouldMaximizeConcurrentCompilation(bool value);
  NS::UInteger maximumConcurrentCompilationTaskCount() const;

  Size maxThreadsPerThreadgroup() const;
  NS::UInteger maxThreadgroupMemoryLength() const;
  NS::UInteger maxBufferLength() const;
  std::uint64_t recommendedMaxWorkingSetSize() const;
  NS::UInteger currentAllocatedSize() const;

  /// Filled with zeros.
  Buffer* newBuffer(NS::UInteger length, ResourceOptions options);
  Buffer* newBuffer(const void* bytes, NS::UInteger length, ResourceOptions options);
  /// Uses the caller's memory, at any alignment. `deallocator`, which may be null, runs once nothing uses it.
  Buffer* newBuffer(const void* memory, NS::UInteger length, ResourceOptions options,
                    const NS::detail::Handler<void*, NS::UInteger>& deallocator);
  /// Filled with zeros.
  Texture* newTexture(const TextureDescriptor* descriptor);
  /// Filled with zeros.
  Tensor* newTensor(const TensorDescriptor* descriptor, NS::Error** error);
  SizeAndAlign tensorSizeAndAlign(const TensorDescriptor* descriptor);
  SamplerState* newSamplerState(const SamplerDescriptor* descriptor);
  SizeAndAlign heapTextureSizeAndAlign(const TextureDescriptor* descriptor);
  Heap* newHeap(const HeapDescriptor* descriptor);
  SizeAndAlign heapBufferSizeAndAlign(NS::UInteger length, ResourceOptions options);
  ResidencySet* newResidencySet(const ResidencySetDescriptor* descriptor, NS::Error** error);

  /// With warnings, this gives both a library and an error.
  Library* newLibrary(const NS::String* source, const CompileOptions* options, NS::Error** error);
  void newLibrary(const NS::String* source, const CompileOptions* options,
                  const NS::detail::Handler<Library*, NS::Error*>& handler);
  // These load what Smelt's `metal` and `metallib` commands wrote, and refuse what Apple's did. Programs try one path
  // after another, so a missing file is printed only if `error` is null.
  Library* newLibrary(const NS::String* path, NS::Error** error);
  Library* newLibrary(const NS::URL* url, NS::Error** error);
  Library* newLibrary(dispatch_data_t data, NS::Error** error) {
    return newLibrary(static_cast<const NS::Data*>((SMELT_BRIDGE const void*)data), error);  // NOLINT(*-through-void)
  }
  /// Loads default.metallib from the executable's folder.
  Library* newDefaultLibrary();
  Library* newDefaultLibrary(const NS::Bundle* bundle, NS::Error** error);

  ComputePipelineState* newComputePipelineState(const Function* function, NS::Error** error);
  ComputePipelineState* newComputePipelineState(const Function* function, PipelineOption options,
                                                const AutoreleasedComputePipelineReflection* reflection,
                                                NS::Error** error);
  ComputePipelineState* newComputePipelineState(const ComputePipelineDescriptor* descriptor, PipelineOption options,
                                                const AutoreleasedComputePipelineReflection* reflection,
                                                NS::Error** error);
  void newComputePipelineState(const Function* function,
                               const NS::detail::Handler<ComputePipelineState*, NS::Error*>& handler);
  void newComputePipelineState(
      const Function* function, PipelineOption options,
      const NS::detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>& handler);
  void newComputePipelineState(
      const ComputePipelineDescriptor* descriptor, PipelineOption options,
      const NS::detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>& handler);

  // These fail: Smelt does not render.
  RenderPipelineState* newRenderPipelineState(const RenderPipelineDescriptor* descriptor, NS::Error** error);
  DepthStencilState* newDepthStencilState(const DepthStencilDescriptor* descriptor);

  BinaryArchive* newBinaryArchive(const BinaryArchiveDescriptor* descriptor, NS::Error** error);
  /// From an array of ArgumentDescriptor objects, in the order of their indices.
  ArgumentEncoder* newArgumentEncoder(const NS::Array* descriptors);
  ArgumentEncoder* newArgumentEncoder(const BufferBinding* binding);
  IndirectCommandBuffer* newIndirectCommandBuffer(const IndirectCommandBufferDescriptor* descriptor, NS::UInteger count,
                                                  ResourceOptions options);

  CommandQueue* newCommandQueue();
  CommandQueue* newCommandQueue(NS::UInteger maxCommandBufferCount);
  CommandQueue* newCommandQueue(const CommandQueueDescriptor* descriptor);
  Event* newEvent();
  SharedEvent* newSharedEvent();
  Fence* newFence();

  NS::Array* counterSets() const;
  /// Holds at most 4,096 samples.
  CounterSampleBuffer* newCounterSampleBuffer(const CounterSampleBufferDescriptor* descriptor, NS::Error** error);
  /// One instant on CLOCK_MONOTONIC (std::chrono::steady_clock) and on the device's clock.
  void sampleTimestamps(Timestamp* cpuTimestamp, Timestamp* gpuTimestamp);
  std::uint64_t queryTimestampFrequency();

  MTL4::CommandQueue* newMTL4CommandQueue();
  MTL4::CommandQueue* newMTL4CommandQueue(const MTL4::CommandQueueDescriptor* descriptor, NS::Error** error);
  MTL4::CommandAllocator* newCommandAllocator();
  MTL4::CommandAllocator* newCommandAllocator(const MTL4::CommandAllocatorDescriptor* descriptor, NS::Error** error);
  MTL4::CommandBuffer* newCommandBuffer();
  MTL4::ArgumentTable* newArgumentTable(const MTL4::ArgumentTableDescriptor* descriptor, NS::Error** error);
  MTL4::Compiler* newCompiler(const MTL4::CompilerDescriptor* descriptor, NS::Error** error);
  /// Holds at most 4,096 timestamps.
  MTL4::CounterHeap* newCounterHeap(const MTL4::CounterHeapDescriptor* descriptor, NS::Error** error);
  NS::UInteger sizeOfCounterHeapEntry(MTL4::CounterHeapType type);

 private:
  // dispatch_data_t is another type in Objective-C++, so it cannot be in a symbol's name.
  Library* newLibrary(const NS::Data* data, NS::Error** error);
};

}  // namespace MTL
