#include "devices/cuda/stream.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "abi/pieces.hpp"
#include "devices/cuda/launch_graphs.hpp"
#include "devices/cuda/stopwatch.hpp"
#include "devices/host.hpp"
#include "support/caught.hpp"

namespace smelt::cuda {
namespace {

constexpr size_t kLongestRun = 128;

backend::Size3 blocksOf(backend::Size3 groups, const backend::CudaCode& code) {
  for (size_t axis = 0; axis < 3; ++axis) groups[axis] = (groups[axis] - 1) / code.mergedGroups[axis] + 1;
  return groups;
}

/// The driver's stream, which siblings share.
class Timeline {
 public:
  explicit Timeline(Context& context) : context_(context), stream_(context.newStream()) {}

  CUstream get() const { return stream_.get(); }

  /// Call before queuing work. A launch that blocked on a full queue would shut the watchdog out of the driver.
  void makeRoom(size_t operations) {
    sinceMarker_ += operations;
    if (sinceMarker_ < kBetweenMarkers) return;
    sinceMarker_ = 0;
    Owned<CUevent>& marker = markers_[nextMarker_++ % markers_.size()];
    if (marker) {
      driver().eventSynchronize(marker.get());
    } else {
      marker = context_.newEvent(kEventDisableTiming);
    }
    driver().eventRecord(marker.get(), get());
  }

  /// Places a batch on the host's clock, as late as is sure to be true. It began after `queued` and after the one
  /// before had ended, and was not done at `seenRunning`.
  backend::TimeSpan place(uint64_t queued, uint64_t duration, uint64_t seenRunning) {
    lastEnd_ = std::min(std::max(std::max(queued, lastEnd_) + duration, seenRunning), backend::hostTime());
    return {lastEnd_ - duration, lastEnd_};
  }

 private:
  static constexpr size_t kBetweenMarkers = 128;

  Context& context_;
  Owned<CUstream> stream_;
  std::array<Owned<CUevent>, 3> markers_;
  size_t nextMarker_ = 0;
  size_t sinceMarker_ = 0;
  uint64_t lastEnd_ = 0;
};

class Stream final : public backend::Stream {
 public:
  Stream(Context& context, Allocator& allocator, const Stream* sibling)
      : context_(context),
        timeline_(sibling ? sibling->timeline_ : std::make_shared<Timeline>(context)),
        stream_(timeline_->get()),
        stopwatch_(context, stream_),
        status_(allocator.allocateZeros(sizeof(backend::Status), backend::Users::smelt)),
        reports_(context.allocateMapped(sizeof(backend::Reports))),
        graphs_(context, stream_) {
    context.bindThread();
  }

  // The driver has staged pageable memory by the time it returns.
  void upload(uint64_t destination, std::span<const std::byte> bytes) override {
    driver().memcpyHtoDAsync(destination, bytes.data(), bytes.size(), stream_);
  }

  void begin(const backend::Outline& outline) override {
    if (outline.timestampCount > timestampCapacity_) {
      const size_t capacity = std::bit_ceil(std::max<size_t>(outline.timestampCount, 512));
      timestamps_ = context_.allocateMapped(capacity * sizeof(uint64_t));
      timestampCapacity_ = capacity;
    }
    graphs_.beginBatch();
    context_.gate().limitBacklog(stream_);
    context_.gate().beginBatch(stream_);
    inBatch_ = true;
    queuedAt_ = 0;
    stopped_ = false;
    stopwatch_.reset(outline.isLight);
    if (stopwatch_.usesKernels()) holdClock(stopwatch_.startAddress());
  }

