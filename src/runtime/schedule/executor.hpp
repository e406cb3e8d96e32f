// Runs one command list at a time on one lane.
//
// Events cut a list into stretches, and shared memory is reconciled around each. Commands that need the host (an
// indirect dispatch, resolving counters) cut a stretch into batches. A batch is queued on the device as a whole, is
// timed, and is watched. The last batch of a stretch is left running, so that the queue can go on to its next list.
#pragma once

#include <future>

#include "runtime/observer.hpp"
#include "runtime/schedule/lane.hpp"
#include "runtime/schedule/plan.hpp"

namespace smelt::runtime {

/// Belongs to the thread that made it. Failures are thrown as Error, and leave it fit for the next list.
class Executor {
 public:
  /// Finishes the queue's earlier lists, which its siblings are running.
  using FinishEarlier = std::function<void()>;

  Executor(Device& device, QueueObserver& observer, trace::Track track, Executor* sibling);

  /// `timeout` is for one dispatch.
  void prepare(const CommandList& list, double timeout, const FinishEarlier& finishEarlier);
  /// Starts the commands from `first` up to at most `last`, none of which waits or signals, and returns where they end.
  /// Throws nothing, and finishStretch() must follow.
  size_t startStretch(size_t first, size_t last, const FinishEarlier& finishEarlier);
  /// Whether finishStretch() would have to wait.
  bool isRunning() { return batch_ && !lane_.stream().isDone(); }
  /// Whether work that ran before finishStretch() could destroy the data by which a stray read is judged.
  bool mayRehearse() const { return batch_ && batch_->mayDoubt; }
  void finishStretch();
  /// Lets go of the list, and returns the time that covers the device's work on it.
  backend::TimeSpan end();

 private:
  struct Batch {
    size_t first = 0;
    size_t last = 0;
    bool hasStamps = false;
    bool isTraced = false;
    bool mayDoubt = false;
  };

  const CommandList& list() const { return plan_.list(); }
  bool isLight(size_t first, size_t last) const;
  void doHostPart(size_t index);
  /// Returns where it ended. That is before `last` if a read is in doubt, since later commands could hide the answer.
  size_t submitBatch(size_t first, size_t last);
  void issue(size_t index);
  void finishBatch();
  void collectTimestamps(const Batch& batch);

  // In executor_reports.cpp.
  std::optional<Error> takeReports(const Batch& batch, bool rehearses);
  /// Adds a fault for each doubted read that turns out to fail. Returns false if a failure left some unexamined.
  bool settleDoubts(Lane::Filed& filed, const Batch& batch);
  void rehearse(Lane& lane, size_t index, backend::Strays how, Watch::Terms terms,
                std::vector<backend::Report>& faults);
  /// Rehearses the running dispatch beside it, so that it need not run to its end before it can fail.
  void beginEarlyRehearsal();
  /// Returns the faults that it has found, if there was one.
  std::vector<backend::Report> endEarlyRehearsal();
  Error stopError(const Watch::Stop& stop) const;

  Device& device_;
  QueueObserver& observer_;
  trace::Track track_;
  Lane lane_;
  Plan plan_;
  double timeout_ = 0;
  backend::TimeSpan time_;
  std::vector<std::byte> arguments_;
  // Of the stretch under way.
  size_t first_ = 0;
  size_t last_ = 0;
  std::optional<BufferUses> uses_;
  std::optional<Batch> batch_;
  std::optional<Error> failure_;
  std::atomic<bool> earlyRehearsalIsOver_ = false;
  std::future<std::vector<backend::Report>> earlyRehearsal_;
};

/// Gives the error value to every sample that a failed list took or resolved.
void invalidateSamples(const CommandList& list);

}  // namespace smelt::runtime
