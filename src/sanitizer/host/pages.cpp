#include "sanitizer/host/pages.hpp"

#include <deque>

#include "devices/fork.hpp"
#include "devices/host.hpp"
#include "sanitizer/host/stack.hpp"

namespace smelt::check {
namespace {

// Of the freed allocations that are kept. They take addresses, and no memory.
constexpr size_t kMostFreed = 1 << 14;
constexpr uint64_t kMostFreedBytes = uint64_t{64} << 30;

struct Allocation {
  uint64_t size = 0;
  uint64_t mapped = 0;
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

void retire(void* memory) {
  if (backend::isForkedChild()) return;
  HostStack stack = HostStack::here();
  Ledger& all = ledger();
  const std::lock_guard lock(all.mutex);
  Allocation& own = all.byStart.at(reinterpret_cast<uint64_t>(memory));
  own.freed = std::move(stack);
  (void)mmap(memory, own.mapped, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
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
  const uint64_t mapped = backend::roundUp(size + backend::kAllocationGuard, backend::kPageSize);
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail(ErrorKind::outOfMemory, "out of memory: the host refused {} bytes", size);
  const std::lock_guard lock(ledger().mutex);
  ledger().byStart[reinterpret_cast<uint64_t>(memory)] = {size, mapped};
  return {memory, retire};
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
  publishForHost(
      {.message = fmt::format("{} at offset {} of the contents of a buffer of {} bytes, which has been freed", action,
                              fault.address - start, allocation.size),
       .hint = "keep a reference to the buffer for as long as the pointer from contents() is in use",
       .locations = {HostStack::from(fault.instruction).locate(action), allocation.freed->locate("freed")},
       .kind = Kind::lifetime},
      "", /*prints=*/true);
  return true;
}

}  // namespace smelt::check
