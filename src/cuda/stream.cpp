#include "cuda/stream.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "backend/host.hpp"

namespace smelt::cuda {
namespace {

constexpr uint32_t kNoDispatch = UINT32_MAX;

/// Tells another thread which dispatch a stream has reached, by an event between each step and the next.
class Progress {
 public:
  explicit Progress(Context& context) : context_(context) {}

  void restart() { count_ = 0; }

  /// Call before queuing a dispatch, or with kNoDispatch before other work.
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
        progress_(context) {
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
    context_.gate().beginBatch();
    inBatch_ = true;
    stopped_ = false;
    driver().eventRecord(start_.get(), stream_.get());
  }

  void launch(const backend::Executable& executable, std::span<std::byte> arguments) override {
    auto& header = *reinterpret_cast<backend::ArgumentHeader*>(arguments.data());
    header.status = statusAddress();
    header.reports = reports_.address;
    progress_.beginStep(stream_.get(), header.dispatch);

    constexpr uint64_t kMaxBlocksX = INT32_MAX;
    constexpr uint64_t kMaxBlocksYZ = 65535;
    const uint32_t merged = executable.binary().mergedGroups;
    const uint64_t blocks[] = {header.groups[0] / merged, header.groups[1], header.groups[2]};
    const unsigned threads = header.group[0] * header.group[1] * header.group[2];
    void* parameters[] = {arguments.data()};
    for (uint64_t z = 0; z < blocks[2]; z += kMaxBlocksYZ) {
      for (uint64_t y = 0; y < blocks[1]; y += kMaxBlocksYZ) {
        for (uint64_t x = 0; x < blocks[0]; x += kMaxBlocksX) {
          header.firstGroup[0] = x * merged;
          header.firstGroup[1] = y;
          header.firstGroup[2] = z;
          driver().launchKernel(static_cast<const Executable&>(executable).function(),
                                std::min(blocks[0] - x, kMaxBlocksX), std::min(blocks[1] - y, kMaxBlocksYZ),
                                std::min(blocks[2] - z, kMaxBlocksYZ), threads, 1, 1, header.threadgroupBytes,
                                stream_.get(), parameters, nullptr);
        }
        if (stopped_) return;
      }
    }
  }

  void copy(uint64_t destination, uint64_t source, uint64_t size) override {
    progress_.beginStep(stream_.get(), kNoDispatch);
    driver().memcpyDtoDAsync(destination, source, size, stream_.get());
  }

  void fill(uint64_t destination, uint64_t size, uint8_t value) override {
    progress_.beginStep(stream_.get(), kNoDispatch);
    driver().memsetD8Async(destination, value, size, stream_.get());
  }

  void timestamp(size_t index) override {
    context_.storeClock(stream_.get(), timestamps_.address + index * sizeof(uint64_t));
  }

  backend::TimeSpan finish() override {
    if (!std::exchange(inBatch_, false)) return {};
    const CUresult recorded = driver().eventRecord.unchecked(end_.get(), stream_.get());
    const CUresult waited = driver().streamSynchronize.unchecked(stream_.get());
    const uint64_t end = backend::hostTime();
    progress_.restart();
    context_.gate().endBatch();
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
    const uint32_t running = progress_.running();
    return running == kNoDispatch ? std::nullopt : std::optional(running);
  }

  void stop() override {
    stopped_ = true;
    context_.raiseFlag(statusAddress() + offsetof(backend::Status, stop));
  }

 private:
  Context& context_;
  Owned<CUstream> stream_;
  Owned<CUevent> start_;
  Owned<CUevent> end_;
  backend::Memory status_;
  MappedMemory reports_;
  MappedMemory timestamps_;
  size_t timestampCapacity_ = 0;
  Progress progress_;
  bool inBatch_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

std::unique_ptr<backend::Stream> makeStream(Context& context) { return std::make_unique<Stream>(context); }

}  // namespace smelt::cuda
