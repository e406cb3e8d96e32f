#pragma once

#include "compiler/library/library.hpp"
#include "metal/device.hpp"

namespace smelt::metal {

struct FunctionObject final : DeviceChild {
  SMELT_CLASS(MTLFunction)
  FunctionObject(MTL::Device* owner, std::shared_ptr<runtime::Library> source, const std::string& kernelName);

  std::shared_ptr<runtime::Library> library;
  msl::Signature signature;
  std::shared_ptr<const backend::Kernel> specialized;  // null unless constant values were given
  Ref<NS::String> name;
  Ref<NS::Dictionary> constants;
  NS::UInteger maxThreads = 0;  // from the compile options
};
SMELT_HANDLE(MTL::Function, FunctionObject)

/// Throws Error if a value was set wrongly.
runtime::ConstantValues valuesOf(const MTL::FunctionConstantValues& values);
/// Throws Error if an option is bad. `options` may be null.
msl::Source sourceOf(const NS::String& text, const MTL::CompileOptions* options);

MTL::LibraryError libraryErrorOf(ErrorKind kind);

/// As reporting(), for the calls that compile.
template <class Work>
auto compiling(std::string_view call, NS::Error** error, const Work& work) {
  return reporting(call, error, MTL::LibraryErrorDomain, libraryErrorOf, work);
}

/// Runs `job` on another thread, inside an autorelease pool.
void compileInBackground(std::function<void()> job);

/// Runs make(error) in the background, and lends the object that it returns to handler(object, error).
template <class Make, class Handler>
void makeInBackground(Make make, const Handler& handler) {
  compileInBackground([make = std::move(make), handler] {
    NS::Error* error = nullptr;
    const auto object = NS::TransferPtr(make(&error));
    handler(object.get(), error);
  });
}

}  // namespace smelt::metal
