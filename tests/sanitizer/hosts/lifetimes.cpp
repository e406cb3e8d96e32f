// Objects are released twice, or used once they have gone.
#include <sys/mman.h>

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

void releaseWorkOnAThreadWithNoPool(Host& host) {
  std::jthread([&] {
    MTL::CommandBuffer* commands = host.queue->commandBuffer();  // here
    commands->addCompletedHandler([](MTL::CommandBuffer*) {});
    if (host.isMended) commands->retain();
    commands->commit();
    commands->release();
  }).join();
}

void keepAStringsBytes(Host& host) {
  const char* bytes = nullptr;
  if (const auto pool = newPool()) {
    NS::String* name = text("weights");
    bytes = (host.isMended ? name->retain() : name)->utf8String();
  }
  require(*bytes == (host.isMended ? 'w' : 0));  // here
}

void freeLentMemory(Host& host) {
  std::vector<int> memory(4096);
  MTL::Buffer* out =
      host.device->newBuffer(memory.data(), memory.size() * sizeof(int), MTL::ResourceStorageModeShared, nullptr);
  if (!host.isMended) memory = std::vector<int>();  // here
  finish(host.launch("set", {out}, 4096));
}

void unmapLentMemory(Host& host) {
  constexpr size_t kLength = 16384;
  void* memory = mmap(nullptr, kLength, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MTL::Buffer* out = host.device->newBuffer(memory, kLength, MTL::ResourceStorageModeShared, nullptr);
  MTL::CommandBuffer* commands = committed(host.launch("set", {out}));
  if (host.isMended) commands->waitUntilCompleted();
  munmap(memory, kLength);  // here
  commands->waitUntilCompleted();
}

template <bool kFreesPipeline, bool kIsCommitted>
void freeTooSoon(Host& host) {
  MTL::Buffer* out = host.buffer();
  MTL::ComputePipelineState* pipeline = host.pipeline("set");
  MTL::CommandBuffer* commands = host.queue->commandBufferWithUnretainedReferences();
  MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(pipeline);
  encoder->setBuffer(out, 0, 0);
  dispatch(encoder);
  encoder->endEncoding();
  if (kIsCommitted || host.isMended) commands->commit();
  if (host.isMended) commands->waitUntilCompleted();
  kFreesPipeline ? pipeline->release() : out->release();  // here
  if (!kIsCommitted && !host.isMended) commands->commit();
  commands->waitUntilCompleted();
}

const Cases kCases{
    {"work is released on a thread with no pool", "lifetime", "MTLCommandBuffer", releaseWorkOnAThreadWithNoPool},
    {"a string's bytes outlive its pool", "lifetime", "a string or data object", keepAStringsBytes},
    {"a no-copy buffer outlives its vector", "lifetime", "whose memory has been freed", freeLentMemory},
    {"a no-copy buffer's memory is unmapped before the wait", "lifetime", "no-copy buffer", unmapLentMemory},
    {"an unretained buffer is freed before the commit", "lifetime", "MTLBuffer has been freed",
     freeTooSoon<false, false>},
    {"an unretained pipeline is freed before the commit", "lifetime", "MTLComputePipelineState has been freed",
     freeTooSoon<true, false>},
    {"an unretained pipeline is freed before the wait", "lifetime", "the pipeline of 'set'", freeTooSoon<true, true>},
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
