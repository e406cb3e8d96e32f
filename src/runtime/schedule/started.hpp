#pragma once

#include "runtime/schedule/busy.hpp"
#include "runtime/schedule/executor.hpp"
#include "runtime/schedule/exit_pause.hpp"
#include "runtime/schedule/queue.hpp"

namespace smelt::runtime {

struct Queue::Started {
  explicit Started(Intake::Entry entry) : submission(std::move(entry.submission)), work(std::move(entry.work)) {}

  /// Runs a step unless the submission has failed, and makes its failure the submission's.
  template <class Step>
  void attempt(const Step& step) const {
    if (submission->hasFailed()) return;
    if (const auto error = caught(step)) submission->fail(*error);
  }

  /// Held while the device has a stretch of its work.
  struct Stretch {
    Activity activity;
    Busy busy;
    size_t end;
  };

  std::shared_ptr<Submission> submission;
  Work work;
  Executor* executor = nullptr;  // none if it has only events
  Submission::Times times;
  size_t next = 0;  // the first command that has not been carried out
  std::optional<Stretch> stretch;
};

struct Queue::Unhandled {
  Unhandled(Started& started, Past past)
      : submission(started.submission), work(std::move(started.work)), completion(std::move(past)) {}

  bool isDue() const { return !work.isTimeForHandlers || observer().hostKnows(completion) || work.isTimeForHandlers(); }

  Activity activity;  // so that exit waits for it
  std::shared_ptr<Submission> submission;
  Work work;
  Past completion;
};

}  // namespace smelt::runtime
