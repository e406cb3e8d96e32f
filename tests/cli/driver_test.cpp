// GPUs and drivers that are absent, old or broken, played by mock_driver.cpp.
#include <fmt/core.h>

#include "command.hpp"

namespace smelt::test {
namespace {

constexpr int kDeviceFailure = 4;

class Driver : public testing::Test {
 protected:
  static constexpr const char* kRun = "run k.metal --grid 1 --arg out=zeros:i32:1";

  void SetUp() override {
    shell.write("k.metal", "kernel void k(device int* out) { *out = 7; }");
    set("LD_LIBRARY_PATH", SMELT_MOCK_DRIVER);
  }

  void TearDown() override {
    for (const auto& [name, value] : before_) value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set(const std::string& name, const std::string& value) {
    const char* old = std::getenv(name.c_str());
    before_.try_emplace(name, old ? std::optional<std::string>(old) : std::nullopt);
    setenv(name.c_str(), value.c_str(), 1);
  }

  /// The CPU runs nothing in the GPU's place until it is asked for.
  void expectUnusable(const std::string& reason) const {
    EXPECT_TRUE(shell.refuses(kRun, kDeviceFailure, {reason, "SMELT_DEVICE=cpu"}));
    EXPECT_TRUE(contains(shell.smelt(kRun, {"--device", "cpu"}).out, "[7]"));
    EXPECT_EQ(devices()["gpu"], "unusable");
  }

  nlohmann::json devices() const { return shell.smelt("devices --json").json(); }

  Shell shell;

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

TEST_F(Driver, TheOldestThatIsDocumentedIsTheDefault) {
  EXPECT_EQ(devices()["gpu"], "usable");
  EXPECT_EQ(devices()["devices"][0]["architecture"], "sm_75");
  EXPECT_EQ(shell.smelt(kRun).status, 0);
}

TEST_F(Driver, WithNoGpuTheCpuRunsQuietly) {
  set("MOCK_INIT", "100");
  const Result result = shell.smelt(kRun);
  EXPECT_TRUE(contains(result.out, "[7]"));
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(devices()["gpu"], "absent");
}

TEST_F(Driver, AnOldGpuIsNamed) {
  set("MOCK_GPUS", "72");
  expectUnusable("cuda:0 (Mock GPU) has compute capability 7.2, and Smelt needs 7.5");
}

TEST_F(Driver, AnOldGpuDoesNotHideANewOne) {
  set("MOCK_GPUS", "61,90");
  EXPECT_EQ(devices()["devices"][0]["id"], "cuda:1");
  EXPECT_EQ(shell.smelt(kRun, {"--device", "cuda"}).status, 0);
  EXPECT_TRUE(contains(shell.smelt("devices").out, "capability 6.1"));
  EXPECT_TRUE(shell.refuses(kRun + std::string(" --device cuda:0"), kDeviceFailure, {"capability 6.1"}));
}

TEST_F(Driver, AnOldDriverIsNamed) {
  set("MOCK_VERSION", "11070");
  expectUnusable("is for CUDA 11.7, and Smelt needs one for 11.8");
}

TEST_F(Driver, ABrokenDriverIsNamed) {
  set("MOCK_INIT", "803");
  expectUnusable("have different versions");
  set("MOCK_INIT", "999");
  expectUnusable("CUDA error 999");
  shell.write("lib/libcuda.so.1", "cut short");
  set("LD_LIBRARY_PATH", shell.file("lib"));
  expectUnusable("the NVIDIA driver cannot be loaded");
}

TEST_F(Driver, EveryStickyErrorIsExplained) {
  for (const int error : {214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    set("MOCK_STICKY", std::to_string(error));
    const Result result = shell.smelt(kRun);
    EXPECT_NE(result.status, 0);
    EXPECT_TRUE(contains(result.err, fmt::format("CUDA error {} from", error)));
    EXPECT_TRUE(contains(result.err, "this process can no longer use it: "));
  }
}

TEST_F(Driver, CodeWithWarpgroupsThatIsRefusedGivesWayToPlainerCode) {
  shell.write("k.metal", R"(#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
    using namespace metal;
    using namespace mpp::tensor_ops;
    kernel void k(tensor<device half, dextents<int, 2>> a) {
      matmul2d<matmul2d_descriptor(64, 16), execution_simdgroups<4>>().run(a, a, a);
    })");
  set("MOCK_GPUS", "90");
  set("MOCK_VERSION", "12000");
  set("SMELT_COMPILE", "eager");
  const auto runRefusing = [&](const char* text) {
    set("MOCK_REFUSED", text);
    return shell.smelt("run k.metal --language-version 4.0 --grid 128 --group 128 --arg a=zeros:f16:64x64");
  };
  EXPECT_EQ(runRefusing("wgmma.").status, 0);
  EXPECT_TRUE(contains(runRefusing("m16n8k16").err, "CUDA error 218"));
}

TEST_F(Driver, TheMachineCodeOfASmallLaunchComesFromTheCache) {
  set("SMELT_CACHE_DIR", shell.file("own-cache"));
  set("MOCK_LINKED", "the first result");
  EXPECT_EQ(shell.smelt(kRun).status, 0);
  set("MOCK_LINKED", "the second result");
  set("MOCK_REFUSED", "the first result");
  EXPECT_TRUE(contains(shell.smelt(kRun).err, "CUDA error 218"));
  set("MOCK_VERSION", "11090");
  EXPECT_EQ(shell.smelt(kRun).status, 0) << "another driver makes its own";
}

TEST_F(Driver, ALaunchThatLacksMemoryForItsVariablesSaysSo) {
  set("MOCK_LAUNCH", "2");
  EXPECT_TRUE(contains(shell.smelt(kRun).err, "kernel 'k' has 65536 bytes of variables"));
  EXPECT_TRUE(contains(shell.smelt(kRun).err, "10240 threads that the GPU can hold: 640 MiB, where 100 MiB are free"));
}

}  // namespace
}  // namespace smelt::test
