// Kernels that depend on no feed run once, here, and what they leave is a weight like any other. That is how large
// constants are folded and weights are repacked.
#include <algorithm>

#include "graph/generate/generate.hpp"
#include "graph/plan/plan.hpp"
#include "graph/plan/workspace.hpp"

namespace smelt::graph {
namespace {

/// Folding waits for the device, and frees what it has used up, once it holds this much.
constexpr size_t kFoldingBytes = 4 << 20;

struct Kernel {
  Ref root;
  std::string name;
  Launch launch;
  Step step;
};

size_t bytesOf(Ref stage) { return stage->count * sizeOf(stage->type); }

class Scheduler {
 public:
  Scheduler(Plan& plan, const Definition& definition, MTL::CommandQueue* queue, SharedParts& shared)
      : plan_(plan), definition_(definition), queue_(queue), device_(queue->device()), shared_(shared) {}

  void run(Program& program, const Refs& results) {
    generate(program, results);
    dropFinishedFolding();
    compile();
    for (size_t number = 0; number < results.size(); ++number) addPlace(results[number], {Place::Kind::result, number});
    for (Kernel& kernel : kernels_) {
      if (kernel.root->dependsOnFeeds) addStep(kernel);
    }
    layOutWorkspace();
    fold();
    for (const auto& [stage, number] : placeOf_) {
      if (!stage->dependsOnFeeds) plan_.places[number].weight = weight(stage);
    }
  }

 private:
  OperationTime labelOf(const Fusion& fusion) const {
    OperationTime label{"", definition_.operations[fusion.chief->origin].name, fusion.root->shape, 0};
    for (const size_t origin : fusion.origins)
      label.operators +=
          fmt::format("{}{}", label.operators.empty() ? "" : "+", definition_.operations[origin].op->name);
    return label;
  }

  void generate(Program& program, const Refs& results) {
    Layouts layouts;
    for (const Fusion& fusion : fuse(program, results)) {
      if (fusion.root->count == 0) continue;
      const Operation& chief = definition_.operations[fusion.chief->origin];
      Kernel& kernel = kernels_.emplace_back(Kernel{fusion.root, fmt::format("graph_{}", chief.op->name)});
      try {
        kernel.launch = (fusion.contraction ? generateProduct : generateLoops)(program, fusion, layouts, kernel.name);
      } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("node '{}': {}", chief.name, error.what()));
      }
      kernel.step = {nullptr, kernel.launch.threads, kernel.launch.group, {}, labelOf(fusion)};
      if (fusion.root->dependsOnFeeds) continue;
      std::string recipe = kernel.launch.source;
      for (const Ref input : std::span(kernel.launch.buffers).subspan(1)) recipe += fmt::format(" {}", keyOf(input));
      keys_[fusion.root] = std::hash<std::string>()(recipe);
    }
  }

  /// Constants in files belong to the graph, which outlives the plans, so their addresses tell them apart.
  size_t keyOf(Ref stage) {
    if (const auto found = keys_.find(stage); found != keys_.end()) return found->second;
    const Constant& constant = *stage->constant;
    return keys_[stage] = std::hash<std::string>()(
               constant.file ? fmt::format("{}", static_cast<const void*>(&constant)) : constant.bytes);
  }

  /// Null unless this or another plan has it.
  std::shared_ptr<Buffer>& known(Ref stage) {
    std::shared_ptr<Buffer>& own = weights_[stage];
    if (!own) own = shared_.weights[keyOf(stage)].lock();
    return own;
  }

  /// A computed one must have been folded.
  std::shared_ptr<Buffer> weight(Ref stage) {
    std::shared_ptr<Buffer>& own = known(stage);
    if (!own) shared_.weights[keyOf(stage)] = own = std::make_shared<Buffer>(upload(device_, *stage->constant));
    return own;
  }

  void dropFinishedFolding() {
    std::vector<Kernel> needed;
    for (auto kernel = kernels_.rbegin(); kernel != kernels_.rend(); ++kernel) {
      if (!kernel->root->dependsOnFeeds && (!readers_.contains(kernel->root) || known(kernel->root))) continue;
      for (const Ref input : std::span(kernel->launch.buffers).subspan(1)) ++readers_[input];
      needed.push_back(std::move(*kernel));
    }
    kernels_.assign(std::move_iterator(needed.rbegin()), std::move_iterator(needed.rend()));
  }

  void compile() {
    std::vector<KernelSource> sources;
    std::vector<std::shared_ptr<Pipeline>> fresh;
    for (Kernel& kernel : kernels_) {
      std::weak_ptr<Pipeline>& entry = shared_.pipelines[kernel.launch.source];
      kernel.step.pipeline = entry.lock();
      if (kernel.step.pipeline) continue;
      entry = kernel.step.pipeline = fresh.emplace_back(std::make_shared<Pipeline>());
      sources.push_back({kernel.name, kernel.launch.source, kernel.step.group.width * kernel.step.group.height});
    }
    const std::vector<Pipeline> pipelines = compileAll(device_, sources);
    for (size_t number = 0; number < fresh.size(); ++number) *fresh[number] = pipelines[number];
    shared_.kernelsCompiled += fresh.size();
  }

