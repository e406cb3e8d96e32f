#include "devices/cuda/stream.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "abi/pieces.hpp"
#include "devices/cuda/launch_graphs.hpp"
#include "devices/host.hpp"
#include "support/caught.hpp"

namespace smelt::cuda {
namespace {

constexpr uint64_t kMaxBlocksYZ = 65535;
/// Launches up to this size are gathered into runs. Larger ones take longer than launching them does.
constexpr uint64_t kMostThreadsHeldBack = 1 << 20;
constexpr size_t kLongestRun = 128;

/// Tells another thread which dispatch a stream has reached, by an event between each step and the next.
/// An event costs nearly as much as a launch, so consecutive work that is sure to end soon makes one step.
class Progress {
 public:
  explicit Progress(Context& context) : context_(context) {}

  void restart() { count_ = 0; }

  /// Call before queuing a dispatch that may run long, or with kNoDispatch before other work.
  void beginStep(CUstream stream, uint32_t dispatch) {
    const uint64_t index = count_;
    if (index != 0) {
      if (dispatch == kNoDispatch && at(index - 1).dispatch == kNoDispatch) return;
      Step& previous = at(index - 1);
      if (!previous.end) previous.end = context_.newEvent(kEventDisableTiming);
      driver().eventRecord(previous.end.get(), stream);
    }
    if (index >= kCapacity) driver().eventSynchronize(at(index).end.get());
    at(index).dispatch = dispatch;
    count_ = index + 1;
  }

  uint32_t running() {
    const uint64_t count = count_;
    if (count == 0) return kNoDispatch;
    const Context::Scope scope(context_);
    uint64_t first = count > kCapacity ? count - kCapacity : 0;
    for (uint64_t last = count - 1; first < last;) {
      const uint64_t middle = (first + last) / 2;
      if (driver().eventQuery.unchecked(at(middle).end.get()) == kNotReady) {
        last = middle;
      } else {
        first = middle + 1;
      }
    }
    return at(first).dispatch;
  }

 private:
  static constexpr uint64_t kCapacity = 128;  // so few that a launch never blocks on a full queue

  struct Step {
    std::atomic<uint32_t> dispatch = kNoDispatch;
    Owned<CUevent> end;
  };
  Step& at(uint64_t index) { return steps_[index % kCapacity]; }

  Context& context_;
  std::array<Step, kCapacity> steps_;
  std::atomic<uint64_t> count_ = 0;
};

class Stream final : public backend::Stream {
 public:
  explicit Stream(Context& context)
      : context_(context),
        stream_(context.newStream()),
        start_(context.newEvent(0)),
        end_(context.newEvent(0)),
        status_(context.allocateZeros(sizeof(backend::Status))),
        reports_(context.allocateMapped(sizeof(backend::Reports))),
        progress_(context),
        graphs_(context, stream_.get()) {
    context.bindThread();
  }

  // The driver has staged pageable memory by the time it returns.
  void upload(uint64_t destination, std::span<const std::byte> bytes) override {
    driver().memcpyHtoDAsync(destination, bytes.data(), bytes.size(), stream_.get());
  }

  void begin(size_t timestampCount) override {
    if (timestampCount > timestampCapacity_) {
      const size_t capacity = std::bit_ceil(std::max<size_t>(timestampCount, 512));
      timestamps_ = context_.allocateMapped(capacity * sizeof(uint64_t));
      timestampCapacity_ = capacity;
    }
    graphs_.beginBatch();
    context_.gate().beginBatch();
    inBatch_ = true;
    stopped_ = false;
    driver().eventRecord(start_.get(), stream_.get());
  }

  void launch(const backend::Executable& executable, std::span<std::byte> arguments) override {
    auto& header = *reinterpret_cast<backend::ArgumentHeader*>(arguments.data());
    std::ranges::fill(header.firstGroup, 0);
    header.status = statusAddress();
    header.reports = reports_.address;
    static_assert(std::has_unique_object_representations_v<backend::ArgumentHeader>, "runs are compared byte by byte");

    const LoadedKernel& kernel = static_cast<const Executable&>(executable).kernel();
    const backend::Binary& binary = executable.binary();
    const backend::Size3 blocks{header.groups[0] / binary.mergedGroups, header.groups[1], header.groups[2]};
    const uint32_t threads = header.group[0] * header.group[1] * header.group[2];
    const bool fitsOneLaunch = blocks[1] <= kMaxBlocksYZ && blocks[2] <= kMaxBlocksYZ;
    if (!fitsOneLaunch || backend::volume(blocks) > kMostThreadsHeldBack / threads) {
      flush();
      progress_.beginStep(stream_.get(), header.dispatch);
      return launchInPieces(kernel.function, header, binary.mergedGroups);
    }
    held_.launches.push_back({kernel, blocks, threads, header.threadgroupBytes,
                              binary.mayRunLong ? header.dispatch : kNoDispatch, held_.arguments.size()});
    held_.arguments.append(reinterpret_cast<const char*>(arguments.data()), arguments.size());
    if (held_.launches.size() == kLongestRun) flush();
  }

