#include "sanitizer/host/borrowed.hpp"

#include <atomic>

#include "devices/fork.hpp"
#include "sanitizer/host/mistakes.hpp"
#include "sanitizer/host/races.hpp"
#include "sanitizer/host/watch.hpp"

namespace smelt::check {
namespace {

constexpr const char* kHint = "free the memory in the buffer's deallocator, or after the wait";

struct Loan {
  std::shared_ptr<BufferShadow> buffer;
  std::optional<HostStack> freed;
};
using Loans = std::map<std::pair<uint64_t, const BufferShadow*>, Loan>;  // by address first

std::mutex loansMutex;
std::atomic<size_t> loanCount = 0;
thread_local bool holdsLock = false;  // what is freed meanwhile is Smelt's own

class Locked {
 public:
  Locked() { holdsLock = true; }
  ~Locked() { holdsLock = false; }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  // Never destroyed: queues may be running when the process exits.
  Loans* operator->() const {
    static auto* const instance = new Loans;
    return instance;
  }

 private:
  std::lock_guard<std::mutex> lock_{loansMutex};
};

bool isListed(const BufferShadow& buffer) {
  return buffer.traits().isBorrowed && buffer.traits().isWatched && !backend::isForkedChild();
}

Loans::key_type keyOf(const BufferShadow& buffer) { return {buffer.address(), &buffer}; }

/// Only those that lie wholly inside, since programs round a buffer out to pages that hold other things.
std::vector<std::shared_ptr<BufferShadow>> buffersIn(ByteRange addresses) {
  std::vector<std::shared_ptr<BufferShadow>> buffers;
  const Locked loans;
  for (auto each = loans->lower_bound({addresses.begin, nullptr}); each != loans->end(); ++each) {
    const auto& [buffer, freed] = each->second;
    if (buffer->address() >= addresses.end) break;
    if (!freed && buffer->address() + buffer->length() <= addresses.end) buffers.push_back(buffer);
  }
  return buffers;
}

std::optional<HostStack> whereFreed(const BufferShadow& buffer) {
  return isListed(buffer) ? Locked()->at(keyOf(buffer)).freed : std::nullopt;
}

void markFreed(const BufferShadow& buffer, const HostStack& stack) {
  const Locked loans;
  if (const auto found = loans->find(keyOf(buffer)); found != loans->end()) found->second.freed = stack;
}

}  // namespace

void enlistBorrowed(const std::shared_ptr<BufferShadow>& buffer) {
  if (!isListed(*buffer)) return;
  Locked()->emplace(keyOf(*buffer), Loan{buffer});
  ++loanCount;
}

void delistBorrowed(const BufferShadow& buffer) {
  if (isListed(buffer)) loanCount -= Locked()->erase(keyOf(buffer));
}

bool hasLostMemory(const BufferShadow& buffer) { return whereFreed(buffer).has_value(); }

void checkStillBorrowed(const BufferShadow& buffer, const std::string& kernel) {
  const std::optional<HostStack> freed = whereFreed(buffer);
  if (!freed) return;
  const std::string message =
      fmt::format("a command buffer uses a no-copy buffer of {} bytes, whose memory has been freed", buffer.length());
  publishForHost({.message = message, .hint = kHint, .locations = {freed->locate("freed")}, .kind = Kind::lifetime},
                 kernel, /*prints=*/true);
  throw Error(ErrorKind::finding, message);
}

bool isAnyBorrowed() { return loanCount != 0 && !holdsLock && !backend::isForkedChild(); }

void noteMemoryFreed(ByteRange addresses) {
  if (!isAnyBorrowed()) return;
  for (const auto& buffer : buffersIn(addresses)) {
    markFreed(*buffer, HostStack::here());
    unwatch(*buffer);
    if (const auto command = findUnwaitedUser(*buffer))
      reportCall(Kind::lifetime, command->kernel,
                 {.message = fmt::format("the memory of a no-copy buffer of {} bytes is freed, and the host has not "
                                         "waited for a command buffer that uses it",
                                         buffer->length()),
                  .hint = kHint});
  }
}

}  // namespace smelt::check
