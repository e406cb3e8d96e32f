// The rules that Apple's compiler has beyond C++'s, in each of the places where they apply. reports_test.cpp has the
// cases that people have met.
#include <unistd.h>

#include <filesystem>

#include "launch/library.hpp"
#include "twins.hpp"

namespace smelt::test {
namespace {

class Strict : public TwinsTest {};
INSTANTIATE_TEST_SUITE_P(, Strict, testing::Values("cpu"), deviceName);

TEST_P(Strict, NothingBecomesABfloatImplicitly) {
  for (const std::string& source : {
           "void take(bfloat) {}" + inKernel("take($);"),
           "void take(const thread bfloat&) {}" + inKernel("take($);"),
           "bfloat give(constant float* in) { return $; }" + inKernel(""),
           "struct S { bfloat b; S(constant float* in) : b($) {} };" + inKernel(""),
           "template <class T> void put(constant float* in) { T x = $; }" + inKernel("put<bfloat>(in);"),
           inKernel("bfloat b = 0; b += $;"),
           inKernel("bfloat b = 0; b = b * $;"),
           inKernel("bfloat4 v = 0; v.y = $;"),
           inKernel("const auto put = [&](auto to) { to = $; }; put(bfloat());"),
       })
    expectOnlyTheRightOnesCompile({{source, "*in", "bfloat(*in)", "write bfloat(...)"}});
  expectOnlyTheRightOnesCompile({
      {inKernel("bfloat all[2] = {$};"), "0.5f", "0.5bf", "write bfloat(...)"},
      {inKernel("bfloat b = 1; b = trunc($) + b;"), "*in", "b", "write bfloat(...)"},
      {"void take(bfloat = $) {}" + inKernel(""), "0.5f", "1", "write bfloat(...)"},
  });
  EXPECT_EQ(errorIn(inKernel("bfloat2 v(*in, 1.0f); v *= 0.5f; v.xy = bfloat2(*in); *out = (bfloat)*in + v.x;")), "");
}

TEST_P(Strict, OtherConversions) {
  expectOnlyTheRightOnesCompile({
      {inKernel("int n = *in; uint2 v = {$, 1};"), "n", "uint(n)", "cannot be narrowed"},
      {inKernel("half all[] = {$};"), "*in", "0.1f", "cannot be narrowed"},
      {inKernel("uchar all[] = {$};"), "256", "255", "cannot be narrowed"},
      {"template <class T> T cut(float x) { return $; }" + inKernel("*out = cut<int>(*in);"), "T{x}", "T(x)",
       "cannot be narrowed"},
      {inKernel("float2x2 m = $;"), "1.0f", "float2x2(1.0f)", "write float2x2(number)"},
      {"void take(half3x3) {}" + inKernel("take($);"), "0", "(half3x3)0", "does not convert to a matrix"},
      {inKernel("float3 c = *in; half4 v($, 1);"), "c", "half3(c)", "convert it to half3 first"},
      {inKernel("uint2 at = 1; float3 v = float3($, 0);"), "at.yx", "packed_float2(at)",
       "cannot be part of a 'float3'"},
      {inKernel("ulong at = $<ulong>(out);"), "as_type", "reinterpret_cast", "as_type takes only"},
      {inKernel("*out = as_type<float>($);"), "array<half, 2>()", "packed_half2()", "as_type takes only"},
      {inKernel("int n = *in; uniform<int> u = $;"), "n", "make_uniform(n)", "write make_uniform(n)"},
      {inKernel("int n = *in; uniform<int> u = 1, v = u; u = $;"), "n", "v", "is not uniform"},
      {inKernel("$ p;"), "uniform<device int*>", "device uniform<int>*", "uniform takes only"},
  });
}

TEST_P(Strict, AReferenceStaysInItsSpace) {
  const std::string message = "a reference in the thread address space cannot bind";
  for (const char* object : {"*in", "*out", "*shared"})
    for (const std::string& source : {
             "void take(const thread float&) {}" + inKernel("float own; take($);"),
             "template <class T> void take(const thread T&) {}" + inKernel("float own; take($);"),
             "struct S { S(const thread float&) {} };" + inKernel("float own; S s($);"),
             "struct S { S(const thread float&) {} };" + inKernel("float own; S all[] = {$};"),
             "struct S { const thread float& x; };" + inKernel("float own; S s{$};"),
             "struct S { void operator+=(const thread float&) {} };" + inKernel("float own; S s; s += $;"),
             inKernel("float own; const thread float& x = $;"),
             inKernel("float own; const thread auto& x = $;"),
             inKernel("float own; [&]() -> const thread float& { return $; }();"),
         })
      expectOnlyTheRightOnesCompile({{source, object, "own", message}});
  expectOnlyTheRightOnesCompile({
      {inKernel("float own; *out = sincos(*in, $);"), "out[1]", "own", message},
      {"struct S { const $ float& x; S(device float* p) : x(*p) {} };" + inKernel(""), "thread", "device", message},
      // A value that has to be converted is a temporary of the thread's.
      {"void take(const thread $&) {}" + inKernel("take(*in);"), "float", "half", message},
  });
}

TEST_P(Strict, AMethodNeedsItsObjectsSpace) {
  const std::string message = "after the method's parameters";
  expectOnlyTheRightOnesCompile({
      {"struct S { int get() const $ { return 1; } }; kernel void k(constant S& s) { s.get(); }", "", "constant",
       message},
      {"struct S { void set() $ {} }; kernel void k(device S* s) { s->set(); }", "thread", "device", message},
      {"struct S { void operator++() $ {} };" + inKernel("threadgroup S s; ++s;"), "", "threadgroup", message},
      {"struct S { operator float() const $ { return 1; } }; kernel void k(device S* s, device float* x) { *x = *s; }",
       "", "device", message},
      {"struct S { void inner() $ {} void outer() device { inner(); } };" + inKernel(""), "", "device", message},
  });
  EXPECT_EQ(errorIn("struct S { void set() {} }; kernel void k(device S* s) { s->set(); }", 410), "");
}

TEST_P(Strict, EveryPointerNamesItsSpace) {
  for (const std::string& source : {
           inKernel("float x; *out = *($ int*)&x;"),
           inKernel("float x; *out = reinterpret_cast<$ int&>(x);"),
           "typedef $ float* Row;" + inKernel(""),
           "struct S { float x; $ float& get() { return x; } };" + inKernel(""),
           "template <class T> void unused(T, $ float* p) {}" + inKernel(""),
           inKernel("$ float* rows[2];"),
           "typedef float real; void f($ real* p) {}" + inKernel(""),
           "typedef $ float real; void f(real* p) {}" + inKernel(""),
           "using real = $ float; using same = real; void f(same& p) {}" + inKernel(""),
           "template <class T> using Pair = $ array<T, 2>; void f(Pair<int>& p) {}" + inKernel(""),
           "typedef struct { float x; } S; void f($ S& p) {}" + inKernel(""),
           "template <class T> struct S { T x; }; void f($ S<float>& p) {}" + inKernel(""),
           "enum E { one }; void f($ E& p) {}" + inKernel(""),
           "void f($ array<float, 2>& p) {}" + inKernel(""),
           "void f($ vec<float, 2>& p) {}" + inKernel(""),
           "void f($ float (&p)[2]) {}" + inKernel(""),
           "void f($ float&& p) {}" + inKernel(""),
       })
    expectOnlyTheRightOnesCompile({{source, "", "thread", "explicit address space"}});
}

TEST_P(Strict, ATemplatesArgumentAndAnArrayParameterNeedNoSpace) {
  EXPECT_EQ(errorIn("template <class T> void set(T& x, T* y) { x = *y; } void clear(float pair[2]) { pair[0] = 0; }" +
                    inKernel("float pair[2]; clear(pair); set(pair[1], pair); *out = pair[1];")),
            "");
}

TEST_P(Strict, AComponentHasNoAddress) {
  const std::string message = "a vector's component";
  expectOnlyTheRightOnesCompile({
      {"kernel void k(device float4* v) { device float* p = &$; }", "v->r", "*(device float*)v", message},
      {inKernel("float2x2 m; auto p = &$;"), "m[1][0]", "m[1]", message},
      {inKernel("float4 v; $ x = v[1];"), "thread float&", "const thread float&", message},
      {inKernel("float4 v; $ x = v.zw.x;"), "auto&", "auto", message},
      {inKernel("float4 v; *out = $;"), "reinterpret_cast<thread int&>(v.x)", "as_type<int>(v.x)", message},
      {"$ first(thread float2& v) { return v.x; }" + inKernel(""), "thread float&", "float", message},
      {"template <class T> void swap(thread T& a, thread T& b) {}" + inKernel("int2 v; int a, b; swap($);"), "v.x, v.y",
       "a, b", message},
  });
}

TEST_P(Strict, TheLibraryTakesFewerTypesAndSpaces) {
  expectOnlyTheRightOnesCompile({
      {inKernel("*out = simd_or($);"), "*in > 0", "int(*in > 0)", "does not take 'bool'"},
      {inKernel("quad_sum($(1));"), "bfloat2", "half2", "does not take 'bfloat2'"},
      {"template <class T> T pass(T x) { return simd_broadcast(x, 0); }" + inKernel("pass($(1));"), "ulong2", "uint2",
       "does not take 'ulong2'"},
      {inKernel("sqrt($(1));"), "bfloat4", "half4", "convert it to float4"},
      {inKernel("$(half2(1));"), "precise::exp", "exp", "convert it to float2"},
      {inKernel("atomic_load_explicit($, memory_order_relaxed);"), "(constant atomic_int*)in",
       "(device atomic_int*)out", "does not take constant memory"},
      {inKernel("atomic_fetch_add_explicit($, 1, memory_order_relaxed);"), "(threadgroup atomic_float*)shared",
       "(device atomic_float*)out", "an atomic_float must be in device memory"},
      {inKernel("atomic_max_explicit($, 1, memory_order_relaxed);"), "(threadgroup atomic_ulong*)shared",
       "(device atomic_ulong*)out", "an atomic_ulong must be in device memory"},
      {inKernel("simdgroup_float8x8 m; simdgroup_load(m, $);"), "in", "shared", "does not take constant memory"},
      {inKernel("simdgroup_float8x8 m(1); float own[64]; simdgroup_store(m, $);"), "own", "out",
       "does not take thread memory"},
  });
  EXPECT_EQ(
      errorIn(inKernel("atomic_store_explicit((threadgroup atomic_float*)shared, 1, memory_order_relaxed);"), 410), "");
}

TEST_P(Strict, TheLibraryMustBeIncludedAndNamed) {
  for (const char* use : {"*out = metal::sqrt(*in);", "metal::float2x2 m;", "metal::array<int, 2> a;"}) {
    EXPECT_TRUE(contains(errorIn(inKernel(use), 320, ""), "add #include <metal_stdlib>")) << use;
    EXPECT_EQ(errorIn(inKernel(use), 320, "#include <metal_stdlib>\n"), "") << use;
  }
  EXPECT_EQ(errorIn(inKernel("half2 v = *in; *out = as_type<float>(v.yx * v) + uint(1);"), 320, ""), "");
  EXPECT_TRUE(contains(errorIn(inKernel("*out = length(float2(*in));"), 320, "#include <metal_stdlib>\n"),
                       "write metal::length"));
  EXPECT_EQ(errorIn(inKernel("*out = determinant(metal::float2x2(*in));"), 320, "#include <metal_stdlib>\n"), "");
}

TEST_P(Strict, WhereVariablesMayLive) {
  const std::string atProgramScope = "must reside in constant address space";
  const std::string inFunction = "cannot be in the constant address space";
  expectOnlyTheRightOnesCompile({
      {"struct S { static constexpr $ int n = 1; };" + inKernel(""), "", "constant", atProgramScope},
      {"template <class T> struct Unused { static const $ int n = 1; };" + inKernel(""), "", "constant",
       atProgramScope},
      {"template <class T> constexpr $ bool kIsSmall = sizeof(T) < 4;" + inKernel(""), "", "constant", atProgramScope},
      {inKernel("$ float table[] = {1, 2};"), "constant", "const", inFunction},
      {inKernel("$"), "constant float x = *out; constant float* p = &x; *out = *p;",
       "const float x = *out; const thread float* p = &x; *out = *p;", inFunction},
      {inKernel("$ constexpr int n = 1;"), "static", "", "remove 'static'"},
      {"void helper() { $ float tile[4]; }" + inKernel(""), "threadgroup", "", "only in a kernel"},
      {"template <int N> void helper() { float tile[N]; }" + inKernel("helper<$>();"), "0", "1", "zero-length"},
      {"constant float root = $;" + inKernel("*out = root;"), "sqrt(2.0f)", "M_SQRT2_F * 1", "'sqrt' is not constexpr"},
      {"$ float twice(float x) { return 2 * x; } constant float2 v = float2(twice(1), 0);" + inKernel("*out = v.x;"),
       "", "constexpr", "'twice' is not constexpr"},
      {"constant int n [[function_constant(0)]]; constant int m = $;" + inKernel("*out = m;"), "max(n, 1)",
       "is_function_constant_defined(n) && n > 1 ? n : 1", "'max' is not constexpr"},
      {"constant int n [[function_constant(0)]] $;" + inKernel(""), "= 1", "", "cannot have an initialiser"},
  });
  EXPECT_EQ(errorIn("constexpr sampler s(filter::linear); constexpr array<sampler, 1> all = {s};" + inKernel("")), "");
}

TEST_P(Strict, ConstantMemoryCannotBeWrittenByACast) {
  const std::string unlock = "template <class T> T& unlock(const T& x) { return const_cast<T&>(x); }";
  for (const char* write : {"unlock(*$) = 1;", "unlock(*$)++;"})
    expectOnlyTheRightOnesCompile({{unlock + inKernel(write), "in", "out", "cannot be written"}});
  for (const char* write : {"unlock(*v) += 1;", "unlock(*v) = float2(1);", "unlock(*v).y = 1;"})
    expectOnlyTheRightOnesCompile(
        {{unlock + "kernel void k($ float2* v) { " + write + " }", "constant", "const device", "cannot be written"}});
  expectOnlyTheRightOnesCompile(
      {{inKernel("*const_cast<$) = 1;"), "thread float*>(in", "device float*>(out", "error"}});
}

TEST_P(Strict, AnIntegerThatAVectorWouldCut) {
  for (const std::string use : {"uchar2(v) < $", "$ == char2(v)", "ushort2(v) / $", "min(uchar2(v), $)"})
    for (const char* right : {"small", "(n & 0x7F)", "(small + 1)"})
      expectOnlyTheRightOnesCompile(
          {{inKernel("int2 v = *in; int n = in[1]; uchar small = n; " + use + ";"), "n", right, "would be cut to"}});
  EXPECT_EQ(errorIn(inKernel("uchar2 v = *in; int n = in[1]; v + n; v >> n; uint2(v) < n;")), "");
}

TEST_P(Strict, PartsOfCppThatMetalLacks) {
  expectOnlyTheRightOnesCompile({
      {"struct A { int n; }; struct B $;" + inKernel(""), ": A {}", "{ A a; }", "derived classes"},
      {"$\ntemplate <class T> struct B : T {};\n#pragma METAL internals : disable\n" + inKernel(""), "",
       "#pragma METAL internals : enable", "derived classes"},
      {"#pragma METAL internals : enable\n$\nvoid f() noexcept {}" + inKernel(""), "#pragma METAL internals : disable",
       "", "'noexcept' is not supported"},
      {inKernel("$ *out = 1;"), "again:", "", "labeled statements"},
      {"int $() { return 0; }" + inKernel(""), "main", "start", "cannot be called 'main'"},
      {"typedef half $;" + inKernel("int quad = 1;"), "float16", "float16_t", "reserves the name"},
  });
}

TEST_P(Strict, KernelsAndTheirAttributes) {
  const auto withInputs = [](const std::string& inputs) { return "kernel void k(" + inputs + ") {}"; };
  expectOnlyTheRightOnesCompile({
      {withInputs("$ a [[threadgroup_position_in_grid]], uint2 b [[threads_per_threadgroup]]"), "uint3", "ushort2",
       "all vectors of one width"},
      {"struct In { uint2 a [[thread_position_in_grid]]; };" + withInputs("In in, $ b [[threadgroups_per_grid]]"),
       "uint", "uint2", "all vectors of one width"},
      {withInputs("uint a [[thread_position_in_grid]], $ b [[threads_per_grid]]"), "ushort", "uint", "the same type"},
      {withInputs("uint a [[thread_index_in_simdgroup]], $ b [[simdgroups_per_threadgroup]]"), "ushort", "uint",
       "the same type"},
      {withInputs("ushort a [[thread_index_in_threadgroup]], $ b [[thread_position_in_threadgroup]]"), "uint2",
       "ushort2", "make it 'uint'"},
      {withInputs("uint a [[threads_per_grid]], uint b [[$]]"), "threads_per_grid", "threadgroups_per_grid",
       "already has attribute"},
      {withInputs("uint a [[threads_per_grid$]]"), ", buffer(0)", "", "are not compatible"},
      {withInputs("uint a [[threads_per_grid$]]"), "(0)", "", "takes no arguments"},
      {withInputs("device int* a [[buffer$]]"), "", "(0)", "takes one argument"},
      {withInputs("device int* a [[buffer(0$)]]"), ", 1", "", "takes one argument"},
      {withInputs("device int* a [[$(0)]]"), "texture", "buffer", "not valid for attribute 'texture'"},
      {inKernel("uint i $;"), "[[thread_position_in_grid]]", "", "a parameter of the kernel"},
      {"$ {}", "kernel void k() [[max_total_threads_per_threadgroup(32)]]",
       "[[max_total_threads_per_threadgroup(32)]] kernel void k()", "put it before the function"},
      {withInputs("device int* a $"), "[[host_name(\"a\")]]", "", "applies only to functions"},
      {"struct S { int a [[id(2)]]; int b [[id($)]]; };" + inKernel(""), "2", "3", "must rise"},
      {"$ void other(device float* x) {}" + inKernel("other(out);"), "kernel", "", "cannot be called"},
      {"struct S { $ static void f() {} };" + inKernel(""), "kernel", "", "cannot be a member function"},
      {withInputs("device int* a $"), ", ...", "", "cannot take '...'"},
  });
}

TEST_P(Strict, EachFeatureHasItsFirstVersion) {
  expectToArrive(inKernel("simd_sum(*in);"), 200, 210);
  expectToArrive(inKernel("*out = max3(*in, 0.0f, 1.0f);"), 200, 210);
  expectToArrive(inKernel("long n = 1;"), 210, 220);
  expectToArrive(inKernel("metal::ulong2 n = 1;"), 210, 220);
  expectToArrive(inKernel("simdgroup_half8x8 m;"), 220, 230);
  expectToArrive("kernel void k(device atomic_ulong* x) {}", 230, 240);
  expectToArrive("kernel void k(device atomic_float* x) {}", 240, 300);
  expectToArrive("kernel void k(device atomic<float>* x) {}", 240, 300);
  expectToArrive(inKernel("*out = 1.0bf;"), 300, 310);
  expectToArrive(inKernel("metal::packed_bfloat3 v;"), 300, 310);
  expectToArrive(inKernel("*out = nextafter(*in, 0.0f);"), 300, 310);
  expectToArrive("uint at [[thread_position_in_grid]];" + inKernel(""), 300, 310);
  expectToArrive("template <class T> void unused() { [] {}; }" + inKernel(""), 310, 320);
  expectToArrive("kernel void k(coherent(device) device int* x) {}", 310, 320);
  expectToArrive(inKernel("atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);"), 310, 320);
  expectToArrive(inKernel("os_log_default.log(\"a\");"), 310, 320);
  expectToArrive("template <auto N> struct S {};" + inKernel(""), 320, 400);
  expectToArrive("template <class T> struct S { S(T) {} };" + inKernel("S s(1);"), 320, 400);
}

TEST_P(Strict, AnEarlierVersionLeavesBfloatToTheProgram) {
  const std::string source = R"(
    #ifndef __HAVE_BFLOAT__
    struct bfloat { ushort bits; };
    static_assert(__METAL_VERSION__ < 310, "");
    #endif
    kernel void k(device bfloat* x, constant size_t& n) { x[0] = x[n]; })";
  EXPECT_EQ(errorIn(source, 300), "");
  EXPECT_EQ(errorIn(source, 310), "");
}

TEST_P(Strict, TheDiskCacheTellsTheRulesApart) {
  const auto folder = std::filesystem::temp_directory_path() / ("smelt-strict-" + std::to_string(getpid()));
  Options cached = options();
  cached.cacheDirectory = folder;
  setOptions(cached);
  msl::Source source{.text = "constexpr int n = 1; kernel void k() {}", .strict = false};
  EXPECT_NO_THROW(launch::Library{source});
  EXPECT_FALSE(std::filesystem::is_empty(folder));
  source.strict = true;
  EXPECT_ANY_THROW(launch::Library{source});
  source = {.text = "kernel void k() { metal::abs(1); }", .impliesInclude = true};
  EXPECT_NO_THROW(launch::Library{source});
  source.impliesInclude = false;
  EXPECT_ANY_THROW(launch::Library{source});
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace smelt::test
