// What the benchmark runs: each kernel's launch, its data and its reference.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

namespace smelt::bench {

enum class Size : uint8_t { quick, cpu, gpu };

struct Scale {
  Scale(Size size, uint32_t multiple = 0) : size(size), multiple(multiple) {}

  Size size;
  uint32_t multiple;  // if nonzero: so many times the quick size instead, as far as that is smaller
};

using Words = std::vector<uint32_t>;

/// Words that are made when they are first looked at.
class Data {
 public:
  explicit Data(std::function<Words()> make) : words_(std::async(std::launch::deferred, std::move(make))) {}
  const Words& operator*() const { return words_.get(); }
  const Words* operator->() const { return &words_.get(); }

 private:
  std::shared_future<Words> words_;
};

/// Makes a buffer's words the texels of an RGBA8Unorm texture. A peer's sampler may belong to its texture.
struct Image {
  uint32_t width, height, depth = 1;
  bool isFiltered = false;  // linearly, at normalised coordinates; else the nearest texel, by pixels
};

/// One launch. The kernel takes the buffers and then the scalars, and writes the last buffer.
struct Workload {
  std::string kernel;
  std::array<uint32_t, 2> threads;
  std::array<uint32_t, 2> group;
  std::vector<Data> buffers;  // as they are before the launch
  Words scalars;
  /// The value of one element of the output, computed on the host. An image has one for each channel, up to 255.
  std::function<double(size_t)> expected;
  double tolerance = 0;  // absolute
  bool integerOutput = false;
  /// How Smelt runs it: plainly, with a part of the toolkit, or with a command buffer for each launch.
  enum class Via : uint8_t { metal, ndRange, phaseTimer, commandBuffers } via = Via::metal;
  /// What kind of buffer Smelt makes for `buffers[special]`. The others are private.
  enum class Memory : uint8_t { device, shared, noCopy, mappedFile } memory = Memory::device;
  size_t special = 0;
  std::vector<Image> images;  // none, or one for each buffer

  /// Such a kernel has no port, and its peer is a library.
  bool usesTensors() const { return kernel.starts_with("tensor_"); }
};

struct Benchmark {
  enum class Set : uint8_t { basic, further, extra };  // extra ones stay out of the means
  std::string name;
  Set set;
  std::function<Workload(Scale)> make;
  /// If nonzero, the wall-clock time to submit so many launches and wait is measured, and not the device's time.
  int submissions = 0;
};

const std::vector<Benchmark>& benchmarks();

/// What an output holds before it is written. As a float, it is a NaN.
constexpr uint32_t kPoison = 0x7fc0dead;
uint32_t randomWord();
Data filled(size_t count, uint32_t word = kPoison);

// In image_workloads.cpp.
Workload gaussianBlur(Scale scale);
Workload bilinearResize(Scale scale);
Workload colourLookUp(Scale scale);

/// Throws unless `output` is what the workload should leave. A large output is compared at a seeded sample of
/// places, and searched everywhere for elements that were not written.
void verify(const Workload& workload, const Words& output, const std::string& who);

}  // namespace smelt::bench
