#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace smelt::runtime {

/// Runs jobs in order, on a thread that exists only while there are any. It must never be destroyed.
class CallbackThread {
 public:
  void post(std::function<void()> job);

 private:
  void serve();

  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  bool running_ = false;
};

}  // namespace smelt::runtime
