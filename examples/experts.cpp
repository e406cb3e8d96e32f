// A mixture-of-experts loop in one command buffer, timed by phase. In each layer the device routes; the CPU sees the
// choice and releases the experts that are resident, then fetches the others and releases those.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <array>
#include <cmath>
#include <cstring>
#include <smelt/phase_timer.hpp>

#include "common.hpp"

using namespace example;

namespace {

constexpr uint32_t kLayers = 4, kExperts = 8, kResident = 4, kChosen = 3;
constexpr uint64_t kPatienceMilliseconds = 60000;

constexpr const char* kSource = R"(
#include <metal_stdlib>

// Chooses the three experts with the highest scores, which are the first eight elements of x.
kernel void route(device const float* x, device uint* chosen, uint expert [[thread_position_in_grid]]) {
  uint rank = 0;
  for (uint other = 0; other < 8; ++other) rank += x[other] > x[expert] || (x[other] == x[expert] && other < expert);
  if (rank < 3) chosen[rank] = expert;
}

// Adds to y the output of each expert in the plan: a count, then places in `weights`.
kernel void experts(device const float* x, device float* y, device const float* weights, device const uint* plan,
                    uint row [[thread_position_in_grid]], uint width [[threads_per_grid]]) {
  float sum = 0;
  for (uint e = 1; e <= plan[0]; ++e)
    for (uint k = 0; k < width; ++k) sum += weights[(plan[e] * width + k) * width + row] * x[k];
  y[row] += sum / metal::sqrt(float(width));
})";

using Buffer = NS::SharedPtr<MTL::Buffer>;

class Model {
 public:
  Model(MTL::Device* device, uint32_t width)
      : width_(width),
        queue_(NS::TransferPtr(device->newCommandQueue())),
        route_(makePipeline(device, kSource, "route")),
        experts_(makePipeline(device, kSource, "experts")),
        routed_(NS::TransferPtr(device->newSharedEvent())),
        released_(NS::TransferPtr(device->newSharedEvent())),
        resident_(randomBuffer(device, kResident * expertSize())),
        storage_(randomBuffer(device, (kExperts - kResident) * expertSize())),
        fetched_(makeBuffer(device, kChosen * expertSize() * sizeof(float))),
        chosen_(makeBuffer(device, kChosen * sizeof(uint32_t))),
        residentPlan_(makeBuffer(device, (kChosen + 1) * sizeof(uint32_t))),
        fetchedPlan_(makeBuffer(device, (kChosen + 1) * sizeof(uint32_t))) {}

  void runToken(smelt::PhaseTimer& timer) {
    std::array<Buffer, kLayers + 1> activations{randomBuffer(queue_->device(), width_)};
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    for (uint32_t layer = 0; layer < kLayers; ++layer) {
      const Buffer& x = activations[layer];
      const Buffer& y = activations[layer + 1] = makeBuffer(queue_->device(), width_ * sizeof(float));
      const uint64_t step = steps_ + layer + 1;
      dispatch(timer.pass(commands, layer, "route"), route_.get(), kExperts, {x, chosen_});
      commands->encodeSignalEvent(routed_.get(), step);
      commands->encodeWait(released_.get(), 2 * step - 1);
      dispatch(timer.pass(commands, layer, "resident"), experts_.get(), width_, {x, y, resident_, residentPlan_});
      commands->encodeWait(released_.get(), 2 * step);
      dispatch(timer.pass(commands, layer, "fetched"), experts_.get(), width_, {x, y, fetched_, fetchedPlan_});
    }
    commands->commit();
    for (uint32_t layer = 0; layer < kLayers; ++layer) serve(timer, layer, ++steps_);
    finish(commands);
    for (uint32_t layer = 0; layer < kLayers; ++layer) {
      verify(contents<float>(activations[layer]), contents<float>(activations[layer + 1]));
    }
  }

 private:
  size_t expertSize() const { return size_t{width_} * width_; }

  const float* weights(uint32_t expert) const {
    return contents<float>(expert < kResident ? resident_ : storage_) + expert % kResident * expertSize();
  }

