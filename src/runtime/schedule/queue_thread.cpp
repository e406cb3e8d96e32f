// The part of Queue that its thread runs. Before that thread waits for anything but the device, it finishes what it
// has started.
#include "runtime/schedule/caller.hpp"
#include "runtime/schedule/spin.hpp"
#include "runtime/schedule/started.hpp"
#include "runtime/settings.hpp"

namespace smelt::runtime {
namespace {

using Stage = Submission::Stage;

/// Each has its own reports in pinned memory.
constexpr size_t kMostRunning = 3;
// In nanoseconds. After so long, a nap adds little to the work's time.
constexpr uint64_t kLongestPolling = 20'000'000;
constexpr uint64_t kNap = 50'000;
constexpr uint64_t kNapBeforeHandlers = 300'000;
constexpr size_t kMostUnhandled = 64;

bool isSignal(const Command& command) { return std::holds_alternative<Signal>(command); }

bool isEvent(const Command& command) { return isSignal(command) || std::holds_alternative<Wait>(command); }

void callHandlers(const std::vector<std::function<void()>>& handlers) {
  for (const auto& handler : handlers) {
    if (const auto error = caught(handler)) {
      printMessage("error", fmt::format("a command buffer's handler threw an exception: {}", error->what()));
    }
  }
}

}  // namespace

template <class Call>
void Queue::callProgram(const Call& call) {
  const bool isObserved = checkLevel() == Check::all;
  if (isObserved) handlerStart_ = backend::hostTime();
  call();
  if (isObserved) handlerStart_ = 0;
}

void Queue::serve() {
  thread_ = std::this_thread::get_id();
  observer_->noteProgress();
  const uint64_t spin = maySpinLong(device_.info()) ? kSpinForGpusWork : kBriefSpin;
  for (uint64_t since = 0;;) {
    const bool hasRoom = started_.size() < kMostRunning && runsAhead_ && !isExiting();
    const bool isIdle = started_.empty() && unhandled_.empty();
    // Starting comes first, since it keeps the device busy.
    std::optional<Intake::Entry> entry = isIdle                        ? intake_.take(spin)
                                         : hasRoom || started_.empty() ? intake_.tryTake()
                                                                       : std::nullopt;
    if (entry) {
      start(std::move(*entry));
      since = 0;
    } else if (isIdle) {
      break;
    } else if (started_.empty()) {
      unhandled_.front().isDue() ? handleAllBut(unhandled_.size() - 1) : intake_.nap(kNapBeforeHandlers);
    }
    if (started_.empty()) continue;
    if (!started_.front().executor->isRunning()) {
      finishOldest();
      since = 0;
    } else if (since == 0) {
      since = backend::hostTime();
    } else if (backend::hostTime() - since > kLongestPolling) {
      intake_.nap(kNap);
    } else if (!spins()) {
      std::this_thread::yield();
    }
  }
  const Activity activity;
  executors_.clear();
}

void Queue::start(Intake::Entry entry) {
  Started& started = started_.emplace_back(std::move(entry));
  serveCaller(started.work.caller);
  schedule(started);
  observer_->beginSubmission(started.work.after);
  started.attempt([&] { execute(started); });
  if (started.stretch) return;
  finishEarlier();
  finishOldest();
}

Executor& Queue::idleExecutor() {
  for (const auto& executor : executors_)
    if (std::ranges::find(started_, executor.get(), &Started::executor) == started_.end()) return *executor;
  Executor* sibling = executors_.empty() ? nullptr : executors_.front().get();
  return *executors_.emplace_back(std::make_unique<Executor>(device_, *observer_, track_, sibling));
}

void Queue::schedule(Started& started) {
  const Activity activity;
  const Work& work = started.work;
  started.times.preparation.start = backend::hostTime();
  started.attempt([&] {
    if (std::ranges::all_of(work.list.commands, isEvent)) return;
    const Busy busy;
    started.executor = &idleExecutor();
    started.executor->prepare(work.list, work.timeout, [&] { finishEarlier(); });
  });
  started.times.preparation.end = backend::hostTime();

  // A handler sees a queue that is between two submissions, and a rehearsal needs the memory as it was left.
  const auto mustFinish = [&](const Started& earlier) {
    return &earlier != &started && (!earlier.work.completedHandlers.empty() || earlier.executor->mayRehearse());
  };
  if (!work.scheduledHandlers.empty() || std::ranges::any_of(started_, mustFinish)) finishEarlier();
  started.submission->setTimes(started.times);
  started.submission->advance(Stage::scheduled);
  callProgram([&] { callHandlers(work.scheduledHandlers); });
  started.submission->advance(Stage::scheduleHandled);
}

/// Carries out commands until all have been, or only signals follow a stretch that is running.
void Queue::execute(Started& started) {
  Work& work = started.work;
  const std::span<const Command> commands = work.list.commands;
  const auto areSignalsFrom = [&](size_t first) { return std::ranges::all_of(commands.subspan(first), isSignal); };
  for (size_t& next = started.next; next < commands.size();) {
    if (const auto* wait = std::get_if<Wait>(&commands[next])) {
      await(*wait, work.timeout);
      observer_->follow(wait->event->pastAt(wait->value));
      ++next;
    } else if (const auto* signal = std::get_if<Signal>(&commands[next])) {
      if (&started == &started_.back()) finishEarlier();
      // The host may exit as soon as it sees the last of the work.
      if (areSignalsFrom(next)) work.owed.reset();
      signal->event->signal(signal->value, track_, observer_->completion());
      signal->event->settle(signal->value);
      ++next;
    } else {
      const size_t event = std::ranges::find_if(commands.subspan(next), isEvent) - commands.begin();
      Started::Stretch& stretch = started.stretch.emplace();
      stretches_.store(stretches_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      isRunning_.store(true, std::memory_order_release);
      stretch.end = started.executor->startStretch(next, event, [&] { finishEarlier(); });
      isRunning_.store(false, std::memory_order_relaxed);
      if (areSignalsFrom(stretch.end)) return;
      finishEarlier();
      finishStretch(started);
    }
  }
}

void Queue::await(const Wait& wait, double timeout) {
  if (wait.event->hasReached(wait.value)) return wait.event->await(wait.value, timeout, track_);
  finishEarlier();
  // A handler may be the one to signal it.
  while (!unhandled_.empty() && !wait.event->hasReached(wait.value)) handleAllBut(unhandled_.size() - 1);
  const auto setAwaited = [&](const Wait* awaited) {
    const std::lock_guard lock(mutex_);
    awaited_ = awaited;
    ++eventWaits_;
  };
  setAwaited(&wait);
  observer_->noteProgress();
  const auto failure = caught([&] { wait.event->await(wait.value, timeout, track_); });
  setAwaited(nullptr);
  rethrow(failure);
}

void Queue::finishStretch(Started& started) {
  const std::optional<Error> failure = caught([&] { started.executor->finishStretch(); });
  if (!failure) started.next = started.stretch->end;
  started.stretch.reset();
  rethrow(failure);
}

void Queue::finishOldest() {
  Started& oldest = started_.front();
  serveCaller(oldest.work.caller);
  if (oldest.stretch) {
    if (const auto failure = caught([&] { finishStretch(oldest); })) oldest.submission->fail(*failure);
    if (oldest.next < oldest.work.list.commands.size()) oldest.attempt([&] { execute(oldest); });
  }
  complete(oldest);
  started_.pop_front();
  if (!started_.empty()) serveCaller(started_.back().work.caller);
}

void Queue::finishEarlier() {
  while (started_.size() > 1) finishOldest();
}

void Queue::complete(Started& started) {
  Submission& submission = *started.submission;
  Work& work = started.work;
  Submission::Times& times = started.times;
  if (work.completedHandlers.empty()) work.owed.reset();

  const Activity activity;
  work.owed.reset();
  if (started.executor) times.device = started.executor->end();
  const std::optional<Error> failure = submission.error();
  // Whatever stops this has already been reported as the failure.
  if (failure) {
    const auto turn = observer_->takeTurn();
    caught([&] { invalidateSamples(work.list); });
  }
  const uint64_t end = backend::hostTime();
  if (times.device.start == 0) times.device = {end, end};
  if (trace::enabled()) {
    // Slices on one row may not overlap.
    trace::add({.category = "commandBuffer",
                .name = submission.name(),
                .time = {std::max(times.preparation.start, lastTraced_), end},
                .detail = failure ? failure->what() : ""},
               track_);
    lastTraced_ = end;
  }
  submission.setTimes(times);
  const Past completion = observer_->completion();
  submission.setCompletion(completion);
  submission.advance(Stage::finished);
  freeSlot(completion);
  isRunning_.store(false, std::memory_order_relaxed);  // its stretch may have thrown
  finished_.store(finished_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  observer_->noteProgress();
  if (!failure && (work.isTimeForHandlers || !unhandled_.empty())) {
    unhandled_.emplace_back(started, completion);
    noteOldestUnhandled();
    return handleAllBut(kMostUnhandled);
  }
  handleAllBut(0);
  handle(submission, work, started.next);
}

void Queue::handle(Submission& submission, Work& work, size_t next) {
  if (!work.completedHandlers.empty()) submission.noteSeenByHost();
  const std::optional<Error> failure = submission.hasFailed() ? submission.error() : std::nullopt;
  callProgram([&] {
    callHandlers(work.completedHandlers);
    // Only now, since a handler may signal what is still owed.
    for (const Command& command : std::span(work.list.commands).subspan(next)) {
      if (const auto* signal = std::get_if<Signal>(&command)) signal->event->settle(signal->value, &*failure);
    }
    work = {};
  });
  submission.advance(Stage::finishHandled);
}

void Queue::handleAllBut(size_t count) {
  while (unhandled_.size() > count) {
    Unhandled& oldest = unhandled_.front();
    const std::thread::id served = caller();
    serveCaller(oldest.work.caller);
    handle(*oldest.submission, oldest.work, oldest.work.list.commands.size());
    serveCaller(served);
    unhandled_.pop_front();
    noteOldestUnhandled();
  }
}

void Queue::noteOldestUnhandled() {
  std::unique_lock lock(mutex_);
  oldestUnhandled_ = unhandled_.empty() ? nullptr : unhandled_.front().completion;
  lock.unlock();
  observer_->noteProgress();
}

}  // namespace smelt::runtime
