#pragma once

#include "MTLResource.hpp"
#include "MTLTensor.hpp"

namespace MTL {

class Buffer : public NS::Referencing<Buffer, Resource> {
 public:
  NS::UInteger length() const;
  /// Stable for the buffer's life; null for private storage. Host and device agree at commit, completion and events.
  void* contents();
  /// May be stored in a buffer and followed by a kernel.
  GPUAddress gpuAddress() const;
  /// Only checks the range: managed buffers behave as shared ones.
  void didModifyRange(NS::Range range);

  /// A texture2d with one level, or a texture_buffer, over these bytes.
  Texture* newTexture(const TextureDescriptor* descriptor, NS::UInteger offset, NS::UInteger bytesPerRow);
  Tensor* newTensor(const TensorDescriptor* descriptor, NS::UInteger offset, NS::Error** error);

  // Markers are for Xcode, and are not kept.
  void addDebugMarker(const NS::String* marker, NS::Range range);
  void removeAllDebugMarkers();
};

}  // namespace MTL
