#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "runtime/schedule/late_news.hpp"
#include "runtime/schedule/past.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"

namespace smelt::runtime {

/// A counter that never goes down. Every wait happens on a host thread. Safe to use from several threads.
class Event {
 public:
  /// For the host, which may know that it is at least `reached`.
  uint64_t value(uint64_t reached = 0);
  bool hasReached(uint64_t value) const { return value <= value_; }
  void setLabel(std::string label);

  /// A committed command buffer will either signal `value` or fail.
  void promise(uint64_t value);
  /// Ends a promise. With a `failure`, waits for values up to `value` fail until the counter has reached them.
  void settle(uint64_t value, const Error* failure = nullptr);
  /// The host's signal.
  void signal(uint64_t value);
  /// A queue's, which comes after `past`.
  void signal(uint64_t value, const trace::Track& track, const Past& past);
  /// What comes before whoever sees the counter reach `value`.
  Past pastAt(uint64_t value);

  /// The host's wait. False after `seconds`. Throws Error if the signal will never come.
  bool waitFor(uint64_t value, double seconds);
  /// A queue's wait. Throws Error if the signal will never come, or if `timeout` seconds pass (0: never) in which no
  /// work that might lead to it runs.
  void await(uint64_t value, double timeout, const trace::Track& track);
  /// Calls `notify` once the counter has reached `value`, on this thread or the signalling one.
  void whenReached(uint64_t value, std::function<void()> notify);

 private:
  struct Waiter {
    uint64_t value = 0;
    std::optional<Error> failure;
  };
  struct Origin {
    trace::Track track;
    uint64_t time = 0;
  };

  struct Step {
    Past own;
    Past all;  // with those of the lower values
    LateNews news;
  };

  uint64_t look(uint64_t reached);
  bool wait(std::unique_lock<std::mutex>& lock, uint64_t value, double seconds);
  void traceWait(uint64_t value, uint64_t start, const trace::Track& track) const;
  std::string name() const;
  bool isPromised(uint64_t value) const { return promises_.lower_bound(value) != promises_.end(); }

  static inline std::atomic<uint64_t> count_ = 0;
  const uint64_t number_ = ++count_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string label_;
  std::atomic<uint64_t> value_ = 0;
  bool warned_ = false;
  std::multiset<uint64_t> promises_;
  std::set<Waiter*> waiters_;
  std::multimap<uint64_t, std::function<void()>> listeners_;
  Waiter broken_;                       // the highest value that a failed command buffer owed
  std::map<uint64_t, Origin> origins_;  // of the latest signals, while tracing
  std::map<uint64_t, Step> steps_;      // likewise, while the observer records pasts
  uint64_t shown_ = 0;                  // to the host
  std::atomic<bool> hasPasts_ = false;
};

}  // namespace smelt::runtime
