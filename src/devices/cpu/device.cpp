#include "devices/cpu/device.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>

#include "devices/cpu/delayed_stream.hpp"
#include "devices/cpu/executable.hpp"
#include "devices/host.hpp"
#include "support/switches.hpp"
#include "support/workers.hpp"

namespace smelt::cpu {
namespace {

std::byte* pointerTo(uint64_t address) { return reinterpret_cast<std::byte*>(address); }

/// Calls work(offset, size) on pieces of a range, on several threads if it is large enough to repay waking them.
template <class Work>
void inPieces(uint64_t size, const Work& work) {
  constexpr uint64_t kLeastPiece = 2 << 20;
  if (size < 2 * kLeastPiece) return work(0, size);
  const uint64_t count = std::min<uint64_t>(size / kLeastPiece, threadCount());
  const uint64_t piece = backend::roundUp((size + count - 1) / count, backend::kPageSize);
  parallelFor((size + piece - 1) / piece, [&](uint64_t index) {
    work(index * piece, std::min(piece, size - index * piece));
    return true;
  });
}

void copyBytes(std::byte* destination, const std::byte* source, uint64_t size) {
  inPieces(size, [=](uint64_t offset, uint64_t piece) { std::memcpy(destination + offset, source + offset, piece); });
}

std::string processorName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2, line.find_last_not_of(' ') - colon - 1);
    }
  }
  return "CPU";
}

uint64_t memoryBytes() {
  const uint64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  uint64_t containerLimit = 0;
  std::ifstream("/sys/fs/cgroup/memory.max") >> containerLimit;
  return containerLimit != 0 ? std::min(physical, containerLimit) : physical;
}

/// Does each piece of work when it is asked for.
class Stream final : public backend::Stream {
 public:
  void upload(uint64_t destination, std::span<const std::byte> bytes) override {
    std::memcpy(pointerTo(destination), bytes.data(), bytes.size());
  }

  void begin(const backend::Outline& outline) override {
    timestamps_.resize(outline.timestampCount);
    start_ = backend::hostTime();
  }

  void launch(const backend::Executable& executable, std::span<std::byte> arguments, backend::Wave) override {
    running_ = reinterpret_cast<backend::ArgumentHeader*>(arguments.data())->dispatch;
    run(executable, arguments);
    running_ = kNone;
  }

  void copy(uint64_t destination, uint64_t source, uint64_t size, const backend::Rows& rows) override {
    for (uint64_t row = 0; row < rows.count; ++row)
      copyBytes(pointerTo(destination + row * rows.destinationPitch), pointerTo(source + row * rows.sourcePitch), size);
  }

  void fill(uint64_t destination, uint64_t size, uint8_t value) override {
    inPieces(size,
             [=](uint64_t offset, uint64_t piece) { std::memset(pointerTo(destination + offset), value, piece); });
  }

  void timestamp(size_t index) override { timestamps_[index] = backend::hostTime(); }

  void submit() override {
    running_ = kNone;
    end_ = backend::hostTime();
  }

  bool isDone() override { return true; }
  backend::TimeSpan finish() override { return {start_, end_}; }

  const uint64_t* timestamps() const override { return timestamps_.data(); }
  backend::Reports& reports() override { return *static_cast<backend::Reports*>(reports_.get()); }
  uint64_t reportsAddress() const override { return backend::addressOf(reports_); }
  uint64_t statusAddress() const override { return reinterpret_cast<uint64_t>(&status_); }

  std::optional<uint32_t> runningDispatch() override {
    const uint32_t running = running_;
    return running == kNone ? std::nullopt : std::optional(running);
  }

  void stop() override { std::atomic_ref(status_.stop).store(1); }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  alignas(64) backend::Status status_{};
  std::shared_ptr<void> reports_ = backend::mapPages(sizeof(backend::Reports));
  std::vector<uint64_t> timestamps_;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  std::atomic<uint32_t> running_ = kNone;
};

class Device final : public backend::Device {
 public:
  const backend::DeviceInfo& info() const override { return info_; }
  backend::Target target() const override { return {backend::Target::Kind::cpu, ""}; }
  std::shared_ptr<backend::Executable> assemble(backend::Binary binary) override {
    return cpu::load(std::move(binary));
  }
  std::unique_ptr<backend::Stream> newStream(backend::Stream* sibling) override {
    return delays_ ? delayed(std::make_unique<Stream>(), sibling) : std::make_unique<Stream>();
  }

  backend::ClockPair sampleClocks() override {
    const uint64_t now = backend::hostTime();
    return {now, now};
  }

  backend::Memory allocate(uint64_t size, backend::Users) override {
    constexpr uint64_t kLeastMapped = 64 << 10;
    const uint64_t padded = backend::roundUp(size, backend::kAllocationGuard) + backend::kAllocationGuard;
    if (padded >= kLeastMapped) return backend::mapPages(padded);
    void* memory = std::aligned_alloc(backend::kAllocationGuard, padded);
    if (!memory) fail(ErrorKind::outOfMemory, "out of memory: the host refused {} bytes", size);
    return {std::memset(memory, 0, padded), std::free};
  }

  std::shared_ptr<void> allocateHost(uint64_t size) override { return backend::mapPages(size); }

  void write(uint64_t destination, std::span<const std::byte> bytes) override {
    copyBytes(pointerTo(destination), bytes.data(), bytes.size());
  }

  void read(std::span<const backend::Part> parts) override {
    for (const auto& [bytes, source] : parts) copyBytes(bytes.data(), pointerTo(source), bytes.size());
  }

 private:
  const bool delays_ = isOn(Switch::delayed);
  backend::DeviceInfo info_{.id = "cpu",
                            .name = processorName(),
                            .memoryBytes = memoryBytes(),
                            .sharesHostMemory = true,
                            .vectorRegisters = __builtin_cpu_supports("avx512f") ? 32U : 16U};
};

}  // namespace

std::unique_ptr<backend::Device> makeDevice() { return std::make_unique<Device>(); }

}  // namespace smelt::cpu
