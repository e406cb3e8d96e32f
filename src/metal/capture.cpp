#include <mutex>

#include "metal/device.hpp"
#include "runtime/trace.hpp"

namespace smelt::metal {
namespace {

struct CaptureDescriptorObject final : Descriptor<CaptureDescriptorObject> {
  SMELT_CLASS(MTLCaptureDescriptor)
  Ref<NS::Object> captureObject;
  MTL::CaptureDestination destination = MTL::CaptureDestinationDeveloperTools;
  Ref<NS::URL> outputURL;
};

struct CaptureScopeObject final : DeviceChild {
  SMELT_CLASS(MTLCaptureScope)
  using DeviceChild::DeviceChild;
  Ref<MTL::CommandQueue> queue;
};

struct CaptureManagerObject final : Object {
  SMELT_CLASS(MTLCaptureManager)
  CaptureManagerObject() { makeImmortal(); }

  std::mutex mutex;
  Ref<MTL::CaptureScope> defaultScope;
};

}  // namespace

SMELT_HANDLE(MTL::CaptureDescriptor, CaptureDescriptorObject)
SMELT_HANDLE(MTL::CaptureScope, CaptureScopeObject)
SMELT_HANDLE(MTL::CaptureManager, CaptureManagerObject)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;
namespace trace = smelt::runtime::trace;

SMELT_ALLOC_INIT(CaptureDescriptor)
SMELT_PROPERTY(CaptureDescriptor, const NS::Object*, captureObject, setCaptureObject)
SMELT_PROPERTY(CaptureDescriptor, CaptureDestination, destination, setDestination)
SMELT_PROPERTY(CaptureDescriptor, const NS::URL*, outputURL, setOutputURL)

SMELT_LABEL(CaptureScope)
SMELT_GETTER(CaptureScope, device, self->device)
SMELT_GETTER(CaptureScope, commandQueue, self->queue)

void CaptureScope::beginScope() {
  if (impl(this)) trace::addMark(trace::Mark::begin, label() ? impl(this)->labelText() : "capture scope");
}

void CaptureScope::endScope() {
  if (impl(this)) trace::addMark(trace::Mark::end, "");
}

CaptureManager* CaptureManager::sharedCaptureManager() {
  static auto* const manager = new CaptureManagerObject;
  return handle(manager);
}

CaptureScope* CaptureManager::newCaptureScope(const Device* device) {
  if (!impl(this)) return nullptr;
  return reporting("newCaptureScope",
                   [&] { return handle(new CaptureScopeObject(const_cast<Device*>(required(device, "device")))); });
}

CaptureScope* CaptureManager::newCaptureScope(const CommandQueue* queue) {
  CaptureScope* scope = newCaptureScope(queue->device());
  if (scope) impl(scope)->queue = retained(queue);
  return scope;
}

CaptureScope* CaptureManager::defaultCaptureScope() const {
  if (!impl(this)) return nullptr;
  const std::lock_guard lock(impl(this)->mutex);
  return impl(this)->defaultScope.get();
}

void CaptureManager::setDefaultCaptureScope(const CaptureScope* value) {
  if (!impl(this)) return;
  const std::lock_guard lock(impl(this)->mutex);
  impl(this)->defaultScope = retained(value);
}

bool CaptureManager::supportsDestination(CaptureDestination) { return false; }
bool CaptureManager::isCapturing() const { return false; }

bool CaptureManager::startCapture(const CaptureDescriptor*, NS::Error** error) {
  const auto codeOf = [](smelt::ErrorKind) { return CaptureErrorNotSupported; };
  return reporting("startCapture", error, CaptureErrorDomain, codeOf, []() -> void* {
    smelt::fail(smelt::ErrorKind::unsupported, "captures are not supported; set SMELT_TRACE=FILE to record a trace");
  });
}

void CaptureManager::startCapture(const Device*) { startCapture(nullptr, nullptr); }
void CaptureManager::startCapture(const CommandQueue*) { startCapture(nullptr, nullptr); }
void CaptureManager::startCapture(const CaptureScope*) { startCapture(nullptr, nullptr); }
void CaptureManager::stopCapture() {}

}  // namespace MTL
