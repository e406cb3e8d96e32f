#include "devices/cuda/context.hpp"

#include <atomic>
#include <cstring>

#include "devices/fork.hpp"
#include "devices/host.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {
namespace {

constexpr const char* kHelperPtx = R"(.version 6.0
.target sm_70
.address_size 64
.visible .entry store_clock(.param .u64 destination) {
  .reg .b64 %address, %now;
  mov.u64 %now, %globaltimer;
  ld.param.u64 %address, [destination];
  cvta.to.global.u64 %address, %address;
  st.volatile.global.u64 [%address], %now;
  ret;
}
)";

}  // namespace

Context::Context(CUdevice device) : device_(device) {
  driver().deviceGetAttribute(&multiprocessors_, kAttributeMultiprocessors, device_);
  driver().primaryCtxRetain(&handle_, device);
  const Scope scope(*this);
  int leastPriority = 0;
  driver().ctxGetStreamPriorityRange(&leastPriority, &greatestPriority_);
  wordStream_ = newUrgentStream();
  uploads_ = newUrgentStream();
  downloads_ = newUrgentStream();
  clockStream_ = newStream(std::min(greatestPriority_ + 1, leastPriority));
  word_ = allocateMapped(sizeof(uint32_t));
  clockReading_ = allocateMapped(sizeof(uint64_t));
  clockKernel_ = loadKernel(kHelperPtx, "store_clock");
  // A kernel's first launch is slow, and should not fall in anyone's measurement.
  sampleClocksOnce();
  backend::skipExitHandlersInChild();  // the driver may have added some since it started
}

Context::Scope::~Scope() {
  CUcontext popped = nullptr;
  driver().ctxPopCurrent.unchecked(&popped);
}

void Context::retire(std::function<void()> release) {
  if (backend::isForkedChild()) return;  // it may not call the driver, and owns nothing on the GPU
  gate_.defer([handle = handle_, release = std::move(release)] {
    // This fails only once the driver has shut down, and has freed everything itself.
    if (driver().ctxPushCurrent.unchecked(handle) != kSuccess) return;
    release();
    CUcontext popped = nullptr;
    driver().ctxPopCurrent.unchecked(&popped);
  });
}

MappedMemory Context::allocateMapped(uint64_t size) {
  const Scope scope(*this);
  void* host = nullptr;
  driver().memHostAlloc(&host, size, kHostAllocDeviceMap);
  MappedMemory memory;
  memory.host.reset(host, [this](void* freed) { retire([freed] { driver().memFreeHost.unchecked(freed); }); });
  std::memset(host, 0, size);
  driver().memHostGetDevicePointer(&memory.address, host, 0);
  return memory;
}

// The driver's own pages would be missing from a forked child.
std::shared_ptr<void> Context::allocatePinned(uint64_t size) {
  const Scope scope(*this);
  std::shared_ptr<void> pages = backend::mapPages(size);
  // Pages that cannot be pinned still work, more slowly.
  if (driver().memHostRegister.unchecked(pages.get(), backend::roundUp(size, backend::kPageSize), 0) != kSuccess) {
    return pages;
  }
  return {pages.get(),
          [this, pages](void*) { retire([pages] { driver().memHostUnregister.unchecked(pages.get()); }); }};
}

static bool hasLines(const std::string& ptx) { return ptx.find("\t.loc\t") != std::string::npos; }

// Only the linker hands its result over. Its code takes more registers, so tuned code is left to the driver's own
// cache.
std::string Context::quickMachineCode(const std::string& ptx) {
  const Scope scope(*this);
  int name = kJitOptimisationLevel;
  void* level = nullptr;  // the number 0
  CUlinkState state = nullptr;
  if (hasLines(ptx) || driver().linkCreate.unchecked(1, &name, &level, &state) != kSuccess) return "";
  void* code = nullptr;
  size_t size = 0;
  const bool isLinked = driver().linkAddData.unchecked(state, kJitInputPtx, ptx.c_str(), ptx.size() + 1, "kernel", 0,
                                                       nullptr, nullptr) == kSuccess &&
                        driver().linkComplete.unchecked(state, &code, &size) == kSuccess;
  std::string result = isLinked ? std::string(static_cast<const char*>(code), size) : "";
  driver().linkDestroy.unchecked(state);
  return result;
}

