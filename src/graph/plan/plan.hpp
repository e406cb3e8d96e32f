// Everything that a forward needs for one set of input shapes, and the cache of those.
#pragma once

#include <list>
#include <mutex>

#include "graph/device.hpp"
#include "graph/model.hpp"

namespace smelt::graph {

/// Where one tensor of a plan is.
struct Place {
  enum class Kind : std::uint8_t { feed, result, weight, workspace };

  Kind kind;
  size_t position;  // the feed's or result's number, or the offset in the workspace
  size_t bytes;
  std::shared_ptr<Buffer> weight;
};

struct Step {
  std::shared_ptr<Pipeline> pipeline;
  MTL::Size threads, group;
  std::vector<size_t> places;  // by slot
  OperationTime label;

  /// `bindings` are by place.
  void encode(MTL::ComputeCommandEncoder* encoder, const std::vector<Pointer>& bindings) const;
};

/// The bytes of the feeds whose values decide a shape, by feed.
using PinnedFeeds = std::map<size_t, std::string>;

/// By feed: those that are required, and then the optional ones that are given.
struct Inputs {
  std::vector<size_t> values;
  std::vector<Tensor> tensors;
};

struct Plan {
  bool fits(const Inputs& inputs) const;

  std::vector<size_t> inputValues;
  std::vector<Shape> inputShapes;
  PinnedFeeds pinned;
  std::vector<TensorType> outputTypes;
  std::vector<Place> places;
  std::vector<Step> steps;
  size_t weightBytes = 0, workspaceBytes = 0, liveBytes = 0;
};

/// What plans share. It goes when the last plan that uses it does.
struct SharedParts {
  std::unordered_map<std::string, std::weak_ptr<Pipeline>> pipelines;  // by source
  std::unordered_map<size_t, std::weak_ptr<Buffer>> weights;           // by a hash of how they were made
  size_t kernelsCompiled = 0;
};

/// Fuses, generates and compiles the kernels, computes the constants, and lays out the rest. Fills in the plan's steps,
/// places and sizes.
void schedule(Plan& plan, Program& program, const Refs& results, const Definition& definition, MTL::CommandQueue* queue,
              SharedParts& shared);

class Planner {
 public:
  Planner(MTL::Device* device, const Graph& graph);

  /// `inputs` have been checked.
  std::shared_ptr<const Plan> planFor(const Inputs& inputs);
  void count(Statistics& statistics);

  const NS::SharedPtr<MTL::Device> device;
  const Machine machine;
  const Definition definition;
  std::vector<Value> feeds, optionalFeeds, results;

 private:
  std::shared_ptr<const Plan> makePlan(const Inputs& inputs);
  bool trace(Trace& trace, const Inputs& inputs, PinnedFeeds& pinned) const;

  std::vector<bool> isLive_;  // by value
  std::mutex mutex_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::list<std::shared_ptr<const Plan>> plans_;  // the last used first
  SharedParts shared_;
  size_t plansMade_ = 0;
};

}  // namespace smelt::graph
