#include "runtime/schedule/submission.hpp"

#include "devices/fork.hpp"
#include "runtime/observer.hpp"
#include "runtime/schedule/exit_pause.hpp"
#include "runtime/schedule/spin.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {

void Submission::advance(Stage stage) {
  const std::lock_guard lock(mutex_);
  if (stage == Stage::committed) isChildsOwn_ = backend::isForkedChild();
  stage_ = stage;
  if (stage == Stage::scheduleHandled || stage == Stage::finishHandled) changed_.notify_all();
}

void Submission::waitFor(Stage stage, double patience, uint64_t spin) {
  endExitPause();
  const auto isReached = [&] { return stage_ >= stage; };
  if (spinUntil(isReached, spin)) return;
  if (backend::isForkedChild() && stage_ >= Stage::committed && !isChildsOwn_) {  // only the parent will finish it
    if (const auto refusal = caught(backend::refuseForkedChild); refusal && stage_ < Stage::finished) fail(*refusal);
    stage_ = Stage::finishHandled;
    return;
  }
  std::unique_lock lock(mutex_);
  if (stage_ < Stage::committed && !changed_.wait_for(lock, std::chrono::duration<double>(patience), isReached) &&
      stage_ < Stage::committed) {
    lock.unlock();
    printMessage("warning", fmt::format("waited {} s for a {} that has not been committed", patience, name()));
    lock.lock();
  }
  changed_.wait(lock, isReached);
}

void Submission::setLabel(std::string label) {
  const std::lock_guard lock(mutex_);
  label_ = std::move(label);
}

std::string Submission::name() const {
  const std::lock_guard lock(mutex_);
  return label_.empty() ? "command buffer" : fmt::format("command buffer '{}'", label_);
}

void Submission::fail(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (error_) return;
  error_ = label_.empty() ? error : Error(error.kind(), fmt::format("command buffer '{}': {}", label_, error.what()));
  hasFailed_ = true;
  if (error.kind() != ErrorKind::finding) printMessage("error", error_->what());
  observer().noteFailure(*error_);
}

std::optional<Error> Submission::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

void Submission::setCompletion(Past completion) {
  const std::lock_guard lock(mutex_);
  completion_ = std::move(completion);
  if (completion_) end_.emplace();
}

void Submission::noteSeenByHost() const {
  if (stage_ < Stage::finished) return;
  const std::lock_guard lock(mutex_);
  observer().hostLearns(completion_);
}

bool Submission::lookForEnd() {
  if (stage_ < Stage::finished) return false;
  const std::lock_guard lock(mutex_);
  if (end_ && !hasFailed_ && !observer().hostKnows(completion_) && !end_->look()) return false;
  observer().hostLearns(completion_);
  return true;
}

Submission::Times Submission::times() const {
  const std::lock_guard lock(mutex_);
  return times_;
}

void Submission::setTimes(const Times& times) {
  const std::lock_guard lock(mutex_);
  times_ = times;
}

}  // namespace smelt::runtime
