// Captures are for Xcode, and none can be started here: SMELT_TRACE records a run instead. Programs that offer them
// still compile.
#pragma once

#include "MTLTypes.hpp"

namespace MTL {

enum CaptureDestination : NS::Integer { CaptureDestinationDeveloperTools = 1, CaptureDestinationGPUTraceDocument };
enum CaptureError : NS::Integer {
  CaptureErrorNotSupported = 1,
  CaptureErrorAlreadyCapturing,
  CaptureErrorInvalidDescriptor
};

inline NS::String* const CaptureErrorDomain = MTLSTR("MTLCaptureErrorDomain");

class CaptureDescriptor : public NS::Copying<CaptureDescriptor> {
 public:
  static CaptureDescriptor* alloc();
  CaptureDescriptor* init();

  NS::Object* captureObject() const;
  void setCaptureObject(const NS::Object* value);
  CaptureDestination destination() const;
  void setDestination(CaptureDestination value);
  NS::URL* outputURL() const;
  void setOutputURL(const NS::URL* value);
};

class CaptureManager : public NS::Referencing<CaptureManager> {
 public:
  static CaptureManager* sharedCaptureManager();

  bool supportsDestination(CaptureDestination) { return false; }
  bool isCapturing() const { return false; }
  /// Fails with CaptureErrorNotSupported.
  bool startCapture(const CaptureDescriptor* descriptor, NS::Error** error);
  void stopCapture() {}
};

}  // namespace MTL