Owned<CUlibrary> Context::assemble(const std::string& ptx) {
  const Scope scope(*this);
  const LibraryCalls* calls = libraryCalls();
  CUlibrary library = nullptr;
  if (!calls || isOn(Switch::noAssembling) || hasLines(ptx) ||
      calls->loadData.unchecked(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0) != kSuccess)
    return nullptr;
  return {library, [this, calls](CUlibrary freed) { retire([=] { calls->unload.unchecked(freed); }); }};
}

LoadedKernel Context::loadKernel(const Owned<CUlibrary>& library, const char* entry) {
  const Scope scope(*this);
  LoadedKernel kernel{library};
  CUkernel anywhere = nullptr;
  libraryCalls()->getKernel(&anywhere, library.get(), entry);
  gate_.runWhenIdle([&] { libraryCalls()->getFunction(&kernel.function, anywhere); });
  return kernel;
}

LoadedKernel Context::loadKernel(const std::string& ptx, const char* entry) {
  const Scope scope(*this);
  LoadedKernel kernel;
  gate_.runWhenIdle([&] {
    std::string log(8192, '\0');
    int names[] = {kJitErrorLog, kJitErrorLogSize, kJitLineInfo};
    void* values[] = {log.data(), reinterpret_cast<void*>(log.size() - 1),
                      reinterpret_cast<void*>(uintptr_t{hasLines(ptx)})};
    CUmodule module = nullptr;
    try {
      driver().moduleLoadDataEx(&module, ptx.c_str(), std::size(names), names, values);
    } catch (const Error& error) {
      fail(error.kind(), "{}\n{}", error.what(), log.c_str());
    }
    kernel.owner.reset(module, [this](CUmodule freed) { retire([freed] { driver().moduleUnload.unchecked(freed); }); });
    driver().moduleGetFunction(&kernel.function, module, entry);
  });
  return kernel;
}

void Context::allowSharedBytes(const LoadedKernel& kernel, uint32_t bytes) const {
  const Scope scope(*this);
  driver().funcSetAttribute(kernel.function, kFunctionMostSharedBytes, static_cast<int>(bytes));
}

Owned<CUstream> Context::newStream(int priority) {
  const Scope scope(*this);
  CUstream stream = nullptr;
  driver().streamCreateWithPriority(&stream, kStreamNonBlocking, priority);
  return {stream, [this](CUstream freed) { retire([freed] { driver().streamDestroy.unchecked(freed); }); }};
}

Owned<CUevent> Context::newEvent(unsigned flags) {
  const Scope scope(*this);
  CUevent event = nullptr;
  driver().eventCreate(&event, flags);
  return {event, [this](CUevent freed) { retire([freed] { driver().eventDestroy.unchecked(freed); }); }};
}

Owned<CUgraphExec> Context::instantiate(CUgraph graph) {
  const Scope scope(*this);
  CUgraphExec executable = nullptr;
  driver().graphInstantiate(&executable, graph, 0);
  return {executable, [this](CUgraphExec freed) { retire([freed] { driver().graphExecDestroy.unchecked(freed); }); }};
}