  static void dispatch(MTL::ComputeCommandEncoder* encoder, MTL::ComputePipelineState* pipeline, uint32_t threads,
                       std::initializer_list<Buffer> buffers) {
    encoder->setComputePipelineState(pipeline);
    NS::UInteger slot = 0;
    for (const Buffer& buffer : buffers) encoder->setBuffer(buffer.get(), 0, slot++);
    encoder->dispatchThreads(MTL::Size(threads, 1, 1), MTL::Size(64, 1, 1));
    encoder->endEncoding();
  }

  /// The CPU's part of a layer.
  void serve(smelt::PhaseTimer& timer, uint32_t layer, uint64_t step) {
    require(routed_->waitUntilSignaledValue(step, kPatienceMilliseconds), "the device did not route");
    timer.mark(layer, "noticed");
    const std::vector<uint32_t> chosen(contents<uint32_t>(chosen_), contents<uint32_t>(chosen_) + kChosen);
    uint32_t* plan = contents<uint32_t>(residentPlan_);
    plan[0] =
        std::copy_if(chosen.begin(), chosen.end(), plan + 1, [](uint32_t e) { return e < kResident; }) - (plan + 1);
    timer.mark(layer, "resident released");
    released_->setSignaledValue(2 * step - 1);

    plan = contents<uint32_t>(fetchedPlan_);
    uint32_t count = 0;
    for (const uint32_t expert : chosen) {
      if (expert < kResident) continue;
      std::copy_n(weights(expert), expertSize(), contents<float>(fetched_) + count * expertSize());
      plan[count + 1] = count;
      ++count;
    }
    plan[0] = count;
    timer.mark(layer, "fetched released");
    released_->setSignaledValue(2 * step);
  }

  void verify(const float* x, const float* y) const {
    std::array<uint32_t, kExperts> order{0, 1, 2, 3, 4, 5, 6, 7};
    std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return x[a] != x[b] ? x[a] > x[b] : a < b; });
    std::vector<double> sums(width_);
    for (uint32_t rank = 0; rank < kChosen; ++rank) {
      const float* matrix = weights(order[rank]);
      for (size_t i = 0; i < expertSize(); ++i) sums[i % width_] += matrix[i] * x[i / width_];
    }
    for (uint32_t row = 0; row < width_; ++row) {
      require(std::abs(y[row] - sums[row] / std::sqrt(width_)) < 1e-3, "a layer's output is wrong");
    }
  }

  uint32_t width_;
  uint64_t steps_ = 0;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::ComputePipelineState> route_, experts_;
  NS::SharedPtr<MTL::SharedEvent> routed_, released_;
  Buffer resident_, storage_, fetched_, chosen_, residentPlan_, fetchedPlan_;
};

/// Adds to the statistics what lies between the phases.
void addIntervals(smelt::PhaseTimer& timer, const smelt::Timeline& timeline, int layer) {
  const auto route = timeline.find(layer, "route"), resident = timeline.find(layer, "resident");
  const auto fetched = timeline.find(layer, "fetched"), noticed = timeline.find(layer, "noticed");
  const auto first = timeline.find(layer, "resident released"), second = timeline.find(layer, "fetched released");
  require(route && resident && fetched && noticed && first && second, "a phase has no valid time:\n" + timer.json());
  // The device cannot have run ahead of the CPU's release, give or take the error of the clocks' alignment.
  require(resident->start > first->end - 50e-6 && fetched->start > second->end - 50e-6, "the clocks disagree");
  timer.add(layer, "gap before resident", resident->start - route->end);
  timer.add(layer, "gap before fetched", fetched->start - resident->end);
  timer.add(layer, "cpu delay in noticing", noticed->start - route->end);
  timer.add(layer, "cpu preparation", second->start - noticed->start);
}

void decode(MTL::Device* device, uint32_t width) {
  constexpr int kWarmUps = 3, kTokens = 8;
  Model model(device, width);
  smelt::PhaseTimer idle(device), timer(device);
  idle.disable("warming up");
  for (int token = 0; token < kWarmUps; ++token) model.runToken(idle);
  for (int token = 0; token < kTokens; ++token) {
    model.runToken(timer);
    const smelt::Timeline timeline = timer.resolve();
    require(timer.state() == smelt::PhaseTimer::State::available, timer.reason());
    for (uint32_t layer = 0; layer < kLayers; ++layer) addIntervals(timer, timeline, layer);
  }
  std::puts(timer.json().c_str());
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, decode, 1024); }
