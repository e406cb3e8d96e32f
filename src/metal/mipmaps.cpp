#include "metal/mipmaps.hpp"

#include <map>

#include "metal/compute_state.hpp"
#include "metal/validation.hpp"
#include "runtime/settings.hpp"

namespace smelt::metal {
namespace {

using backend::TextureType;

constexpr const char* kSource = R"(#include <metal_stdlib>
using namespace metal;
constexpr sampler smooth(filter::linear);

kernel void generateMipmaps(texture2d_array<float> larger, texture2d_array<float, access::write> smaller,
                            uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]]) {
  smaller.write(larger.sample(smooth, (float2(at.xy) + 0.5f) / float2(size.xy), at.z), at.xy, at.z);
}

kernel void generateMipmaps3D(texture3d<float> larger, texture3d<float, access::write> smaller,
                              uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]]) {
  smaller.write(larger.sample(smooth, (float3(at) + 0.5f) / float3(size)), at);
})";

MTL::ComputePipelineState* pipelineFor(MTL::Device* device, bool isVolume) {
  // Only a pipeline that was made under the sanitizer runs under it. They are never destroyed.
  static std::mutex mutex;
  static auto* const pipelines = new std::map<std::tuple<MTL::Device*, bool, bool>, MTL::ComputePipelineState*>;
  const std::lock_guard lock(mutex);
  MTL::ComputePipelineState*& pipeline = (*pipelines)[{device, isVolume, runtime::checkLevel() == Check::all}];
  if (pipeline) return pipeline;
  const auto pool = scopedPool();
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setMathMode(MTL::MathModeSafe);
  const auto library = NS::TransferPtr(device->newLibrary(makeString(kSource).get(), options.get(), nullptr));
  const auto function =
      NS::TransferPtr(library->newFunction(makeString(isVolume ? "generateMipmaps3D" : "generateMipmaps").get()));
  pipeline = device->newComputePipelineState(function.get(), static_cast<NS::Error**>(nullptr));
  if (!pipeline) fail(ErrorKind::internal, "its kernel did not compile");
  return pipeline;
}

}  // namespace

void recordMipmaps(CommandBufferObject& commands, const Texels& texture) {
  const backend::TextureLayout& layout = texture.layout;
  const backend::PixelFormat& format = backend::pixelFormatNumbered(layout.state.format);
  if (format.purpose != backend::PixelFormat::Purpose::colour ||
      elementsOf(format.encoding) != backend::Elements::reals)
    fail(ErrorKind::misuse, "the format is {}, but must be one of colours that can be filtered", format.name);
  if (layout.levels == 1)
    return tolerate("", "generateMipmaps", "generateMipmaps is given a texture with only one level", "It does nothing");

  const bool isVolume = layout.state.type == TextureType::volume;
  backend::TextureState plain = format.state();
  plain.type = isVolume ? TextureType::volume : TextureType::planeArray;
  plain.usage = backend::kReadUsage | backend::kWriteUsage;
  const auto levelOf = [&](uint64_t level) {
    return texture.part(plain, {level, 1}, {0, isVolume ? 1 : layout.depth});
  };
  ComputeState state;
  state.setPipeline(pipelineFor(commands.device, isVolume));
  for (uint64_t level = 1; level < layout.levels; ++level) {
    const std::shared_ptr<Texels> smaller = levelOf(level);
    state.handles().setTexture(0, levelOf(level - 1));
    state.handles().setTexture(1, smaller);
    const MTL::Size threads(smaller->layout.width, smaller->layout.height, smaller->layout.depth);
    commands.record(*state.dispatch(threads, {32, 8, 1}, /*countsGroups=*/false, commands.work().list.store));
  }
}

}  // namespace smelt::metal