void Context::checkLaunch(CUresult result, const LoadedKernel& kernel) const {
  if (result == kSuccess) return;
  int localBytes = 0;
  if (result == kOutOfMemory) driver().funcGetAttribute(&localBytes, kFunctionLocalBytes, kernel.function);
  if (localBytes == 0) throwFailure("cuLaunchKernel", result);
  int threadsInEach = 0;
  driver().deviceGetAttribute(&threadsInEach, kAttributeThreadsPerMultiprocessor, device_);
  size_t freeBytes = 0;
  size_t totalBytes = 0;
  driver().memGetInfo(&freeBytes, &totalBytes);
  const int64_t threads = int64_t{multiprocessors_} * threadsInEach;
  fail(ErrorKind::outOfMemory,
       "out of memory: each thread of kernel '{}' has {} bytes of variables, and however small the grid, the driver "
       "reserves that for all {} threads that the GPU can hold: {} MiB, where {} MiB are free. Make the kernel's "
       "arrays smaller, or move them to a buffer",
       kernel.name, localBytes, threads, threads * localBytes >> 20, freeBytes >> 20);
}

bool Context::hasGpuToItself(CUstream stream) {
  constexpr uint64_t kOfLate = 100'000'000;
  const uint64_t now = backend::hostTime();
  if (gate_.hasBatches(stream)) sharedUntil_ = now + kOfLate;
  return now > sharedUntil_;
}

// The host notices the store sooner than the end of the kernel.
backend::ClockPair Context::sampleClocksOnce() {
  const std::atomic_ref reading(*static_cast<uint64_t*>(clockReading_.host.get()));
  reading = 0;
  void* parameters[] = {&clockReading_.address};
  driver().launchKernel(clockKernel_.function, 1, 1, 1, 1, 1, 1, 0, clockStream_.get(), parameters, nullptr);
  constexpr unsigned kSpinsPerQuery = 1 << 16;
  for (unsigned spins = 1; reading == 0; ++spins) {
    if (spins % kSpinsPerQuery == 0 && driver().streamQuery.unchecked(clockStream_.get()) != kNotReady) break;
  }
  const uint64_t host = backend::hostTime();
  driver().streamSynchronize(clockStream_.get());
  return {host, reading};
}

backend::ClockPair Context::sampleClocks() {
  const std::lock_guard lock(clockMutex_);
  const Scope scope(*this);
  // The host can only be late, so the pair with the least lag is the truest.
  const auto lag = [](const backend::ClockPair& pair) { return static_cast<int64_t>(pair.host - pair.device); };
  backend::ClockPair best = sampleClocksOnce();
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (const backend::ClockPair pair = sampleClocksOnce(); lag(pair) < lag(best)) best = pair;
  }
  return best;
}

void Context::write(CUdeviceptr destination, std::span<const std::byte> bytes) {
  const Scope scope(*this);
  driver().memcpyHtoDAsync(destination, bytes.data(), bytes.size(), uploads_.get());
  driver().streamSynchronize(uploads_.get());
}

void Context::read(std::span<const backend::Part> parts) {
  const Scope scope(*this);
  for (const auto& [bytes, source] : parts)
    driver().memcpyDtoHAsync(bytes.data(), source, bytes.size(), downloads_.get());
  driver().streamSynchronize(downloads_.get());
}

// A copy engine does this. A memset would be a kernel, and would wait for a free multiprocessor.
void Context::storeWord(CUdeviceptr word, uint32_t value) {
  *static_cast<uint32_t*>(word_.host.get()) = value;
  driver().memcpyHtoDAsync(word, word_.host.get(), sizeof value, wordStream_.get());
  driver().streamSynchronize(wordStream_.get());
}

void Context::raiseFlag(CUdeviceptr flag) {
  const std::lock_guard lock(wordMutex_);
  const Scope scope(*this);
  storeWord(flag, 1);
}

uint32_t Context::takeWord(CUdeviceptr word) {
  const std::lock_guard lock(wordMutex_);
  const Scope scope(*this);
  driver().memcpyDtoHAsync(word_.host.get(), word, sizeof(uint32_t), wordStream_.get());
  driver().streamSynchronize(wordStream_.get());
  const uint32_t value = *static_cast<uint32_t*>(word_.host.get());
  if (value != 0) storeWord(word, 0);
  return value;
}

}  // namespace smelt::cuda
