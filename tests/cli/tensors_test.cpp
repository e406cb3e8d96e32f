#include "command.hpp"

namespace smelt::test {
namespace {

constexpr const char* kProduct = R"(#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
kernel void k(tensor<device half, dextents<int, 2>> a, tensor<device half, dextents<int, 2>> b,
              tensor<device float, dextents<int, 2>> c) {
  matmul2d<matmul2d_descriptor(64, 16), execution_simdgroups<4>>().run(a, b, c);
})";

TEST(Tensors, ArraysGoToTheirParameters) {
  const Shell shell;
  shell.write("a.metal", kProduct);
  const std::string launch =
      "run a.metal --grid 128 --group 128 --arg a=ones:f16:3x37 --arg b=ones:f16:37x2 --arg c=zeros:";
  EXPECT_TRUE(contains(shell.smelt(launch + "f32:3x2 --language-version 4.0").out, "[37, 37, 37, 37, 37, 37]"));
  EXPECT_TRUE(shell.refuses(launch + "f32:6 --language-version 4.0", 2, {"c", "1 dimensions, not 2"}));
  EXPECT_TRUE(shell.refuses(launch + "f32:3x2", 1, {"--language-version"}));
  EXPECT_TRUE(shell.refuses(launch + "f32:3x2 --language-version 5", 2, {"--language-version 5", "from 1.0 to 4.1"}));
}

TEST(Tensors, EachGpuGetsItsOwnInstructions) {
  const Shell shell;
  shell.write("a.metal", kProduct);
  const auto uses = [&](const std::string& architecture) {
    const std::string ptx =
        shell.smelt("compile a.metal --language-version 4.0 --group 128 --emit ptx --arch " + architecture).out;
    std::string found;
    for (const char* instruction : {"wgmma.", "cp.async", "m16n8k16", "m16n8k8"})
      if (ptx.find(instruction) != std::string::npos) found += std::string(instruction) + " ";
    return found;
  };
  EXPECT_EQ(uses("sm_75"), "m16n8k8 ");
  EXPECT_EQ(uses("sm_80"), "cp.async m16n8k16 ");
  EXPECT_EQ(uses("sm_90a"), "wgmma. cp.async m16n8k16 ");
}

}  // namespace
}  // namespace smelt::test
