#include "command.hpp"

namespace smelt::test {
namespace {

constexpr const char* kTwoKernels = R"(
constant uint amount [[function_constant(3)]];
kernel void add(device uint* data [[buffer(2)]], uint i [[thread_position_in_grid]]) { data[i] += amount; }
template <class T> kernel void clear(device T* data, uint i [[thread_position_in_grid]]) { data[i] = T(0); }
template [[host_name("clear_float")]] kernel void clear<float>(device float*, uint);
)";

TEST(Command, ExplainsItself) {
  const Shell shell;
  for (const std::string command : {"devices", "compile", "run", "bench", "trace"}) {
    EXPECT_TRUE(contains(shell.smelt("--help").out, command));
    EXPECT_TRUE(contains(shell.smelt(command + " --help").out, "--json"));
  }
  EXPECT_TRUE(shell.refuses("", 2, {"Usage"}));
  EXPECT_TRUE(shell.refuses("melt", 2, {"melt"}));
  EXPECT_EQ(shell.smelt("compile --json").json()["status"], 2);
}

TEST(Command, ListsTheCpuLast) {
  const nlohmann::json devices = Shell().smelt("devices --json").json()["devices"];
  EXPECT_EQ(devices.back()["id"], "cpu");
  EXPECT_EQ(devices.front()["default"], true);
}

TEST(Compile, NamesAnAccessThatIsTooWideForAGpu) {
  const Shell shell;
  shell.write("a.metal", R"(typedef uint Wide __attribute__((ext_vector_type(8)));
    kernel void k(volatile device Wide* x, uint i [[thread_position_in_grid]]) { x[i] = i; })");
  EXPECT_TRUE(shell.refuses("compile a.metal --emit asm --target cuda", 1, {"a.metal:2:", "32 bytes", "limit is 16"}));
}

TEST(Compile, ListsKernels) {
  const Shell shell;
  shell.write("two kernels.metal", kTwoKernels);
  const Result text = shell.smelt("compile --list", {"two kernels.metal"});
  EXPECT_TRUE(contains(text.out, "device uint* data [[buffer(2)]]"));
  EXPECT_TRUE(contains(text.out, "uint amount [[function_constant(3)]]"));
  const auto kernels = shell.smelt("compile --json -k clear_float", {"two kernels.metal"}).json()["kernels"];
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels[0]["parameters"][0]["type"], "float");
}

TEST(Compile, EmitsCodeWithoutADevice) {
  const Shell shell;
  shell.write("a.metal", kTwoKernels);
  const std::string command = "compile a.metal -k add --constant amount=12345 --emit ";
  const std::string ptx = shell.smelt(command + "ptx --arch sm_90").out;
  EXPECT_TRUE(contains(ptx, ".target sm_90"));
  EXPECT_TRUE(contains(ptx, "12345"));
  EXPECT_TRUE(contains(shell.smelt(command + "llvm").out, "define "));
  EXPECT_EQ(shell.smelt(command + "asm -o a.s").status, 0);
  EXPECT_TRUE(contains(readFile(shell.file("a.s")), "ret"));
  EXPECT_TRUE(shell.refuses(command + "ptx --target cpu", 2, {"--target cuda"}));
  EXPECT_TRUE(shell.refuses(command + "ptx --arch pentium", 2, {"pentium"}));
  EXPECT_TRUE(shell.refuses(command + "asm --arch sm_90", 2, {"sm_90"}));
}

TEST(Compile, FindsIncludesAndMacros) {
  const Shell shell;
  shell.write("headers/far.h", "#include \"near.h\"\n");
  shell.write("headers/near.h", "kernel void NAME() {}\n");
  shell.write("a.metal", "#include <far.h>\n");
  EXPECT_EQ(shell.smelt("compile -Iheaders -DNAME=chosen a.metal --list").out, "chosen\n");
  EXPECT_TRUE(shell.refuses("compile a.metal", 1, {"a.metal:1:", "far.h"}));
  EXPECT_TRUE(shell.refuses("compile absent.metal", 2, {"absent.metal", "No such file"}));
  EXPECT_TRUE(shell.refuses("compile headers", 2, {"headers", "directory"}));
}

TEST(Compile, ChecksEveryTemplate) {
  const Shell shell;
  shell.write("a.metal", R"(template <class T> kernel void k(device T* p) { p->member = 1; }
      template [[host_name("broken")]] kernel void k<float>(device float*);)");
  EXPECT_TRUE(shell.refuses("compile a.metal", 1, {"a.metal:1:"}));
}

