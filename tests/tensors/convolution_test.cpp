#include <fmt/core.h>

#include "tensor_test.hpp"

namespace smelt::test {
namespace {

SMELT_TENSOR_SUITE(Convolutions);

struct Convolution {
  ScalarType type;
  int groups, inputs, outputs, taps, stride, dilation;
};

TEST_P(Convolutions, TilesOfAnImageWithZerosAroundIt) {
  constexpr int kWidth = 13, kHeight = 9, kTileWidth = 8, kTileHeight = 4;
  for (const auto& [type, groups, inputs, outputs, taps, stride, dilation] : {Convolution{kHalf, 4, 32, 16, 3, 1, 1},
                                                                              {kFloat, 1, 3, 5, 5, 2, 1},
                                                                              {kBfloat, 2, 20, 24, 3, 1, 2},
                                                                              {kHalf, 1, 16, 16, 1, 2, 1},
                                                                              {kHalf, 1, 4, 8, 4, 2, 1}}) {
    const int width = (kWidth + stride - 1) / stride, height = (kHeight + stride - 1) / stride;
    const Elements image = randomElements(type, size_t(inputs) * kWidth * kHeight);
    const Elements weights = randomElements(type, size_t(outputs) * inputs * taps * taps);
    const auto out = poisoned<float>(size_t(outputs) * width * height);
    const Pipeline kernel =
        compile(fmt::format(R"(using T = {};
      constant constexpr int groups = {}, inputs = {}, outputs = {}, taps = {}, stride = {}, dilation = {}, width = {}, height = {};
      kernel void k(device T* pi, device T* pw, device float* po, uint2 tile [[threadgroup_position_in_grid]]) {{
        tensor image(pi, dextents<int, 4>(inputs, 13, 9, 1));
        tensor weights(pw, dextents<int, 4>(outputs, inputs, taps, taps));
        tensor all(po, dextents<int, 4>(outputs, width, height, 1));
        constexpr convolution2d_descriptor descriptor(int4(outputs, 8, 4, 1), int4(inputs, 13, 9, 1), int2(taps),
            convolution2d_activation_layout::nhwc, convolution2d_weights_layout::hwio, int2(stride), int2(dilation));
        convolution2d<descriptor, execution_simdgroups<groups>> op;
        op.set_offsets(int2(tile) * int2(8, 4) * stride);
        auto out = all.slice(0, tile.x * 8, tile.y * 4, 0);
        op.run(image, weights, out);
      }})",
                            type.name, groups, inputs, outputs, taps, stride, dilation, width, height));
    const size_t threads = size_t{32} * groups;
    run(kernel,
        {{(width + kTileWidth - 1) / kTileWidth * threads, size_t(height + kTileHeight - 1) / kTileHeight, 1},
         {threads, 1, 1}},
        {image.bytes, weights.bytes, out});
    for (int i = 0; i < outputs * width * height; ++i) {
      Real sum = 0;
      for (int tap = 0; tap < taps * taps; ++tap) {
        const int x = i / outputs % width * stride + (tap % taps - taps / 2) * dilation;
        const int y = i / outputs / width * stride + (tap / taps - taps / 2) * dilation;
        if (x < 0 || x >= kWidth || y < 0 || y >= kHeight) continue;
        for (int channel = 0; channel < inputs; ++channel)
          sum += image.at((y * kWidth + x) * inputs + channel) *
                 weights.at((tap * inputs + channel) * outputs + i % outputs);
      }
      ASSERT_EQ(out[i], sum) << taps << " taps of " << type.name << ", element " << i;
    }
  }
}

}  // namespace
}  // namespace smelt::test
