#include "metal/pipeline.hpp"

#include "metal/data_type.hpp"
#include "metal/library.hpp"
#include "runtime/trace.hpp"

namespace smelt::metal {
namespace {

struct LinkedFunctionsObject final : Descriptor<LinkedFunctionsObject> {
  Ref<NS::Array> functions;
  Ref<NS::Array> privateFunctions;
};

struct PipelineDescriptorObject final : Descriptor<PipelineDescriptorObject> {
  Ref<MTL::Function> computeFunction;
  Ref<MTL::LinkedFunctions> linkedFunctions;
  NS::UInteger maxTotalThreadsPerThreadgroup = 0;
  MTL::Size requiredThreadsPerThreadgroup{};
  bool threadGroupSizeIsMultipleOfThreadExecutionWidth = false;
};

/// Stands for MTL::Argument too.
struct BindingObject final : Object {
  BindingObject(msl::Parameter declared, bool isUsed)
      : parameter(std::move(declared)), name(makeString(parameter.name)), used(isUsed) {}

  bool isThreadgroup() const { return parameter.space == msl::Space::threadgroup; }
  MTL::BindingAccess access() const {
    return parameter.isConst || parameter.space == msl::Space::constant ? MTL::BindingAccessReadOnly
                                                                        : MTL::BindingAccessReadWrite;
  }

  msl::Parameter parameter;
  Ref<NS::String> name;
  bool used;
};

struct ReflectionObject final : Object {
  explicit ReflectionObject(const backend::Kernel& kernel) {
    std::vector<Ref<NS::Object>> elements;
    for (size_t index = 0; index < kernel.uses.size(); ++index) {
      Object* binding = new BindingObject(kernel.signature.parameters[index], kernel.uses[index].used());
      elements.push_back(NS::TransferPtr(handle(binding)));
    }
    bindings = makeArray(std::move(elements));
  }

  Ref<NS::Array> bindings;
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
SMELT_HANDLE(MTL::ComputePipelineReflection, ReflectionObject)
SMELT_HANDLE(MTL::Binding, BindingObject)
inline BindingObject* impl(const MTL::Argument* argument) {
  return impl(reinterpret_cast<const MTL::Binding*>(argument));
}

PipelineObject::PipelineObject(MTL::Device* owner, const MTL::ComputePipelineDescriptor& descriptor)
    : AllocationObject(owner),
      requiredGroup(descriptor.requiredThreadsPerThreadgroup()),
      wholeSimdGroups(descriptor.threadGroupSizeIsMultipleOfThreadExecutionWidth()) {
  const FunctionObject& function = *impl(required(descriptor.computeFunction(), "function"));
  const std::string& name = function.signature.name;
  const runtime::trace::Scope scope("compile", name);
  const MTL::LinkedFunctions* linked = descriptor.linkedFunctions();
  if (linked->functions()->count() + linked->privateFunctions()->count() != 0)
    fail(ErrorKind::unsupported, "kernel '{}' is given linked functions, which are not supported", name);
  maxThreads = maxThreadsOf(function, descriptor.maxTotalThreadsPerThreadgroup());
  auto kernel = function.specialized ? function.specialized : function.library->kernel(name);
  if (kernel->staticThreadgroupBytes > backend::kMaxThreadgroupMemory) {
    fail(ErrorKind::source, "kernel '{}' declares {} bytes of threadgroup memory, but the limit is {}", name,
         kernel->staticThreadgroupBytes, backend::kMaxThreadgroupMemory);
  }
  reflection = NS::TransferPtr(handle(new ReflectionObject(*kernel)));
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

SMELT_ALLOC_INIT(ComputePipelineDescriptor)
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

ComputePipelineState* Device::newComputePipelineState(const ComputePipelineDescriptor* descriptor, PipelineOption,
                                                      const AutoreleasedComputePipelineReflection* reflection,
                                                      NS::Error** error) {
  ComputePipelineState* state = compiling("newComputePipelineState", error, [&] {
    return handle(new PipelineObject(required(this, "device"), *required(descriptor, "descriptor")));
  });
  // metal-cpp declares this result const.
  if (reflection) *const_cast<ComputePipelineReflection**>(reflection) = autoreleased(state->reflection()->retain());
  return state;
}

void Device::newComputePipelineState(const Function* function,
                                     const NewComputePipelineStateCompletionHandlerFunction& handler) {
  newComputePipelineState(
      function, PipelineOptionNone,
      [handler](ComputePipelineState* state, ComputePipelineReflection*, NS::Error* error) { handler(state, error); });
}

void Device::newComputePipelineState(const Function* function, PipelineOption options,
                                     const NewComputePipelineStateWithReflectionCompletionHandlerFunction& handler) {
  newComputePipelineState(descriptorOf(function).get(), options, handler);
}

void Device::newComputePipelineState(const ComputePipelineDescriptor* descriptor, PipelineOption options,
                                     const NewComputePipelineStateWithReflectionCompletionHandlerFunction& handler) {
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

SMELT_GETTER(ComputePipelineReflection, bindings, self->bindings)
SMELT_GETTER(ComputePipelineReflection, arguments, self->bindings)

SMELT_GETTER(Binding, name, self->name)
SMELT_GETTER(Binding, type, self->isThreadgroup() ? BindingTypeThreadgroupMemory : BindingTypeBuffer)
SMELT_GETTER(Binding, index, self->parameter.slot)
SMELT_GETTER(Binding, access, self->access())
SMELT_GETTER(Binding, isUsed, self->used)
SMELT_GETTER(Binding, isArgument, true)
SMELT_GETTER(BufferBinding, bufferAlignment, self->parameter.type.alignment)
SMELT_GETTER(BufferBinding, bufferDataSize, self->parameter.type.size)
SMELT_GETTER(BufferBinding, bufferDataType, dataTypeOf(self->parameter.type))
SMELT_GETTER(ThreadgroupBinding, threadgroupMemoryAlignment, self->parameter.type.alignment)
SMELT_GETTER(ThreadgroupBinding, threadgroupMemoryDataSize, self->parameter.type.size)

SMELT_GETTER(Argument, name, self->name)
SMELT_GETTER(Argument, type, self->isThreadgroup() ? ArgumentTypeThreadgroupMemory : ArgumentTypeBuffer)
SMELT_GETTER(Argument, index, self->parameter.slot)
SMELT_GETTER(Argument, access, self->access())
SMELT_GETTER(Argument, isActive, self->used)
SMELT_GETTER(Argument, bufferAlignment, self->parameter.type.alignment)
SMELT_GETTER(Argument, bufferDataSize, self->parameter.type.size)
SMELT_GETTER(Argument, bufferDataType, dataTypeOf(self->parameter.type))
SMELT_GETTER(Argument, threadgroupMemoryAlignment, self->parameter.type.alignment)
SMELT_GETTER(Argument, threadgroupMemoryDataSize, self->parameter.type.size)

}  // namespace MTL
