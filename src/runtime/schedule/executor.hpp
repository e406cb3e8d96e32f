// Runs recorded commands on one stream.
//
// Events cut a command list into stretches, and shared memory is reconciled around each. Commands that need the host
// (an indirect dispatch, resolving counters) cut a stretch into batches. A batch is queued on the device as a whole,
// is timed, and is watched. All compiling that can be done ahead is, so that none falls between two timestamps.
#pragma once

#include "runtime/checking.hpp"
#include "runtime/memory/buffer_uses.hpp"
#include "runtime/schedule/watchdog.hpp"

namespace smelt::runtime {

/// Belongs to the thread that made it. Failures are thrown as Error, and leave it fit for the next list.
class Executor {
 public:
  Executor(Device& device, Checking& checking, trace::Track track);

  void prepare(const CommandList& list);
  /// Runs the commands from `first` up to `last` of the prepared list, none of which waits or signals, and widens
  /// `time` to cover the device's work. `timeout` is for one dispatch.
  void runStretch(size_t first, size_t last, double timeout, backend::TimeSpan& time);

 private:
  /// Device memory that is reused from one command list to the next.
  struct Scratch {
    backend::Memory memory;
    uint64_t size = 0;
  };
  /// A dispatch's part of the plan.
  struct Step {
    PreparedLaunch launch;  // no executable: there is nothing to run, or not yet
    backend::Size3 threads{};
    uint64_t bytesOffset = 0;  // of its first argument in `bytes_`
  };

  uint64_t upload(Scratch& scratch, std::span<const std::byte> bytes);
  void uploadBytes();
  void uploadLiveBuffers(const BufferUses& uses, size_t first, size_t last);
  backend::Launch launchOf(size_t index) const;
  void prepareDispatch(size_t index);
  void prepareInParallel(std::span<const size_t> dispatches);
  void doHostPart(size_t index);

  void runBatch(size_t first, size_t last, double timeout, backend::TimeSpan& time);
  void issue(size_t index);
  void collectTimestamps(size_t first, size_t last, bool traced);
  std::optional<Error> takeReports(size_t first, size_t last);
  Error stopError(const Watch::Stop& stop, double timeout) const;

  Device& device_;
  Checking& checking_;
  trace::Track track_;
  std::unique_ptr<backend::Stream> stream_;
  Watch watch_;
  Scratch bytes_;
  Scratch liveBuffers_;
  uint32_t liveBufferCount_ = 0;
  const CommandList* list_ = nullptr;
  std::vector<Step> steps_;  // by command
};

/// Gives the error value to every sample that a failed list took or resolved.
void invalidateSamples(const CommandList& list);

}  // namespace smelt::runtime
