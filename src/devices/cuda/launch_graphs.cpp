#include "devices/cuda/launch_graphs.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/caught.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {
namespace {

constexpr size_t kFewestLaunches = 3;
/// Building a graph costs about as much as so many launches, or as its own.
constexpr size_t kLaunchesToRepay = 16;
constexpr size_t kMostLaunchesPerOverlap = 4;
constexpr size_t kMostGraphs = 128;
constexpr size_t kMostSeen = 4096;
/// Only a graph that has gone unused for so many batches gives way, so that a long cycle of runs cannot thrash.
constexpr uint64_t kIdleBatches = 256;

template <class Use>
void withNode(LaunchRun& run, const LaunchRun::Launch& launch, const Use& use) {
  void* parameters[] = {&run.arguments[launch.argumentOffset]};
  use(KernelNode{launch.kernel.function, launch.blocks, {launch.threads, 1, 1}, launch.sharedBytes, parameters});
}

}  // namespace

// Kernels that start early overlap in a straight line, which is quicker to launch than branches are.
void LaunchRun::arrangeOverlaps(uint32_t multiprocessors) {
  for (size_t index = 1; index < launches.size(); ++index) {
    const Launch& before = launches[index - 1];
    Launch& launch = launches[index];
    const bool isBeside = launch.wave != backend::kAlone && launch.wave == before.wave;
    // On a full GPU, the multiprocessors that are done first would take all the blocks that they can hold.
    const bool wouldCrowd = !isBeside && launch.needsEvenSpread && backend::volume(launch.blocks) > 1 &&
                            backend::volume(before.blocks) >= multiprocessors / 2;
    launch.startsEarly = launch.mayStartEarly && before.mayStartEarly && !wouldCrowd;
    launch.isBranch = isBeside && !launch.mayStartEarly;
    if (isBeside && launch.startsEarly)
      arguments[launch.argumentOffset + offsetof(backend::ArgumentHeader, isBeside)] = 1;
  }
}

LaunchGraphs::LaunchGraphs(Context& context, CUstream stream)
    : context_(context), stream_(stream), disabled_(isOn(Switch::noGraphs)) {}

// The same kernels at another place in the batch have other arguments, so they get a graph of their own.
std::string LaunchGraphs::keyOf(const LaunchRun& run) const {
  std::string key;
  key.reserve(sizeof runInBatch_ + run.launches.size() * 2 * sizeof(uint64_t));
  const auto append = [&](const auto& part) { key.append(reinterpret_cast<const char*>(&part), sizeof part); };
  append(runInBatch_);
  for (const LaunchRun::Launch& launch : run.launches) {
    append(std::array<uint64_t, 2>{reinterpret_cast<uint64_t>(launch.kernel.function),
                                   uint64_t{launch.threads} << 32 | launch.sharedBytes << 2 |
                                       (launch.startsEarly ? 2 : 0) | (launch.isBranch ? 1 : 0)});
  }
  return key;
}

CUgraphExec LaunchGraphs::find(LaunchRun& run) {
  if (disabled_ || run.launches.size() < kFewestLaunches) return nullptr;
  // One branch takes away the driver's quick way of launching a straight line, which a few do not repay.
  const size_t overlaps = std::ranges::count(run.launches, true, &LaunchRun::Launch::isBranch);
  if (overlaps * kMostLaunchesPerOverlap < run.launches.size())
    for (LaunchRun::Launch& launch : run.launches) launch.isBranch = false;
  std::string key = keyOf(run);
  ++runInBatch_;
  if (const auto known = graphs_.find(key); known != graphs_.end()) {
    known->second.lastBatch = batch_;
    const std::optional<Error> failure = caught([&] { update(known->second, run); });
    if (failure) giveUp(*failure);
    return failure ? nullptr : known->second.executable.get();
  }
  if (launched_.size() == kMostSeen) launched_.clear();
  const size_t before = std::exchange(launched_[std::hash<std::string>()(key)], 0);
  if (before >= kLaunchesToRepay && makeRoom()) {
    wanted_.emplace_back(std::move(key), run);
  } else {
    launched_[std::hash<std::string>()(key)] = before + run.launches.size();
  }
  return nullptr;
}

void LaunchGraphs::update(Graph& graph, LaunchRun& run) {
  for (size_t index = 0; index < run.launches.size(); ++index) {
    const LaunchRun::Launch& launch = run.launches[index];
    char* held = &graph.run.arguments[graph.run.launches[index].argumentOffset];
    if (std::memcmp(held, &run.arguments[launch.argumentOffset], launch.argumentBytes) == 0) continue;
    withNode(run, launch, [&](const KernelNode& node) {
      driver().graphSetKernelNode(graph.executable.get(), graph.nodes[index], &node);
    });
    std::memcpy(held, &run.arguments[launch.argumentOffset], launch.argumentBytes);
  }
}

bool LaunchGraphs::makeRoom() {
  if (graphs_.size() + wanted_.size() == kMostGraphs) {
    std::erase_if(graphs_, [&](const auto& entry) { return batch_ - entry.second.lastBatch > kIdleBatches; });
  }
  return graphs_.size() + wanted_.size() < kMostGraphs;
}

void LaunchGraphs::beginBatch() {
  ++batch_;
  runInBatch_ = 0;
  const std::optional<Error> failure = caught([&] {
    for (auto& [key, run] : std::exchange(wanted_, {})) graphs_[std::move(key)] = build(std::move(run));
  });
  if (failure) giveUp(*failure);
}

void LaunchGraphs::giveUp(const Error& error) {
  disabled_ = true;
  printMessage("warning", fmt::format("this queue will launch its kernels one by one: {}", error.what()));
}

LaunchGraphs::Graph LaunchGraphs::build(LaunchRun run) const {
  CUgraph handle = nullptr;
  driver().graphCreate(&handle, 0);
  Graph graph{
      .source = {handle, [&context = context_](
                             CUgraph freed) { context.retire([freed] { driver().graphDestroy.unchecked(freed); }); }},
      .lastBatch = batch_};
  std::vector<CUgraphNode> awaited;
  std::vector<CUgraphNode> wave;
  for (const LaunchRun::Launch& launch : run.launches) {
    if (!launch.isBranch) awaited = std::exchange(wave, {});
    const bool isEarly = launch.startsEarly && awaited.size() == 1 && edgeCalls();
    const size_t count = isEarly ? 0 : awaited.size();
    withNode(run, launch, [&](const KernelNode& node) {
      driver().graphAddKernelNode(&wave.emplace_back(), handle, count == 0 ? nullptr : awaited.data(), count, &node);
    });
    if (isEarly) edgeCalls()->add(handle, awaited.data(), &wave.back(), &kEarlyEdge, 1);
    graph.nodes.push_back(wave.back());
  }
  graph.executable = context_.instantiate(handle);
  driver().graphUpload(graph.executable.get(), stream_);
  graph.run = std::move(run);
  return graph;
}

}  // namespace smelt::cuda
