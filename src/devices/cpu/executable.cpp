#include "devices/cpu/executable.hpp"

#include <immintrin.h>

#include <algorithm>

#include "abi/reporting.hpp"
#include "compiler/cpu/link.hpp"
#include "devices/cpu/fibers.hpp"
#include "support/workers.hpp"

namespace smelt::cpu {
namespace {

constexpr uint64_t kChunksPerThread = 16;  // evens out threadgroups of unequal cost
constexpr uint64_t kMostChunkThreads = 1 << 20;
constexpr unsigned kDefaultFloatControl = 0x1F80;  // round to nearest, keep denormals, trap nothing

struct LinkedExecutable : backend::Executable {
  explicit LinkedExecutable(backend::Binary compiled) : Executable(std::move(compiled)), linked(link(binary().code)) {}
  Linked linked;
};

}  // namespace

std::shared_ptr<backend::Executable> load(backend::Binary binary) {
  return std::make_shared<LinkedExecutable>(std::move(binary));
}

void run(const backend::Executable& executable, std::span<const std::byte> arguments) {
  const auto& header = *reinterpret_cast<const backend::ArgumentHeader*>(arguments.data());
  const backend::Binary& binary = executable.binary();
  const uint64_t width = header.groups[0];
  const uint64_t height = header.groups[1];
  uint64_t total = 0;
  if (__builtin_mul_overflow(width * height, header.groups[2], &total))
    total = UINT64_MAX;  // only the watchdog ends this
  const uint32_t threads = header.group[0] * header.group[1] * header.group[2];
  uint64_t chunk = std::clamp<uint64_t>(total / (threadCount() * kChunksPerThread), 1, kMostChunkThreads / threads);
  if (binary.cpu.sweepsRows && total * threads <= 4096) chunk = total;  // less work than waking a thread
  if (header.checker != 0) chunk = total;                               // the sanitizer takes threadgroups in order
  const uint32_t rowSimdgroups = binary.cpu.sweepsRows ? (header.group[0] + 31) / 32 : 0;
  const auto stopped = [&] { return __atomic_load_n(&backend::statusOf(header).stop, __ATOMIC_RELAXED) != 0; };

  parallelFor((total - 1) / chunk + 1, [&](uint64_t index) {
    thread_local Fibers fibers;
    const unsigned callerControl = _mm_getcsr();
    _mm_setcsr(kDefaultFloatControl);
    for (uint64_t first = index * chunk, end = first + std::min(chunk, total - first); first < end && !stopped();) {
      const auto x = static_cast<uint32_t>(first % width);
      const auto count = static_cast<uint32_t>(header.checker != 0 ? 1 : std::min(end - first, width - x));
      fibers.run({.kernel = static_cast<const LinkedExecutable&>(executable).linked.kernel,
                  .arguments = arguments.data(),
                  .stop = &backend::statusOf(header).stop,
                  .firstX = x,
                  .endX = x + count,
                  .y = static_cast<uint32_t>(first / width % height),
                  .z = static_cast<uint32_t>(first / width / height),
                  .simdgroups = (threads + 31) / 32,
                  .stackBytes = binary.cpu.stackBytes,
                  .hasBarriers = binary.cpu.hasBarriers,
                  .rowSimdgroups = rowSimdgroups});
      first += count;
    }
    _mm_sfence();  // for streaming stores
    _mm_setcsr(callerControl);
    return !stopped();
  });
}

}  // namespace smelt::cpu
