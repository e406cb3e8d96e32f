// The matmul with buffers that are far too small. Unchecked, such a program prints zeros and a time of 0 ms.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include "matmul.hpp"

using namespace example;

static void makeTheMistake(MTL::Device* device, uint32_t size) {
  const size_t count = size_t{size} * size;
  const std::vector<float> values(count, 1);
  // The mistakes: sizeof gives the size of the vector object, not of its data, and the output holds one row.
  const size_t objectBytes = sizeof(std::vector<float>), rowBytes = size * sizeof(float);
  const auto smallA = NS::TransferPtr(device->newBuffer(values.data(), objectBytes, MTL::ResourceStorageModeShared));
  const auto smallB = NS::TransferPtr(device->newBuffer(values.data(), objectBytes, MTL::ResourceStorageModeShared));
  const auto oneRow = makeBuffer(device, rowBytes);

  std::puts("A matmul with buffers that are too small. An error is expected:");
  std::fflush(stdout);
  const Matmul matmul(device, size);
  MTL::CommandBuffer* commands = matmul.commit(smallA.get(), smallB.get(), oneRow.get());
  commands->waitUntilCompleted();
  require(commands->status() == MTL::CommandBufferStatusError, "the mistake went unnoticed");
  require(commands->error()->code() == MTL::CommandBufferErrorPageFault, "the error is not PageFault");
  const std::string message = describe(commands->error());
  const auto says = [&](const std::string& part) { return message.find(part) != std::string::npos; };
  require(says("matmul") && says("thread") && says("offset"), "the message lacks the kernel, thread or offset");
  const bool blamesInput =
      says("program_source:9:") && (says("'A'") || says("'B'")) && says(std::to_string(objectBytes));
  const bool blamesOutput = says("program_source:10:") && says("'C'") && says(std::to_string(rowBytes));
  require(blamesInput || blamesOutput, "the message lacks the line, the parameter or its length");
  std::puts("The command buffer's status is Error, and its error() holds that message.");

  const auto a = randomBuffer(device, count), b = randomBuffer(device, count), c = randomBuffer(device, count);
  finish(matmul.commit(a.get(), b.get(), c.get()));
  matmul.verify(contents<float>(a), contents<float>(b), contents<float>(c));
  std::puts("The next one on the same queue, with the right sizes, is correct.");
}

int main(int argc, char** argv) { return run(argc, argv, makeTheMistake, 2048); }
