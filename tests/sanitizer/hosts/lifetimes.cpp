// Objects are released twice, or used once they have gone.
#include <thread>

#include "host.hpp"

namespace smelt::test {
namespace {

NS::SharedPtr<NS::AutoreleasePool> newPool() { return NS::TransferPtr(NS::AutoreleasePool::alloc()->init()); }

void releaseACommandBuffer(Host& host) {
  const auto pool = newPool();
  MTL::CommandBuffer* commands = host.launch("set", {host.buffer()});
  finish(commands);
  if (host.isMended) commands->retain();
  commands->release();  // here
}

void releaseAString(Host& host) {
  const auto pool = newPool();
  NS::String* name = host.isMended ? NS::String::alloc()->init("set", NS::UTF8StringEncoding) : text("set");
  require(host.library()->newFunction(name) != nullptr);
  name->release();  // here
}

void releaseOnAThreadWithNoPool(Host& host) {
  std::jthread([&] {
    MTL::CommandBuffer* commands = host.queue->commandBuffer();
    if (host.isMended) commands->retain();
    commands->release();  // here
  }).join();
}

void releaseABufferTwice(Host& host) {
  MTL::Buffer* buffer = host.buffer();
  buffer->setLabel(text("weights"));
  buffer->release();
  MTL::Buffer* next = host.buffer();
  if (!host.isMended) buffer->release();  // here
  require(next->length() == kBytes && next->retainCount() == 1);
}

void releaseAQueueThatIsInUse(Host& host) {
  MTL::CommandBuffer* commands = host.launch("set", {host.buffer()});
  host.queue->release();
  if (!host.isMended) host.queue->release();  // here
  finish(commands);
  require(commands->status() == MTL::CommandBufferStatusCompleted);
}

void keepAPendingCommandBuffer(Host& host) {
  MTL::CommandBuffer* pending = nullptr;
  if (const auto pool = newPool()) {
    pending = host.queue->commandBuffer();
    if (host.isMended) pending->retain();
  }
  MTL::BlitCommandEncoder* blit = pending->blitCommandEncoder();  // here
  blit->endEncoding();
  finish(pending);
}

void passAStringThatHasGone(Host& host) {
  NS::String* label = nullptr;
  if (const auto pool = newPool()) {
    label = text("weights");
    if (host.isMended) label->retain();
  }
  host.buffer()->setLabel(label);  // here
}

void keepTheContents(Host& host) {
  MTL::Buffer* buffer = host.buffer();
  int* numbers = numbersOf(buffer);
  if (!host.isMended) buffer->release();
  MTL::Buffer* next = host.buffer();
  numbers[1] = 5;  // here
  require(numbersOf(next)[1] == 0);
}

void freeWhatIsNotRetained(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::CommandBuffer* commands = host.queue->commandBufferWithUnretainedReferences();
  MTL::BlitCommandEncoder* blit = commands->blitCommandEncoder();
  blit->fillBuffer(out, {0, kBytes}, 1);
  blit->endEncoding();
  commands->commit();
  if (host.isMended) commands->waitUntilCompleted();
  out->release();  // here
  commands->waitUntilCompleted();
}

const Cases kCases{
    {"a command buffer is released, and then by its pool (taichi-dev/taichi 7484)", "lifetime",
     "MTLCommandBuffer is released twice", releaseACommandBuffer, true, "error"},
    {"an autoreleased string is released (DTolm/VkFFT 226)", "lifetime", "NSString is released twice", releaseAString,
     true, "error"},
    {"a thread's own pool releases an object again as it ends (taichi-dev/taichi 1704)", "lifetime",
     "release is given an object of class MTLCommandBuffer", releaseOnAThreadWithNoPool},
    {"a buffer is released twice", "lifetime", "MTLBuffer 'weights' that has been freed", releaseABufferTwice},
    {"a queue is released twice while it has work", "lifetime", "MTLCommandQueue is released twice",
     releaseAQueueThatIsInUse},
    {"a pending command buffer outlives its pool (googlearchive/nxt-standalone 208)", "lifetime",
     "MTL::CommandBuffer::blitCommandEncoder is given", keepAPendingCommandBuffer},
    {"a string outlives its pool", "lifetime", "NSString that has been freed", passAStringThatHasGone},
    {"a buffer's contents outlive it", "lifetime", "writes at offset 4 of the contents", keepTheContents},
    {"a buffer is freed under a command buffer that does not retain it (RobertBeckebans/RBDOOM-3-BFG 824)", "lifetime",
     "does not retain it", freeWhatIsNotRetained},
};

}  // namespace
}  // namespace smelt::test