// Forms.ANarrowStoreOfAFloatsBitsKeepsThem can fail only on a GPU.
TEST(Compile, PtxTruncatesBeforeANarrowStore) {
  const Shell shell;
  shell.write("a.metal", "kernel void k(device uchar* out, constant float& x) { *out = as_type<uint>(x + 1); }");
  const std::string code = shell.smelt("compile a.metal --emit ptx --check off").out;
  EXPECT_TRUE(contains(code, "cvt.u8.u32 %narrow0, %r"));
  EXPECT_TRUE(contains(code, "], %narrow0;"));
}

TEST(Compile, GivesLinesAndResources) {
  const Shell shell;
  shell.write("a.metal", R"(constant int kStep [[function_constant(0)]];
    kernel void k(device float* x, uint i [[thread_position_in_grid]]) {
      threadgroup float tile[100];
      tile[i] = x[i];
      metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
      x[i] = tile[i + kStep];
    })");
  EXPECT_FALSE(contains(shell.smelt("compile a.metal --emit ptx").out, ".loc\t"));
  const std::string code = shell.smelt("compile a.metal --emit ptx --lines").out;
  EXPECT_TRUE(contains(code, ".loc\t2 6 "));
  EXPECT_FALSE(contains(code, ", debug"));  // which would turn the driver's optimiser off

  shell.write("ptxas", "#!/bin/sh\necho '16 bytes stack frame\nptxas info : Used 23 registers' >&2");
  std::filesystem::permissions(shell.file("ptxas"), std::filesystem::perms::owner_all);
  const auto resources = [&](const std::string& path) {
    return shell
        .smelt("env -- env",
               {"PATH=" + path, smeltPath(), "compile", "a.metal", "--resources", "--constant", "kStep=2"})
        .out;
  };
  EXPECT_EQ(resources(shell.path()), "k: 400 bytes of threadgroup memory, 23 registers, 16 bytes of stack\n");
  EXPECT_TRUE(contains(resources("/absent"), "k: 400 bytes of threadgroup memory\nRegisters are counted where"));
}

TEST(Compile, MessagesHelp) {
  const Shell shell;
  for (const auto& [body, status, words] : std::vector<std::tuple<std::string, int, std::string>>{
           {"*out = simd_summ(*out);", 1, "did you mean 'simd_sum'?"},
           {"threadgroup_barrier(mem_flags::threadgroup);", 1, "did you mean 'mem_threadgroup'?"},
           {"*out = max(*out, i);", 1, "the arguments are (float, uint)"},
           {"*out = dot(float2(1), half3(2));", 1, "the arguments are (float2, half3)"},
           {R"(printf("%u", i);)", 1, "a kernel logs with os_log_default.log("},
           {R"(os_log_default.log("%d", *out);)", 0, "the format has '%d', but this is of type 'float'"},
           {R"(os_log_default.log("%f", float2(1));)", 0, "of type 'float2'"},
           {R"(os_log_default.log("%u and %5s", i);)", 0, "no argument for '%5s'"},
           {R"(os_log_default.log("100%%", i);)", 0, "does not use this argument"}}) {
    shell.write(
        "a.metal",
        "using namespace metal; kernel void k(device float* out, uint i [[thread_position_in_grid]]) {" + body + "}");
    EXPECT_TRUE(shell.refuses("compile a.metal", status, {words})) << body;
  }
  shell.write("a.metal",
              R"(kernel void k() { metal::os_log_default.log("%v2hlf %s %lu %.1f%%", float2(1), "a", 1ul, 1.h); })");
  EXPECT_EQ(shell.smelt("compile a.metal").err, "");
}

TEST(Compile, CountsAllKernelsOfAllFiles) {
  const Shell shell;
  shell.write("a.metal", kTwoKernels);
  shell.write("b.metal", "kernel void plain() {}\nkernel void calls(metal::visible_function_table<int()> t) {}");
  shell.write("c.metal", "kernel void (");
  EXPECT_EQ(shell.smelt("compile --all-kernels --target cuda a.metal b.metal").status, 0);
  const Result result = shell.smelt("compile --all-kernels --target cpu --json a.metal b.metal c.metal");
  const nlohmann::json summary = result.json();
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(summary["compiled"], 3);
  ASSERT_EQ(summary["unsupported"].size(), 1U);
  EXPECT_EQ(summary["unsupported"][0]["kernel"], "calls");
  ASSERT_EQ(summary["failed"].size(), 1U);
  EXPECT_EQ(summary["failed"][0]["file"], "c.metal");
}

}  // namespace
}  // namespace smelt::test
