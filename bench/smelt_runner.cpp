#include <Metal/Metal.hpp>
#include <chrono>
#include <smelt/nd_range.hpp>
#include <smelt/phase_timer.hpp>

#include "runner.hpp"
#include "sources.hpp"
#include "support/error.hpp"

namespace smelt::bench {
namespace {

NS::String* text(const std::string& value) { return NS::String::string(value.c_str(), NS::UTF8StringEncoding); }

template <class T>
NS::SharedPtr<T> own(T* object, NS::Error* const& error = nullptr) {
  if (object != nullptr) return NS::TransferPtr(object);
  fail(ErrorKind::device, "{}", error != nullptr ? error->localizedDescription()->utf8String() : "out of memory");
}

NS::SharedPtr<MTL::Library> compile(MTL::Device* device, const std::string& source) {
  NS::Error* error = nullptr;
  return own(device->newLibrary(text(source), nullptr, &error), error);
}

class SmeltJob : public Job {
 public:
  SmeltJob(MTL::Device* device, MTL::Library* library, const Workload& workload, Check check)
      : workload_(workload), check_(check), device_(device), queue_(own(device->newCommandQueue())) {
    NS::Error* error = nullptr;
    const auto constants = own(MTL::FunctionConstantValues::alloc()->init());
    const auto function = own(library->newFunction(text(workload.kernel), constants.get(), &error), error);
    pipeline_ = own(device->newComputePipelineState(function.get(), &error), error);
    for (const Data& data : workload.buffers) {
      const bool isShared = workload.via == Workload::Via::sharedInput && buffers_.empty();
      const auto mode = isShared ? MTL::ResourceStorageModeShared : MTL::ResourceStorageModePrivate;
      buffers_.push_back(own(device->newBuffer(data->size() * 4, mode)));
      if (isShared)
        std::ranges::copy(*data, static_cast<uint32_t*>(buffers_.back()->contents()));
      else
        upload(*data, buffers_.back().get());
    }
  }

  double run(int count) override {
    if (Options settings = options(); settings.check != check_) {
      settings.check = check_;
      setOptions(settings);
    }
    const bool byPhase = workload_.via == Workload::Via::phaseTimer;
    const double seconds = execute([&](MTL::CommandBuffer* commands) {
      auto* encoder = byPhase ? timer_.pass(commands, 0, "launches") : commands->computeCommandEncoder();
      for (int launch = 0; launch < count; ++launch) encode(encoder);
      encoder->endEncoding();
    });
    if (!byPhase) return seconds;
    const auto phase = timer_.resolve().find(0, "launches");
    if (!phase) fail(ErrorKind::device, "the phase has no valid time: {}", timer_.json());
    return phase->end - phase->start;
  }

  Words result() override {
    MTL::Buffer* output = buffers_.back().get();
    upload(*workload_.buffers.back(), output);
    run(1);
    const auto staging = own(device_->newBuffer(output->length(), MTL::ResourceStorageModeShared));
    copy(output, staging.get());
    const auto* words = static_cast<const uint32_t*>(staging->contents());
    return {words, words + output->length() / 4};
  }

 private:
  void encode(MTL::ComputeCommandEncoder* encoder) {
    const auto [columns, rows] = workload_.threads;
    if (workload_.via == Workload::Via::ndRange) {
      const Extents shape{rows, columns};
      return ndCopy_.launch(encoder, shape,
                            {NdArray<const float>{buffers_[0].get(), shape}, NdArray<float>{buffers_[1].get(), shape}});
    }
    encoder->setComputePipelineState(pipeline_.get());
    NS::UInteger slot = 0;
    for (const auto& buffer : buffers_) encoder->setBuffer(buffer.get(), 0, slot++);
    for (const uint32_t& scalar : workload_.scalars) encoder->setBytes(&scalar, sizeof scalar, slot++);
    const auto [width, height] = workload_.group;
    encoder->dispatchThreadgroups(MTL::Size(columns / width, rows / height, 1), MTL::Size(width, height, 1));
  }

  template <class Encode>
  double execute(Encode encode) {
    const auto pool = own(NS::AutoreleasePool::alloc()->init());
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    encode(commands);
    commands->commit();
    commands->waitUntilCompleted();
    if (NS::Error* error = commands->error())
      fail(ErrorKind::device, "{}", error->localizedDescription()->utf8String());
    return commands->GPUEndTime() - commands->GPUStartTime();
  }

  void copy(MTL::Buffer* from, MTL::Buffer* to) {
    execute([&](MTL::CommandBuffer* commands) {
      MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
      encoder->copyFromBuffer(from, 0, to, 0, from->length());
      encoder->endEncoding();
    });
  }

  void upload(const Words& words, MTL::Buffer* to) {
    copy(own(device_->newBuffer(words.data(), words.size() * 4, MTL::ResourceStorageModeShared)).get(), to);
  }

  const Workload& workload_;
  Check check_;
  MTL::Device* device_;
  PhaseTimer timer_{device_, 1};
  NdKernel ndCopy_{device_, "nd_copy", {"in", "out"}, "out(i, j) = in(i, j);"};
  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::ComputePipelineState> pipeline_;
  std::vector<NS::SharedPtr<MTL::Buffer>> buffers_;
};

}  // namespace

Runner smeltRunner(MTL::Device* device, Check check) {
  const auto library = compile(device, benchmarkSource("kernels.metal"));
  return {check == Check::off ? "unchecked" : "checked",
          [=](const Workload& workload) { return std::make_unique<SmeltJob>(device, library.get(), workload, check); }};
}

double firstResultSeconds(MTL::Device* device) {
  const Workload saxpy = std::ranges::find(benchmarks(), "saxpy", &Benchmark::name)->make(Scale::quick);
  own(device->newBuffer(4, MTL::ResourceStorageModePrivate));  // starts the driver
  const auto start = std::chrono::steady_clock::now();
  const auto library = compile(device, R"(
      #include <metal_stdlib>
      kernel void saxpy(device const float* x, device float* y, constant float& a, constant uint& n,
                        uint i [[thread_position_in_grid]]) {
        if (i < n) y[i] = a * x[i] + y[i];
      })");
  const Words output = SmeltJob(device, library.get(), saxpy, Check::bounds).result();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  verify(saxpy, output, "Smelt");
  return elapsed.count();
}

}  // namespace smelt::bench
