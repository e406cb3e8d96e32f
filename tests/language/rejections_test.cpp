// Source that must fail, and how the message reads. None of it depends on the device.
#include <fmt/core.h>

#include "support/device_test.hpp"

namespace smelt::test {
namespace {

struct Rejected {
  std::string source;
  std::string message;
};

class Rejections : public DeviceTest {
 protected:
  void expectRejected(const std::vector<Rejected>& cases) const {
    for (const auto& [source, message] : cases)
      EXPECT_TRUE(contains(compileError(source), message)) << source.substr(0, 300);
  }
  static std::string inKernel(const std::string& body) {
    return "kernel void k(device float* out, constant float* in, threadgroup float* shared) { " + body + " }";
  }
  static std::string repeated(const std::string& text, size_t count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  }
};
INSTANTIATE_TEST_SUITE_P(, Rejections, testing::Values("cpu"), deviceName);

TEST_P(Rejections, TypesThatMetalLacks) {
  expectRejected({
      {inKernel("double x = in[0]; out[0] = x;"), "'double' is not supported"},
      {inKernel("out[0] = (double)in[0];"), "'double' is not supported"},
      {inKernel("out[0] = 1.0L;"), "not supported"},
      {inKernel("long long x = 1; out[0] = x;"), "'long long' is not supported"},
      {inKernel("float4 v; out[0] = float2(1).z;"), "no component 'z'"},
      {inKernel("float4 v = int4(1);"), "no viable conversion from 'int4' to 'float4'"},
      {inKernel("int2 v = int2(3) * in[0];"), "deleted operator '*'"},
      {inKernel("float3 v = float3(1, 2);"), "no matching constructor"},
      {inKernel("float2 v; v.xx = float2(1, 2);"), "duplicate components"},
      {inKernel("out[0] = as_type<float>(short(1));"), "same size"},
      {inKernel("if (float2(in[0]) > 1) out[0] = 1;"), "'bool2'"},
      {inKernel("out[0] = simd_sum(long(in[0]));"), "no matching function"},
      {inKernel("atomic_store_explicit((device atomic_int*)out, 1, memory_order_seq_cst);"), "memory_order_relaxed"},
  });
}

TEST_P(Rejections, PointersStayInTheirSpace) {
  expectRejected({
      {inKernel("float* p = out;"), "explicit address space"},
      {inKernel("thread float* p = out;"), "from the device to the thread"},
      {inKernel("thread float& r = shared[0];"), "cannot bind to a threadgroup"},
      {inKernel("float x; device float* p = (device float*)&x;"), "from the thread to the device"},
      {inKernel("device float* p = (device float*)shared;"), "address space"},
      {inKernel("const device float* p = in;"), "constant"},
      {inKernel("in[0] = 1;"), "read-only"},
      {"void f(thread float* p) {}" + inKernel("f(out);"), "from the device to the thread"},
      {"void f(thread float& p) {}" + inKernel("f(*out);"), "cannot bind to a device"},
      {"template <class T> void f(thread T* p) {}" + inKernel("f(out);"), "address space"},
      {"struct S { void f() device {} };" + inKernel("S s; s.f();"), "'device S'"},
      {"float global;" + inKernel(""), "must reside in constant"},
      {inKernel("static int count;"), "cannot be declared static"},
  });
}

TEST_P(Rejections, PartsOfCppThatMetalLacks) {
  expectRejected({
      {"int f(int n) { return n ? n * f(n - 1) : 1; }" + inKernel("*out = f(*in);"), "recursion"},
      {"void g(int); void f(int n) { g(n); } void g(int n) { if (n) f(n - 1); }" + inKernel("f(*in);"), "recursion"},
      {inKernel("thread int* p = new int;"), "'new' is not supported"},
      {inKernel("goto end; end:;"), "'goto' is not supported"},
      {inKernel("throw 1;"), "throw"},
      {inKernel("asm(\"nop\");"), "'asm' is not supported"},
      {"struct S { virtual void f() {} };" + inKernel(""), "'virtual' is not supported"},
      {inKernel("float values[int(*in)]; values[0] = 1; *out = values[int(in[1])];"), "variable"},
      {"float missing(float);" + inKernel("*out = missing(1);"), "never defined"},
      {"#include <cstdio>\n", "'cstdio' file not found"},
  });
}

TEST_P(Rejections, BadKernelDeclarations) {
  expectRejected({
      {"kernel int k() { return 1; }", "must return void"},
      {"kernel void k(int n) {}", "kernel parameter 'n'"},
      {"kernel void k(device int* a [[bufer(0)]]) {}", "unknown attribute 'bufer'"},
      {"kernel void k(device int* a [[buffer(31)]]) {}", "from 0 to 30"},
      {"kernel void k(device int* a [[buffer(1)]], device int* b [[buffer(1)]]) {}", "both use buffer index 1"},
      {"kernel void k(float i [[thread_position_in_grid]]) {}", "not valid for attribute"},
      {"kernel void k(uint2 i [[thread_index_in_threadgroup]]) {}", "not valid for attribute"},
      {"kernel void k(device int*) {} kernel void k(device float*) {}", "two kernels are named 'k'"},
      {"constant int a [[function_constant(1)]]; constant int b [[function_constant(1)]];" + inKernel("*out = a + b;"),
       "both use function constant index 1"},
      {inKernel("threadgroup float big[8193]; big[int(*in)] = 1; *out = big[int(in[1])];"), "the limit is 32768"},
  });
}

TEST_P(Rejections, MessagesShowThePlaceInMslWords) {
  const std::string message = compileError("\nvoid f(device half4* p);\nkernel void k(threadgroup uint* q) { f(q); }");
  EXPECT_TRUE(contains(message, "program_source:3:38: error: no matching function for call to 'f'"));
  EXPECT_TRUE(contains(message, "kernel void k(threadgroup uint* q) { f(q); }\n"));
  EXPECT_TRUE(contains(message, "'threadgroup uint *'"));
  EXPECT_TRUE(contains(message, "'device half4 *'"));
  EXPECT_EQ(message.find("__"), std::string::npos) << message;
}

TEST_P(Rejections, RunawaySourcesEnd) {
  std::string doubling = "#define M0 x,\n";
  std::string calls = "void f0(device float* p) { *p += 1; }\n";
  for (int i = 1; i <= 40; ++i) {
    doubling += fmt::format("#define M{0} M{1} M{1}\n", i, i - 1);
    calls += fmt::format("void f{0}(device float* p) {{ f{1}(p); f{1}(p); }}\n", i, i - 1);
  }
  expectRejected({
      {doubling + "M40", "more than"},
      {calls + inKernel("f40(out);"), "more than"},
      {"template <int N> struct S : S<N + 1> {}; constant S<0> s{};", "depth"},
      {"template <int N, long M> struct S { enum { v = S<N - 1, 2 * M>::v + S<N - 1, 2 * M + 1>::v }; };"
       "template <long M> struct S<0, M> { enum { v = 0 }; }; constant int x = S<40, 0>::v;",
       "more than 100000 templates"},
      {"constexpr int spin() { while (true) {} return 0; } constexpr constant int x = spin();", "constant expression"},
      {inKernel("*out = " + repeated("(", 5000) + "1" + repeated(")", 5000) + ";"), "nesting"},
      {inKernel(repeated("{", 5000) + repeated("}", 5000)), "nest more than"},
      {inKernel("*out = " + repeated("-*in + ", 100000) + "1;"), "more than"},
      {inKernel("*out = " + repeated("!", 150000) + "1;"), "more than"},
      {inKernel("*out = (" + repeated("1, ", 100000) + "1);"), "more than"},
      {inKernel(repeated("if (*in) *out = 1; else ", 20000) + ";"), "more than"},
  });
}

}  // namespace
}  // namespace smelt::test
