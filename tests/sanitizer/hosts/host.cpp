#include "host.hpp"

#include <cstdio>
#include <cstdlib>

namespace smelt::test {
namespace {

constexpr const char* kSource = R"(#include <metal_stdlib>
using namespace metal;
#define ID uint i [[thread_position_in_grid]]
kernel void set(device int* out, ID) { out[i] = 7; }
kernel void even(device int* out, ID) { out[2 * i] = 7; }
kernel void copy(device const int* in, device int* out, ID) { out[i] = in[i]; }
kernel void sum(device atomic_int* total, ID) { atomic_fetch_add_explicit(total, 1, memory_order_relaxed); }
kernel void raise(device atomic_int* flag) { atomic_store_explicit(flag, 1, memory_order_relaxed); }
kernel void loud(volatile device int* out, ID) { out[i] = 7; }
kernel void both(device int* out, device atomic_int* count) {
  *out = 7;
  atomic_store_explicit(count, 0, memory_order_relaxed);
}
kernel void most(device atomic_int* most, ID) {
  int own = i, seen = atomic_load_explicit(most, memory_order_relaxed);
  while (seen < own &&
         !atomic_compare_exchange_weak_explicit(most, &seen, own, memory_order_relaxed, memory_order_relaxed)) {}
}
kernel void answer(device atomic_int* flags, device int* out) {
  while (atomic_load_explicit(flags, memory_order_relaxed) == 0) {}
  *out = 7;
  atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
  atomic_store_explicit(flags + 1, 1, memory_order_relaxed);
}
kernel void insist(device const int* in) { if (*in == 0) __builtin_trap(); }
struct Lights { int count; int power[7]; };
kernel void light(constant Lights* lights, device int* out) { *out = lights->power[0]; }
kernel void drop(device const int* in, device int* out) { [[maybe_unused]] int far = in[99]; *out = 1; }
kernel void wide(constant ulong& number, device int* out) { *out = sizeof(number) + *(constant int*)&number; }
kernel void maybe(device const int* mask, device int* out) { if (*out == 1) *out = *mask; }
kernel void writable(device int* in, device int* out) { *out = *in; }
kernel void shared(threadgroup int* scratch, device int* out) { *scratch = 1; *out = *scratch; }
kernel void narrow(device atomic_int* total, ushort i [[thread_position_in_grid]]) {
  if (i == 0) atomic_fetch_add_explicit(total, 1, memory_order_relaxed);
}
constant bool isWide [[function_constant(0)]];
kernel void pick(device int* out) { *out = is_function_constant_defined(isWide) ? 1 : 2; })";

std::vector<Case>& allCases() {
  static std::vector<Case> cases;
  return cases;
}

}  // namespace

Cases::Cases(std::initializer_list<Case> cases) noexcept { allCases().insert(allCases().end(), cases); }

void require(bool holds) {
  if (holds) return;
  std::puts("a result is wrong");
  std::exit(1);
}

NS::String* text(const std::string& characters) {
  return NS::String::string(characters.c_str(), NS::UTF8StringEncoding);
}

MTL::Library* Host::library() const {
  static MTL::Library* const made = device->newLibrary(text(kSource), nullptr, static_cast<NS::Error**>(nullptr));
  return made;
}

MTL::ComputePipelineState* Host::pipeline(const char* name) const {
  NS::Error* error = nullptr;
  return device->newComputePipelineState(library()->newFunction(text(name)), &error);
}

MTL::Buffer* Host::buffer(size_t bytes, MTL::ResourceOptions options) const {
  return device->newBuffer(bytes, options);
}

MTL::CommandBuffer* Host::compute(const char* kernel,
                                  const std::function<void(MTL::ComputeCommandEncoder*)>& encode) const {
  MTL::CommandBuffer* commands = queue->commandBuffer();
  MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(pipeline(kernel));
  encode(encoder);
  encoder->endEncoding();
  return commands;
}

MTL::CommandBuffer* Host::blit(const std::function<void(MTL::BlitCommandEncoder*)>& encode) const {
  MTL::CommandBuffer* commands = queue->commandBuffer();
  MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
  encode(encoder);
  encoder->endEncoding();
  return commands;
}

MTL::CommandBuffer* Host::launch(const char* kernel, const std::vector<MTL::Buffer*>& buffers, size_t threads,
                                 size_t offset) const {
  return compute(kernel, [&](MTL::ComputeCommandEncoder* encoder) {
    for (size_t slot = 0; slot < buffers.size(); ++slot) encoder->setBuffer(buffers[slot], offset, slot);
    dispatch(encoder, threads);
  });
}

void dispatch(MTL::ComputeCommandEncoder* encoder, size_t threads) {
  encoder->dispatchThreads({threads, 1, 1}, {32, 1, 1});
}

MTL::CommandBuffer* committed(MTL::CommandBuffer* commands) {
  commands->commit();
  return commands;
}

void finish(MTL::CommandBuffer* commands) { committed(commands)->waitUntilCompleted(); }

}  // namespace smelt::test

int main(int count, char** arguments) {
  using namespace smelt::test;
  for (const Case& each : allCases()) {
    if (count == 1) std::printf("%s|%s|%s|%d|%s\n", each.title, each.kind, each.words, each.isPlaced, each.byDefault);
    if (count == 1 || arguments[1] != std::string_view(each.title)) continue;
    if (each.prepare) each.prepare();
    NS::AutoreleasePool* pool = NS::AutoreleasePool::alloc()->init();
    Host host{.isMended = count > 2};
    each.run(host);
    pool->release();
  }
}
