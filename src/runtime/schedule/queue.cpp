#include "runtime/schedule/queue.hpp"

#include <utility>

#include "devices/fork.hpp"
#include "runtime/schedule/busy.hpp"
#include "runtime/schedule/callback_thread.hpp"
#include "runtime/schedule/caller.hpp"
#include "runtime/schedule/executor.hpp"
#include "runtime/schedule/exit_pause.hpp"
#include "runtime/schedule/spin.hpp"
#include "runtime/settings.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {
namespace {

using Stage = Submission::Stage;
using Seconds = std::chrono::duration<double>;

bool isSignal(const Command& command) { return std::holds_alternative<Signal>(command); }

bool isEvent(const Command& command) { return isSignal(command) || std::holds_alternative<Wait>(command); }

void callHandlers(const std::vector<std::function<void()>>& handlers) {
  for (const auto& handler : handlers) {
    if (const auto error = caught(handler)) {
      printMessage("error", fmt::format("a command buffer's handler threw an exception: {}", error->what()));
    }
  }
}

trace::Track newQueueTrack(const Device& device) {
  static std::atomic<unsigned> count = 0;
  return trace::newTrack(fmt::format("{} queue {}", device.info().id, ++count));
}

}  // namespace

std::shared_ptr<Queue> Queue::start(Device& device, size_t maxUnfinished) {
  const auto queue = std::make_shared<Queue>(device, maxUnfinished);
  backend::Unforkable::forGood();
  if (!backend::isForkedChild()) std::thread([queue] { queue->serve(); }).detach();
  return {queue.get(), [queue](Queue*) { queue->close(); }};
}

Queue::Queue(Device& device, size_t maxUnfinished)
    : device_(device), maxUnfinished_(maxUnfinished), track_(newQueueTrack(device)) {}

Queue::~Queue() = default;

void Queue::noteChange() {
  ++changes_;
  changed_.notify_one();
}

void Queue::close() {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  noteChange();
}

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
  return submission;
}

void Queue::freeSlot() {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(mutex_);
  --unfinished_;
  slotFreed_.notify_one();
}

void Queue::enqueue(const std::shared_ptr<Submission>& submission) {
  if (backend::isForkedChild()) return;
  const std::lock_guard lock(mutex_);
  if (submission->stage() != Stage::created) return;
  entries_.push_back({submission});
  submission->advance(Stage::enqueued);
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
  if (checkLevel() == Check::all) work.after = check::hostClock();
  const std::lock_guard lock(mutex_);
  if (submission->stage() == Stage::created) {
    entries_.push_back({submission, std::move(work)});
  } else {
    std::ranges::find(entries_, submission, &Entry::submission)->work = std::move(work);
  }
  submission->advance(Stage::committed);
  noteChange();
}

// The handlers still run, since a program may wait through one, and not on this thread, which may hold its locks.
void Queue::refuse(const std::shared_ptr<Submission>& submission, Work work) {
  static auto* const standIn = new CallbackThread;
  if (const auto refusal = caught(backend::refuseForkedChild)) submission->fail(*refusal);
  submission->advance(Stage::committed);
  standIn->post([queue = shared_from_this(), submission, work = std::move(work)]() mutable {
    queue->process(*submission, work);
  });
}

void Queue::abandon(const Submission& submission) {
  if (backend::isForkedChild()) return;
  freeSlot();
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.submission.get() == &submission; });
  noteChange();
}

void Queue::waitFor(Submission& submission, Stage stage) const {
  if (std::this_thread::get_id() != thread_ || backend::isForkedChild()) {
    submission.waitFor(stage, patienceSeconds());
    if (stage >= Stage::finished) submission.noteSeenByHost();
    return;
  }
  if (submission.stage() < (stage == Stage::finishHandled ? Stage::finished : Stage::scheduled)) {
    submission.fail({ErrorKind::misuse,
                     "a handler waited for a command buffer of its own queue, which cannot run "
                     "until the handler returns"});
  }
}

void Queue::serve() {
  thread_ = std::this_thread::get_id();
  while (std::optional<Entry> entry = takeNext()) process(*entry->submission, entry->work);
  const Activity activity;
  executor_.reset();
}

