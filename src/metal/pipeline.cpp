#include "metal/pipeline.hpp"

#include "metal/binary_archive.hpp"
#include "metal/descriptor_array.hpp"
#include "metal/library.hpp"
#include "metal/reflection.hpp"
#include "runtime/trace.hpp"
#include "sanitizer/host/races.hpp"

namespace smelt::metal {
namespace {

struct LinkedFunctionsObject final : Descriptor<LinkedFunctionsObject> {
  SMELT_CLASS(MTLLinkedFunctions)
  Ref<NS::Array> functions;
  Ref<NS::Array> privateFunctions;
};

struct BufferDescriptorObject final : Descriptor<BufferDescriptorObject> {
  SMELT_CLASS(MTLPipelineBufferDescriptor)
  MTL::Mutability mutability = MTL::MutabilityDefault;
};

struct BufferDescriptorsObject final : DescriptorArray<BufferDescriptorObject, msl::kMaxBufferSlots> {
  SMELT_CLASS(MTLPipelineBufferDescriptorArray)
};

struct PipelineDescriptorObject final : Descriptor<PipelineDescriptorObject> {
  SMELT_CLASS(MTLComputePipelineDescriptor)
  Ref<MTL::Function> computeFunction;
  Ref<MTL::LinkedFunctions> linkedFunctions;
  Ref<NS::Array> binaryArchives;
  Part<BufferDescriptorsObject> buffers;
  bool supportIndirectCommandBuffers = false;
  NS::UInteger maxCallStackDepth = 1;
  NS::UInteger maxTotalThreadsPerThreadgroup = 0;
  MTL::Size requiredThreadsPerThreadgroup{};
  bool threadGroupSizeIsMultipleOfThreadExecutionWidth = false;
};

Ref<MTL::ComputePipelineDescriptor> descriptorOf(const MTL::Function* function) {
  auto descriptor = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc());
  descriptor->setComputeFunction(function);
  return descriptor;
}

uint64_t maxThreadsOf(const FunctionObject& function, uint64_t asked) {
  const uint64_t limit = function.signature.maxThreads;
  if (asked == 0) asked = std::min(function.maxThreads, limit);
  if (asked > limit) {
    fail(ErrorKind::misuse, "maxTotalThreadsPerThreadgroup is {}, but kernel '{}' allows at most {}", asked,
         function.signature.name, limit);
  }
  return asked != 0 ? asked : limit;
}

}  // namespace

SMELT_HANDLE(MTL::LinkedFunctions, LinkedFunctionsObject)
SMELT_HANDLE(MTL::ComputePipelineDescriptor, PipelineDescriptorObject)
SMELT_HANDLE(MTL::PipelineBufferDescriptor, BufferDescriptorObject)
SMELT_HANDLE(MTL::PipelineBufferDescriptorArray, BufferDescriptorsObject)

PipelineObject::~PipelineObject() { check::checkFreed(*unretainedUse); }

