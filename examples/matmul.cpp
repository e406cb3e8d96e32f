// A naive float matmul, one thread for each element. A plain metal-cpp program: nothing here is Smelt's own.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include "matmul.hpp"

using namespace example;

static void multiply(MTL::Device* device, uint32_t size) {
  const size_t count = size_t{size} * size;
  const auto a = randomBuffer(device, count), b = randomBuffer(device, count), c = randomBuffer(device, count);
  const Matmul matmul(device, size);
  const double seconds = medianSeconds([&] { return finish(matmul.commit(a.get(), b.get(), c.get())); });
  matmul.verify(contents<float>(a), contents<float>(b), contents<float>(c));
  std::printf("%ux%u matmul on %s: %.3f ms, %.1f GFLOP/s, result correct\n", size, size, device->name()->utf8String(),
              seconds * 1e3, 2e-9 * count * size / seconds);
}

int main(int argc, char** argv) { return run(argc, argv, multiply, 2048); }
