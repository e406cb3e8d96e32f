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

TEST_P(Rejections, FloatsThatAVectorWouldCut) {
  for (const std::string use :
       {"v *= 0.5f", "v -= *in", "v < *in", "*in == v", "v && 0.5h", "v << 1.5f", "max(v, 0.5f)", "min(*in, v)",
        "clamp(v, 0, *in)", "select(v, 0.5f, v > 0)", "*in ? v : 0.5f", "v > 0 ? *in : v", "*out = v[*in]",
        "ldexp(float2(v), 0.5f)", "uint2(v) > -1.0f", "v.yx >= *in", "uchar2(v) / 256", "max(uchar2(v), 300)",
        "(v > 0) == 2"})
    expectRejected({{inKernel("int2 v = *in; " + use + ";"), "would be cut to"}});
  expectRejected({{"template <class T> void f(T v) { v *= 0.5f; }" + inKernel("f(int2());"), "would be cut to"},
                  {"struct Half { operator float() const { return 0.5f; } };" + inKernel("int2 v = 4; v *= Half();"),
                   "would be cut to"},
                  {inKernel("*out = length(int2(1));"), "no matching function"}});
}

TEST_P(Rejections, WritesThatWouldBeLost) {
  expectRejected({{inKernel("float4 v = 1; (v.xy += 1) *= 2;"), "no viable overloaded '*='"}});
  for (const std::string write : {"(v + v) = 1", "as_type<uint4>(v)[0] = 1", "++float4(v)", "float4(v).xy = 1",
                                  "(v > 0 ? v : v) = 1", "transpose(m)[0][1]++"})
    expectRejected({{inKernel("float4 v = 1; float2x2 m(1); " + write + ";"), "the change would be lost"}});
}

TEST_P(Rejections, OtherFormsThatWouldMislead) {
  expectRejected({
      {inKernel("float2 a[2][2] = {1, 2, 3, 4};"), "could be the components of one vector"},
      {inKernel("float4 a[2] = {1, 2};"), "could be the components of one vector"},
      {inKernel("array<float2, 2> a = {1, 2};"), "could be the components of one vector"},
      {inKernel("float2x2 m[4] = {1, 2, 3, 4};"), "does not convert to a matrix"},
      {inKernel("struct { float2 a; float b; } s = {1, 2};"), "could be the components of one vector"},
      {inKernel("float3 v = *in; *out = v[3];"), "3 components has no component 3"},
      {inKernel("float2 v = *in; v *= (1, 2);"), "comma operator"},
      {inKernel("float2 v = {1, 2, 3};"), "2 components is given 3 values"},
      {inKernel("float2 a[] = {{1, 2}, {3, 4, 5}};"), "2 components is given 3 values"},
      {inKernel("float2 v = (float2)(1, 2);"), "comma operator"},
      {inKernel("float2x2 m(1); m += 1.0f;"), "does not convert to a matrix"},
      {inKernel("float2x2 m(1, 2);"), "a vector for each column"},
      {inKernel("float2 v = *in; int2 sign((v > 0) - (v < 0));"), "vector of bools"},
      {inKernel("float2 v = *in; int2 scaled((v > 0) * 5);"), "vector of bools"},
      {inKernel("static const float first = *in;"), "cannot be declared static"},
  });
  useLenientRules();
  expectRejected({
      {inKernel("float2x2 m[4] = {1, 2, 3, 4};"), "could be the components of one vector"},
      {inKernel("float2x2 m = 1; m += 1.0f;"), "cannot be added to a matrix"},
      {inKernel("static const float first = *in;"), "a static variable cannot"},
  });
}

TEST_P(Rejections, TablesPastTheLimit) {
  const std::string use = inKernel("*out = table[int(*in)];");
  expectRejected({
      {"constant float table[1 << 30] = {1};" + use,
       "'table' has 4294967296 bytes, and the limit for a variable is 67108864"},
      {"constant float table[] = {[1 << 30] = 1};" + use, "'table' has 4294967300 bytes"},
      {"constant array<float, 1 << 30> table = {1};" + use, "'table' has 4294967296 bytes"},
      {"template <int N> float f(int i) { float table[N] = {1}; return table[i]; }" +
           inKernel("*out = f<1 << 30>(*in);"),
       "'table' has 4294967296 bytes"},
      {"constant float a[9 << 20] = {1}, b[9 << 20] = {2};" + inKernel("*out = a[int(*in)] + b[int(*in)];"),
       "uses 75497472 bytes of constant tables, and the limit is 67108864"},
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