PipelineObject::PipelineObject(MTL::Device* owner, const MTL::ComputePipelineDescriptor& descriptor)
    : AllocationObject(owner),
      requiredGroup(descriptor.requiredThreadsPerThreadgroup()),
      wholeSimdGroups(descriptor.threadGroupSizeIsMultipleOfThreadExecutionWidth()),
      supportsIndirectCommands(descriptor.supportIndirectCommandBuffers()) {
  const FunctionObject& function = *impl(required(descriptor.computeFunction(), "function"));
  const std::string& name = function.signature.name;
  const runtime::trace::Scope scope("compile", name);
  const MTL::LinkedFunctions* linked = descriptor.linkedFunctions();
  if (linked->functions()->count() + linked->privateFunctions()->count() != 0)
    fail(ErrorKind::unsupported, "kernel '{}' is given linked functions, which are not supported", name);
  maxThreads = maxThreadsOf(function, descriptor.maxTotalThreadsPerThreadgroup());
  auto kernel = function.specialized ? function.specialized : function.library->kernel(name);
  if (!function.specialized && !function.signature.constants.empty()) {
    fail(ErrorKind::misuse,
         "kernel '{}' has function constants, such as '{}', so its function must come from newFunction with constant "
         "values, even if it is given none",
         name, function.signature.constants.front().name);
  }
  if (kernel->staticThreadgroupBytes > backend::kMaxThreadgroupMemory) {
    fail(ErrorKind::source, "kernel '{}' declares {} bytes of threadgroup memory, but the limit is {}", name,
         kernel->staticThreadgroupBytes, backend::kMaxThreadgroupMemory);
  }
  reflection = reflect(*kernel);
  pipeline = std::make_shared<runtime::Pipeline>(std::move(kernel), runtimeDevice().backend());
  setLabel(descriptor.label());
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(LinkedFunctions)
SMELT_PROPERTY(LinkedFunctions, const NS::Array*, functions, setFunctions)
SMELT_PROPERTY(LinkedFunctions, const NS::Array*, privateFunctions, setPrivateFunctions)

LinkedFunctions* LinkedFunctions::linkedFunctions() { return autoreleased(alloc()); }

SMELT_ALLOC_INIT(PipelineBufferDescriptor)
SMELT_PROPERTY(PipelineBufferDescriptor, Mutability, mutability, setMutability)
SMELT_DESCRIPTOR_ARRAY(PipelineBufferDescriptorArray, PipelineBufferDescriptor)

SMELT_ALLOC_INIT(ComputePipelineDescriptor)
SMELT_GETTER(ComputePipelineDescriptor, buffers, handle(self->buffers.get()))
SMELT_PROPERTY(ComputePipelineDescriptor, const NS::Array*, binaryArchives, setBinaryArchives)
SMELT_PROPERTY(ComputePipelineDescriptor, bool, supportIndirectCommandBuffers, setSupportIndirectCommandBuffers)
SMELT_PROPERTY(ComputePipelineDescriptor, NS::UInteger, maxCallStackDepth, setMaxCallStackDepth)
SMELT_PROPERTY(ComputePipelineDescriptor, const LinkedFunctions*, linkedFunctions, setLinkedFunctions)
SMELT_LABEL(ComputePipelineDescriptor)
SMELT_PROPERTY(ComputePipelineDescriptor, const Function*, computeFunction, setComputeFunction)
SMELT_PROPERTY(ComputePipelineDescriptor, NS::UInteger, maxTotalThreadsPerThreadgroup, setMaxTotalThreadsPerThreadgroup)
SMELT_PROPERTY(ComputePipelineDescriptor, Size, requiredThreadsPerThreadgroup, setRequiredThreadsPerThreadgroup)
SMELT_PROPERTY(ComputePipelineDescriptor, bool, threadGroupSizeIsMultipleOfThreadExecutionWidth,
               setThreadGroupSizeIsMultipleOfThreadExecutionWidth)

void ComputePipelineDescriptor::reset() {
  setLabel(nullptr);
  setComputeFunction(nullptr);
  setLinkedFunctions(nullptr);
  setBinaryArchives(nullptr);
  setSupportIndirectCommandBuffers(false);
  setMaxCallStackDepth(1);
  if (impl(this)) impl(this)->buffers = {};
  setMaxTotalThreadsPerThreadgroup(0);
  setRequiredThreadsPerThreadgroup({});
  setThreadGroupSizeIsMultipleOfThreadExecutionWidth(false);
}

ComputePipelineState* Device::newComputePipelineState(const Function* function, NS::Error** error) {
  return newComputePipelineState(function, PipelineOptionNone, nullptr, error);
}

ComputePipelineState* Device::newComputePipelineState(const Function* function, PipelineOption options,
                                                      const AutoreleasedComputePipelineReflection* reflection,
                                                      NS::Error** error) {
  return newComputePipelineState(descriptorOf(function).get(), options, reflection, error);
}

ComputePipelineState* Device::newComputePipelineState(const ComputePipelineDescriptor* descriptor,
                                                      PipelineOption options,
                                                      const AutoreleasedComputePipelineReflection* reflection,
                                                      NS::Error** error) {
  ComputePipelineState* state = compiling("newComputePipelineState", error, [&] {
    auto made = std::make_unique<PipelineObject>(required(this, "device"), *required(descriptor, "descriptor"));
    const auto& kernel = made->pipeline->kernel();
    if ((options & PipelineOptionFailOnBinaryArchiveMiss) && !isArchived(kernel, descriptor->binaryArchives()))
      smelt::fail(smelt::ErrorKind::notFound, "kernel '{}' is in none of the binary archives", kernel.signature.name);
    return handle(made.release());
  });
  // metal-cpp declares this result const.
  if (reflection) *const_cast<ComputePipelineReflection**>(reflection) = autoreleased(state->reflection()->retain());
  return state;
}

void Device::newComputePipelineState(const Function* function,
                                     const NS::detail::Handler<ComputePipelineState*, NS::Error*>& handler) {
  newComputePipelineState(
      function, PipelineOptionNone,
      [handler](ComputePipelineState* state, ComputePipelineReflection*, NS::Error* error) { handler(state, error); });
}

void Device::newComputePipelineState(
    const Function* function, PipelineOption options,
    const NS::detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>& handler) {
  newComputePipelineState(descriptorOf(function).get(), options, handler);
}

void Device::newComputePipelineState(
    const ComputePipelineDescriptor* descriptor, PipelineOption options,
    const NS::detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>& handler) {
  if (!impl(this)) return;
  makeInBackground(
      [this, options, descriptor = NS::TransferPtr(descriptor->copy())](NS::Error** error) {
        return newComputePipelineState(descriptor.get(), options, nullptr, error);
      },
      [handler](ComputePipelineState* state, NS::Error* error) { handler(state, state->reflection(), error); });
}

SMELT_GETTER(ComputePipelineState, device, self->device)
SMELT_GETTER(ComputePipelineState, label, self->label())
SMELT_GETTER(ComputePipelineState, maxTotalThreadsPerThreadgroup, self->maxThreads)
SMELT_GETTER(ComputePipelineState, requiredThreadsPerThreadgroup, self->requiredGroup)
SMELT_GETTER(ComputePipelineState, threadExecutionWidth, kSimdWidth)
SMELT_GETTER(ComputePipelineState, staticThreadgroupMemoryLength, self->pipeline->kernel().staticThreadgroupBytes)
SMELT_GETTER(ComputePipelineState, reflection, self->reflection)
SMELT_GETTER(ComputePipelineState, supportIndirectCommandBuffers, self->supportsIndirectCommands)

}  // namespace MTL
