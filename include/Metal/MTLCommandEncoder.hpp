#pragma once

#include "MTLTypes.hpp"

namespace MTL {

using ResourceUsage = NS::UInteger;
enum : ResourceUsage { ResourceUsageRead = 1, ResourceUsageWrite = 2, ResourceUsageSample = 4 };

using BarrierScope = NS::UInteger;
enum : BarrierScope { BarrierScopeBuffers = 1, BarrierScopeTextures = 2, BarrierScopeRenderTargets = 4 };

/// A mistake in encoding is printed at once, and fails the command buffer.
class CommandEncoder : public NS::Referencing<CommandEncoder> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);
  void endEncoding();

  // These mark the calling thread's timeline in a trace.
  void insertDebugSignpost(const NS::String* name);
  void pushDebugGroup(const NS::String* name);
  void popDebugGroup();
};

}  // namespace MTL