  void copy(uint64_t destination, uint64_t source, uint64_t size) override {
    flush();
    progress_.beginStep(stream_.get(), kNoDispatch);
    driver().memcpyDtoDAsync(destination, source, size, stream_.get());
  }

  void fill(uint64_t destination, uint64_t size, uint8_t value) override {
    flush();
    progress_.beginStep(stream_.get(), kNoDispatch);
    driver().memsetD8Async(destination, value, size, stream_.get());
  }

  void timestamp(size_t index) override {
    flush();
    context_.storeClock(stream_.get(), timestamps_.address + index * sizeof(uint64_t));
  }

  backend::TimeSpan finish() override {
    if (!std::exchange(inBatch_, false)) return {};
    const std::optional<Error> failure = caught([&] { flush(); });
    const CUresult recorded = driver().eventRecord.unchecked(end_.get(), stream_.get());
    const CUresult waited = driver().streamSynchronize.unchecked(stream_.get());
    const uint64_t end = backend::hostTime();
    progress_.restart();
    context_.gate().endBatch();
    rethrow(failure);
    if (waited != kSuccess) throwFailure("cuStreamSynchronize", waited);
    if (recorded != kSuccess) throwFailure("cuEventRecord", recorded);
    float milliseconds = 0;
    driver().eventElapsedTime(&milliseconds, start_.get(), end_.get());
    return {end - static_cast<uint64_t>(milliseconds * 1e6), end};
  }

  const uint64_t* timestamps() const override { return static_cast<const uint64_t*>(timestamps_.host.get()); }
  backend::Reports& reports() override { return *static_cast<backend::Reports*>(reports_.host.get()); }
  uint64_t statusAddress() const override { return backend::addressOf(status_); }

  std::optional<uint32_t> runningDispatch() override {
    uint32_t running = graphs_.runningDispatch();
    if (running == kNoDispatch) running = progress_.running();
    return running == kNoDispatch ? std::nullopt : std::optional(running);
  }

  void stop() override {
    stopped_ = true;
    context_.raiseFlag(statusAddress() + offsetof(backend::Status, stop));
  }

 private:
  void launchInPieces(CUfunction function, backend::ArgumentHeader& header, uint32_t merged) {
    constexpr uint64_t kMostThreadsQueued = uint64_t{1} << 32;
    const backend::Size3 groups = std::to_array(header.groups);
    const unsigned threads = header.group[0] * header.group[1] * header.group[2];
    const backend::Size3 piece = backend::largestPiece(groups, threads);
    void* parameters[] = {&header};
    uint64_t queued = 0;
    for (uint64_t z = 0; z < groups[2]; z += piece[2]) {
      for (uint64_t y = 0; y < groups[1]; y += piece[1]) {
        for (uint64_t x = 0; x < groups[0]; x += piece[0]) {
          // What is queued cannot be taken back.
          if (queued >= kMostThreadsQueued) driver().streamSynchronize(stream_.get());
          if (stopped_) return;
          queued = queued % kMostThreadsQueued + backend::volume(piece) * std::max(threads, 32U);
          header.firstGroup[0] = x;
          header.firstGroup[1] = y;
          header.firstGroup[2] = z;
          const auto size = [&](size_t axis) { return std::min(groups[axis] - header.firstGroup[axis], piece[axis]); };
          const CUresult launched =
              driver().launchKernel.unchecked(function, size(0) / merged, size(1), size(2), threads, 1, 1,
                                              header.threadgroupBytes, stream_.get(), parameters, nullptr);
          context_.checkLaunch(launched, function);
        }
      }
    }
  }

  /// Queues the launches that were held back.
  void flush() {
    if (held_.launches.empty()) return;
    LaunchRun run = std::exchange(held_, {});
    if (CUgraphExec graph = graphs_.find(run)) {
      progress_.beginStep(stream_.get(), kNoDispatch);
      return driver().graphLaunch(graph, stream_.get());
    }
    for (const LaunchRun::Launch& launch : run.launches) {
      progress_.beginStep(stream_.get(), launch.watchedDispatch);
      void* parameters[] = {&run.arguments[launch.argumentOffset]};
      const CUresult launched =
          driver().launchKernel.unchecked(launch.kernel.function, launch.blocks[0], launch.blocks[1], launch.blocks[2],
                                          launch.threads, 1, 1, launch.sharedBytes, stream_.get(), parameters, nullptr);
      context_.checkLaunch(launched, launch.kernel.function);
    }
  }

  Context& context_;
  Owned<CUstream> stream_;
  Owned<CUevent> start_;
  Owned<CUevent> end_;
  backend::Memory status_;
  MappedMemory reports_;
  MappedMemory timestamps_;
  size_t timestampCapacity_ = 0;
  Progress progress_;
  LaunchGraphs graphs_;
  LaunchRun held_;
  bool inBatch_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

std::unique_ptr<backend::Stream> makeStream(Context& context) { return std::make_unique<Stream>(context); }

}  // namespace smelt::cuda
