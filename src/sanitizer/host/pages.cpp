#include "sanitizer/host/pages.hpp"

#include <atomic>
#include <deque>

#include "devices/fork.hpp"
#include "devices/host.hpp"
#include "sanitizer/host/borrowed.hpp"
#include "sanitizer/host/stack.hpp"
#include "sanitizer/host/watch.hpp"

namespace smelt::check {
namespace {

// Of the freed allocations that are kept. They take addresses, and no memory.
constexpr size_t kMostFreed = 1 << 14;
constexpr uint64_t kMostFreedBytes = uint64_t{64} << 30;
/// Linux limits the number of a process's mappings.
constexpr size_t kMostLent = 1 << 12;

std::atomic<size_t> lentCount = 0;

struct Allocation {
  uint64_t size = 0;
  uint64_t mapped = 0;
  bool isLent = false;
  std::optional<HostStack> freed;
};

// Never destroyed: queues may be running when the process exits.
struct Ledger {
  std::mutex mutex;
  std::map<uint64_t, Allocation> byStart;
  std::deque<uint64_t> freed;
  uint64_t freedBytes = 0;

  auto find(uint64_t address) {
    auto found = byStart.upper_bound(address);
    if (found == byStart.begin()) return byStart.end();
    --found;
    return address - found->first < found->second.mapped ? found : byStart.end();
  }
};
Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

/// Null if the host refuses.
void* map(uint64_t size, bool isLent) {
  const uint64_t mapped = backend::roundUp(size + backend::kAllocationGuard, backend::kPageSize);
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const std::lock_guard lock(ledger().mutex);
  ledger().byStart[reinterpret_cast<uint64_t>(memory)] = {size, mapped, isLent};
  return memory;
}

void retire(void* memory, uint64_t size) {
  if (backend::isForkedChild()) return;
  noteMemoryFreed(ByteRange{0, size}.movedBy(reinterpret_cast<uint64_t>(memory)));
  HostStack stack = HostStack::here();
  Ledger& all = ledger();
  const std::lock_guard lock(all.mutex);
  Allocation& own = all.byStart.at(reinterpret_cast<uint64_t>(memory));
  own.freed = std::move(stack);
  if (mmap(memory, own.mapped, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
    mprotect(memory, own.mapped, PROT_NONE);
  all.freed.push_back(reinterpret_cast<uint64_t>(memory));
  all.freedBytes += own.mapped;
  for (; all.freed.size() > kMostFreed || all.freedBytes > kMostFreedBytes; all.freed.pop_front()) {
    const auto oldest = all.byStart.extract(all.freed.front());
    munmap(reinterpret_cast<void*>(oldest.key()), oldest.mapped().mapped);
    all.freedBytes -= oldest.mapped().mapped;
  }
}

}  // namespace

std::shared_ptr<void> allocatePages(uint64_t size) {
  void* memory = map(size, /*isLent=*/false);
  if (!memory) fail(ErrorKind::outOfMemory, "out of memory: the host refused {} bytes", size);
  return {memory, [size](void* own) { retire(own, size); }};
}

void* lendPages(uint64_t size) {
  if (lentCount >= kMostLent || backend::isForkedChild()) return nullptr;
  prepareWatch();
  void* memory = map(size, /*isLent=*/true);
  if (memory) ++lentCount;
  return memory;
}

bool takeBackPages(void* memory, uint64_t size) {
  if (lentCount == 0) return false;
  if (backend::isForkedChild()) return true;  // the ledger may be locked for good, so whatever it is, it leaks
  if (!hasOwnPages(reinterpret_cast<uint64_t>(memory))) return false;
  retire(memory, size);
  --lentCount;
  return true;
}

bool hasOwnPages(uint64_t address) {
  const std::lock_guard lock(ledger().mutex);
  return ledger().find(address) != ledger().byStart.end();
}

bool excuseFreedAccess(const Fault& fault) {
  std::unique_lock lock(ledger().mutex);
  const auto found = ledger().find(fault.address);
  if (found == ledger().byStart.end() || !found->second.freed) return false;
  const auto [start, allocation] = *found;
  if (mprotect(reinterpret_cast<void*>(start), allocation.mapped, PROT_READ | PROT_WRITE) != 0) return false;
  lock.unlock();
  const std::string action = fault.writes ? "the host writes" : "the host reads";
  publishForHost({.message = fmt::format("{} at offset {} of the contents of {} of {} bytes, which has been freed",
                                         action, fault.address - start,
                                         allocation.isLent ? "a string or data object" : "a buffer", allocation.size),
                  .hint = allocation.isLent
                              ? "copy the bytes, or keep the object and its pool for as long as they are in use"
                              : "keep a reference to the buffer for as long as the pointer from contents() is in use",
                  .locations = {HostStack::from(fault.instruction).locate(action), allocation.freed->locate("freed")},
                  .kind = Kind::lifetime},
                 "", /*prints=*/true);
  return true;
}

}  // namespace smelt::check
