#pragma once

#include "runtime/schedule/watchdog.hpp"
#include "support/caught.hpp"

namespace smelt::runtime {

/// A stream under the watchdog. Belongs to the thread that made it.
class Lane {
 public:
  /// Why a batch did not run to its end, if it did not.
  struct Ending {
    backend::TimeSpan time;
    std::optional<Error> failure;
    std::optional<Watch::Stop> stop;
  };
  /// What kernels have reported.
  struct Filed {
    backend::Status status{};
    std::vector<backend::Report> faults;
    std::vector<backend::Report> logPieces;
  };

  /// See Device::newStream.
  Lane(backend::Device& device, Lane* sibling)
      : device_(device), stream_(device.newStream(sibling ? &sibling->stream() : nullptr)), watch_(*stream_) {}

  backend::Stream& stream() const { return *stream_; }
  bool hasStopped() const { return watch_.hasStopped(); }
  bool isInDoubt() const { return std::atomic_ref(stream_->reports().doubted) != 0; }

  /// Makes a batch of what `work` queues. Throws nothing, and finish() must follow.
  void submit(const backend::Outline& outline, Watch::Terms terms, const std::function<void()>& work);
  Ending finish();
  /// Leaves the stream with no reports.
  Filed takeFiled();

 private:
  backend::Device& device_;
  std::unique_ptr<backend::Stream> stream_;
  Watch watch_;
  std::optional<Error> failure_;
};

}  // namespace smelt::runtime
