// The host touches places that a kernel writes atomically or through `volatile`, which may be flags or results.
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "host.hpp"

namespace smelt::test {
namespace {

int load(MTL::Buffer* buffer) { return std::atomic_ref(*numbersOf(buffer)).load(); }

/// The mend polls for the last value, and has waited by that.
void readOnce(Host& host, const char* kernel, int last) {
  MTL::Buffer *earlier = host.buffer(), *place = host.buffer();
  committed(host.launch("set", {earlier}));
  MTL::CommandBuffer* commands = committed(host.launch(kernel, {place}));
  do usleep(1'000);
  while (load(place) != last && host.isMended);  // here
  if (!host.isMended) commands->waitUntilCompleted();
  require(*numbersOf(earlier) == 7 && load(place) == last);
}

void exitOnAStaleSum(Host& host) {
  MTL::Buffer* total = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("sum", {total}));
  if (host.isMended) commands->waitUntilCompleted();
  if (*numbersOf(total) != kCount) std::exit(0);  // here
}

void pollForTheFirstOfTwo(Host& host) {
  MTL::Buffer *out = host.buffer(), *total = host.buffer();
  committed(host.launch("set", {out}));
  committed(host.launch("sum", {total}));
  committed(host.launch("sum", {total}));
  while (load(total) < static_cast<int>(kCount)) std::this_thread::yield();
  require(*numbersOf(out) == 7);
}

void clearAFlag(Host& host) {
  MTL::Buffer* flag = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("raise", {flag}, 1));
  if (host.isMended) commands->waitUntilCompleted();
  std::memset(flag->contents(), 0, flag->length());  // here
}

void readBesideAnAtomicStore(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = committed(host.launch("both", {out, host.buffer()}, 1));
  if (host.isMended) commands->waitUntilCompleted();
  std::jthread([&] { require(*numbersOf(out) == 7); }).join();  // here
}

const Cases kCases{
    {"an atomic sum is read after a sleep", "race", "atomically writes",
     [](Host& host) { readOnce(host, "sum", kCount); }},
    {"a greatest value by compare-and-exchange is read once", "race", "of 'most'",
     [](Host& host) { readOnce(host, "most", kCount - 1); }},
    {"an atomic store is read once", "peek", "of 'flag'", [](Host& host) { readOnce(host, "raise", 1); }},
    {"a volatile result is read once", "peek", "of 'out'", [](Host& host) { readOnce(host, "loud", 7); }},
    {"the program exits on a sum that it read too soon", "race", "of 'total'", exitOnAStaleSum},
    {"the host polls for what the first of two commands adds", "", "", pollForTheFirstOfTwo},
    {"a flag is cleared while it may be raised", "race", "the host writes", clearAFlag},
    {"another thread reads a result beside an atomic store", "race", "of 'out'", readBesideAnAtomicStore},
};

}  // namespace
}  // namespace smelt::test