  size_t addPlace(Ref stage, Place place) {
    const auto [entry, isNew] = placeOf_.try_emplace(stage, plan_.places.size());
    if (!isNew) return entry->second;
    place.bytes = bytesOf(stage);
    if (place.kind == Place::Kind::weight) plan_.weightBytes += place.bytes;
    plan_.places.push_back(place);
    return entry->second;
  }

  void addStep(Kernel& kernel) {
    using Kind = Place::Kind;
    for (const Ref stage : kernel.launch.buffers) {
      kernel.step.places.push_back(addPlace(stage, {stage->feed             ? Kind::feed
                                                    : stage->dependsOnFeeds ? Kind::workspace
                                                                            : Kind::weight,
                                                    stage->feed.value_or(0)}));
    }
    plan_.steps.push_back(kernel.step);
  }

  void layOutWorkspace() {
    std::map<size_t, Lifetime> lifetimes;  // by place
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      for (const size_t place : plan_.steps[step].places) {
        if (plan_.places[place].kind != Place::Kind::workspace) continue;
        const MTL::SizeAndAlign footprint =
            device_->heapBufferSizeAndAlign(plan_.places[place].bytes, MTL::ResourceStorageModePrivate);
        const size_t bytes = roundUp(static_cast<int64_t>(footprint.size), static_cast<int64_t>(footprint.align));
        lifetimes.try_emplace(place, Lifetime{bytes, step, step}).first->second.last = step;
      }
    }
    std::vector<Lifetime> tensors;
    tensors.reserve(lifetimes.size());
    for (const auto& [place, lifetime] : lifetimes) tensors.push_back(lifetime);
    const Workspace workspace = packWorkspace(tensors);
    auto offset = workspace.offsets.begin();
    for (const auto& [place, lifetime] : lifetimes) plan_.places[place].position = *offset++;
    plan_.workspaceBytes = workspace.bytes;
    plan_.liveBytes = workspace.liveBytes;
  }

  /// A weight is held twice while it is repacked, so the largest go first. Kernels that read a folded one stay in
  /// order.
  std::multimap<size_t, Kernel*, std::greater<>> foldingOrder() {
    std::multimap<size_t, Kernel*, std::greater<>> order;
    for (Kernel& kernel : kernels_) {
      const bool waits = std::ranges::any_of(std::span(kernel.launch.buffers).subspan(1), &Stage::isComputed);
      if (!kernel.root->dependsOnFeeds) order.emplace(waits ? 0 : bytesOf(kernel.root), &kernel);
    }
    return order;
  }

  void fold() {
    std::vector<Kernel*> batch;
    size_t bytes = 0;
    for (const auto& [priority, kernel] : foldingOrder()) {
      batch.push_back(kernel);
      bytes += bytesOf(kernel->root);
      if (bytes < kFoldingBytes) continue;
      runFolding(std::exchange(batch, {}));
      bytes = 0;
    }
    if (!batch.empty()) runFolding(batch);
  }

  void runFolding(const std::vector<Kernel*>& batch) {
    std::vector<Pointer> bindings;
    for (Kernel* kernel : batch) {
      weights_[kernel->root] =
          std::make_shared<Buffer>(allocate(device_, bytesOf(kernel->root), MTL::ResourceStorageModePrivate));
      for (const Ref stage : kernel->launch.buffers) {
        kernel->step.places.push_back(bindings.size());
        bindings.emplace_back(weight(stage)->get());
      }
    }
    runAndWait(queue_, [&](MTL::CommandBuffer* commands) {
      MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
      for (const Kernel* kernel : batch) kernel->step.encode(encoder, bindings);
      encoder->endEncoding();
    });
    for (const Kernel* kernel : batch) {
      shared_.weights[keyOf(kernel->root)] = weights_[kernel->root];
      for (const Ref input : std::span(kernel->launch.buffers).subspan(1)) {
        if (--readers_[input] == 0) weights_.erase(input);
      }
    }
  }

  Plan& plan_;
  const Definition& definition_;
  MTL::CommandQueue* queue_;
  MTL::Device* device_;
  SharedParts& shared_;
  std::vector<Kernel> kernels_;
  std::unordered_map<Ref, size_t> keys_, readers_, placeOf_;
  std::unordered_map<Ref, std::shared_ptr<Buffer>> weights_;
};

}  // namespace

void Step::encode(MTL::ComputeCommandEncoder* encoder, const std::vector<Pointer>& bindings) const {
  encoder->setComputePipelineState(pipeline->get());
  for (size_t slot = 0; slot < places.size(); ++slot)
    encoder->setBuffer(bindings[places[slot]].buffer, bindings[places[slot]].offset, slot);
  encoder->dispatchThreads(threads, group);
}

void schedule(Plan& plan, Program& program, const Refs& results, const Definition& definition, MTL::CommandQueue* queue,
              SharedParts& shared) {
  Scheduler(plan, definition, queue, shared).run(program, results);
}

}  // namespace smelt::graph
