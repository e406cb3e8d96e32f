#include "devices/cpu/executable.hpp"

#include <immintrin.h>

#include <algorithm>

#include "abi/reporting.hpp"
#include "compiler/cpu/link.hpp"
#include "devices/cpu/fibers.hpp"
#include "devices/cpu/interpreter/interpreter.hpp"
#include "support/workers.hpp"

namespace smelt::cpu {
namespace {

constexpr uint64_t kChunksPerThread = 16;  // evens out threadgroups of unequal cost
constexpr uint64_t kMostChunkThreads = 1 << 20;
constexpr unsigned kDefaultFloatControl = 0x1F80;  // round to nearest, keep denormals, trap nothing

struct Runnable : backend::Executable {
  using Executable::Executable;
  /// Threadgroups that are neighbours along x.
  virtual void run(const backend::ArgumentHeader& header, const backend::Size3& first, uint32_t count) const = 0;
};

class MachineCode final : public Runnable {
 public:
  using Runnable::Runnable;

  void run(const backend::ArgumentHeader& header, const backend::Size3& first, uint32_t count) const override {
    thread_local Fibers fibers;
    const backend::CpuCode& code = binary().cpu;
    fibers.run({.kernel = linked_.kernel,
                .arguments = reinterpret_cast<const std::byte*>(&header),
                .stop = &backend::statusOf(header).stop,
                .firstX = first[0],
                .endX = first[0] + count,
                .y = first[1],
                .z = first[2],
                .simdgroups = (header.group[0] * header.group[1] * header.group[2] + 31) / 32,
                .stackBytes = code.stackBytes,
                .hasBarriers = code.hasBarriers,
                .rowSimdgroups = code.sweepsRows ? (header.group[0] + 31) / 32 : 0});
  }

 private:
  const Linked linked_ = link(binary().code);
};

class Bytecode final : public Runnable {
 public:
  using Runnable::Runnable;

  void run(const backend::ArgumentHeader& header, const backend::Size3& first, uint32_t count) const override {
    interpreter_.run(header, first, count);
  }

 private:
  const Interpreter interpreter_{binary()};
};

}  // namespace

std::shared_ptr<backend::Executable> load(backend::Binary binary) {
  if (binary.cpu.program.blocks != 0) return std::make_shared<Bytecode>(std::move(binary));
  return std::make_shared<MachineCode>(std::move(binary));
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
  const auto stopped = [&] { return __atomic_load_n(&backend::statusOf(header).stop, __ATOMIC_RELAXED) != 0; };

  parallelFor((total - 1) / chunk + 1, [&](uint64_t index) {
    const unsigned callerControl = _mm_getcsr();
    _mm_setcsr(kDefaultFloatControl);
    for (uint64_t first = index * chunk, end = first + std::min(chunk, total - first); first < end && !stopped();) {
      const auto x = static_cast<uint32_t>(first % width);
      const auto count = static_cast<uint32_t>(header.checker != 0 ? 1 : std::min(end - first, width - x));
      const auto y = static_cast<uint32_t>(first / width % height);
      const auto z = static_cast<uint32_t>(first / width / height);
      static_cast<const Runnable&>(executable).run(header, {x, y, z}, count);
      first += count;
    }
    _mm_sfence();  // for streaming stores
    _mm_setcsr(callerControl);
    return !stopped();
  });
}

}  // namespace smelt::cpu
