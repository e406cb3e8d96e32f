#include "metal/library.hpp"

namespace smelt::metal {
namespace {

struct LibraryDescriptorObject final : Descriptor<LibraryDescriptorObject> {
  SMELT_CLASS(MTL4LibraryDescriptor)
  Ref<NS::String> name;
  Ref<NS::String> source;
  Ref<MTL::CompileOptions> options;
};

struct LibraryFunctionObject final : Descriptor<LibraryFunctionObject> {
  SMELT_CLASS(MTL4LibraryFunctionDescriptor)
  Ref<MTL::Library> library;
  Ref<NS::String> name;
};

struct SpecializedFunctionObject final : Descriptor<SpecializedFunctionObject> {
  SMELT_CLASS(MTL4SpecializedFunctionDescriptor)
  Ref<MTL4::FunctionDescriptor> functionDescriptor;
  Ref<MTL::FunctionConstantValues> constantValues;
  Ref<NS::String> specializedName;
};

struct PipelineOptionsObject final : Descriptor<PipelineOptionsObject> {
  SMELT_CLASS(MTL4PipelineOptions)
  MTL4::ShaderReflection shaderReflection = MTL4::ShaderReflectionNone;
};

struct PipelineDescriptorObject final : Descriptor<PipelineDescriptorObject> {
  SMELT_CLASS(MTL4ComputePipelineDescriptor)
  struct Settings {
    Ref<MTL4::PipelineOptions> options;
    Ref<MTL4::FunctionDescriptor> function;
    NS::UInteger maxThreads = 0;
    MTL::Size requiredGroup{};
    bool wholeSimdGroups = false;
    MTL4::IndirectCommandBufferSupportState indirectCommands = MTL4::IndirectCommandBufferSupportStateDisabled;
  } settings;
};

struct CompilerDescriptorObject final : Descriptor<CompilerDescriptorObject> {
  SMELT_CLASS(MTL4CompilerDescriptor)
};

struct TaskOptionsObject final : Descriptor<TaskOptionsObject> {
  SMELT_CLASS(MTL4CompilerTaskOptions)
};

struct CompilerObject final : DeviceChild {
  SMELT_CLASS(MTL4Compiler)
  using DeviceChild::DeviceChild;
};

struct TaskObject final : Object {
  SMELT_CLASS(MTL4CompilerTask)
  Ref<MTL4::Compiler> compiler;
  std::atomic<MTL4::CompilerTaskStatus> status = MTL4::CompilerTaskStatusScheduled;
};

}  // namespace

SMELT_HANDLE(MTL4::LibraryDescriptor, LibraryDescriptorObject)
SMELT_HANDLE(MTL4::LibraryFunctionDescriptor, LibraryFunctionObject)
SMELT_HANDLE(MTL4::SpecializedFunctionDescriptor, SpecializedFunctionObject)
SMELT_HANDLE(MTL4::PipelineOptions, PipelineOptionsObject)
SMELT_HANDLE(MTL4::PipelineDescriptor, PipelineDescriptorObject)
SMELT_HANDLE(MTL4::CompilerDescriptor, CompilerDescriptorObject)
SMELT_HANDLE(MTL4::CompilerTaskOptions, TaskOptionsObject)
SMELT_HANDLE(MTL4::Compiler, CompilerObject)
SMELT_HANDLE(MTL4::CompilerTask, TaskObject)

namespace {

/// Null, with `error` set and a message, if there is none.
Ref<MTL::Function> functionOf(const MTL4::FunctionDescriptor* descriptor, NS::Error** error) {
  const auto older = NS::TransferPtr(MTL::FunctionDescriptor::alloc());
  MTL::Library* library = compiling("newComputePipelineState", error, [&] {
    const Object* described = impl(required(descriptor, "function descriptor"));
    if (const auto* specialized = dynamic_cast<const SpecializedFunctionObject*>(described)) {
      older->setConstantValues(specialized->constantValues.get());
      older->setSpecializedName(specialized->specializedName.get());
      described = impl(required(specialized->functionDescriptor.get(), "specialized function's descriptor"));
    }
    const auto* named = dynamic_cast<const LibraryFunctionObject*>(described);
    if (!named) fail(ErrorKind::unsupported, "a function can be specialized only once");
    older->setName(named->name.get());
    return required(named->library.get(), "function descriptor's library");
  });
  return library ? NS::TransferPtr(library->newFunction(older.get(), error)) : NS::SharedPtr<MTL::Function>();
}

/// Runs make(error) in the background, and lends what it returns to the handler.
template <class Make, class Handler>
MTL4::CompilerTask* startTask(MTL4::Compiler* compiler, Make make, const Handler& handler) {
  if (!impl(compiler)) return nullptr;
  auto* task = new TaskObject;
  task->compiler = retained(compiler);
  makeInBackground(
      [task, make = std::move(make)](NS::Error** error) {
        task->status = MTL4::CompilerTaskStatusCompiling;
        return make(error);
      },
      [task = retained(handle(task)), handler](auto* made, NS::Error* error) {
        handler(made, error);
        impl(task.get())->status = MTL4::CompilerTaskStatusFinished;
        impl(task.get())->status.notify_all();
      });
  return handle(task);
}

}  // namespace
}  // namespace smelt::metal

