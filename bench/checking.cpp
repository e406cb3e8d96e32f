// Times the sanitizer against Oclgrind, and measures how it grows. docs/checking.md gives the method.
#include <malloc.h>

#include <Metal/Metal.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <fstream>

#include "runner.hpp"
#include "support/error.hpp"

namespace smelt::bench {
namespace {

struct Entry {
  const char* name;
  /// Copies of the quick workload, side by side, that give Oclgrind a second or so of work.
  uint32_t copies = 1;
  /// Its growth is measured too: it is bound by memory, and every copy touches all of its own buffers.
  bool grows = false;
};

// Oclgrind 21.10 crashes on n-body, and has no SIMD-group matrices.
constexpr Entry kEntries[] = {
    {"copy 16x16"},           {"saxpy", 32, true},   {"transpose"},       {"stencil"},
    {"reduction", 8, true},   {"softmax", 32, true}, {"naive matmul"},    {"tiled matmul"},
    {"scan", 16, true},       {"histogram"},         {"bitonic sort", 4}, {"layer norm", 32},
    {"quantised matvec", 16}, {"divergent loop", 4},
};

Workload makeWorkload(const Entry& entry, uint32_t copies) {
  Workload workload = std::ranges::find(benchmarks(), entry.name, &Benchmark::name)->make(Size::quick);
  workload.expected = [once = workload.expected, size = workload.buffers.back()->size()](size_t index) {
    return once(index % size);
  };
  for (Data& data : workload.buffers) {
    Words words;
    for (uint32_t copy = 0; copy < copies; ++copy) words.insert(words.end(), data->begin(), data->end());
    data = Data([words = std::move(words)] { return words; });
  }
  if (workload.kernel == "saxpy") workload.scalars.back() *= copies;
  workload.threads[0] *= copies;
  return workload;
}

struct Seconds {
  double elapsed;
  double processor;  // of all threads; other work on the machine hardly changes it
};

/// The launch's result is checked, and a finding fails it.
std::unique_ptr<Job> launchOnce(const Runner& runner, const Workload& workload) {
  std::unique_ptr<Job> job = runner.load(workload);
  verify(workload, job->result(), runner.name);
  return job;
}

Seconds timeSecondLaunch(const Runner& runner, const Workload& workload) {
  const std::unique_ptr<Job> job = launchOnce(runner, workload);
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t ticks = std::clock();
  job->submit(1);
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC};
}

double statusBytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) * 1024;
  }
  fail(ErrorKind::notFound, "/proc/self/status has no {}", field);
}

/// The most resident memory that the workload adds during a launch, once its code is compiled.
double peakBytes(MTL::Device* device, Check check, const Workload& workload) {
  Options settings = options();
  settings.check = check;
  setOptions(settings);
  const Runner runner = smeltRunner(device, check);
  runner.load(workload)->submit(1);
  malloc_trim(0);
  const double before = statusBytes("VmRSS:");
  const std::unique_ptr<Job> job = runner.load(workload);
  malloc_trim(0);
  if (!(std::ofstream("/proc/self/clear_refs") << "5").flush()) fail(ErrorKind::notFound, "cannot reset peak memory");
  job->submit(1);
  return statusBytes("VmHWM:") - before;
}

void compareSpeed(const Runner& smelt) {
  // What `oclgrind --data-races --uninitialized` sets.
  setenv("OCLGRIND_DATA_RACES", "1", 1);
  setenv("OCLGRIND_UNINITIALIZED", "1", 1);
  setenv("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so", 0);
  const Runner peer = openClRunner("Oclgrind");
  fmt::print("{:18}{:>14}{:>24}{:>11}{:>15}\n", "kernel", "Smelt CPU ms", peer.name + " CPU ms", "CPU ratio",
             "elapsed ratio");
  Seconds means{1, 1};
  for (const Entry& entry : kEntries) {
    const Workload workload = makeWorkload(entry, entry.copies);
    const Seconds ours = timeSecondLaunch(smelt, workload), theirs = timeSecondLaunch(peer, workload);
    const Seconds ratio{theirs.elapsed / ours.elapsed, theirs.processor / ours.processor};
    fmt::print("{:18}{:14.2f}{:24.0f}{:11.0f}{:15.0f}\n", entry.name, ours.processor * 1e3, theirs.processor * 1e3,
               ratio.processor, ratio.elapsed);
    std::fflush(stdout);
    means.elapsed *= std::pow(ratio.elapsed, 1.0 / std::size(kEntries));
    means.processor *= std::pow(ratio.processor, 1.0 / std::size(kEntries));
  }
  fmt::print("{:56}{:11.0f}{:15.0f}\n", "geometric mean", means.processor, means.elapsed);
}

void measureGrowth(MTL::Device* device, const Runner& smelt) {
  fmt::print("{:18}{:>12}{:>10}{:>11}{:>16}\n", "kernel", "touched MB", "CPU ms", "shadow MB", "shadow/touched");
  for (const Entry& entry : kEntries) {
    if (!entry.grows) continue;
    const auto bytesOf = [](const Workload& workload) {
      double bytes = 0;
      for (const Data& data : workload.buffers) bytes += data->size() * 4.0;
      return bytes;
    };
    const auto copies = static_cast<uint32_t>(std::ceil(4e6 / bytesOf(makeWorkload(entry, 1))));
    for (const uint32_t factor : {1, 10}) {
      const Workload workload = makeWorkload(entry, copies * factor);
      const double without = peakBytes(device, Check::bounds, workload);
      const double shadow = peakBytes(device, Check::all, workload) - without;
      fmt::print("{:18}{:12.1f}{:10.0f}{:11.1f}{:16.1f}\n", entry.name, bytesOf(workload) * 1e-6,
                 timeSecondLaunch(smelt, workload).processor * 1e3, shadow * 1e-6, shadow / bytesOf(workload));
      std::fflush(stdout);
    }
  }
}

int run(std::string_view part) {
  if (part != "quick" && part != "speed" && part != "growth") {
    fail(ErrorKind::misuse, "usage: smelt-bench-checking speed | growth | quick");
  }
  Options settings = options();
  settings.device = "cpu";
  settings.check = Check::all;
  settings.checkNan = true;
  setOptions(settings);
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  const auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  const Runner smelt = smeltRunner(device.get(), Check::all);
  if (part == "speed") compareSpeed(smelt);
  if (part == "growth") measureGrowth(device.get(), smelt);
  if (part == "quick") {
    for (const Benchmark& benchmark : benchmarks()) launchOnce(smelt, benchmark.make(Size::quick));
  }
  return 0;
}

}  // namespace
}  // namespace smelt::bench

int main(int argc, char** argv) try {
  return smelt::bench::run(argc == 2 ? argv[1] : "");
} catch (const std::exception& error) {
  smelt::printMessage("error", error.what());
  return 1;
}
