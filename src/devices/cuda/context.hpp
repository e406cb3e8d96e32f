#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "devices/cuda/driver.hpp"
#include "devices/cuda/idle_gate.hpp"
#include "devices/device.hpp"

namespace smelt::cuda {

/// Owns a driver object.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

struct LoadedKernel {
  std::shared_ptr<void> owner;  // its module or library
  CUfunction function = nullptr;
  std::string_view name;  // while its Executable lives
};

/// Host memory that kernels can write.
struct MappedMemory {
  std::shared_ptr<void> host;
  CUdeviceptr address = 0;
};

/// One GPU's primary context, and the driver objects made in it. It lives as long as the process, and is safe to use
/// from any thread.
class Context {
 public:
  explicit Context(CUdevice device);

  /// Makes the context current and then restores the thread's own, which may belong to other CUDA code.
  class Scope {
   public:
    explicit Scope(const Context& context) { driver().ctxPushCurrent(context.handle_); }
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };
  /// For threads of Smelt's own.
  void bindThread() const { driver().ctxSetCurrent(handle_); }
  uint32_t multiprocessors() const { return multiprocessors_; }
  IdleGate& gate() { return gate_; }

  /// Runs `release` in this context once the GPU is idle.
  void retire(std::function<void()> release);

  MappedMemory allocateMapped(uint64_t size);
  std::shared_ptr<void> allocatePinned(uint64_t size);
  /// See Device::quickMachineCode.
  std::string quickMachineCode(const std::string& ptx);
  /// Compiles PTX without waiting for the GPU. Null if the driver cannot, or if that fails: loading the PTX says why.
  Owned<CUlibrary> assemble(const std::string& ptx);
  LoadedKernel loadKernel(const Owned<CUlibrary>& library, const char* entry);
  LoadedKernel loadKernel(const std::string& ptx, const char* entry);
  void allowSharedBytes(const LoadedKernel& kernel, uint32_t bytes) const;
  Owned<CUstream> newStream(int priority = 0);
  /// For copies that must not wait behind a kernel, as they may in a stream that shares its hardware queue.
  Owned<CUstream> newUrgentStream() { return newStream(greatestPriority_); }
  Owned<CUevent> newEvent(unsigned flags);
  Owned<CUgraphExec> instantiate(CUgraph graph);

  /// Throws unless a launch of `function` succeeded. The context must be current.
  void checkLaunch(CUresult result, const LoadedKernel& kernel) const;
  /// Takes an address, and stores the GPU's clock there.
  const LoadedKernel& clockKernel() const { return clockKernel_; }
  /// Notes that a batch begins, and returns whether no two streams have had batches at once of late.
  bool hasGpuToItself(CUstream stream);
  backend::ClockPair sampleClocks();
  // These work however busy the GPU is.
  void write(CUdeviceptr destination, std::span<const std::byte> bytes);
  void read(std::span<const backend::Part> parts);
  /// Stores 1 in a word of device memory.
  void raiseFlag(CUdeviceptr flag);
  /// Returns a word of device memory, and clears it.
  uint32_t takeWord(CUdeviceptr word);

 private:
  backend::ClockPair sampleClocksOnce();
  void storeWord(CUdeviceptr word, uint32_t value);

  const CUdevice device_;
  CUcontext handle_ = nullptr;
  IdleGate gate_;
  LoadedKernel clockKernel_;
  int multiprocessors_ = 0;
  int greatestPriority_ = 0;
  std::atomic<uint64_t> sharedUntil_ = 0;
  std::mutex clockMutex_;
  Owned<CUstream> clockStream_;
  MappedMemory clockReading_;
  Owned<CUstream> uploads_;
  Owned<CUstream> downloads_;
  std::mutex wordMutex_;
  Owned<CUstream> wordStream_;
  MappedMemory word_;
};

}  // namespace smelt::cuda
