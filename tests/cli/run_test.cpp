#include "command.hpp"
#include "npy.hpp"

namespace smelt::test {
namespace {

class RunCommand : public DeviceTest {
 protected:
  std::string command() const { return "run a.metal --device " + GetParam() + " "; }

  std::vector<double> load(const std::string& name) const {
    const cli::Array array = cli::readNpy(shell.file(name));
    std::vector<double> values(array.count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = array.type->load(&array.bytes[i * array.type->size]);
    return values;
  }

  Shell shell;
};
SMELT_ON_EVERY_DEVICE(RunCommand);

TEST_P(RunCommand, MultipliesMatrices) {
  constexpr size_t kSide = 40;
  shell.write("a.metal", readFile("examples/matmul.metal"));
  const Array<float> a = random<float>(kSide * kSide, -1, 1);
  cli::writeNpy(shell.file("a.npy"),
                {cli::findElementType("f32"), {kSide, kSide}, {reinterpret_cast<char*>(a.data()), a.size_bytes()}});
  const Result result = shell.smelt(command() +
                                    "--kernel matmul --grid 40,40 --group 32,32 --arg A=a.npy --arg B=rand:f32:40x40 "
                                    "--arg C=zeros:f32:40x40 --arg N=40 --save C=c.npy --save B=b.npy --json");
  ASSERT_EQ(result.status, 0) << result.err;
  const std::vector<double> b = load("b.npy"), c = load("c.npy");
  EXPECT_NE(b[0], b[1]);
  for (size_t i = 0; i < c.size(); ++i) {
    double sum = 0;
    for (size_t k = 0; k < kSide; ++k) sum += a[i / kSide * kSide + k] * b[k * kSide + i % kSide];
    ASSERT_NEAR(c[i], sum, 1e-4) << i;
  }
  const nlohmann::json output = result.json()["outputs"]["C"];
  EXPECT_EQ(output["shape"], nlohmann::json({kSide, kSide}));
  EXPECT_EQ(output["max"], std::ranges::max(c));
}

TEST_P(RunCommand, PassesEveryKindOfValue) {
  shell.write("a.metal", R"(
      constant int bias [[function_constant(0)]];
      struct Settings { uchar small; float large; };
      kernel void k(constant Settings& settings, constant float3* points, device const half* halves, device uint& count,
                    device float* out, threadgroup float* scratch, device float* unused) {
        scratch[0] = bias;
        out[0] = settings.small; out[1] = settings.large; out[2] = points[1].x; out[3] = halves[2];
        out[4] = scratch[0];
        ++count;
      })");
  const Result result = shell.smelt(
      command() +
      "--grid 1 --constant bias=-3 --threadgroup scratch=4 --arg settings=u8:200,f32:0.5 "
      "--arg points=1,2,3,4,5,6 --arg halves=iota:f16:3 --arg count=41 --arg out=ones:f32:6 --save out=out.npy");
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(load("out.npy"), std::vector<double>({200, 0.5, 4, 2, -3, 1}));
  EXPECT_TRUE(contains(result.out, "count (u32:1) = [42]"));
}

TEST_P(RunCommand, PadsTheColumnsOfAMatrix) {
  shell.write("a.metal", "kernel void k(constant metal::float2x3& m, device float* out) { out[0] = m[1][0]; }");
  const Result result = shell.smelt(command() + "--grid 1 --arg m=1,2,3,4,5,6 --arg out=zeros:f32:1");
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_TRUE(contains(result.out, "out (f32:1) = [4]"));
}

TEST_P(RunCommand, ReportsAFaultOnceAndSavesNothing) {
  shell.write("a.metal", "kernel void k(device int* out, uint i [[thread_position_in_grid]]) {\n out[i] = 1; }");
  const Result result = shell.smelt(command() + "--grid 65 --arg out=zeros:i32:64 --save out=out.npy --json");
  EXPECT_EQ(result.status, 3);
  EXPECT_TRUE(contains(result.json()["error"], "a.metal:2:"));
  EXPECT_TRUE(contains(result.err, "a.metal:2:"));
  EXPECT_EQ(result.err.find("error"), result.err.rfind("error"));
  EXPECT_FALSE(std::filesystem::exists(shell.file("out.npy")));
}

TEST(Run, NamesWhatIsWrongWithItsArguments) {
  const Shell shell;
  shell.write("a.metal", readFile("examples/matmul.metal"));
  shell.write("doubles.npy", readFile("tests/cli/data/float64.npy"));
  const std::string start = "run a.metal --grid 1 --arg B=1 --arg C=0 ", whole = start + "--arg A=1 --arg N=1 ";
  EXPECT_TRUE(shell.refuses(start, 2, {"--arg A (device const float* A)", "--arg N"}));
  EXPECT_TRUE(shell.refuses(start + "--arg N=1 --arg A=doubles.npy", 2, {"--arg A", "float64", "float32"}));
  EXPECT_TRUE(shell.refuses(start + "--arg N=1 --arg A=absent.npy", 2, {"absent.npy", "No such file"}));
  EXPECT_TRUE(shell.refuses(start + "--arg N=1 --arg A=rand:f32", 2, {"TYPE:SHAPE"}));
  EXPECT_TRUE(shell.refuses(start + "--arg N=1 --arg A=rand:f32:9999999x9999999", 2, {"memory"}));
  EXPECT_TRUE(shell.refuses(start + "--arg A=1 --arg N=-1", 2, {"--arg N", "0 to 4294967295"}));
  EXPECT_TRUE(shell.refuses(start + "--arg A=1 --arg N=2,048", 2, {"has 1 number", "argument has 2"}));
  EXPECT_TRUE(shell.refuses(whole + "--arg n=1", 2, {"'n'", "A, B, C, N"}));
  EXPECT_TRUE(shell.refuses(whole + "--arg N=2", 2, {"twice"}));
  EXPECT_TRUE(shell.refuses(whole + "--kernel matmol", 2, {"'matmol'", "matmul"}));
  EXPECT_TRUE(shell.refuses(whole + "--group 0", 2, {"--group"}));
  EXPECT_TRUE(shell.refuses(whole + "--group 64,32 --device cpu", 3, {"2048", "1024"}));
  EXPECT_TRUE(shell.refuses(whole + "--device cuda:99", 4, {"cuda:99"}));
  EXPECT_TRUE(shell.refuses(whole + "--save C=absent/c.npy --device cpu", 2, {"absent/c.npy"}));
}

}  // namespace
}  // namespace smelt::test
