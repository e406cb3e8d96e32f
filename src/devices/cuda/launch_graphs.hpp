// Launching a small kernel takes the driver longer than running it. So a run of kernels that a stream has seen before
// is replayed as one CUDA graph, in which only the launches whose arguments or grids have changed are set again.
#pragma once

#include <string>
#include <unordered_map>

#include "devices/cuda/context.hpp"
#include "support/error.hpp"

namespace smelt::cuda {

/// Consecutive launches.
struct LaunchRun {
  struct Launch {
    LoadedKernel kernel;
    backend::Size3 blocks{};
    uint32_t threads = 0;
    uint32_t sharedBytes = 0;
    backend::Wave wave = backend::kAlone;
    bool mayStartEarly = false;  // its code has CudaCode::startsEarly
    bool needsEvenSpread = false;
    // arrangeOverlaps sets these two.
    bool startsEarly = false;  // it and the launch before it both may, and that pays
    bool isBranch = false;     // a graph may run it beside the launch before it
    size_t argumentOffset = 0;
    size_t argumentBytes = 0;
  };

  std::vector<Launch> launches;
  std::string arguments;  // every argument block, which also tells the grids apart

  /// Decides which launches start early, and which need not wait for the one before them.
  void arrangeOverlaps(uint32_t multiprocessors);
};

/// One stream's graphs. Their number is bounded.
class LaunchGraphs {
 public:
  LaunchGraphs(Context& context, CUstream stream);

  /// Builds the graphs that earlier batches asked for. Call before a batch's time starts.
  void beginBatch();
  /// A graph that does what `run` does, or null. Kernels that keep being asked for have one from a later batch on.
  CUgraphExec find(LaunchRun& run);

 private:
  struct Graph {
    Owned<CUgraph> source;
    std::vector<CUgraphNode> nodes;
    Owned<CUgraphExec> executable;
    LaunchRun run;  // as the executable has it now. It keeps the code loaded
    uint64_t lastBatch = 0;
  };

  std::string keyOf(const LaunchRun& run) const;
  bool makeRoom();
  Graph build(LaunchRun run) const;
  static void update(Graph& graph, LaunchRun& run);
  void giveUp(const Error& error);

  Context& context_;
  CUstream stream_;
  uint64_t batch_ = 0;
  uint32_t runInBatch_ = 0;
  bool disabled_;
  std::unordered_map<std::string, Graph> graphs_;
  std::unordered_map<size_t, size_t> launched_;  // one by one, by the hash of their run's key
  std::vector<std::pair<std::string, LaunchRun>> wanted_;
};

}  // namespace smelt::cuda
