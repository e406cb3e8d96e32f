// What every example needs around metal-cpp: a device, a pool, and errors that stop the program.
#pragma once

#include <Foundation/Foundation.hpp>
#include <Metal/Metal.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

inline void require(bool condition, const std::string& problem) {
  if (!condition) throw std::runtime_error(problem);
}

inline std::string describe(const NS::Error* error) {
  return error != nullptr ? error->localizedDescription()->utf8String() : "";
}

inline NS::SharedPtr<MTL::ComputePipelineState> makePipeline(MTL::Device* device, const char* source,
                                                             const char* name) {
  NS::Error* error = nullptr;
  const auto library =
      NS::TransferPtr(device->newLibrary(NS::String::string(source, NS::UTF8StringEncoding), nullptr, &error));
  require(library.get() != nullptr, describe(error));
  const auto function = NS::TransferPtr(library->newFunction(NS::String::string(name, NS::UTF8StringEncoding)));
  auto pipeline = NS::TransferPtr(device->newComputePipelineState(function.get(), &error));
  require(pipeline.get() != nullptr, describe(error));
  return pipeline;
}

inline NS::SharedPtr<MTL::Buffer> makeBuffer(MTL::Device* device, size_t bytes) {
  auto buffer = NS::TransferPtr(device->newBuffer(bytes, MTL::ResourceStorageModeShared));
  require(buffer.get() != nullptr, "no memory for a buffer of " + std::to_string(bytes) + " bytes");
  return buffer;
}

template <class T>
T* contents(const NS::SharedPtr<MTL::Buffer>& buffer) {
  return static_cast<T*>(buffer->contents());
}

/// Floats from -1 to 1.
inline NS::SharedPtr<MTL::Buffer> randomBuffer(MTL::Device* device, size_t count) {
  static std::minstd_rand generator;
  auto buffer = makeBuffer(device, count * sizeof(float));
  std::generate_n(contents<float>(buffer), count, [] { return static_cast<float>(generator()) * 0x1p-30F - 1; });
  return buffer;
}

/// Waits for a committed command buffer, and returns the seconds that it took on the device.
inline double finish(MTL::CommandBuffer* commands) {
  commands->waitUntilCompleted();
  require(commands->status() == MTL::CommandBufferStatusCompleted, describe(commands->error()));
  return commands->GPUEndTime() - commands->GPUStartTime();
}

/// The median of what `time` returns, after some runs to warm up.
template <class Time>
double medianSeconds(Time time) {
  constexpr int kWarmUps = 3, kRuns = 3;
  std::vector<double> seconds(kWarmUps + kRuns);
  std::generate(seconds.begin(), seconds.end(), time);
  std::sort(seconds.begin() + kWarmUps, seconds.end());
  return seconds[kWarmUps + kRuns / 2];
}

/// The body of main. The program's one argument replaces `size`. The exit status is 77 if there is no device.
inline int run(int argc, char** argv, void (*body)(MTL::Device*, uint32_t size), uint32_t size) {
  constexpr long kSmallest = 8, kLargest = 32768;
  if (argc > 1) {
    char* end = nullptr;
    const long given = std::strtol(argv[1], &end, 10);
    if (argc > 2 || *end != 0 || given < kSmallest || given > kLargest) {
      std::fprintf(stderr, "usage: %s [SIZE], from %ld to %ld; the default is %u\n", argv[0], kSmallest, kLargest,
                   size);
      return 2;
    }
    size = given;
  }
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  const auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  if (device.get() == nullptr) return 77;
  try {
    body(device.get(), size);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
  }
}

}  // namespace example
