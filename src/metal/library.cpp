#include "metal/library.hpp"

#include <filesystem>

#include "metal/data_type.hpp"
#include "metal/from_source.hpp"
#include "metal/validation.hpp"
#include "runtime/schedule/callback_thread.hpp"
#include "runtime/trace.hpp"

namespace smelt::metal {
namespace {

struct LibraryObject final : DeviceChild {
  SMELT_CLASS(MTLLibrary)
  LibraryObject(MTL::Device* owner, auto contents)
      : DeviceChild(owner), library(std::make_shared<runtime::Library>(std::move(contents))) {
    std::vector<Ref<NS::Object>> names;
    for (const std::string& name : library->kernelNames()) names.emplace_back(makeString(name));
    functionNames = makeArray(std::move(names));
  }

  std::shared_ptr<runtime::Library> library;
  Ref<NS::Array> functionNames;
  NS::UInteger maxThreads = 0;
};

struct FunctionConstantObject final : Object {
  SMELT_CLASS(MTLFunctionConstant)
  explicit FunctionConstantObject(const msl::FunctionConstant& constant)
      : name(makeString(constant.name)), index(constant.index), type(dataTypeOf(constant.type)) {}

  Ref<NS::String> name;
  NS::UInteger index;
  MTL::DataType type;
};

}  // namespace

SMELT_HANDLE(MTL::Library, LibraryObject)
SMELT_HANDLE(MTL::FunctionConstant, FunctionConstantObject)

namespace {

/// `read` gives the library's bytes.
MTL::Library* loadCompiled(MTL::Device* device, std::string_view call, std::string_view name, NS::Error** error,
                           const std::function<std::string()>& read) {
  const auto codeOf = [](ErrorKind kind) {
    return kind == ErrorKind::notFound ? MTL::LibraryErrorFileNotFound : libraryErrorOf(kind);
  };
  return reporting(call, error, MTL::LibraryErrorDomain, codeOf, [&] {
    const runtime::trace::Scope scope("compile", "library");
    return handle(new LibraryObject(required(device, "device"), runtime::readMetallib(read(), name)));
  });
}

MTL::Library* loadFile(MTL::Device* device, std::string_view call, const char* path, NS::Error** error) {
  if (std::error_code problem; error && path && !std::filesystem::exists(path, problem) && !problem) {
    *error = autoreleased(transfer(
        makeError(MTL::LibraryErrorDomain, MTL::LibraryErrorFileNotFound, fmt::format("there is no file {}", path))));
    return nullptr;
  }
  return loadCompiled(device, call, path ? path : "", error,
                      [&] { return runtime::readInput(required(path, "path")); });
}

}  // namespace

FunctionObject::FunctionObject(MTL::Device* owner, std::shared_ptr<runtime::Library> source,
                               const std::string& kernelName)
    : DeviceChild(owner),
      library(std::move(source)),
      signature(library->signature(kernelName)),
      name(makeString(kernelName)) {
  Entries entries;
  for (const msl::FunctionConstant& constant : signature.constants) {
    entries.emplace_back(makeString(constant.name), NS::TransferPtr(handle(new FunctionConstantObject(constant))));
  }
  constants = makeDictionary(entries);
}

MTL::Function* newFunction(MTL::Device* device, std::shared_ptr<runtime::Library> library, const std::string& name,
                           const runtime::ConstantValues& constants) {
  auto function = std::make_unique<FunctionObject>(device, std::move(library), name);
  function->specialized = function->library->kernel(name, constants);
  if (const std::string& unset = function->specialized->unsetConstants; !unset.empty()) {
    tolerate(name, "function constants " + unset, "it uses function constants that have no value: " + unset,
             "They are taken as zero");
  }
  return handle(function.release());
}

MTL::LibraryError libraryErrorOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::source:
    case ErrorKind::misuse: return MTL::LibraryErrorCompileFailure;
    case ErrorKind::unsupported: return MTL::LibraryErrorUnsupported;
    case ErrorKind::notFound: return MTL::LibraryErrorFunctionNotFound;
    default: return MTL::LibraryErrorInternal;
  }
}

