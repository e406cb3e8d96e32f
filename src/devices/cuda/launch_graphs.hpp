// Launching a small kernel takes the driver longer than running it. A run of launches that a stream has seen before,
// down to the last byte of their arguments, is therefore replayed as one CUDA graph.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "devices/cuda/context.hpp"

namespace smelt::cuda {

constexpr uint32_t kNoDispatch = UINT32_MAX;

/// Consecutive launches.
struct LaunchRun {
  struct Launch {
    LoadedKernel kernel;
    backend::Size3 blocks{};
    uint32_t threads = 0;
    uint32_t sharedBytes = 0;
    uint32_t watchedDispatch = kNoDispatch;  // none if it is sure to end soon
    size_t argumentOffset = 0;
  };

  std::vector<Launch> launches;
  /// Every argument block, which also tells the code and the grid apart.
  std::string arguments;
};

/// One stream's graphs. Their number is bounded.
class LaunchGraphs {
 public:
  LaunchGraphs(Context& context, CUstream stream);

  /// Builds the graphs that earlier batches asked for. Call before a batch's time starts.
  void beginBatch();
  /// The graph for `run`, or null. A run that is asked for twice has one from the next batch on.
  CUgraphExec find(const LaunchRun& run);
  /// The watched dispatch that a graph is running now, or kNoDispatch. Any thread may ask.
  uint32_t runningDispatch() const;

 private:
  struct Graph {
    Owned<CUgraphExec> executable;
    std::vector<LaunchRun::Launch> launches;  // keep the code loaded
    uint64_t lastBatch = 0;
  };

  bool makeRoom();
  Owned<CUgraphExec> build(LaunchRun& run) const;

  Context& context_;
  CUstream stream_;
  MappedMemory running_;
  uint64_t batch_ = 0;
  bool disabled_ = false;
  std::unordered_map<std::string, Graph> graphs_;
  std::unordered_set<size_t> seen_;  // hashes
  std::vector<LaunchRun> wanted_;
};

}  // namespace smelt::cuda
