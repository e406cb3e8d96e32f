#include "metal/device.hpp"

namespace smelt::metal {
namespace {

struct CaptureDescriptorObject final : Descriptor<CaptureDescriptorObject> {
  Ref<NS::Object> captureObject;
  MTL::CaptureDestination destination = MTL::CaptureDestinationDeveloperTools;
  Ref<NS::URL> outputURL;
};

struct CaptureManagerObject final : Object {
  CaptureManagerObject() { makeImmortal(); }
};

}  // namespace

SMELT_HANDLE(MTL::CaptureDescriptor, CaptureDescriptorObject)
SMELT_HANDLE(MTL::CaptureManager, CaptureManagerObject)

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(CaptureDescriptor)
SMELT_PROPERTY(CaptureDescriptor, const NS::Object*, captureObject, setCaptureObject)
SMELT_PROPERTY(CaptureDescriptor, CaptureDestination, destination, setDestination)
SMELT_PROPERTY(CaptureDescriptor, const NS::URL*, outputURL, setOutputURL)

CaptureManager* CaptureManager::sharedCaptureManager() {
  static auto* const manager = new CaptureManagerObject;
  return handle(manager);
}

bool CaptureManager::startCapture(const CaptureDescriptor*, NS::Error** error) {
  const auto codeOf = [](smelt::ErrorKind) { return CaptureErrorNotSupported; };
  return reporting("startCapture", error, CaptureErrorDomain, codeOf, []() -> void* {
    smelt::fail(smelt::ErrorKind::unsupported, "captures are not supported; set SMELT_TRACE=FILE to record a trace");
  });
}

}  // namespace MTL
