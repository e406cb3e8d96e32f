// A pipeline on three streams, as CUDA programs have them: upload, scan, download. Two slots of device memory and
// their events are used over and over.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <array>
#include <smelt/stream.hpp>

#include "common.hpp"

using namespace example;

static constexpr const char* kSource = R"(#include <metal_stdlib>
using namespace metal;

kernel void block_scan(device const uint* in, device uint* out, threadgroup uint* totals,
                       uint i [[thread_position_in_grid]], uint lane [[thread_index_in_simdgroup]],
                       uint simd [[simdgroup_index_in_threadgroup]]) {
  uint value = simd_prefix_inclusive_sum(in[i]);
  if (lane == 31) totals[simd] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (simd == 0) totals[lane] = simd_prefix_exclusive_sum(totals[lane]);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  out[i] = value + totals[simd];
})";

static void scanInChunks(MTL::Device* device, uint32_t chunks) {
  constexpr size_t kBlock = 1024, kBlocks = 16, kChunk = kBlock * kBlocks, kChunkBytes = kChunk * sizeof(uint32_t);
  const auto input = makeBuffer(device, chunks * kChunkBytes), output = makeBuffer(device, chunks * kChunkBytes);
  uint32_t* values = contents<uint32_t>(input);
  std::generate_n(values, chunks * kChunk, std::minstd_rand());

  struct Slot {
    NS::SharedPtr<MTL::Buffer> in, out;
    smelt::Event uploaded, scanned, downloaded;
  };
  std::array<Slot, 2> slots;
  for (Slot& slot : slots) {
    slot.in = NS::TransferPtr(device->newBuffer(kChunkBytes, MTL::ResourceStorageModePrivate));
    slot.out = NS::TransferPtr(device->newBuffer(kChunkBytes, MTL::ResourceStorageModePrivate));
  }

  const smelt::Kernel scan(device, kSource, "block_scan");
  smelt::Stream upload(device), compute(device), download(device);
  for (size_t chunk = 0; chunk < chunks; ++chunk) {
    Slot& slot = slots[chunk % slots.size()];
    upload.wait(slot.scanned);  // does nothing the first time round
    upload.copy(slot.in.get(), {input.get(), chunk * kChunkBytes}, kChunkBytes);
    upload.record(slot.uploaded);

    compute.wait(slot.uploaded);
    compute.wait(slot.downloaded);
    compute.launch(scan, {kBlocks, 1, 1}, {kBlock, 1, 1}, {slot.in.get(), slot.out.get()}, 32 * sizeof(uint32_t));
    compute.record(slot.scanned);

    download.wait(slot.scanned);
    download.copy({output.get(), chunk * kChunkBytes}, slot.out.get(), kChunkBytes);
    download.record(slot.downloaded);
  }
  for (smelt::Stream* stream : {&upload, &compute, &download}) stream->drain();

  const uint32_t* results = contents<uint32_t>(output);
  uint32_t sum = 0;
  for (size_t i = 0; i < chunks * kChunk; ++i) {
    sum = (i % kBlock == 0 ? 0 : sum) + values[i];
    if (results[i] != sum) throw std::runtime_error("element " + std::to_string(i) + " is wrong");
  }
  std::printf("Scanned %u chunks on three streams of %s, result correct\n", chunks, device->name()->utf8String());
}

int main(int argc, char** argv) { return run(argc, argv, scanInChunks, 64); }
