#include "runtime/schedule/intake.hpp"

#include "runtime/schedule/spin.hpp"
#include "runtime/settings.hpp"

namespace smelt::runtime {

using Stage = Submission::Stage;

void Intake::noteChange() {
  ++changes_;
  changed_.notify_one();
}

void Intake::enqueue(const std::shared_ptr<Submission>& submission) {
  const std::lock_guard lock(mutex_);
  if (submission->stage() != Stage::created) return;
  entries_.push_back({submission});
  submission->advance(Stage::enqueued);
}

void Intake::commit(const std::shared_ptr<Submission>& submission, Work work) {
  const std::lock_guard lock(mutex_);
  if (submission->stage() == Stage::created) {
    entries_.push_back({submission, std::move(work)});
  } else {
    std::ranges::find(entries_, submission, &Entry::submission)->work = std::move(work);
  }
  submission->advance(Stage::committed);
  noteChange();
}

void Intake::remove(const Submission& submission) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.submission.get() == &submission; });
  noteChange();
}

void Intake::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  noteChange();
}

uint64_t Intake::runnableCount() {
  const std::lock_guard lock(mutex_);
  const auto isHeldBack = [](const Entry& entry) { return entry.submission->stage() != Stage::committed; };
  return taken_ + (std::ranges::find_if(entries_, isHeldBack) - entries_.begin());
}

bool Intake::isReady() const { return !entries_.empty() && entries_.front().submission->stage() == Stage::committed; }

Intake::Entry Intake::pop() {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  ++taken_;
  return entry;
}

std::optional<Intake::Entry> Intake::take(uint64_t spin) {
  std::unique_lock lock(mutex_);
  const auto isOver = [&] { return isReady() || (entries_.empty() && closed_); };
  if (!isOver()) {
    const uint64_t seen = changes_;
    lock.unlock();
    // The thread that made the change still holds the lock, and blocking on it would put this one to sleep.
    if (!spinUntil([&] { return changes_ != seen && lock.try_lock(); }, spin)) lock.lock();
  }
  const auto isHeldUp = [&] {
    return !isOver() && std::ranges::any_of(
                            entries_, [](const Entry& entry) { return entry.submission->stage() == Stage::committed; });
  };
  changed_.wait(lock, [&] { return isOver() || isHeldUp(); });
  if (!isOver() && !changed_.wait_for(lock, std::chrono::duration<double>(patienceSeconds()), isOver) && isHeldUp()) {
    printMessage("warning", fmt::format("a queue has been held up for {} s by a {} that is enqueued but not committed",
                                        patienceSeconds(), entries_.front().submission->name()));
  }
  changed_.wait(lock, isOver);
  return isReady() ? std::optional(pop()) : std::nullopt;
}

std::optional<Intake::Entry> Intake::tryTake() {
  if (changes_ == seenIdle_) return std::nullopt;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (isReady()) return pop();
  seenIdle_ = changes_;
  return std::nullopt;
}

void Intake::nap(uint64_t nanoseconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::nanoseconds(nanoseconds));
}

}  // namespace smelt::runtime
