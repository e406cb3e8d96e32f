#include "sanitizer/host/system_calls.hpp"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <utility>

#include "devices/host.hpp"
#include "sanitizer/host/borrowed.hpp"
#include "sanitizer/host/faults.hpp"
#include "sanitizer/host/imports.hpp"
#include "sanitizer/host/watch.hpp"

namespace smelt::check {
namespace {

// Every function here takes only integers and pointers, so one type serves for all.
using Function = long (*)(long, long, long, long, long, long, long);
using Arguments = std::array<long, 7>;

/// How a function is given its memory.
enum class Shape : uint8_t {
  bytes,    // (file, pointer, size)
  leading,  // (pointer, size)
  items,    // (pointer, size, count)
  checked,  // (pointer, room, size, count)
  pieces,   // (file, iovec*, count)
  message,  // (file, msghdr*)
  // These have no memory of their own.
  numbered,  // (number, the system call's arguments)
  mask,      // (how, sigset_t*, sigset_t*)
  action,    // (signal, sigaction*, sigaction*)
  handler,   // (signal, function)
  oneShot,   // likewise, for a handler that runs once
  // These free theirs.
  block,    // (pointer)
  mapping,  // (pointer, size)
};

struct Wrapped {
  const char* name;
  Shape shape;
  bool writes = false;  // the memory
  long number = -1;     // of the system call that has the same arguments
};

using enum Shape;
constexpr Wrapped kWrapped[] = {
    {"read", bytes, true, SYS_read},
    {"pread", bytes, true},
    {"pread64", bytes, true, SYS_pread64},
    {"recv", bytes, true},
    {"recvfrom", bytes, true, SYS_recvfrom},
    {"__read_chk", bytes, true},
    {"__pread_chk", bytes, true},
    {"__pread64_chk", bytes, true},
    {"__recv_chk", bytes, true},
    {"__recvfrom_chk", bytes, true},
    {"getrandom", leading, true, SYS_getrandom},
    {"fread", items, true},
    {"fread_unlocked", items, true},
    {"__fread_chk", checked, true},
    {"__fread_unlocked_chk", checked, true},
    {"readv", pieces, true, SYS_readv},
    {"preadv", pieces, true},
    {"preadv64", pieces, true, SYS_preadv},
    {"preadv2", pieces, true},
    {"preadv64v2", pieces, true, SYS_preadv2},
    {"recvmsg", message, true, SYS_recvmsg},
    {"write", bytes, false, SYS_write},
    {"pwrite", bytes},
    {"pwrite64", bytes, false, SYS_pwrite64},
    {"send", bytes},
    {"sendto", bytes, false, SYS_sendto},
    {"fwrite", items},
    {"fwrite_unlocked", items},
    {"writev", pieces, false, SYS_writev},
    {"pwritev", pieces},
    {"pwritev64", pieces, false, SYS_pwritev},
    {"pwritev2", pieces},
    {"pwritev64v2", pieces, false, SYS_pwritev2},
    {"sendmsg", message, false, SYS_sendmsg},
    {"syscall", numbered},
    {"pthread_sigmask", mask},
    {"sigprocmask", mask},
    {"sigaction", action},
    {"signal", handler},
    {"bsd_signal", handler},
    {"sysv_signal", oneShot},
    {"__sysv_signal", oneShot},
    {"free", block},
    {"munmap", mapping},
};

std::array<Function, std::size(kWrapped)> originals;
size_t (*sizeOfBlock)(void*) = nullptr;

ByteRange rangeOf(const iovec& piece) {
  return ByteRange{0, piece.iov_len}.movedBy(reinterpret_cast<uint64_t>(piece.iov_base));
}

/// The memory of one call.
class Transfer {
 public:
  Transfer(Shape shape, const long* arguments) {
    const auto one = [&](int pointer, long size) {
      single_ = {reinterpret_cast<void*>(arguments[pointer]), static_cast<size_t>(size)};
    };
    if (shape == bytes) one(1, arguments[2]);
    if (shape == leading) one(0, arguments[1]);
    if (shape == items || shape == checked) {
      const long* sizes = arguments + (shape == items ? 1 : 2);
      unit_ = sizes[0];
      one(0, sizes[0] * sizes[1]);
    }
    if (const auto count = static_cast<unsigned>(arguments[2]);
        shape == pieces && arguments[1] != 0 && count <= IOV_MAX)
      pieces_ = {reinterpret_cast<const iovec*>(arguments[1]), count};
    if (const auto* header = reinterpret_cast<const msghdr*>(arguments[1]); shape == message && header)
      pieces_ = {header->msg_iov, header->msg_iovlen};
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  ByteRange hull() const {
    ByteRange all;
    for (const iovec& piece : pieces_) all = all.joined(rangeOf(piece));
    return all;
  }

  /// `result` is the function's.
  void check(long result, bool writes) const {
    uint64_t left = std::max(result, 0L) * unit_;
    for (iovec piece : pieces_) {
      piece.iov_len = std::min(piece.iov_len, left);
      left -= piece.iov_len;
      checkHostAccess(rangeOf(piece), writes);
    }
  }

 private:
  iovec single_{};
  std::span<const iovec> pieces_{&single_, 1};
  uint64_t unit_ = 1;
};

long callOriginal(size_t index, const Arguments& arguments) { return std::apply(originals[index], arguments); }

long sparingFaults(size_t index, Arguments arguments) {
  if (arguments[1] == 0 || static_cast<int>(arguments[0]) == SIG_UNBLOCK) return callOriginal(index, arguments);
  sigset_t blocked = *reinterpret_cast<const sigset_t*>(arguments[1]);
  spareFaults(blocked);
  arguments[1] = reinterpret_cast<long>(&blocked);
  return callOriginal(index, arguments);
}

long changeAction(size_t index, Arguments arguments) {
  struct sigaction wanted{};
  if (arguments[1] != 0) {
    wanted = *reinterpret_cast<const struct sigaction*>(arguments[1]);
    spareFaults(wanted.sa_mask);
    arguments[1] = reinterpret_cast<long>(&wanted);
  }
  struct sigaction* programs = programsActionFor(static_cast<int>(arguments[0]));
  if (!programs) return callOriginal(index, arguments);
  if (arguments[2] != 0) *reinterpret_cast<struct sigaction*>(arguments[2]) = *programs;
  if (arguments[1] != 0) *programs = wanted;
  return 0;
}

long changeHandler(size_t index, const Arguments& arguments) {
  struct sigaction* programs = programsActionFor(static_cast<int>(arguments[0]));
  if (!programs) return callOriginal(index, arguments);
  struct sigaction wanted{};
  wanted.sa_handler = reinterpret_cast<sighandler_t>(arguments[1]);
  wanted.sa_flags = kWrapped[index].shape == oneShot ? static_cast<int>(SA_RESETHAND) : SA_RESTART;
  return reinterpret_cast<long>(std::exchange(*programs, wanted).sa_handler);
}

long freeMemory(size_t index, const Arguments& arguments) {
  if (isAnyBorrowed()) {
    const int problem = errno;
    const uint64_t size = kWrapped[index].shape == mapping ? backend::roundUp(arguments[1], backend::kPageSize)
                          : sizeOfBlock                    ? sizeOfBlock(reinterpret_cast<void*>(arguments[0]))
                                                           : 0;
    noteMemoryFreed(ByteRange{0, size}.movedBy(arguments[0]));
    errno = problem;
  }
  return callOriginal(index, arguments);
}

/// A program's own allocator may lack it, and the C library's would not know its blocks.
void findSizeOfBlock() {
  void* found = definitionOf("malloc_usable_size");
  Dl_info own, allocators;
  if (dladdr(found, &own) != 0 && dladdr(definitionOf("free"), &allocators) != 0 &&
      own.dli_fbase == allocators.dli_fbase)
    sizeOfBlock = reinterpret_cast<decltype(sizeOfBlock)>(found);
}

long intercept(size_t index, const Arguments& arguments) {
  const Wrapped* wrapped = &kWrapped[index];
  const bool isNumbered = wrapped->shape == numbered;
  switch (wrapped->shape) {
    case mask: return sparingFaults(index, arguments);
    case action: return changeAction(index, arguments);
    case handler:
    case oneShot: return changeHandler(index, arguments);
    case block:
    case mapping: return freeMemory(index, arguments);
    default: break;
  }
  if (isNumbered) wrapped = std::ranges::find(kWrapped, arguments[0], &Wrapped::number);
  if (wrapped == std::end(kWrapped)) return callOriginal(index, arguments);

  const Transfer transfer(wrapped->shape, arguments.data() + isNumbered);
  const OpenPages open(transfer.hull());
  const long result = callOriginal(index, arguments);
  const int problem = errno;
  transfer.check(result, wrapped->writes);
  errno = problem;
  return result;
}

template <size_t kIndex>
long wrapper(long first, long second, long third, long fourth, long fifth, long sixth, long seventh) {
  return intercept(kIndex, {first, second, third, fourth, fifth, sixth, seventh});
}

void* replacementOf(std::string_view name) {
  static constexpr auto kWrappers = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
    return std::array<Function, sizeof...(kIndices)>{wrapper<kIndices>...};
  }(std::make_index_sequence<std::size(kWrapped)>());
  const size_t index = std::ranges::find(kWrapped, name, &Wrapped::name) - kWrapped;
  return index < originals.size() && originals[index] ? reinterpret_cast<void*>(kWrappers[index]) : nullptr;
}

}  // namespace

void wrapSystemCalls() {
  static std::once_flag found;
  std::call_once(found, [] {
    for (size_t index = 0; index < originals.size(); ++index)
      originals[index] = reinterpret_cast<Function>(definitionOf(kWrapped[index].name));
    findSizeOfBlock();
  });
  replaceImports(replacementOf);
}

}  // namespace smelt::check