std::optional<Queue::Entry> Queue::takeNext() {
  std::unique_lock lock(mutex_);
  const auto isReady = [&] {
    return entries_.empty() ? closed_ : entries_.front().submission->stage() == Stage::committed;
  };
  if (!isReady()) {
    const uint64_t seen = changes_;
    lock.unlock();
    // The thread that made the change still holds the lock, and blocking on it would put this one to sleep.
    if (!spinUntil([&] { return changes_ != seen && lock.try_lock(); })) lock.lock();
  }
  const auto isHeldUp = [&] {
    return !isReady() && std::ranges::any_of(entries_, [](const Entry& entry) {
      return entry.submission->stage() == Stage::committed;
    });
  };
  changed_.wait(lock, [&] { return isReady() || isHeldUp(); });
  if (!isReady() && !changed_.wait_for(lock, Seconds(patienceSeconds()), isReady) && isHeldUp()) {
    printMessage("warning", fmt::format("a queue has been held up for {} s by a {} that is enqueued but not committed",
                                        patienceSeconds(), entries_.front().submission->name()));
  }
  changed_.wait(lock, isReady);
  if (entries_.empty()) return std::nullopt;
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  return entry;
}

void Queue::process(Submission& submission, Work& work) {
  const std::vector<Command>& commands = work.list.commands;
  const auto attempt = [&](const auto& step) {
    if (submission.hasFailed()) return;
    if (const auto error = caught(step)) submission.fail(*error);
  };

  serveCaller(work.caller);
  Submission::Times times;
  {
    const Activity activity;
    times.preparation.start = backend::hostTime();
    attempt([&] {
      if (std::ranges::all_of(commands, isEvent)) return;
      const Busy busy;
      if (!executor_) executor_ = std::make_unique<Executor>(device_, checking_, track_);
      executor_->prepare(work.list);
    });
    times.preparation.end = backend::hostTime();
    submission.setTimes(times);
    submission.advance(Stage::scheduled);
    callHandlers(work.scheduledHandlers);
    submission.advance(Stage::scheduleHandled);
  }

  checking_.order().waitFor(work.after);
  size_t next = 0;
  attempt([&] { execute(work, next, times.device); });
  if (work.completedHandlers.empty()) work.owed.reset();

  const Activity activity;
  work.owed.reset();
  const std::optional<Error> failure = submission.error();
  // Whatever stops this has already been reported as the failure.
  if (failure) caught([&] { invalidateSamples(work.list); });
  const uint64_t end = backend::hostTime();
  if (times.device.start == 0) times.device = {end, end};
  if (trace::enabled()) {
    trace::add({.category = "commandBuffer",
                .name = submission.name(),
                .time = {times.preparation.start, end},
                .detail = failure ? failure->what() : ""},
               track_);
  }
  submission.setTimes(times);
  if (checkLevel() == Check::all) submission.setCompletion(checking_.order().completion());
  submission.advance(Stage::finished);
  freeSlot();
  if (!work.completedHandlers.empty()) submission.noteSeenByHost();
  callHandlers(work.completedHandlers);
  // Only now, since a handler may signal what is still owed.
  for (const Command& command : std::span(commands).subspan(next)) {
    if (const auto* signal = std::get_if<Signal>(&command)) signal->event->settle(signal->value, &*failure);
  }
  work = {};
  submission.advance(Stage::finishHandled);
}

/// Leaves `next` at the first command that was not carried out.
void Queue::execute(Work& work, size_t& next, backend::TimeSpan& time) {
  const std::vector<Command>& commands = work.list.commands;
  while (next < commands.size()) {
    size_t end = next + 1;
    if (const auto* wait = std::get_if<Wait>(&commands[next])) {
      wait->event->await(wait->value, work.timeout, track_);
      checking_.order().waitFor(wait->event->clockAt(wait->value));
    } else if (const auto* signal = std::get_if<Signal>(&commands[next])) {
      // The host may exit as soon as it sees the last of the work.
      if (std::ranges::all_of(std::span(commands).subspan(next), isSignal)) work.owed.reset();
      signal->event->signal(signal->value, track_, &checking_.order());
      signal->event->settle(signal->value);
    } else {
      while (end < commands.size() && !isEvent(commands[end])) ++end;
      const Activity activity;
      const Busy busy;
      executor_->runStretch(next, end, work.timeout, time);
    }
    next = end;
  }
}

}  // namespace smelt::runtime
