#include "support/device_test.hpp"

#include <map>

#include "launch/devices.hpp"
#include "launch/library.hpp"

namespace smelt::test {
namespace {

/// Null if it cannot be used. Each device is opened once, and stays open.
MTL::Device* openDevice(const std::string& name) {
  static std::map<std::string, MTL::Device*> devices;
  const auto [entry, isNew] = devices.try_emplace(name);
  if (isNew) entry->second = MTL::CreateSystemDefaultDevice();
  return entry->second;
}

}  // namespace

NS::String* toNsString(const std::string& text) { return NS::String::string(text.c_str(), NS::UTF8StringEncoding); }

std::string textOf(const NS::Error* error) { return error ? error->localizedDescription()->utf8String() : ""; }

testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

std::string stderrOf(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

void DeviceTest::SetUp() {
  pool_ = NS::AutoreleasePool::alloc()->init();
  savedOptions_ = options();
  Options chosen = savedOptions_;
  chosen.device = GetParam();
  setOptions(chosen);
  if (onGpu() && launch::isGpuAbsent() && !std::getenv("SMELT_TEST_REQUIRE_GPU")) GTEST_SKIP() << "no NVIDIA GPU";
  device_ = openDevice(GetParam());
  ASSERT_NE(device_, nullptr);
  queue_ = NS::TransferPtr(device_->newCommandQueue());
}

void DeviceTest::TearDown() {
  pool_->release();
  setOptions(savedOptions_);
}

void DeviceTest::setCheck(Check check) {
  Options changed = options();
  changed.check = check;
  setOptions(changed);
}

Library DeviceTest::library(const std::string& source, const MTL::CompileOptions* options) const {
  NS::Error* error = nullptr;
  MTL::Library* made = device_->newLibrary(toNsString(source), options, &error);
  return adoptOrThrow(made, error);
}

Pipeline DeviceTest::pipeline(const Library& library, const std::string& name,
                              const MTL::FunctionConstantValues* constants) const {
  NS::Error* error = nullptr;
  MTL::Function* found =
      constants ? library->newFunction(toNsString(name), constants, &error) : library->newFunction(toNsString(name));
  const auto function = adoptOrThrow(found, error);
  MTL::ComputePipelineState* made = device_->newComputePipelineState(function.get(), &error);
  return adoptOrThrow(made, error);
}

Pipeline DeviceTest::compile(const std::string& source, MTL::MathMode mode) const {
  if (isLenient_) {
    const bool isSafe = mode == MTL::MathModeSafe;
    const launch::Library lenient(msl::Source{.text = kPreamble + source,
                                              .mathMode = isSafe ? msl::MathMode::safe : msl::MathMode::fast,
                                              .fastFunctions = !isSafe,
                                              .strict = false});
    NS::Error* error = nullptr;
    MTL::ComputePipelineState* made =
        device_->newComputePipelineState(NS::TransferPtr(lenient.newFunction(device_, "k", {})).get(), &error);
    return adoptOrThrow(made, error);
  }
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setMathMode(mode);
  if (mode == MTL::MathModeSafe) options->setMathFloatingPointFunctions(MTL::MathFloatingPointFunctionsPrecise);
  return pipeline(library(kPreamble + source, options.get()));
}

std::string DeviceTest::compileError(const std::string& source) const {
  try {
    compile(source);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

void DeviceTest::encode(MTL::ComputeCommandEncoder* encoder, const Pipeline& pipeline, const Grid& grid,
                        const std::vector<Argument>& arguments) {
  encoder->setComputePipelineState(pipeline.get());
  for (size_t slot = 0; slot < arguments.size(); ++slot) {
    const Argument& argument = arguments[slot];
    if (argument.buffer) encoder->setBuffer(argument.buffer, argument.offset, slot);
    if (!argument.bytes.empty()) encoder->setBytes(argument.bytes.data(), argument.bytes.size(), slot);
  }
  for (size_t slot = 0; slot < grid.threadgroupBytes.size(); ++slot)
    encoder->setThreadgroupMemoryLength(grid.threadgroupBytes[slot], slot);
  encoder->dispatchThreads(grid.threads, grid.group);
}

Outcome DeviceTest::tryRun(const Pipeline& pipeline, const Grid& grid, const std::vector<Argument>& arguments) const {
  MTL::CommandBuffer* commands = queue_->commandBuffer();
  MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encode(encoder, pipeline, grid, arguments);
  encoder->endEncoding();
  commands->commit();
  commands->waitUntilCompleted();
  const NS::Error* error = commands->error();
  if (!error) return {};
  return {static_cast<MTL::CommandBufferError>(error->code()), textOf(error)};
}

void DeviceTest::run(const Pipeline& pipeline, const Grid& grid, const std::vector<Argument>& arguments) const {
  if (const Outcome outcome = tryRun(pipeline, grid, arguments); outcome.code != MTL::CommandBufferErrorNone)
    throw std::runtime_error(outcome.error);
}

NS::SharedPtr<MTL::Buffer> DeviceTest::poisonedBuffer(size_t bytes) const {
  const auto buffer = adoptOrThrow(device_->newBuffer(bytes, MTL::ResourceStorageModeShared), nullptr);
  std::memset(buffer->contents(), kPoisonByte, bytes);
  return buffer;
}

}  // namespace smelt::test
