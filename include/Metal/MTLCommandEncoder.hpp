#pragma once

#include "MTLTypes.hpp"

namespace MTL {

using ResourceUsage = NS::UInteger;
enum : ResourceUsage { ResourceUsageRead = 1, ResourceUsageWrite = 2, ResourceUsageSample = 4 };

using BarrierScope = NS::UInteger;
enum : BarrierScope { BarrierScopeBuffers = 1, BarrierScopeTextures = 2, BarrierScopeRenderTargets = 4 };

using Stages = NS::UInteger;
enum : Stages {
  StageVertex = 1,
  StageFragment = 2,
  StageTile = 4,
  StageObject = 8,
  StageMesh = 16,
  StageResourceState = 1 << 26,
  StageDispatch = 1 << 27,
  StageBlit = 1 << 28,
  StageAccelerationStructure = 1 << 29,
  StageMachineLearning = 1 << 30,
  StageAll = 0x7fffffffffffffff,
};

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
