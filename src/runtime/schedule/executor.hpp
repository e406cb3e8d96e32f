// Runs recorded commands on one stream.
//
// Events cut a command list into stretches, and shared memory is reconciled around each. Commands that need the host
// (an indirect dispatch, resolving counters) cut a stretch into batches. A batch is queued on the device as a whole,
// is timed, and is watched. All compiling that can be done ahead is, so that none falls between two timestamps.
#pragma once

#include "runtime/checking.hpp"
#include "runtime/memory/buffer_uses.hpp"
#include "runtime/schedule/watchdog.hpp"
#include "support/caught.hpp"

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
  /// Why work did not run to its end, if it did not.
  struct Ending {
    std::optional<Error> failure;
    std::optional<Watch::Stop> stop;
  };
  /// What kernels have reported.
  struct Filed {
    backend::Status status{};
    std::vector<backend::Report> faults;
    std::vector<backend::Report> logPieces;
  };

  uint64_t upload(Scratch& scratch, std::span<const std::byte> bytes);
  void uploadBytes();
  void uploadLiveBuffers(const BufferUses& uses, size_t first, size_t last);
  backend::Launch launchOf(size_t index) const;
  void prepareDispatch(size_t index);
  void prepareInParallel(std::span<const size_t> dispatches);
  void doHostPart(size_t index);

  /// Returns where it ended. That is before `last` if a read is in doubt, since later commands could hide the answer.
  size_t runBatch(size_t first, size_t last, double timeout, backend::TimeSpan& time);
  /// Has the stream do what `work` queues, under the watchdog, and waits for it.
  Ending runWatched(size_t timestampCount, double timeout, backend::TimeSpan& time, const std::function<void()>& work);
  void completeHeader(PreparedLaunch& launch, size_t index) const;
  void issue(size_t index);
  void collectTimestamps(size_t first, size_t last, bool traced);

  /// With no timeout, there are no rehearsals.
  std::optional<Error> takeReports(size_t first, size_t last, std::optional<double> rehearsalTimeout);
  Filed takeFiled();
  /// Adds a fault for each doubted read that turns out to fail. Returns false if a failure left some unexamined.
  bool settleDoubts(Filed& filed, size_t first, size_t last, double timeout);
  void rehearse(size_t index, backend::Strays how, double timeout, std::vector<backend::Report>& faults);
  /// Rehearses the running dispatch beside it, so that it need not run to its end before it can fail.
  void beginEarlyRehearsal();
  /// Returns the faults that it has found, if there was one.
  std::vector<backend::Report> endEarlyRehearsal();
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
  const std::atomic<bool>* cancelled_ = nullptr;
  std::vector<Step> steps_;  // by command
  std::atomic<bool> earlyRehearsalIsOver_ = false;
  std::future<std::vector<backend::Report>> earlyRehearsal_;
};

/// Gives the error value to every sample that a failed list took or resolved.
void invalidateSamples(const CommandList& list);

}  // namespace smelt::runtime
