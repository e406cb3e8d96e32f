#include <sys/mman.h>
#include <unistd.h>

#include <Metal/Metal.hpp>
#include <chrono>
#include <filesystem>
#include <smelt/nd_range.hpp>
#include <smelt/phase_timer.hpp>
#include <span>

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
  const auto options = own(MTL::CompileOptions::alloc()->init());
  options->setLanguageVersion(MTL::LanguageVersion4_0);
  return own(device->newLibrary(text(source), options.get(), &error), error);
}

/// Moving bindings go through so many offsets, so many bytes apart.
constexpr size_t kOffsets = 41, kOffsetStep = 256;

/// A private mapping with those first words, or a read-only one of a file.
std::shared_ptr<void> mapCopy(const Words& words, size_t length, bool ofFile) {
  std::string path = std::filesystem::temp_directory_path() / "smelt-bench-XXXXXX";
  const int file = ofFile ? mkstemp(path.data()) : -1;
  void* memory =
      ofFile && ftruncate(file, static_cast<off_t>(length)) != 0
          ? MAP_FAILED
          : mmap(nullptr, length, PROT_READ | PROT_WRITE, ofFile ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
  if (ofFile) close(file);
  if (memory == MAP_FAILED) fail(ErrorKind::outOfMemory, "cannot map {} bytes", length);
  std::ranges::copy(words, static_cast<uint32_t*>(memory));
  if (ofFile) mprotect(memory, length, PROT_READ);
  return {memory, [=](void* mapped) {
            munmap(mapped, length);
            if (ofFile) unlink(path.c_str());
          }};
}

class SmeltJob : public Job {
 public:
  SmeltJob(MTL::Device* device, MTL::Library* library, const Workload& workload, Check check, Offsets offsets)
      : workload_(workload), check_(check), offsets_(offsets), device_(device), queue_(own(device->newCommandQueue())) {
    NS::Error* error = nullptr;
    const auto constants = own(MTL::FunctionConstantValues::alloc()->init());
    const auto function = own(library->newFunction(text(workload.kernel), constants.get(), &error), error);
    pipeline_ = own(device->newComputePipelineState(function.get(), &error), error);
    for (const Image& image : workload.images)
      textures_.push_back(newTexture(image, *workload.buffers[textures_.size()]));
    for (const Data& data : std::span(workload.buffers).subspan(textures_.size()))
      buffers_.push_back(
          newBuffer(*data, buffers_.size() == workload.special ? workload.memory : Workload::Memory::device));
  }

  double run(int count) override { return launch(workload_, count, offsets_); }
  void runAs(const Workload& smaller) override { launch(smaller, 1, offsets_); }

  Words result() override {
    if (!textures_.empty()) return texelsAfterLaunch();
    MTL::Buffer* output = buffers_.back().get();
    const Words& before = *workload_.buffers.back();
    upload(before, output);
    launch(workload_, 1, Offsets::fixed);
    auto visible = buffers_.back();
    if (output->storageMode() == MTL::StorageModePrivate) {
      visible = own(device_->newBuffer(before.size() * 4, MTL::ResourceStorageModeShared));
      copy(output, visible.get(), visible->length());
    }
    const auto* words = static_cast<const uint32_t*>(visible->contents());
    return {words, words + before.size()};
  }

 private:
  NS::SharedPtr<MTL::Texture> newTexture(const Image& image, const Words& texels) {
    const auto descriptor = own(MTL::TextureDescriptor::alloc()->init());
    descriptor->setTextureType(image.depth > 1 ? MTL::TextureType3D : MTL::TextureType2D);
    descriptor->setPixelFormat(MTL::PixelFormatRGBA8Unorm);
    descriptor->setWidth(image.width);
    descriptor->setHeight(image.height);
    descriptor->setDepth(image.depth);
    descriptor->setUsage(MTL::TextureUsageShaderRead | MTL::TextureUsageShaderWrite);
    descriptor->setStorageMode(MTL::StorageModePrivate);
    auto texture = own(device_->newTexture(descriptor.get()));
    upload(texels, texture.get());
    return texture;
  }

  void upload(const Words& texels, MTL::Texture* to) {
    const auto staging = own(device_->newBuffer(texels.data(), texels.size() * 4, MTL::ResourceStorageModeShared));
    const MTL::Size size(to->width(), to->height(), to->depth());
    blit([&](MTL::BlitCommandEncoder* encoder) {
      encoder->copyFromBuffer(staging.get(), 0, 4 * size.width, 4 * size.width * size.height, size, to, 0, 0,
                              MTL::Origin(0, 0, 0));
    });
  }

  Words texelsAfterLaunch() {
    MTL::Texture* output = textures_.back().get();
    const Words& before = *workload_.buffers.back();
    upload(before, output);
    launch(workload_, 1, Offsets::fixed);
    const auto visible = own(device_->newBuffer(before.size() * 4, MTL::ResourceStorageModeShared));
    blit([&](MTL::BlitCommandEncoder* encoder) {
      encoder->copyFromTexture(output, 0, 0, MTL::Origin(0, 0, 0), MTL::Size(output->width(), output->height(), 1),
                               visible.get(), 0, 4 * output->width(), visible->length());
    });
    const auto* words = static_cast<const uint32_t*>(visible->contents());
    return {words, words + before.size()};
  }

  NS::SharedPtr<MTL::Buffer> newBuffer(const Words& words, Workload::Memory memory) {
    using enum Workload::Memory;
    const size_t length = words.size() * 4 + (offsets_ == Offsets::moving ? kOffsets * kOffsetStep : 0);
    if (memory == noCopy || memory == mappedFile) {
      const std::shared_ptr<void> mapping = mapCopy(words, length, memory == mappedFile);
      return own(
          device_->newBuffer(mapping.get(), length, MTL::ResourceStorageModeShared, [mapping](void*, NS::UInteger) {}));
    }
    auto buffer = own(device_->newBuffer(
        length, memory == shared ? MTL::ResourceStorageModeShared : MTL::ResourceStorageModePrivate));
    if (memory == shared)
      std::ranges::copy(words, static_cast<uint32_t*>(buffer->contents()));
    else
      upload(words, buffer.get());
    return buffer;
  }

  double launch(const Workload& sizes, int count, Offsets offsets) {
    if (Options settings = options(); settings.check != check_) {
      settings.check = check_;
      setOptions(settings);
    }
    const bool byPhase = workload_.via == Workload::Via::phaseTimer;
    const int lists = workload_.via == Workload::Via::commandBuffers ? count : 1;
    const double seconds = execute(lists, [&](MTL::CommandBuffer* commands) {
      auto* encoder = byPhase ? timer_.pass(commands, 0, "launches") : commands->computeCommandEncoder();
      for (int launch = 0; launch < count / lists; ++launch)
        encode(encoder, sizes, offsets == Offsets::moving ? ++launches_ % kOffsets * kOffsetStep : 0);
      encoder->endEncoding();
    });
    if (!byPhase) return seconds;
    const auto phase = timer_.resolve().find(0, "launches");
    if (!phase) fail(ErrorKind::device, "the phase has no valid time: {}", timer_.json());
    return phase->end - phase->start;
  }

  void encode(MTL::ComputeCommandEncoder* encoder, const Workload& sizes, size_t offset) {
    const auto [columns, rows] = sizes.threads;
    if (workload_.via == Workload::Via::ndRange) {
      const Extents shape{rows, columns};
      return ndCopy_.launch(encoder, shape,
                            {NdArray<const float>{buffers_[0].get(), shape}, NdArray<float>{buffers_[1].get(), shape}});
    }
    encoder->setComputePipelineState(pipeline_.get());
    for (size_t slot = 0; slot < textures_.size(); ++slot) encoder->setTexture(textures_[slot].get(), slot);
    NS::UInteger slot = 0;
    for (const auto& buffer : buffers_) encoder->setBuffer(buffer.get(), offset, slot++);
    for (const uint32_t& scalar : sizes.scalars) encoder->setBytes(&scalar, sizeof scalar, slot++);
    const auto [width, height] = workload_.group;
    encoder->dispatchThreadgroups(MTL::Size(columns / width, rows / height, 1), MTL::Size(width, height, 1));
  }

  /// Commits so many command buffers, and then waits.
  template <class Encode>
  double execute(int count, Encode encode) {
    const auto pool = own(NS::AutoreleasePool::alloc()->init());
    std::vector<MTL::CommandBuffer*> all(count);
    for (MTL::CommandBuffer*& commands : all) {
      commands = queue_->commandBuffer();
      encode(commands);
      commands->commit();
    }
    all.back()->waitUntilCompleted();
    for (MTL::CommandBuffer* commands : all) {
      if (NS::Error* error = commands->error())
        fail(ErrorKind::device, "{}", error->localizedDescription()->utf8String());
    }
    return all.back()->GPUEndTime() - all.front()->GPUStartTime();
  }

  void blit(const std::function<void(MTL::BlitCommandEncoder*)>& encode) {
    execute(1, [&](MTL::CommandBuffer* commands) {
      MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
      encode(encoder);
      encoder->endEncoding();
    });
  }

  void copy(MTL::Buffer* from, MTL::Buffer* to, size_t length) {
    blit([&](MTL::BlitCommandEncoder* encoder) { encoder->copyFromBuffer(from, 0, to, 0, length); });
  }

  void upload(const Words& words, MTL::Buffer* to) {
    copy(own(device_->newBuffer(words.data(), words.size() * 4, MTL::ResourceStorageModeShared)).get(), to,
         words.size() * 4);
  }

  const Workload& workload_;
  Check check_;
  Offsets offsets_;
  size_t launches_ = 0;
  MTL::Device* device_;
  PhaseTimer timer_{device_, 1};
  NdKernel ndCopy_{device_, "nd_copy", {"in", "out"}, "out(i, j) = in(i, j);"};
  NS::SharedPtr<MTL::CommandQueue> queue_;
  NS::SharedPtr<MTL::ComputePipelineState> pipeline_;
  std::vector<NS::SharedPtr<MTL::Buffer>> buffers_;
  std::vector<NS::SharedPtr<MTL::Texture>> textures_;
};

}  // namespace

Runner smeltRunner(MTL::Device* device, Check check, Offsets offsets) {
  const auto library = compile(device, benchmarkSource("kernels.metal") + benchmarkSource("tensors.metal"));
  return {offsets == Offsets::moving ? "changing"
          : check == Check::off      ? "unchecked"
                                     : "checked",
          [=](const Workload& workload) {
            return std::make_unique<SmeltJob>(device, library.get(), workload, check, offsets);
          }};
}

double firstResultSeconds(MTL::Device* device) {
  const Workload saxpy = std::ranges::find(benchmarks(), "saxpy", &Benchmark::name)->make(Size::quick);
  own(device->newBuffer(4, MTL::ResourceStorageModePrivate));  // starts the driver
  const auto start = std::chrono::steady_clock::now();
  const auto library = compile(device, R"(
      #include <metal_stdlib>
      kernel void saxpy(device const float* x, device float* y, constant float& a, constant uint& n,
                        uint i [[thread_position_in_grid]]) {
        if (i < n) y[i] = a * x[i] + y[i];
      })");
  const Words output = SmeltJob(device, library.get(), saxpy, Check::bounds, Offsets::fixed).result();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  verify(saxpy, output, "Smelt");
  return elapsed.count();
}

}  // namespace smelt::bench
