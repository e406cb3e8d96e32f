// Captures are for Xcode, and none can be started here: SMELT_TRACE records a run instead, with its capture scopes.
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

/// Marks the calling thread's timeline in a trace, under its label.
class CaptureScope : public NS::Referencing<CaptureScope> {
 public:
  Device* device() const;
  CommandQueue* commandQueue() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  void beginScope();
  void endScope();
};

class CaptureManager : public NS::Referencing<CaptureManager> {
 public:
  static CaptureManager* sharedCaptureManager();

  CaptureScope* newCaptureScope(const Device* device);
  CaptureScope* newCaptureScope(const CommandQueue* queue);
  CaptureScope* defaultCaptureScope() const;
  void setDefaultCaptureScope(const CaptureScope* value);

  bool supportsDestination(CaptureDestination destination);
  bool isCapturing() const;
  // These fail with CaptureErrorNotSupported.
  bool startCapture(const CaptureDescriptor* descriptor, NS::Error** error);
  void startCapture(const Device* device);
  void startCapture(const CommandQueue* queue);
  void startCapture(const CaptureScope* scope);
  void stopCapture();
};

}  // namespace MTL
