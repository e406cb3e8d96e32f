// The seam between the runtime and the back ends. Failures are thrown as Error.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "abi/binary.hpp"

namespace smelt::backend {

/// A Binary in a device's own form.
class Executable {
 public:
  explicit Executable(Binary binary) : binary_(std::move(binary)) {}
  virtual ~Executable() = default;
  const Binary& binary() const { return binary_; }

 private:
  Binary binary_;
};

/// Dropping the last copy frees the memory. The pointer is an address on the device.
using Memory = std::shared_ptr<void>;

inline uint64_t addressOf(const Memory& memory) { return reinterpret_cast<uint64_t>(memory.get()); }

/// Nanoseconds on the host's clock.
struct TimeSpan {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// One instant on both clocks, in nanoseconds.
struct ClockPair {
  uint64_t host = 0;
  uint64_t device = 0;
};

/// Launches in one wave may overlap, and one may pass earlier launches of higher waves.
using Wave = uint32_t;
/// For a launch that follows all earlier work, and that all later work follows.
constexpr Wave kAlone = 0;

/// What a stream may want to know of a batch beforehand.
struct Outline {
  size_t timestampCount = 0;
  bool isLight = false;  // it has only launches, and small ones
};

/// Who will use an allocation.
enum class Users : uint8_t {
  smelt,   // so none of its work is under way once it is dropped, and it can be used again at once
  anyone,  // another library's work may still be
};

/// Runs work in order, one batch at a time. It belongs to the thread that made it, which may call none of Device's
/// verbs between begin() and submit().
class Stream {
 public:
  virtual ~Stream() = default;

  /// Also allowed before begin(), where it is not timed. `bytes` may be reused at once.
  virtual void upload(uint64_t destination, std::span<const std::byte> bytes) = 0;

  virtual void begin(const Outline& outline) = 0;
  /// May change the header's `firstGroup`.
  virtual void launch(const Executable& executable, std::span<std::byte> arguments, Wave wave) = 0;
  /// `size` is that of each row.
  virtual void copy(uint64_t destination, uint64_t source, uint64_t size, const Rows& rows) = 0;
  virtual void fill(uint64_t destination, uint64_t size, uint8_t value) = 0;
  /// Reads the device's clock into timestamps()[index].
  virtual void timestamp(size_t index) = 0;
  /// Hands the device the rest of the batch, without waiting for it. Must follow each begin(), even after a failure.
  virtual void submit() = 0;
  virtual bool isDone() = 0;
  /// Waits for the batch and returns when it ran. Must follow each submit(), even after a failure.
  virtual TimeSpan finish() = 0;

  virtual const uint64_t* timestamps() const = 0;
  virtual Reports& reports() = 0;
  // For the argument block.
  virtual uint64_t reportsAddress() const = 0;
  virtual uint64_t statusAddress() const = 0;

  // Another thread may call these two during a batch.
  /// The ArgumentHeader::dispatch of a kernel that can be stopped, and has run since the last call.
  virtual std::optional<uint32_t> runningDispatch() = 0;
  /// Sets Status::stop.
  virtual void stop() = 0;
};

struct DeviceInfo {
  std::string id;  // as SMELT_DEVICE spells it: "cpu", "cuda:0"
  std::string name;
  uint64_t memoryBytes = 0;
  bool sharesHostMemory = false;      // its addresses are the host's
  uint32_t multiprocessors = 0;       // of a GPU; 0 for a CPU
  uint32_t vectorRegisters = 0;       // of a CPU's core; 0 for a GPU
  int driverVersion = 0;              // of a GPU
  bool multipliesWholeTiles = false;  // so that a tensor operation beats a kernel's own staging
};

/// Work that other libraries in the process have queued on a device. A stream is a handle of the device's own API.
class ForeignWork {
 public:
  virtual ~ForeignWork() = default;
  /// A stream with no work of its own, which another library can order after its work.
  virtual uintptr_t meetingStream() = 0;
  virtual bool isDone(uintptr_t stream) = 0;
  /// Waits for every stream.
  virtual void finishAll() = 0;
};

/// Bytes on the host, and the address on the device that they come from.
struct Part {
  std::span<std::byte> bytes;
  uint64_t source = 0;
};

/// Safe to use from any thread.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual Target target() const = 0;
  /// Code for such a device that `assemble` takes in place of a GPU's PTX, in no time. It is made in haste, and runs
  /// slowly. Empty if it cannot be had.
  virtual std::string quickMachineCode(const std::string& /*ptx*/) { return ""; }
  /// Does the slow part of loading, which disturbs no running work.
  virtual std::shared_ptr<Executable> assemble(Binary binary) = 0;
  /// Does the rest, after which it can be launched. May wait for running batches.
  virtual void load(Executable& /*executable*/) {}
  /// With a sibling, the batches of both run in the order in which they were submitted.
  virtual std::unique_ptr<Stream> newStream(Stream* sibling) = 0;
  virtual ClockPair sampleClocks() = 0;

  /// Zeros, aligned to kAllocationGuard and followed by that many more. Waits for no batch unless memory is short.
  virtual Memory allocate(uint64_t size, Users users) = 0;
  /// Zeroed, page-aligned host memory that `write` and `read` handle fastest.
  virtual std::shared_ptr<void> allocateHost(uint64_t size) = 0;
  /// Whether another user of the device has pinned any of these pages, and so can write them unseen.
  virtual bool hasPinned(std::span<const std::byte> /*memory*/) { return false; }
  // These return when the copy is done, and do not wait for streams.
  virtual void write(uint64_t destination, std::span<const std::byte> bytes) = 0;
  virtual void read(std::span<const Part> parts) = 0;
  void read(std::span<std::byte> bytes, uint64_t source) { read({{Part{bytes, source}}}); }

  /// Null if the device has no streams but Smelt's.
  virtual ForeignWork* foreignWork() { return nullptr; }
};

}  // namespace smelt::backend
