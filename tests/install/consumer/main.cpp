// Includes every installed header, so that each is known to be complete and to be C++17.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <Foundation/Foundation.hpp>
#include <Metal/Metal.hpp>
#include <cstdio>
#include <smelt/nd_range.hpp>
#include <smelt/options.hpp>
#include <smelt/phase_timer.hpp>
#include <smelt/stream.hpp>

int main() {
  const auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  const auto buffer = NS::TransferPtr(device->newBuffer(4 * sizeof(int), MTL::ResourceStorageModeShared));
  const smelt::Kernel squares(
      device.get(), "kernel void squares(device int* out, uint i [[thread_position_in_grid]]) { out[i] = i * i; }",
      "squares");
  smelt::Stream stream(device.get());
  stream.launch(squares, {1, 1, 1}, {4, 1, 1}, {buffer.get()});
  stream.drain();
  const int* values = static_cast<int*>(buffer->contents());
  std::printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}
