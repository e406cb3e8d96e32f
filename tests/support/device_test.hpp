// The fixture for tests that run kernels. A suite is declared with SMELT_DEVICE_SUITE(Name), its tests with
// TEST_P(Name, ...), and each runs once on the CPU and once on the GPU.
#pragma once

#include <gtest/gtest.h>

#include <Metal/Metal.hpp>
#include <cstring>
#include <functional>
#include <random>
#include <smelt/options.hpp>
#include <span>
#include <string>
#include <vector>

namespace smelt::test {

constexpr uint8_t kPoisonByte = 0xA5;
/// DeviceTest::compile puts this in front of a source. The source's own lines still count from 1.
constexpr const char* kPreamble = "#include <metal_stdlib>\nusing namespace metal;\n#line 1\n";

/// What an element that nothing has written holds.
template <class T>
T poison() {
  T value;
  std::memset(static_cast<void*>(&value), kPoisonByte, sizeof value);
  return value;
}

/// A shared buffer and its contents.
template <class T>
class Array : public std::span<T> {
 public:
  explicit Array(const NS::SharedPtr<MTL::Buffer>& buffer)
      : std::span<T>(static_cast<T*>(buffer->contents()), buffer->length() / sizeof(T)), buffer_(buffer) {}

  MTL::Buffer* buffer() const { return buffer_.get(); }
  std::vector<T> values() const { return {this->begin(), this->end()}; }

 private:
  NS::SharedPtr<MTL::Buffer> buffer_;
};

/// What one buffer slot gets: an Array, any other value by setBytes, or `{}` for nothing.
struct Argument {
  Argument() = default;
  template <class T>
  Argument(const Array<T>& array, size_t firstElement = 0) : buffer(array.buffer()), offset(firstElement * sizeof(T)) {}
  template <class T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>)
  Argument(const T& value) : bytes(reinterpret_cast<const char*>(&value), sizeof value) {}

  MTL::Buffer* buffer = nullptr;
  size_t offset = 0;
  std::string bytes;
};

struct Grid {
  Grid(MTL::Size threads, MTL::Size group) : threads(threads), group(group) {}
  Grid(size_t threads, size_t group = 32) : Grid({threads, 1, 1}, {group, 1, 1}) {}

  MTL::Size threads;
  MTL::Size group;
  std::vector<size_t> threadgroupBytes;  // by slot
};

/// How a command buffer ended.
struct Outcome {
  MTL::CommandBufferError code = MTL::CommandBufferErrorNone;
  std::string error;
};

using Library = NS::SharedPtr<MTL::Library>;
using Pipeline = NS::SharedPtr<MTL::ComputePipelineState>;

NS::String* toNsString(const std::string& text);
/// Empty for null.
std::string textOf(const NS::Error* error);

template <class T>
NS::SharedPtr<T> adoptOrThrow(T* object, const NS::Error* error) {
  if (!object) throw std::runtime_error(error ? textOf(error) : "null, with no error");
  return NS::TransferPtr(object);
}
/// For EXPECT_TRUE; a failure shows the whole text.
testing::AssertionResult contains(const std::string& text, const std::string& part);

/// Runs `action`, and returns what it wrote to standard error.
std::string stderrOf(const std::function<void()>& action);

template <class Class>
NS::SharedPtr<Class> make() {
  return NS::TransferPtr(Class::alloc()->init());
}

/// Helpers whose names do not say otherwise throw std::runtime_error, with Smelt's message, when Smelt fails.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  MTL::Device* device() const { return device_; }
  MTL::CommandQueue* queue() const { return queue_.get(); }
  bool onGpu() const { return GetParam() == "cuda"; }
  /// Holds until the test ends, as does any other change to the options.
  static void setCheck(Check check);

  /// From here on, compile() treats its source as one from a stored library of format 1, which the strict rules spare.
  void useLenientRules() { isLenient_ = true; }

  Library library(const std::string& source, const MTL::CompileOptions* options = nullptr) const;
  Pipeline pipeline(const Library& library, const std::string& name = "k",
                    const MTL::FunctionConstantValues* constants = nullptr) const;
  /// The kernel `k` of kPreamble + source.
  Pipeline compile(const std::string& source, MTL::MathMode mode = MTL::MathModeFast) const;
  /// Why compile() fails. Empty if it does not.
  std::string compileError(const std::string& source) const;

  static void encode(MTL::ComputeCommandEncoder* encoder, const Pipeline& pipeline, const Grid& grid,
                     const std::vector<Argument>& arguments);
  Outcome tryRun(const Pipeline& pipeline, const Grid& grid, const std::vector<Argument>& arguments) const;
  void run(const Pipeline& pipeline, const Grid& grid, const std::vector<Argument>& arguments) const;

  template <class T>
  Array<T> poisoned(size_t count) const {
    return Array<T>(poisonedBuffer(count * sizeof(T)));
  }
  template <class T>
  Array<T> upload(const std::vector<T>& values) const {
    Array<T> array = poisoned<T>(values.size());
    std::memcpy(array.data(), values.data(), array.size_bytes());
    return array;
  }
  /// Uniform from `low` to `high`. Each test draws the same numbers in every run.
  template <class T>
  Array<T> random(size_t count, T low, T high) {
    Array<T> array = poisoned<T>(count);
    for (T& value : array) {
      if constexpr (std::is_integral_v<T>) {
        using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
        value = static_cast<T>(std::uniform_int_distribution<Wide>(low, high)(generator_));
      } else {
        value = static_cast<T>(std::uniform_real_distribution<double>(low, high)(generator_));
      }
    }
    return array;
  }
  std::mt19937_64& generator() { return generator_; }

 private:
  NS::SharedPtr<MTL::Buffer> poisonedBuffer(size_t bytes) const;

  Options savedOptions_;
  NS::AutoreleasePool* pool_ = nullptr;
  MTL::Device* device_ = nullptr;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::mt19937_64 generator_{1};
  bool isLenient_ = false;
};

inline std::string deviceName(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace smelt::test

/// Runs the tests of a fixture derived from DeviceTest on every back end.
#define SMELT_ON_EVERY_DEVICE(Fixture) \
  INSTANTIATE_TEST_SUITE_P(, Fixture, ::testing::Values("cpu", "cuda"), ::smelt::test::deviceName)

#define SMELT_DEVICE_SUITE(Name)                    \
  class Name : public ::smelt::test::DeviceTest {}; \
  SMELT_ON_EVERY_DEVICE(Name)