using namespace smelt::metal;

MTL4::Compiler* MTL::Device::newCompiler(const MTL4::CompilerDescriptor* descriptor, NS::Error** error) {
  return compiling("newCompiler", error, [&] {
    auto* compiler = new CompilerObject(required(this, "device"));
    compiler->setLabel(descriptor->label());
    return handle(compiler);
  });
}

/// Defines a property that keeps a copy of a descriptor.
#define SMELT_COPIED(Class, Type, name, setter, field)                  \
  SMELT_GETTER(Class, name, self->field)                                \
  void Class::setter(const Type* value) {                               \
    if (impl(this)) impl(this)->field = NS::TransferPtr(value->copy()); \
  }

#define SMELT_SETTING(Type, name, setter, field)                      \
  SMELT_GETTER(ComputePipelineDescriptor, name, self->settings.field) \
  void ComputePipelineDescriptor::setter(Type value) {                \
    if (impl(this)) impl(this)->settings.field = value;               \
  }

namespace MTL4 {

SMELT_ALLOC_INIT(LibraryDescriptor)
SMELT_PROPERTY(LibraryDescriptor, const NS::String*, name, setName)
SMELT_PROPERTY(LibraryDescriptor, const NS::String*, source, setSource)
SMELT_COPIED(LibraryDescriptor, MTL::CompileOptions, options, setOptions, options)

SMELT_ALLOC_INIT(LibraryFunctionDescriptor)
SMELT_PROPERTY(LibraryFunctionDescriptor, const MTL::Library*, library, setLibrary)
SMELT_PROPERTY(LibraryFunctionDescriptor, const NS::String*, name, setName)

SMELT_ALLOC_INIT(SpecializedFunctionDescriptor)
SMELT_COPIED(SpecializedFunctionDescriptor, FunctionDescriptor, functionDescriptor, setFunctionDescriptor,
             functionDescriptor)
SMELT_COPIED(SpecializedFunctionDescriptor, MTL::FunctionConstantValues, constantValues, setConstantValues,
             constantValues)
SMELT_PROPERTY(SpecializedFunctionDescriptor, const NS::String*, specializedName, setSpecializedName)

SMELT_ALLOC_INIT(PipelineOptions)
SMELT_PROPERTY(PipelineOptions, ShaderReflection, shaderReflection, setShaderReflection)

SMELT_LABEL(PipelineDescriptor)
SMELT_GETTER(PipelineDescriptor, options, self->settings.options)

void PipelineDescriptor::setOptions(const PipelineOptions* value) {
  if (impl(this)) impl(this)->settings.options = retained(value);
}

ComputePipelineDescriptor* ComputePipelineDescriptor::alloc() {
  return static_cast<ComputePipelineDescriptor*>(handle(new PipelineDescriptorObject));
}
ComputePipelineDescriptor* ComputePipelineDescriptor::init() { return this; }
SMELT_COPIED(ComputePipelineDescriptor, FunctionDescriptor, computeFunctionDescriptor, setComputeFunctionDescriptor,
             settings.function)
SMELT_SETTING(NS::UInteger, maxTotalThreadsPerThreadgroup, setMaxTotalThreadsPerThreadgroup, maxThreads)
SMELT_SETTING(MTL::Size, requiredThreadsPerThreadgroup, setRequiredThreadsPerThreadgroup, requiredGroup)
SMELT_SETTING(bool, threadGroupSizeIsMultipleOfThreadExecutionWidth, setThreadGroupSizeIsMultipleOfThreadExecutionWidth,
              wholeSimdGroups)
SMELT_SETTING(IndirectCommandBufferSupportState, supportIndirectCommandBuffers, setSupportIndirectCommandBuffers,
              indirectCommands)

void ComputePipelineDescriptor::reset() {
  setLabel(nullptr);
  if (impl(this)) impl(this)->settings = {};
}

SMELT_ALLOC_INIT(CompilerDescriptor)
SMELT_LABEL(CompilerDescriptor)
SMELT_ALLOC_INIT(CompilerTaskOptions)

SMELT_GETTER(CompilerTask, compiler, self->compiler)
SMELT_GETTER(CompilerTask, status, self->status.load())

void CompilerTask::waitUntilCompleted() {
  if (!impl(this)) return;
  for (CompilerTaskStatus seen = status(); seen != CompilerTaskStatusFinished; seen = status())
    impl(this)->status.wait(seen);
}

SMELT_GETTER(Compiler, device, self->device)
SMELT_GETTER(Compiler, label, self->label())

MTL::Library* Compiler::newLibrary(const LibraryDescriptor* descriptor, NS::Error** error) {
  MTL::Library* library = device()->newLibrary(descriptor->source(), descriptor->options(), error);
  library->setLabel(descriptor->name());
  return library;
}

CompilerTask* Compiler::newLibrary(const LibraryDescriptor* descriptor,
                                   const NS::detail::Handler<MTL::Library*, NS::Error*>& handler) {
  return startTask(
      this,
      [this, descriptor = NS::TransferPtr(descriptor->copy())](NS::Error** error) {
        return newLibrary(descriptor.get(), error);
      },
      handler);
}

MTL::ComputePipelineState* Compiler::newComputePipelineState(const ComputePipelineDescriptor* descriptor,
                                                             const CompilerTaskOptions*, NS::Error** error) {
  const Ref<MTL::Function> function = functionOf(descriptor->computeFunctionDescriptor(), error);
  if (!function) return nullptr;
  const auto older = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc());
  older->setComputeFunction(function.get());
  older->setLabel(descriptor->label());
  older->setMaxTotalThreadsPerThreadgroup(descriptor->maxTotalThreadsPerThreadgroup());
  older->setRequiredThreadsPerThreadgroup(descriptor->requiredThreadsPerThreadgroup());
  older->setThreadGroupSizeIsMultipleOfThreadExecutionWidth(
      descriptor->threadGroupSizeIsMultipleOfThreadExecutionWidth());
  older->setSupportIndirectCommandBuffers(descriptor->supportIndirectCommandBuffers() ==
                                          IndirectCommandBufferSupportStateEnabled);
  return device()->newComputePipelineState(older.get(), MTL::PipelineOptionNone, nullptr, error);
}

CompilerTask* Compiler::newComputePipelineState(
    const ComputePipelineDescriptor* descriptor, const CompilerTaskOptions*,
    const NS::detail::Handler<MTL::ComputePipelineState*, NS::Error*>& handler) {
  return startTask(
      this,
      [this, descriptor = NS::TransferPtr(descriptor->copy())](NS::Error** error) {
        return newComputePipelineState(descriptor.get(), nullptr, error);
      },
      handler);
}

}  // namespace MTL4
