// Times the kernels of bench/kernels on Smelt and on its peers. docs/performance.md gives the method.
#include <CLI/CLI.hpp>
#include <Metal/Metal.hpp>
#include <chrono>

#include "report.hpp"
#include "runner.hpp"
#include "support/error.hpp"

namespace smelt::bench {
namespace {

constexpr int kNoDevice = 77;

struct Settings {
  std::string device = options().device;
  std::vector<std::string> filters;
  std::string chart;
  bool quick = false;
  bool json = false;
  bool noPeers = false;

  bool selects(const std::string& name) const {
    return filters.empty() || std::ranges::any_of(filters, [&](auto& part) { return name.find(part) != name.npos; });
  }
};

double sample(Job& job, int submissions) {
  if (submissions == 0) return job.run(1);
  const auto start = std::chrono::steady_clock::now();
  job.submit(submissions);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double medianSeconds(Job& job, int submissions, bool quick) {
  // Graphs and shared memory take a few rounds to settle.
  const int warmUps = submissions != 0 && !quick ? 8 : 3;
  constexpr size_t kFewest = 3, kMost = 101;
  const double budget = quick ? 0 : 0.2;
  for (int run = 0; run < warmUps; ++run) sample(job, submissions);
  std::vector<double> samples;
  for (double total = 0; samples.size() < kFewest || (total < budget && samples.size() < kMost);) {
    total += samples.emplace_back(sample(job, submissions));
  }
  std::ranges::sort(samples);
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

std::array<Runner, kColumnCount> makeRunners(const Settings& settings, MTL::Device* device) {
  std::array<Runner, kColumnCount> runners{smeltRunner(device, Check::off), smeltRunner(device, Check::bounds),
                                           smeltRunner(device, Check::bounds, Offsets::moving)};
  if (settings.noPeers) return runners;
  const int ordinal = static_cast<int>(device->registryID()) - 1;
  const bool cpu = ordinal < 0;
  runners[kLibrary] = cpu ? memcpyRunner() : cudaLibraryRunner(ordinal);
  try {
    runners[kPeer] = cpu ? openClRunner("PoCL") : nvccRunner(ordinal);
  } catch (const Error& error) {
    printMessage("warning", fmt::format("there is no peer to compare with: {}", error.what()));
  }
  return runners;
}

/// Gives a pipeline the past that it would have in a real program, and then time to settle.
void runOtherSizes(Job& job, const Benchmark& benchmark, Size size) {
  constexpr uint32_t kSizes = 40, kLaunchesOfEach = 4;
  for (uint32_t multiple = 1; multiple <= kSizes; ++multiple) {
    const Workload smaller = benchmark.make({size, multiple});
    for (uint32_t launch = 0; launch < kLaunchesOfEach; ++launch) job.runAs(smaller);
  }
  const auto settled = std::chrono::steady_clock::now() + std::chrono::milliseconds(size == Size::quick ? 0 : 600);
  while (std::chrono::steady_clock::now() < settled) job.run(1);
}

/// Returns false if a runner failed or gave a wrong result.
bool measure(Row& row, const std::array<Runner, kColumnCount>& runners, Size size) {
  const Benchmark& benchmark = *row.benchmark;
  const Workload workload = benchmark.make(size);
  bool passed = true;
  for (size_t column = 0; column < kColumnCount; ++column) {
    const Runner& runner = runners[column];
    if (!runner.load || (column == kLibrary && benchmark.submissions != 0)) continue;
    if (column == kChanging && benchmark.set == Benchmark::Set::extra && benchmark.submissions <= 1) continue;
    if (column >= kPeer && workload.via == Workload::Via::ndRange) continue;
    if (column == kPeer && workload.usesTensors()) continue;
    try {
      const std::unique_ptr<Job> job = runner.load(workload);
      if (!job) continue;
      if (column == kChanging && benchmark.set != Benchmark::Set::extra) runOtherSizes(*job, benchmark, size);
      const double seconds = medianSeconds(*job, benchmark.submissions, size == Size::quick);
      // Checked last, so that it is the result of the code that was timed.
      verify(workload, job->result(), runner.name);
      row.seconds[column] = seconds;
    } catch (const Error& error) {
      const bool absentPeer = column >= kPeer && error.kind() == ErrorKind::notFound;
      printMessage(absentPeer ? "warning" : "error", fmt::format("{}: {}", benchmark.name, error.what()));
      passed &= absentPeer;
    }
  }
  return passed;
}

int run(const Settings& settings) {
  Options uncached = options();
  uncached.device = settings.device;
  uncached.cacheDirectory.clear();
  setOptions(uncached);
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  const auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  if (!device) return kNoDevice;

  Report report{.device = device->name()->utf8String(), .firstResultSeconds = firstResultSeconds(device.get())};
  const auto runners = makeRunners(settings, device.get());
  for (size_t column = 0; column < kColumnCount; ++column) {
    if (runners[column].load) report.columns[column] = runners[column].name;
  }
  if (!settings.json) printHeading(report);
  const Size size = settings.quick ? Size::quick : device->hasUnifiedMemory() ? Size::cpu : Size::gpu;
  bool passed = true;
  for (const Benchmark& benchmark : benchmarks()) {
    if (!settings.selects(benchmark.name)) continue;
    passed &= measure(report.rows.emplace_back(Row{&benchmark}), runners, size);
    if (!settings.json) printRow(report.rows.back());
  }
  if (report.rows.empty()) fail(ErrorKind::misuse, "no benchmark's name matches --filter");
  (settings.json ? printJson : printMeans)(report);
  if (!settings.chart.empty()) writeChart(report, settings.chart);
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace smelt::bench

int main(int argc, char** argv) try {
  smelt::bench::Settings settings;
  CLI::App app("Times Metal kernels on Smelt, and their ports on PoCL or nvcc. Every result is checked.");
  app.add_option("--device", settings.device, "cpu, cuda or cuda:N (default: SMELT_DEVICE, else the best one)");
  app.add_option("--filter", settings.filters, "Run only benchmarks whose name contains one of these")->delimiter(',');
  app.add_option("--chart", settings.chart, "Draw the results in this SVG file");
  app.add_flag("--quick", settings.quick, "Use small sizes: a test, not a measurement");
  app.add_flag("--no-peers", settings.noPeers, "Run Smelt alone");
  app.add_flag("--json", settings.json, "Print JSON");
  CLI11_PARSE(app, argc, argv);
  return smelt::bench::run(settings);
} catch (const std::exception& error) {
  smelt::printMessage("error", error.what());
  return 1;
}
