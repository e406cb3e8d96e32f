#include "devices/cuda/device.hpp"

#include "devices/cuda/stream.hpp"
#include "devices/fork.hpp"
#include "devices/host.hpp"

namespace smelt::cuda {
namespace {

class Device final : public backend::Device, backend::ForeignWork {
 public:
  explicit Device(int ordinal) {
    driver().deviceGet(&handle_, ordinal);
    char name[256] = {};
    driver().deviceGetName(name, sizeof name - 1, handle_);
    size_t memoryBytes = 0;
    driver().deviceTotalMem(&memoryBytes, handle_);
    info_ = {.id = fmt::format("cuda:{}", ordinal), .name = name, .memoryBytes = memoryBytes};
    int multiprocessors = 0;
    driver().deviceGetAttribute(&multiprocessors, kAttributeMultiprocessors, handle_);
    info_.multiprocessors = multiprocessors;
    driver().deviceGetAttribute(&major_, kAttributeComputeMajor, handle_);
    driver().deviceGetAttribute(&minor_, kAttributeComputeMinor, handle_);
    info_.multipliesWholeTiles = major_ >= 8;
    constexpr int kFirstWithWarpgroups = 12000;
    int version = 0;
    driver().getVersion(&version);
    info_.driverVersion = version;
    hasWarpgroups_ = major_ == 9 && minor_ == 0 && version >= kFirstWithWarpgroups;
  }

  /// Empty if it is usable.
  std::string whyUnusable() const {
    if (std::pair(major_, minor_) >= std::pair(7, 5)) return "";
    return fmt::format("{} ({}) has compute capability {}.{}, and Smelt needs 7.5 or later", info_.id, info_.name,
                       major_, minor_);
  }

  const backend::DeviceInfo& info() const override { return info_; }
  backend::Target target() const override {
    return {backend::Target::Kind::cuda, fmt::format("sm_{}{}{}", major_, minor_, hasWarpgroups_ ? "a" : "")};
  }

  std::string quickMachineCode(const std::string& ptx) override { return context().quickMachineCode(ptx); }
  std::shared_ptr<backend::Executable> assemble(backend::Binary binary) override {
    return std::make_shared<Executable>(context(), std::move(binary));
  }
  void load(backend::Executable& executable) override { static_cast<Executable&>(executable).load(context()); }
  std::unique_ptr<backend::Stream> newStream(backend::Stream* sibling) override {
    return makeStream(context(), allocator(), sibling);
  }
  backend::ClockPair sampleClocks() override { return context().sampleClocks(); }

  backend::Memory allocate(uint64_t size, backend::Users users) override {
    return allocator().allocateZeros(size + backend::kAllocationGuard, users);
  }
  std::shared_ptr<void> allocateHost(uint64_t size) override { return context().allocatePinned(size); }

  bool hasPinned(std::span<const std::byte> memory) override {
    const Context::Scope scope(context());
    unsigned type = 0;
    for (uint64_t at = 0; at < memory.size(); at += backend::kPageSize) {
      const auto page = reinterpret_cast<CUdeviceptr>(&memory[at]);
      if (driver().pointerGetAttribute.unchecked(&type, kPointerMemoryType, page) == kSuccess) return true;
    }
    return false;
  }

  void write(uint64_t destination, std::span<const std::byte> bytes) override { context().write(destination, bytes); }
  void read(std::span<const backend::Part> parts) override { context().read(parts); }

  ForeignWork* foreignWork() override { return this; }

 private:
  // PyTorch, CuPy and every other user of the CUDA runtime share the primary context with Smelt, and so its streams.
  uintptr_t meetingStream() override {
    Context& shared = context();
    const std::lock_guard lock(mutex_);
    if (!meetingStream_) meetingStream_ = shared.newStream();
    return reinterpret_cast<uintptr_t>(meetingStream_.get());
  }

  bool isDone(uintptr_t stream) override {
    const Context::Scope scope(context());
    const CUresult result = driver().streamQuery.unchecked(reinterpret_cast<CUstream>(stream));
    if (result != kSuccess && result != kNotReady) throwFailure("cuStreamQuery", result);
    return result == kSuccess;
  }

  void finishAll() override {
    const Context::Scope scope(context());
    driver().ctxSynchronize();
  }

  /// Made on first use, since it takes time and GPU memory that listing devices should not.
  Context& context() {
    backend::refuseForkedChild();
    const std::lock_guard lock(mutex_);
    if (!context_) context_ = std::make_unique<Context>(handle_);
    return *context_;
  }

  Allocator& allocator() {
    Context& shared = context();
    const std::lock_guard lock(mutex_);
    if (!allocator_) allocator_ = std::make_unique<Allocator>(shared);
    return *allocator_;
  }

  CUdevice handle_ = 0;
  backend::DeviceInfo info_;
  int major_ = 0;
  int minor_ = 0;
  bool hasWarpgroups_ = false;
  std::mutex mutex_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Allocator> allocator_;
  Owned<CUstream> meetingStream_;
};

}  // namespace

Gpus findGpus() {
  const CUresult started = driver().init.unchecked(0);
  if (started != kSuccess && started != kNoDevice) throwFailure("cuInit", started);
  int count = 0;
  if (started == kSuccess) driver().deviceGetCount(&count);
  if (count == 0) fail(ErrorKind::notFound, "the NVIDIA driver sees no GPU");
  backend::Unforkable::forGood();
  backend::skipExitHandlersInChild();
  Gpus gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    auto device = std::make_unique<Device>(ordinal);
    if (const std::string reason = device->whyUnusable(); !reason.empty()) {
      gpus.unusable[device->info().id] = reason;
    } else {
      gpus.usable.push_back(std::move(device));
    }
  }
  return gpus;
}

}  // namespace smelt::cuda
