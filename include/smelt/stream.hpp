// Streams and events that behave as CUDA's do, on the metal-cpp API alone. Failures are thrown as std::runtime_error.
#pragma once

#include <Metal/Metal.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace smelt {

/// A kernel, with a pipeline for each thread count that it is launched with. Copies share them, on any thread.
class Kernel {
 public:
  explicit Kernel(MTL::Function* function);
  Kernel(MTL::Device* device, const std::string& source, const std::string& name);

  /// The pipeline whose maximum is `threadsPerGroup`, so that the compiler leaves room for that many.
  MTL::ComputePipelineState* pipeline(size_t threadsPerGroup) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A place in a buffer: what a device pointer is in CUDA.
struct Pointer {
  Pointer(MTL::Buffer* buffer, size_t offset = 0) : buffer(buffer), offset(offset) {}

  MTL::Buffer* buffer;
  size_t offset;  // in bytes
};

/// What a launch binds to one buffer slot: a place in a buffer, or a copy of a plain value.
class KernelArgument {
 public:
  KernelArgument(Pointer pointer) : pointer_(pointer) {}
  KernelArgument(MTL::Buffer* buffer, size_t offset = 0) : pointer_(buffer, offset) {}
  template <class T, class = std::enable_if_t<std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>>>
  KernelArgument(const T& value) : bytes_(reinterpret_cast<const char*>(&value), sizeof value) {
    static_assert(!std::is_same_v<T, double>, "Metal has no double: pass a float");
  }

 private:
  friend class Stream;
  Pointer pointer_{nullptr};
  std::string bytes_;
};

/// Stands for the work that came before its last record. Copies are the same event, on any thread.
class Event {
 public:
  Event();

  /// How often it has been recorded.
  std::uint64_t value() const;
  /// Whether that work has ended, well or not. True if it was never recorded.
  bool query() const;
  /// Blocks until then. Throws if the command buffer that held the record failed.
  void synchronize() const;

 private:
  friend class Stream;
  struct State;
  std::shared_ptr<State> state_;
};

/// Work that runs in order. Use a stream from one thread at a time.
class Stream {
 public:
  explicit Stream(MTL::Device* device);
  /// Drains, and prints any failure to standard error.
  ~Stream();
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;

  MTL::Device* device() const;

  /// Arguments take the buffer slots from 0 up. `threadgroupBytes` goes to threadgroup slot 0.
  void launch(const Kernel& kernel, MTL::Size groups, MTL::Size group, const std::vector<KernelArgument>& arguments,
              size_t threadgroupBytes = 0);
  void copy(Pointer to, Pointer from, size_t bytes);
  void fill(Pointer to, std::uint8_t value, size_t bytes);
  /// Calls `function` on another thread once the work so far has ended, well or not. Later work waits for it. It must
  /// not throw or use the stream. Also flushes.
  void call(std::function<void()> function);
  /// For dispatches of your own. Valid until the stream's next call; do not end it.
  MTL::ComputeCommandEncoder* encoder();

  /// Also flushes.
  void record(Event& event);
  /// Holds later work until the event's last record so far is reached. Does nothing if there is none.
  void wait(const Event& event);

  /// Starts the work given so far, without waiting for it.
  void flush();
  /// Waits for all work. Throws one error that lists every command buffer that failed since the last drain.
  void drain();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace smelt
