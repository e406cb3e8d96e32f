// What Apple's compiler is reported to reject. Each case names a GitHub issue or pull request that tells of it, and is
// a new and small kernel with the same mistake. None was run on a Mac.
#include "twins.hpp"

namespace smelt::test {
namespace {

class Reports : public TwinsTest {};
INSTANTIATE_TEST_SUITE_P(, Reports, testing::Values("cpu"), deviceName);

TEST_P(Reports, Conversions) {
  const std::string toBfloat = "does not convert to 'bfloat'";
  expectOnlyTheRightOnesCompile({
      // pytorch/executorch 16984
      {inKernel("threadgroup bfloat best; best = $; *out = best;"), "*in", "bfloat(*in)", toBfloat},
      // tracel-ai/cubecl 1201
      {inKernel("bfloat sum = $; *out = sum;"), "0.0", "bfloat(0.0)", toBfloat},
      // tracel-ai/cubecl 1200
      {"kernel void k(device bfloat* x) { x[0] = $; }", "exp(x[1])", "bfloat(exp(float(x[1])))", toBfloat},
      // ml-explore/mlx-lm 814
      {"kernel void k(device bfloat* x, constant bool& keep) { *x = keep ? *x : $; }", "-INFINITY", "bfloat(-INFINITY)",
       toBfloat},
      // tracel-ai/cubecl 1163
      {"struct Slot { int at; };" + inKernel("int n = in[0]; Slot slot{n - 3 * $}; *out = slot.at;"), "floor(in[1])",
       "int(floor(in[1]))", "cannot be narrowed to 'int'"},
      // ml-explore/mlx 2729
      {"struct Brain { ushort bits; };" + inKernel("ushort word = *in; *out = $.bits;"), "as_type<Brain>(word)",
       "Brain{word}", "as_type takes only scalars and vectors"},
      // KhronosGroup/SPIRV-Cross 2451
      {"kernel void k(device int2* out, constant ulong& at) { *out = *$<device int2*>(at + 16); }", "as_type",
       "reinterpret_cast", "use reinterpret_cast"},
      // EricLBuehler/mistral.rs 1116
      {"struct Brain { ushort bits; };" + inKernel("matrix<$, 4, 4> m;"), "Brain", "half", "a matrix holds"},
  });
}

TEST_P(Reports, ComponentsOfVectors) {
  expectOnlyTheRightOnesCompile({
      // KhronosGroup/SPIRV-Cross 1096
      {inKernel("float3 v; float whole; *out = modf(*in, $);"), "v.x", "whole", "cannot bind to a vector's component"},
      // KhronosGroup/SPIRV-Cross 2332
      {"void set(thread float& x) { x = 1; }" + inKernel("float3 v; float x; set($);"), "v.z", "x",
       "cannot bind to a vector's component"},
      // KhronosGroup/SPIRV-Cross 2515
      {"kernel void k(device packed_uint3* p) { atomic_store_explicit($, 1, memory_order_relaxed); }",
       "(device atomic_uint*)&p[0][1]", "(device atomic_uint*)p + 1", "address of a vector's component"},
      // gpuweb/gpuweb 1931
      {inKernel("float4 v = *in; thread float* last = $; *out = *last;"), "&v.w", "(thread float*)&v + 3",
       "address of a vector's component"},
      // KhronosGroup/SPIRV-Cross 1784
      {inKernel("float3 v; v.$ = *in;"), "w", "z", "has no component 'w'"},
      // gfx-rs/naga 760
      {inKernel("float3 ray = *in; float t = in[1]; float2 hit = $;"), "ray.xy * t.xy", "(ray * t).xy",
       "is not a structure or union"},
  });
}

TEST_P(Reports, AddressSpaces) {
  const std::string atProgramScope = "must reside in constant address space";
  expectOnlyTheRightOnesCompile({
      // shader-slang/slang 4129
      {inKernel("$ next = out + 1; *next += 1;"), "float*", "device float*", "explicit address space"},
      // AliceO2Group/AliceO2 15802
      {"namespace shape { $ int kRows = 7; }" + inKernel("*out = shape::kRows;"), "constexpr", "constant constexpr",
       atProgramScope},
      // AdaptiveCpp/AdaptiveCpp 864
      {"struct Kinds { uint of[2]; }; $ Kinds kinds = {{3, 5}};" + inKernel("*out = kinds.of[*in > 0];"), "constexpr",
       "constexpr constant", atProgramScope},
      // shader-slang/slang 4373
      {"$ int steps[2] = {1, 2};" + inKernel("*out = steps[*in > 0];"), "static const", "constant", atProgramScope},
      // shader-slang/slang 4045
      {"struct Context { $; };" + inKernel(""), "threadgroup float tile[4]", "threadgroup float* tile",
       "may not be qualified with an address space"},
      // phr00t/FocusEngine 76
      {"template <class T, int N> float head($ T (&all)[N]) { return all[0]; } constant float weights[2] = {1, 2};" +
           inKernel("*out = head(weights);"),
       "thread const", "constant", "cannot bind to a constant object"},
      // gfx-rs/gfx 2114
      {inKernel("uint own; atomic_fetch_add_explicit($, 1, memory_order_relaxed);"),
       "(volatile thread atomic_uint*)&own", "(volatile device atomic_uint*)out", "does not take thread memory"},
      // AcademySoftwareFoundation/MaterialX 2056
      {"void clear(thread float2 $[4]) {}" + inKernel(""), "& angles", "(&angles)", "array of references"},
      // KhronosGroup/SPIRV-Cross 2073
      {inKernel("float3 $ = *in;"), "thread", "lane", "expected unqualified-id"},
  });
}

TEST_P(Reports, TheLibrary) {
  expectOnlyTheRightOnesCompile({
      // llvm/offload-test-suite 672
      {"kernel void k(device long* x) { *x = $; }", "simd_shuffle(*x, 1)",
       "as_type<long>(simd_shuffle(as_type<uint2>(*x), 1))", "'simd_shuffle' does not take 'long'"},
      // huggingface/candle 1614
      {"kernel void k(device bfloat* x) { *x = bfloat(simd_shuffle_down($, 1)); }", "*x", "float(*x)",
       "'simd_shuffle_down' does not take 'bfloat'"},
      // KhronosGroup/SPIRV-Cross 2228
      {"float3 divide(float3 a, float3 b) { return a / b; }" + inKernel("*out = $(float3(*in), float3(2)).x;"),
       "divide", "::divide", "call to 'divide' is ambiguous"},
      // amzeratul/halley 79
      {inKernel("*out = clamp(*in, $);"), "-1, 1", "-1.0f, 1.0f", "call to 'clamp' is ambiguous"},
      // EricLBuehler/mistral.rs 1696
      {"struct Brain { float x; template <class T> operator T() const { return x; } };" +
           inKernel("Brain b{*in}; *out = metal::isnan($);"),
       "b", "float(b)", "call to 'isnan' is ambiguous"},
      // KhronosGroup/SPIRV-Cross 784
      {inKernel("threadgroup_barrier(mem_flags::mem_threadgroup$);"), ", memory_scope_device", "",
       "undeclared identifier 'memory_scope_device'"},
      // gfx-rs/naga 702
      {"struct $ { float re, im; };" + inKernel(""), "complex", "Complex", "reserves the name 'complex'"},
      // gfx-rs/wgpu 5347
      {"void $(bool holds, int code) {}" + inKernel(""), "assert", "expect", "error"},
  });
}

TEST_P(Reports, Parameters) {
  std::string many = "device int* out";
  for (int i = 0; i < 31; ++i) many += ", threadgroup int& shared" + std::to_string(i);
  expectOnlyTheRightOnesCompile({
      // gfx-rs/wgpu 9465
      {"kernel void k(" + many + "$) {}", ", threadgroup int& last", "", "must be an integer from 0 to 30"},
      // KhronosGroup/SPIRV-Cross 2511
      {"constant uint chosen [[function_constant(0)]]; constant uint fixed = 8;" + inKernel("array<float, $> row;"),
       "chosen", "fixed", "not a constant expression"},
  });
}

TEST_P(Reports, LanguageVersions) {
  // Blaizzy/mlx-vlm 469
  expectToArrive(inKernel("auto cube = [](float x) -> float { return x * x * x; }; *out = cube(*in);"), 310, 320);
  // go-gui-org/go-gui 126
  expectToArrive("float mean(float a) { return [](float x, float y) { return x + y; }(a, 1) / 2; }" + inKernel(""), 310,
                 320);
  // tinygrad/tinygrad 5549
  expectToArrive("kernel void k(device half* out, const device bfloat* in) { *out = half(*in); }", 300, 310);
  // EricLBuehler/mistral.rs 723
  expectToArrive(inKernel("*out = *(device const bfloat*)(out + 1);"), 240, 310);
  // kherud/java-llama.cpp 6
  expectToArrive("kernel void k(device float* out, constant int64_t& stride) { out[stride] = 0; }", 220, 230);
  // xorbitsai/xllamacpp 8
  expectToArrive("struct Shape { int n; uint64_t stride; }; kernel void k(constant Shape& shape) {}", 220, 230);
  // EricLBuehler/mistral.rs 1844
  expectToArrive("[[kernel]] void k() {}", 220, 230);
  // GiviMAD/whisper-jni 34
  expectToArrive(
      "template <class T> kernel void zero(device T* x) { *x = 0; }"
      "template [[host_name(\"k\")]] kernel void zero(device float*);",
      210, 220);
  // mousebird-consulting-inc/WhirlyGlobe 1294
  expectToArrive("struct State { float gain [[id(2)]]; }; kernel void k(constant State& state) {}", 120, 200);
  // kakashidinho/metalangle 36
  expectToArrive("constant bool skips [[function_constant(0)]];" + inKernel(""), 110, 120);
  // apache/tvm 874
  expectToArrive("union Word { int number; };" + inKernel(""), 120, 200);
}

}  // namespace
}  // namespace smelt::test