void compileInBackground(std::function<void()> job) {
  static auto* const thread = new runtime::CallbackThread;
  thread->post([job = std::move(job)] {
    const auto pool = scopedPool();
    job();
  });
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

Library* Device::newLibrary(const NS::String* source, const CompileOptions* options, NS::Error** error) {
  return compiling("newLibrary", error, [&] {
    const smelt::runtime::trace::Scope scope("compile", "library");
    auto* library = new LibraryObject(required(this, "device"), sourceOf(*required(source, "source"), options));
    library->maxThreads = options->maxTotalThreadsPerThreadgroup();
    if (const std::string& warnings = library->library->warnings(); error && !warnings.empty()) {
      *error = autoreleased(transfer(makeError(LibraryErrorDomain, LibraryErrorCompileWarning, warnings)));
    }
    return handle(library);
  });
}

void Device::newLibrary(const NS::String* source, const CompileOptions* options,
                        const NS::detail::Handler<Library*, NS::Error*>& handler) {
  if (!impl(this)) return;
  makeInBackground([this, source = retained(source), options = NS::TransferPtr(options->copy())](
                       NS::Error** error) { return newLibrary(source.get(), options.get(), error); },
                   handler);
}

Library* Device::newLibrary(const NS::String* path, NS::Error** error) {
  return loadFile(this, "newLibrary", path->utf8String(), error);
}

Library* Device::newLibrary(const NS::URL* url, NS::Error** error) {
  return loadFile(this, "newLibrary", url->fileSystemRepresentation(), error);
}

Library* Device::newLibrary(const NS::Data* data, NS::Error** error) {
  return loadCompiled(this, "newLibrary", "the data", error, [&] {
    return std::string(static_cast<const char*>(required(data, "data")->bytes()), data->length());
  });
}

Library* Device::newDefaultLibrary() { return newDefaultLibrary(NS::Bundle::mainBundle(), nullptr); }

Library* Device::newDefaultLibrary(const NS::Bundle* bundle, NS::Error** error) {
  const std::string path = textOf(bundle->resourcePath()) + "/default.metallib";
  return loadFile(this, "newDefaultLibrary", bundle ? path.c_str() : nullptr, error);
}

SMELT_LABEL(Library)
SMELT_GETTER(Library, device, self->device)
SMELT_GETTER(Library, type, LibraryTypeExecutable)
SMELT_GETTER(Library, functionNames, self->functionNames)

Function* Library::newFunction(const NS::String* name) { return newFunction(name, nullptr, nullptr); }

Function* Library::newFunction(const NS::String* name, const FunctionConstantValues* constants, NS::Error** error) {
  if (!impl(this)) return nullptr;
  return compiling("newFunction", error, [&] {
    const std::string& text = textOf(required(name, "name"));
    const smelt::runtime::trace::Scope scope("compile", text);
    const auto& library = impl(this)->library;
    Function* function = constants ? smelt::metal::newFunction(device(), library, text,
                                                               valuesOf(*required(constants, "object with the values")))
                                   : handle(new FunctionObject(device(), library, text));
    impl(function)->maxThreads = impl(this)->maxThreads;
    return function;
  });
}

Function* Library::newFunction(const FunctionDescriptor* descriptor, NS::Error** error) {
  Function* function = newFunction(descriptor->name(), descriptor->constantValues(), error);
  if (function && descriptor->specializedName()) assign(impl(function)->name, descriptor->specializedName());
  return function;
}

void Library::newFunction(const NS::String* name, const FunctionConstantValues* constants,
                          const NS::detail::Handler<Function*, NS::Error*>& handler) {
  const auto descriptor = NS::TransferPtr(FunctionDescriptor::alloc());
  descriptor->setName(name);
  descriptor->setConstantValues(constants);
  newFunction(descriptor.get(), handler);
}

void Library::newFunction(const FunctionDescriptor* descriptor,
                          const NS::detail::Handler<Function*, NS::Error*>& handler) {
  if (!impl(this)) return;
  makeInBackground([library = retained(this), descriptor = NS::TransferPtr(descriptor->copy())](
                       NS::Error** error) { return library->newFunction(descriptor.get(), error); },
                   handler);
}

SMELT_LABEL(Function)
SMELT_GETTER(Function, device, self->device)
SMELT_GETTER(Function, name, self->name)
SMELT_GETTER(Function, functionType, FunctionTypeKernel)
SMELT_GETTER(Function, functionConstantsDictionary, self->constants)

SMELT_GETTER(FunctionConstant, name, self->name)
SMELT_GETTER(FunctionConstant, index, self->index)
SMELT_GETTER(FunctionConstant, type, self->type)

}  // namespace MTL
