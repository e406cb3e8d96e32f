// A seven-point stencil over the inside of a cube, written through a view with the axes reversed.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <cmath>
#include <smelt/nd_range.hpp>
#include <smelt/stream.hpp>

#include "common.hpp"

using namespace example;

static void smooth(MTL::Device* device, uint32_t size) {
  const uint64_t n = size, inner = n - 2;
  const auto in = randomBuffer(device, n * n * n), out = randomBuffer(device, inner * inner * inner);
  const float weight = 1.0F / 7;

  const smelt::NdKernel stencil(device, "smooth", {"in", "out", "weight"}, R"(
      float sum = in(i + 1, j + 1, k + 1);
      for (int d = 0; d <= 2; d += 2) sum += in(i + d, j + 1, k + 1) + in(i + 1, j + d, k + 1) + in(i + 1, j + 1, k + d);
      out(i, j, k) = weight * sum;)");
  smelt::Stream stream(device);
  stencil.launch(stream.encoder(), {inner, inner, inner},
                 {smelt::NdArray<const float>{in.get(), {n, n, n}},
                  smelt::NdArray<float>{out.get(), {inner, inner, inner}, {1, inner, inner * inner}}, weight});
  stream.drain();

  const float *cube = contents<float>(in), *result = contents<float>(out);
  for (size_t index = 0; index < inner * inner * inner; ++index) {
    const size_t i = index % inner, j = index / inner % inner, k = index / inner / inner;
    const float* centre = cube + ((i + 1) * n + j + 1) * n + k + 1;
    float sum = *centre;
    for (const size_t step : {size_t{1}, size_t{n}, size_t{n * n}}) sum += *(centre - step) + *(centre + step);
    if (!(std::abs(result[index] - weight * sum) < 1e-5)) throw std::runtime_error("the result is wrong");
  }
  std::printf("Smoothed a cube of side %u on %s, result correct\n", size, device->name()->utf8String());
}

int main(int argc, char** argv) { return run(argc, argv, smooth, 256); }
