#include "devices/cuda/launch_graphs.hpp"

#include <atomic>
#include <utility>

#include "support/error.hpp"

namespace smelt::cuda {
namespace {

constexpr size_t kFewestLaunches = 4;
constexpr size_t kMostGraphs = 128;
constexpr size_t kMostSeen = 4096;
/// Only a graph that has gone unused for so many batches gives way, so that a long cycle of runs cannot thrash.
constexpr uint64_t kIdleBatches = 256;

std::atomic_ref<uint32_t> wordIn(const MappedMemory& memory) {
  return std::atomic_ref(*static_cast<uint32_t*>(memory.host.get()));
}

}  // namespace

LaunchGraphs::LaunchGraphs(Context& context, CUstream stream)
    : context_(context), stream_(stream), running_(context.allocateMapped(sizeof(uint32_t))) {
  wordIn(running_) = kNoDispatch;
}

uint32_t LaunchGraphs::runningDispatch() const { return wordIn(running_); }

CUgraphExec LaunchGraphs::find(const LaunchRun& run) {
  if (disabled_ || run.launches.size() < kFewestLaunches) return nullptr;
  if (const auto known = graphs_.find(run.arguments); known != graphs_.end()) {
    known->second.lastBatch = batch_;
    return known->second.executable.get();
  }
  if (seen_.size() == kMostSeen) seen_.clear();
  if (!seen_.insert(std::hash<std::string>()(run.arguments)).second && makeRoom()) wanted_.push_back(run);
  return nullptr;
}

bool LaunchGraphs::makeRoom() {
  if (graphs_.size() + wanted_.size() == kMostGraphs) {
    std::erase_if(graphs_, [&](const auto& entry) { return batch_ - entry.second.lastBatch > kIdleBatches; });
  }
  return graphs_.size() + wanted_.size() < kMostGraphs;
}

void LaunchGraphs::beginBatch() {
  ++batch_;
  try {
    for (LaunchRun& run : std::exchange(wanted_, {})) {
      Owned<CUgraphExec> executable = build(run);
      graphs_[std::move(run.arguments)] = {std::move(executable), std::move(run.launches), batch_};
    }
  } catch (const Error& error) {
    disabled_ = true;
    printMessage("warning", fmt::format("this queue will launch its kernels one by one: {}", error.what()));
  }
}

// The watchdog cannot see inside a graph, so tiny kernels in it store which dispatch comes next.
Owned<CUgraphExec> LaunchGraphs::build(LaunchRun& run) const {
  CUgraph handle = nullptr;
  driver().graphCreate(&handle, 0);
  const Owned<CUgraph> graph(handle, [](CUgraph freed) { driver().graphDestroy.unchecked(freed); });
  CUgraphNode last = nullptr;
  const auto append = [&](const KernelNode& kernel) {
    const auto previous = last;
    driver().graphAddKernelNode(&last, handle, previous ? &previous : nullptr, previous ? 1 : 0, &kernel);
  };
  uint32_t announced = kNoDispatch;
  const auto announce = [&](uint32_t dispatch) {
    if (std::exchange(announced, dispatch) == dispatch) return;
    CUdeviceptr destination = running_.address;
    void* parameters[] = {&destination, &dispatch};
    append({context_.storeWord(), {1, 1, 1}, {1, 1, 1}, 0, parameters});
  };
  for (const LaunchRun::Launch& launch : run.launches) {
    announce(launch.watchedDispatch);
    void* parameters[] = {&run.arguments[launch.argumentOffset]};
    append({launch.kernel.function, launch.blocks, {launch.threads, 1, 1}, launch.sharedBytes, parameters});
  }
  announce(kNoDispatch);
  Owned<CUgraphExec> executable = context_.instantiate(handle);
  driver().graphUpload(executable.get(), stream_);
  return executable;
}

}  // namespace smelt::cuda
