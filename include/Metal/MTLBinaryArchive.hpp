#pragma once

#include "MTLComputePipeline.hpp"

namespace MTL {

enum BinaryArchiveError : NS::UInteger {
  BinaryArchiveErrorNone,
  BinaryArchiveErrorInvalidFile,
  BinaryArchiveErrorUnexpectedElement,
  BinaryArchiveErrorCompilationFailure,
  BinaryArchiveErrorInternalError,
};

inline NS::String* const BinaryArchiveDomain = MTLSTR("MTLBinaryArchiveDomain");

class BinaryArchiveDescriptor : public NS::Copying<BinaryArchiveDescriptor> {
 public:
  static BinaryArchiveDescriptor* alloc();
  BinaryArchiveDescriptor* init();

  /// The file to open, or null for an empty archive.
  NS::URL* url() const;
  void setUrl(const NS::URL* value);
};

/// Records which pipelines were added to it. Their code is in the kernel cache.
class BinaryArchive : public NS::Referencing<BinaryArchive> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  bool addComputePipelineFunctions(const ComputePipelineDescriptor* descriptor, NS::Error** error);
  bool serializeToURL(const NS::URL* url, NS::Error** error);
};

}  // namespace MTL
