#pragma once

#include "metal/device.hpp"
#include "runtime/schedule/queue.hpp"
#include "sanitizer/command_order.hpp"

namespace smelt::metal {

struct QueueObject final : DeviceChild {
  SMELT_CLASS(MTLCommandQueue)
  QueueObject(MTL::Device* owner, size_t maxUnfinished)
      : DeviceChild(owner), queue(runtime::Queue::start(runtimeDevice(), maxUnfinished)) {}

  const std::shared_ptr<runtime::Queue> queue;
  std::mutex mutex;
  std::vector<Ref<MTL::ResidencySet>> residencySets;
};
SMELT_HANDLE(MTL::CommandQueue, QueueObject)

class CommandBufferObject final : public DeviceChild {
 public:
  SMELT_CLASS(MTLCommandBuffer)
  /// Blocks while the queue is full.
  CommandBufferObject(MTL::CommandQueue& owner, bool retainsReferences);
  ~CommandBufferObject() override;
  void setLabel(const NS::String* text) override;

  /// Runs `change` under the lock. If it throws, or if the command buffer has been committed, that fails the command
  /// buffer under the name `call`.
  template <class Change>
  void edit(std::string_view call, const Change& change) {
    const std::lock_guard lock(mutex_);
    const auto mistake = caught([&] {
      if (committed_) fail(ErrorKind::misuse, "the command buffer has already been committed");
      change();
    });
    if (mistake) submission->fail({mistake->kind(), fmt::format("{}: {}", call, mistake->what())});
  }

  // These are for use inside edit().
  runtime::Work& work() { return work_; }
  void record(runtime::Command&& command) { work_.list.commands.push_back(std::move(command)); }
  /// For commands that may change until then. What `recordCommands` records takes the place of this call.
  void recordAtCommit(std::string_view call, std::function<void()> recordCommands);
  /// Keeps an object alive until the work is done, if this command buffer retains references.
  void keep(const NS::Object* object);
  void keepAlways(const NS::Object* object) { kept_.push_back(retained(object)); }
  /// It must not be purgeable when this is committed.
  void noteUse(AllocationObject& allocation);
  /// For the sanitizer, if this command buffer does not retain it: it must still exist at the commit.
  void noteUnretained(const MTL::ComputePipelineState* pipeline) { unretainedPipelines_.insert(pipeline); }
  void useResidencySet(const MTL::ResidencySet* set);
  /// The sanitizer's record of it.
  std::shared_ptr<const check::Holder> holder();
  void checkNoEncoder() const;
  void openEncoder();
  void closeEncoder() { hasEncoder_ = false; }

  void enqueue();
  void commit();
  /// Null unless it has ended in failure.
  NS::Error* error();

  const Ref<MTL::CommandQueue> queue;
  const std::shared_ptr<runtime::Submission> submission;
  const bool retains;
  MTL::CommandBufferErrorOption errorOptions = MTL::CommandBufferErrorOptionNone;

 private:
  struct Deferred {
    size_t position = 0;  // among the commands
    std::string_view call;
    std::function<void()> recordCommands;
  };

  runtime::Queue& runtimeQueue() const { return *impl(queue.get())->queue; }
  void recordDeferred();
  void noteResidency();
  void checkNonePurgeable();
  void checkNoneFreed();

  std::mutex mutex_;
  runtime::Work work_;
  std::vector<Deferred> deferred_;
  std::vector<Ref<NS::Object>> kept_;
  std::vector<Ref<MTL::ResidencySet>> residencySets_;  // only for the sanitizer
  std::vector<Ref<MTL::Allocation>> mayBePurgeable_;
  std::set<const void*> unretainedPipelines_;
  std::shared_ptr<check::Holder> holder_;
  bool hasEncoder_ = false;
  bool committed_ = false;
  Ref<NS::Error> error_;
};
SMELT_HANDLE(MTL::CommandBuffer, CommandBufferObject)

}  // namespace smelt::metal