  void launch(const backend::Executable& executable, std::span<std::byte> arguments, backend::Wave wave) override {
    auto& header = *reinterpret_cast<backend::ArgumentHeader*>(arguments.data());
    static_assert(std::has_unique_object_representations_v<backend::ArgumentHeader>, "runs are compared byte by byte");
    const LoadedKernel& kernel = static_cast<const Executable&>(executable).kernel();
    const backend::CudaCode& code = executable.binary().cuda;
    const backend::Size3 groups = std::to_array(header.groups);
    const uint32_t threads = header.group[0] * header.group[1] * header.group[2];
    if (backend::largestPiece(groups, threads) != groups) return launchInPieces(kernel, header, code);
    hold({kernel, blocksOf(groups, code), threads, code.sharedBytes(header.threadgroupBytes), wave, code.startsEarly,
          code.needsEvenSpread},
         arguments);
  }

  void copy(uint64_t destination, uint64_t source, uint64_t size, const backend::Rows& rows) override {
    flush();
    prepareToQueue();
    if (rows.count > 1 && std::max(rows.sourcePitch, rows.destinationPitch) <= INT32_MAX) {
      const RowCopy all{{.address = source, .pitch = rows.sourcePitch},
                        {.address = destination, .pitch = rows.destinationPitch},
                        size,
                        rows.count};
      return driver().memcpyRowsAsync(&all, stream_);
    }
    for (uint64_t row = 0; row < rows.count; ++row)
      driver().memcpyDtoDAsync(destination + row * rows.destinationPitch, source + row * rows.sourcePitch, size,
                               stream_);
  }

  void fill(uint64_t destination, uint64_t size, uint8_t value) override {
    flush();
    prepareToQueue();
    driver().memsetD8Async(destination, value, size, stream_);
  }

  void timestamp(size_t index) override { holdClock(timestamps_.address + index * sizeof(uint64_t)); }

  void submit() override {
    if (!inBatch_) return;
    const std::optional<Error> failure = caught([&] {
      if (stopwatch_.usesKernels()) holdClock(stopwatch_.endAddress());
      flush();
      if (queuedAt_ == 0) prepareToQueue();
    });
    stopwatch_.stop();
    context_.gate().noteSubmitted();
    rethrow(failure);
  }

  bool isDone() override { return stopwatch_.isDone(); }

  backend::TimeSpan finish() override {
    if (!std::exchange(inBatch_, false)) return {};
    stopwatch_.wait();
    context_.gate().endBatch(stream_);
    stopwatch_.checkDevice();
    return queuedAt_ == 0 ? backend::TimeSpan()
                          : timeline_->place(queuedAt_, stopwatch_.duration(), stopwatch_.seenRunningAt());
  }

  const uint64_t* timestamps() const override { return static_cast<const uint64_t*>(timestamps_.host.get()); }
  backend::Reports& reports() override { return *static_cast<backend::Reports*>(reports_.host.get()); }
  uint64_t reportsAddress() const override { return reports_.address; }
  uint64_t statusAddress() const override { return backend::addressOf(status_); }

  std::optional<uint32_t> runningDispatch() override {
    uint32_t number = context_.takeWord(statusAddress() + offsetof(backend::Status, running));
    if (number == 0) number = inPieces_;
    return number == 0 ? std::nullopt : std::optional(number - 1);
  }

  void stop() override {
    stopped_ = true;
    context_.raiseFlag(statusAddress() + offsetof(backend::Status, stop));
  }

 private:
  /// The batch's time starts with its first work, and not while the host still prepares that.
  void prepareToQueue(size_t operations = 1) {
    timeline_->makeRoom(operations);
    if (queuedAt_ != 0) return;
    const uint64_t now = backend::hostTime();
    stopwatch_.start();
    queuedAt_ = now;
  }

  void hold(LaunchRun::Launch launch, std::span<const std::byte> arguments) {
    if (held_.launches.size() == kLongestRun) flush();
    launch.argumentOffset = held_.arguments.size();
    launch.argumentBytes = arguments.size();
    auto place = held_.launches.end();
    while (launch.wave != backend::kAlone && place != held_.launches.begin() && place[-1].wave > launch.wave) --place;
    held_.launches.insert(place, std::move(launch));
    held_.arguments.append(reinterpret_cast<const char*>(arguments.data()), arguments.size());
  }

