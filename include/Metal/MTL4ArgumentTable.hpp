#pragma once

#include "MTLTypes.hpp"

namespace MTL4 {

class ArgumentTableDescriptor : public NS::Copying<ArgumentTableDescriptor> {
 public:
  static ArgumentTableDescriptor* alloc();
  ArgumentTableDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
  NS::UInteger maxBufferBindCount() const;
  void setMaxBufferBindCount(NS::UInteger value);
  NS::UInteger maxTextureBindCount() const;
  void setMaxTextureBindCount(NS::UInteger value);
  NS::UInteger maxSamplerStateBindCount() const;
  void setMaxSamplerStateBindCount(NS::UInteger value);
  // These two are kept, and change nothing.
  bool initializeBindings() const;
  void setInitializeBindings(bool value);
  bool supportAttributeStrides() const;
  void setSupportAttributeStrides(bool value);
};

/// A dispatch takes the bindings as they are when it is encoded. It keeps no resource alive.
class ArgumentTable : public NS::Referencing<ArgumentTable> {
 public:
  MTL::Device* device() const;
  NS::String* label() const;

  void setAddress(MTL::GPUAddress address, NS::UInteger index);
  /// The stride is for rendering.
  void setAddress(MTL::GPUAddress address, NS::UInteger stride, NS::UInteger index);
  /// A tensor, at a buffer index.
  void setResource(MTL::ResourceID resource, NS::UInteger index);
  void setTexture(MTL::ResourceID texture, NS::UInteger index);
  void setSamplerState(MTL::ResourceID sampler, NS::UInteger index);
};

}  // namespace MTL4
