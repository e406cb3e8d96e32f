#include "runtime/schedule/queue.hpp"

#include <utility>

#include "devices/fork.hpp"
#include "runtime/schedule/callback_thread.hpp"
#include "runtime/schedule/caller.hpp"
#include "runtime/schedule/spin.hpp"
#include "runtime/schedule/started.hpp"
#include "runtime/settings.hpp"
#include "support/switches.hpp"

namespace smelt::runtime {
namespace {

using Stage = Submission::Stage;
using Seconds = std::chrono::duration<double>;

trace::Track newQueueTrack(const Device& device) {
  static std::atomic<unsigned> count = 0;
  return trace::newTrack(fmt::format("{} queue {}", device.info().id, ++count));
}

}  // namespace

std::shared_ptr<Queue> Queue::start(Device& device, size_t maxUnfinished) {
  const auto queue = std::make_shared<Queue>(device, maxUnfinished);
  backend::Unforkable::forGood();
  if (!backend::isForkedChild()) std::thread([queue] { queue->serve(); }).detach();
  return {queue.get(), [queue](Queue*) {
            if (!backend::isForkedChild()) queue->intake_.close();
          }};
}

Queue::Queue(Device& device, size_t maxUnfinished)
    : device_(device),
      maxUnfinished_(maxUnfinished),
      runsAhead_(!isOn(Switch::noRunAhead)),
      track_(newQueueTrack(device)) {}

Queue::~Queue() = default;

std::shared_ptr<Submission> Queue::newSubmission() {
  endExitPause();
  auto submission = std::make_shared<Submission>();
  if (backend::isForkedChild()) return submission;
  std::unique_lock lock(mutex_);
  // A handler may go past the limit, since nothing can finish while it waits.
  const auto hasSlot = [&] { return unfinished_ < maxUnfinished_ || std::this_thread::get_id() == thread_; };
  bool warned = false;
  for (uint64_t since = backend::hostTime(); !slotFreed_.wait_for(lock, Seconds(patienceSeconds()), hasSlot);
       since = backend::hostTime()) {
    if (Busy::anySince(since) || std::exchange(warned, true)) continue;
    printMessage("warning", fmt::format("waited {} s for a new command buffer: the queue allows {} unfinished ones, "
                                        "and none of them is running",
                                        patienceSeconds(), maxUnfinished_));
  }
  ++unfinished_;
  // Had those not finished, the caller would have waited for them here.
  for (; !unseenCompletions_.empty() && unseenCompletions_.size() + unfinished_ > maxUnfinished_;
       unseenCompletions_.pop_front())
    observer().hostLearns(unseenCompletions_.front());
  return submission;
}

Progress Queue::progress() {
  Progress progress{.runnable = intake_.runnableCount(),
                    .finished = finished_,
                    .handlerStart = handlerStart_,
                    .isRunning = isRunning_};
  progress.stretches = stretches_;  // after isRunning_, so that it counts the one that runs
  const std::lock_guard lock(mutex_);
  progress.eventWaits = eventWaits_;
  progress.unhandled = oldestUnhandled_;
  progress.awaitsEvent = awaited_ && !awaited_->event->hasReached(awaited_->value);
  return progress;
}

void Queue::freeSlot(Past completion) {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(mutex_);
  --unfinished_;
  if (completion) unseenCompletions_.push_back(std::move(completion));
  slotFreed_.notify_one();
}

void Queue::enqueue(const std::shared_ptr<Submission>& submission) {
  if (!backend::isForkedChild()) intake_.enqueue(submission);
}

void Queue::commit(const std::shared_ptr<Submission>& submission, Work work) {
  for (const Command& command : work.list.commands) {
    if (const auto* signal = std::get_if<Signal>(&command)) signal->event->promise(signal->value);
  }
  work.caller = caller();
  if (backend::isForkedChild()) return refuse(submission, std::move(work));
  // Work that can be cancelled belongs to a language binding, whose daemon threads may be cut short by design.
  const bool hasEffect = !work.list.commands.empty() || !work.completedHandlers.empty();
  if (hasEffect && !work.list.cancelled) work.owed = owedWork();
  work.after = observer().hostPast();
  if (work.after && (!work.completedHandlers.empty() || work.usesProgramsMemory))
    work.isTimeForHandlers = observer().whenToCallHandlers();
  intake_.commit(submission, std::move(work));
}

// The handlers still run, since a program may wait through one, and not on this thread, which may hold its locks.
void Queue::refuse(const std::shared_ptr<Submission>& submission, Work work) {
  static auto* const standIn = new CallbackThread;
  if (const auto refusal = caught(backend::refuseForkedChild)) submission->fail(*refusal);
  submission->advance(Stage::committed);
  standIn->post([queue = shared_from_this(), submission, work = std::make_shared<Work>(std::move(work))] {
    // The parent's thread may have been in the middle of changing the queue's own state.
    Queue(queue->device_, 1).start({submission, std::move(*work)});
  });
}

void Queue::abandon(const Submission& submission) {
  if (backend::isForkedChild()) return;
  freeSlot();
  intake_.remove(submission);
}

void Queue::waitFor(Submission& submission, Stage stage) const {
  if (std::this_thread::get_id() != thread_ || backend::isForkedChild()) {
    submission.waitFor(stage, patienceSeconds(), maySpinLong(device_.info()) ? kSpinForGpu : kBriefSpin);
    if (stage >= Stage::finished) submission.noteSeenByHost();
    return;
  }
  if (stage >= Stage::finished) submission.noteSeenByHost();
  if (submission.stage() < (stage == Stage::finishHandled ? Stage::finished : Stage::scheduled)) {
    submission.fail({ErrorKind::misuse,
                     "a handler waited for a command buffer of its own queue, which cannot run "
                     "until the handler returns"});
  }
}

}  // namespace smelt::runtime
