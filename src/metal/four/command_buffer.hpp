// A command buffer of Metal 4 has no queue until it is committed. So it keeps its calls, and then makes them again on
// one of the older kind.
#pragma once

#include "metal/compute_encoder.hpp"

namespace smelt::metal {

struct AllocatorObject final : DeviceChild {
  SMELT_CLASS(MTL4CommandAllocator)
  using DeviceChild::DeviceChild;

  std::mutex mutex;
  bool isEncoding = false;
  std::vector<std::shared_ptr<runtime::Submission>> unfinished;
};
SMELT_HANDLE(MTL4::CommandAllocator, AllocatorObject)

struct CounterHeapObject final : DeviceChild {
  SMELT_CLASS(MTL4CounterHeap)
  using DeviceChild::DeviceChild;

  Ref<MTL::CounterSampleBuffer> samples;
};
SMELT_HANDLE(MTL4::CounterHeap, CounterHeapObject)

class RecordingObject final : public DeviceChild {
 public:
  /// Where the calls are made again.
  struct Target {
    MTL::CommandBuffer* commands = nullptr;
    MTL::ComputeCommandEncoder* encoder = nullptr;  // null outside one

    void openEncoder();
    void closeEncoder() { std::exchange(encoder, nullptr)->endEncoding(); }
    MTL::BlitCommandEncoder* blits() const { return reinterpret_cast<MTL::BlitCommandEncoder*>(encoder); }
  };
  using Step = std::function<void(Target&)>;

  SMELT_CLASS(MTL4CommandBuffer)
  using DeviceChild::DeviceChild;
  ~RecordingObject() override { leaveAllocator(); }

  /// Keeps the step that `make` returns. If that throws, the commit fails under the name `call`.
  template <class Make>
  void record(std::string_view call, const Make& make) {
    if (stage_ != Stage::open)
      return reportMisuse(fmt::format("{}: the command buffer has not begun, or has ended", call));
    if (const auto mistake = caught([&] { steps_.emplace_back(make()); })) recordMistake(call, *mistake);
  }

  void begin(const MTL4::CommandAllocator* allocator);
  void end();
  /// Gives `commands` all that has been recorded.
  void replay(MTL::CommandBuffer& commands);

  bool hasEncoder = false;

 private:
  enum class Stage : uint8_t { idle, open, ended };

  void recordMistake(std::string_view call, const Error& mistake);
  void leaveAllocator();

  Stage stage_ = Stage::idle;
  Ref<MTL4::CommandAllocator> allocator_;
  std::vector<Step> steps_;
};
SMELT_HANDLE(MTL4::CommandBuffer, RecordingObject)

}  // namespace smelt::metal