  void holdClock(CUdeviceptr destination) {
    hold({context_.clockKernel(), {1, 1, 1}, 1}, std::as_bytes(std::span(&destination, 1)));
  }

  void launchInPieces(const LoadedKernel& kernel, backend::ArgumentHeader& header, const backend::CudaCode& code) {
    flush();
    const std::optional<Error> failure = caught([&] { queuePieces(kernel, header, code); });
    inPieces_ = 0;
    rethrow(failure);
  }

  void queuePieces(const LoadedKernel& kernel, backend::ArgumentHeader& header, const backend::CudaCode& code) {
    constexpr uint64_t kMostThreadsQueued = uint64_t{1} << 32;
    const backend::Size3 groups = std::to_array(header.groups);
    const unsigned threads = header.group[0] * header.group[1] * header.group[2];
    const backend::Size3 piece = backend::largestPiece(groups, threads);
    uint64_t queued = 0;
    for (uint64_t z = 0; z < groups[2]; z += piece[2]) {
      for (uint64_t y = 0; y < groups[1]; y += piece[1]) {
        for (uint64_t x = 0; x < groups[0]; x += piece[0]) {
          // What is queued cannot be taken back.
          if (queued >= kMostThreadsQueued) {
            driver().streamSynchronize(stream_);
            inPieces_ = header.dispatch + 1;
          }
          if (stopped_) return;
          queued = queued % kMostThreadsQueued + backend::volume(piece) * std::max(threads, 32U);
          header.firstGroup[0] = x;
          header.firstGroup[1] = y;
          header.firstGroup[2] = z;
          const auto size = [&](size_t axis) { return std::min(groups[axis] - header.firstGroup[axis], piece[axis]); };
          queue(kernel,
                {blocksOf({size(0), size(1), size(2)}, code),
                 {threads, 1, 1},
                 code.sharedBytes(header.threadgroupBytes),
                 stream_},
                &header);
        }
      }
    }
  }

  /// Queues the launches that were held back.
  void flush() {
    if (held_.launches.empty()) return;
    const std::optional<Error> failure = caught([&] { queueRun(held_); });
    held_.launches.clear();
    held_.arguments.clear();
    rethrow(failure);
  }

  void queueRun(LaunchRun& run) {
    run.arrangeOverlaps(context_.multiprocessors());
    if (CUgraphExec graph = graphs_.find(run)) {
      prepareToQueue(run.launches.size() / 2);
      return driver().graphLaunch(graph, stream_);
    }
    for (const LaunchRun::Launch& launch : run.launches)
      queue(launch.kernel,
            {launch.blocks,
             {launch.threads, 1, 1},
             launch.sharedBytes,
             stream_,
             &kEarlyLaunch,
             launch.startsEarly ? 1U : 0U},
            &run.arguments[launch.argumentOffset]);
  }

  void queue(const LoadedKernel& kernel, const LaunchConfiguration& configuration, void* arguments) {
    prepareToQueue();
    context_.checkLaunch(driver().launchKernelWith.unchecked(&configuration, kernel.function, &arguments, nullptr),
                         kernel);
  }

  Context& context_;
  std::shared_ptr<Timeline> timeline_;
  CUstream stream_;
  Stopwatch stopwatch_;
  backend::Memory status_;
  MappedMemory reports_;
  MappedMemory timestamps_;
  size_t timestampCapacity_ = 0;
  LaunchGraphs graphs_;
  LaunchRun held_;
  bool inBatch_ = false;
  uint64_t queuedAt_ = 0;
  std::atomic<uint32_t> inPieces_ = 0;  // as Status::running, for threads too short to store that
  std::atomic<bool> stopped_ = false;
};

}  // namespace

std::unique_ptr<backend::Stream> makeStream(Context& context, Allocator& allocator, backend::Stream* sibling) {
  return std::make_unique<Stream>(context, allocator, static_cast<Stream*>(sibling));
}

}  // namespace smelt::cuda
