#pragma once

#include "MTL4CommandBuffer.hpp"
#include "MTLEvent.hpp"

namespace MTL4 {

enum CommandQueueError : NS::Integer {
  CommandQueueErrorNone,
  CommandQueueErrorTimeout,
  CommandQueueErrorNotPermitted,
  CommandQueueErrorOutOfMemory,
  CommandQueueErrorDeviceRemoved,
  CommandQueueErrorAccessRevoked,
  CommandQueueErrorInternal,
};
inline NS::String* const CommandQueueErrorDomain = MTLSTR("MTL4CommandQueueErrorDomain");

class CommitFeedback : public NS::Referencing<CommitFeedback> {
 public:
  /// The first failure among the commit's command buffers, or null.
  NS::Error* error() const;
  double GPUStartTime() const;
  double GPUEndTime() const;
};
using CommitFeedbackHandlerFunction = std::function<void(CommitFeedback*)>;

class CommitOptions : public NS::Referencing<CommitOptions> {
 public:
  static CommitOptions* alloc();
  CommitOptions* init();

  void addFeedbackHandler(const NS::detail::Handler<CommitFeedback*>& handler);
};

class CommandQueueDescriptor : public NS::Copying<CommandQueueDescriptor> {
 public:
  static CommandQueueDescriptor* alloc();
  CommandQueueDescriptor* init();

  NS::String* label() const;
  void setLabel(const NS::String* label);
  dispatch_queue_t feedbackQueue() const { return (SMELT_BRIDGE dispatch_queue_t)queue(); }
  void setFeedbackQueue(dispatch_queue_t value) { setQueue((SMELT_BRIDGE const void*)value); }

 private:
  void* queue() const;
  void setQueue(const void* value);
};

class CommandQueue : public NS::Referencing<CommandQueue> {
 public:
  MTL::Device* device() const;
  NS::String* label() const;

  void commit(const CommandBuffer* const commandBuffers[], NS::UInteger count, const CommitOptions* options = nullptr);
  /// Once the work so far has ended, even in failure.
  void signalEvent(const MTL::Event* event, std::uint64_t value);
  void wait(const MTL::Event* event, std::uint64_t value);

  void addResidencySet(const MTL::ResidencySet* set);
  void addResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count);
  void removeResidencySet(const MTL::ResidencySet* set);
  void removeResidencySets(const MTL::ResidencySet* const sets[], NS::UInteger count);
};

}  // namespace MTL4
