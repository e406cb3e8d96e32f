// Vectors, matrices, arrays, traits and constants, and the functions on whole vectors.
#include <fmt/core.h>

#include <filesystem>

#include "support/claims.hpp"

namespace smelt::test {
namespace {

class Types : public ClaimsTest {};
SMELT_ON_EVERY_DEVICE(Types);

constexpr const char* kNear = "#define NEAR(a, b) (fabs((a) - (b)) < 2e-3)\n";

TEST_P(Types, SizesAndAlignments) {
  expectClaims("struct Mixed { char a; float3 b; packed_half3 c; };", R"(
    CHECK(sizeof(bool3) == 4 && sizeof(char2) == 2 && sizeof(half3) == 8 && sizeof(float3) == 16 && sizeof(long3) == 32);
    CHECK(alignof(uchar4) == 4 && alignof(bfloat2) == 4 && alignof(int3) == 16 && alignof(ulong4) == 32);
    CHECK(sizeof(packed_float3) == 12 && alignof(packed_float4) == 4 && alignof(packed_uchar4) == 1);
    CHECK(sizeof(half2x3) == 16 && sizeof(float3x2) == 24 && sizeof(float3x3) == 48 && alignof(float4x2) == 8);
    CHECK(sizeof(Mixed) == 48 && sizeof(array<half, 5>) == 10 && sizeof(atomic_float) == 4 && sizeof(size_t) == 8);
    CHECK(is_same_v<decltype(1.0), float> && is_same_v<decltype(1.0h), half> && is_same_v<decltype(1.0bf), bfloat>);
    CHECK(is_same_v<decltype(1.0h * 2), half> && is_same_v<decltype(1.0h * 2.0), float>);
    CHECK(is_same_v<decltype(char2() + char2()), char2> && is_same_v<decltype(half4() < half4()), bool4>);
  )");
}

TEST_P(Types, VectorsAreBuiltAndTakenApart) {
  expectClaims("", R"(
    float4 v(one, 2, 3, 4);
    CHECK(v.wzyx == float4(4, 3, 2, 1));
    CHECK(v.bgr == float3(3, 2, 1) && v.a == 4 && v[one] == 2);
    CHECK(float4(v.xy, v.xy) == float4(1, v.yx, 2));
    CHECK(float4(v.yzw, 9) == float4(2, 3, 4, 9));
    CHECK(int4(v * -1.5) == int4(-1, -3, -4, -6));
    CHECK(float3() == 0 && float3{1, 2} == float3(1, 2, 0));
    v.zx = float2(7, 8);
    v.yw += 10;
    CHECK(v == float4(8, 12, 7, 14));
    v.xy = v.yx;
    v[one + 1] = 0;
    CHECK(v == float4(12, 8, 0, 14));
    CHECK(as_type<uchar4>(0x04030200 + one) == uchar4(1, 2, 3, 4));
    CHECK(as_type<uint>(half2(one, -2)) == 0xc0003c00 && as_type<ulong>(uint2(one, 2)) == 0x200000001);
    CHECK(any(v > 13) && !all(v > 0) && !any(bool3(false)));
    CHECK(max(0, v - 10) == float4(2, 0, 0, 4) && clamp(v, 1, 9) == float4(9, 8, 1, 9));
    CHECK(mix(0, 10, float2(0.5, one)) == float2(5, 10) && select(1, 2, v.xz > 0) == int2(2, 1));
    device packed_float3* packed = (device packed_float3*)memory;
    packed[one] = v.xyz;
    packed[one] += float3(1);
    packed[2].y = 5;
    CHECK(((device float*)memory)[4] == 9 && ((device float*)memory)[7] == 5 && dot(packed[1], packed[2]) == 45);
    vec<short, 8> wide = 3;
    wide[one + 5] = 4;
    CHECK((wide * wide)[6] == 16 && (wide * wide)[7] == 9);
  )");
}

TEST_P(Types, MatricesAreColumnMajor) {
  for (const char* type : {"float", "half"})
    expectClaims(fmt::format("typedef {} S; template <int C, int R> using M = matrix<S, C, R>;", type), R"(
      typedef vec<S, 2> S2; typedef vec<S, 3> S3; typedef vec<S, 4> S4;
      M<2, 3> a(one, 2, 3, 4, 5, 6);
      CHECK(a[1] == S3(4, 5, 6) && a[0][2] == 3);
      CHECK(a * S2(1, 10) == S3(41, 52, 63));
      CHECK(S3(1, 0, 2) * a == S2(7, 16));
      CHECK(transpose(a)[2] == S2(3, 6));
      CHECK((transpose(a) * a)[1] == S2(32, 77));
      CHECK((a * transpose(a))[0] == S3(17, 22, 27));
      CHECK((a + a * 2 - -a)[one] == S3(16, 20, 24) && (a / 2)[0] == S3(0.5, 1, 1.5));
      CHECK(M<4, 3>(2)[2] == S3(0, 0, 2) && M<4, 3>(2)[3] == 0);
      CHECK(float2x3(half2x3(a))[1].z == 6);
      M<2, 2> b = {{1, 2}, {3, 4}};
      b *= b;
      b += M<2, 2>(S2(1), S2(2));
      S2 row(1, 1);
      row *= b;
      CHECK(b[0] == S2(8, 11) && b[1] == S2(17, 24) && row == S2(19, 41));
      CHECK(determinant(b) == 5 && determinant(M<3, 3>(2, 0, one, 1, 3, 2, 1, 1, 4)) == 18);
      CHECK(determinant(M<4, 4>(S4(one, 0, 2, -1), S4(3, 0, 0, 5), S4(2, 1, 4, -3), S4(1, 0, 5, 0))) == 30);
      device M<2, 3>& stored = *(device M<2, 3>*)memory;
      stored = a;
      stored[one].xy = S2(9);
      CHECK((stored * S2(0, 1)) == S3(9, 9, 6));
    )");
}

TEST_P(Types, GeometricFunctions) {
  for (const char* type : {"float", "half"})
    expectClaims(fmt::format("{0}typedef {1}2 S2; typedef {1}3 S3; typedef {1}4 S4;", kNear, type), R"(
      const S3 a(one, 2, 2), b(4, 6, 2), up(0, one, 0);
      CHECK(dot(a, b) == 20 && dot(a.xy, b.xy) == 16 && dot(S4(a, 2), S4(b, 3)) == 26);
      CHECK(cross(a, b) == S3(-8, 6, -2));
      CHECK(length_squared(a) == 9 && distance_squared(a, b) == 25);
      CHECK(NEAR(length(a), 3) && NEAR(distance(a, b), 5) && NEAR(length(S2(300 * one, 400)), 500));
      CHECK(NEAR(float3(normalize(a)), float3(1, 2, 2) / 3));
      CHECK(NEAR(fast::normalize(float3(a)), precise::normalize(float3(a))) && precise::length(float3(a)) == 3);
      CHECK(NEAR(fast::distance(float3(a), float3(b)), 5));
      CHECK(faceforward(a, up, b) == -a && faceforward(a, -up, b) == a);
      CHECK(reflect(a, up) == S3(1, -2, 2));
      CHECK(NEAR(float3(refract(S3(0.8, -0.6, 0), up, 0.75)), float3(0.6, -0.8, 0)));
      CHECK(refract(S3(0.8, -0.6, 0), up, 2) == 0);
    )");
}

TEST_P(Types, PackedFormats) {
  expectClaims(kNear, R"(
    const float4 v(0.2, one * 3, -1, 0.6);
    CHECK(pack_float_to_unorm4x8(v) == 0x9900ff33 && pack_half_to_unorm4x8(half4(v)) == 0x9900ff33);
    CHECK(pack_float_to_snorm4x8(v) == 0x4c817f19 && pack_half_to_snorm4x8(half4(v)) == 0x4c817f19);
    CHECK(pack_float_to_unorm2x16(v.xy) == 0xffff3333 && pack_float_to_snorm2x16(v.zx) == 0x19998001);
    CHECK(pack_half_to_unorm2x16(half2(v.yz)) == 0xffff && pack_half_to_snorm2x16(half2(v.yz)) == 0x80017fff);
    CHECK(pack_float_to_unorm10a2(v) == (205 | 1023 << 10 | 2u << 30) && pack_float_to_unorm565(v.xyw) == (6 | 63 << 5 | 19 << 11));
    CHECK(pack_float_to_srgb_unorm4x8(v) == 0x9900ff7c && pack_float_to_unorm4x8(float4(NAN * one)) == 0);
    CHECK(unpack_unorm4x8_to_float(0x9900ff33 * one) == float4(0.2, 1, 0, 0.6));
    CHECK(unpack_snorm4x8_to_half(0x00807f81 * one) == half4(-1, 1, -1, 0));
    CHECK(unpack_unorm2x16_to_float(0xffff3333 * one) == float2(0.2, 1));
    CHECK(unpack_snorm2x16_to_float(0x80007fff * one) == float2(1, -1));
    CHECK(NEAR(unpack_unorm10a2_to_float(pack_float_to_unorm10a2(v)), float4(0.2, 1, 0, 2.0 / 3)));
    CHECK(NEAR(unpack_unorm565_to_float(pack_float_to_unorm565(v.xyz)), float3(6.0 / 31, 1, 0)));
    CHECK(NEAR(unpack_unorm4x8_srgb_to_float(0x9900ff7c * one), float4(0.2, 1, 0, 0.6)));
  )");
}

TEST_P(Types, ArraysWorkInEverySpace) {
  expectClaims("constant array<short, 3> table = {4, 5, 6}; constexpr constant array<int, 2> known{{7, 8}};", R"(
    array<int, 4> own = {one, 2};
    threadgroup array<int, 4> shared;
    device array<int, 4>& stored = *(device array<int, 4>*)memory;
    own[one + 2] = table[one];
    shared = own;
    stored = shared;
    int sum = 0;
    for (int element : stored) sum += element;
    CHECK(sum == 8 && stored.back() == 5 && shared.front() == 1 && own.data()[2] == 0);
    static_assert(known[1] == 8 && known.size() == 2 && !known.empty(), "");
    array<device int*, 2> pointers = {stored.data(), stored.data() + 3};
    CHECK(*pointers[one] == 5 && table.end() - table.begin() == 3);
  )");
}

TEST_P(Types, LimitsAndConstants) {
  expectClaims("template <class T> using L = numeric_limits<T>;", R"(
    CHECK(L<char>::min() == -128 && L<uchar>::max() == 255 && L<short>::lowest() == SHRT_MIN && L<bool>::max());
    CHECK(L<int>::min() == INT_MIN && L<uint>::max() == UINT_MAX && L<long>::max() == LONG_MAX && L<ulong>::max() == ~0ul);
    CHECK(L<int>::digits == 31 && L<ulong>::digits10 == 19 && L<int>::is_signed && !L<int>::has_infinity);
    CHECK(as_type<uint>(FLT_MAX) == 0x7f7fffff && as_type<uint>(FLT_MIN) == 0x800000 && 1 + FLT_EPSILON == nextafter(1.0, 2.0));
    CHECK(L<float>::max() == MAXFLOAT && L<float>::min() == FLT_MIN && L<const float>::epsilon() == FLT_EPSILON);
    CHECK(L<half>::max() == 65504 && HALF_MAX == 65504 && L<half>::min() == HALF_MIN && L<half>::epsilon() == HALF_EPSILON);
    CHECK(L<bfloat>::max() == BFLT_MAX && L<bfloat>::lowest() == -BFLT_MAX && L<bfloat>::epsilon() == BFLT_EPSILON);
    CHECK(L<half>::infinity() == HUGE_VALH && isnan(L<bfloat>::quiet_NaN()) && L<half>::denorm_min() == 0x1p-24);
    CHECK(L<float>::digits10 == FLT_DIG && L<float>::max_digits10 == 9 && L<float>::min_exponent == FLT_MIN_EXP);
    CHECK(L<float>::min_exponent10 == -37 && L<half>::min_exponent10 == -4 && L<half>::max_exponent10 == 4);
    CHECK(as_type<uint>(M_PI_F) == 0x40490fdb && as_type<ushort>(M_PI_H) == 0x4248 && as_type<ushort>(M_PI_BF) == 0x4049);
    CHECK(as_type<uint>(M_E_F) == 0x402df854 && as_type<uint>(M_LN2_F) == 0x3f317218 && M_SQRT2_F == 2 * M_SQRT1_2_F);
  )");
}

TEST_P(Types, Traits) {
  useLenientRules();
  expectClaims("struct Base {}; struct Derived : Base {}; enum class Kind : short {};", R"(
    CHECK(is_floating_point_v<half> && is_floating_point_v<bfloat> && is_floating_point_v<float3> && !is_integral_v<half>);
    CHECK(is_signed_v<half> && is_signed_v<int2> && is_unsigned_v<uchar> && is_arithmetic<bool>::value);
    CHECK(is_class_v<Base> && !is_class_v<float4> && is_enum_v<Kind> && is_pointer_v<device int*> && is_array_v<int[2]>);
    CHECK(is_base_of_v<Base, Derived> && is_convertible_v<int, float4> && !is_convertible_v<int4, float4>);
    CHECK(is_same_v<make_unsigned_t<short3>, ushort3> && is_same_v<make_signed_t<uint>, int> && vec_elements<half3>::value == 3);
    CHECK(is_same_v<make_scalar_t<half2>, half> && is_same_v<underlying_type_t<Kind>, short>);
    CHECK(is_same_v<remove_addrspace_t<device int>, int> && is_same_v<decay_t<const threadgroup int&>, int>);
    CHECK(is_same_v<conditional_t<false, int, half>, half> && is_same_v<common_type_t<char, int, float>, float>);
    CHECK(conjunction_v<true_type, negation<false_type>> && !disjunction_v<> && extent_v<int[2][3], 1> == 3);
    CHECK(is_same_v<metal::uint3, vec<metal::uint, 3>> && is_same_v<_atomic<metal::int32_t>, atomic_int>);
    CHECK(__is_valid_simdgroup_type<half2>::value && !__is_valid_simdgroup_type<long>::value);
    const uniform<int> same = make_uniform(one + 1);
    CHECK(same * 2 == 4);
  )");
}

TEST_P(Types, ABfloatThatAllThreadsShareSurvivesALoop) {
  const Pipeline largest = compile(R"(
    kernel void k(device bfloat* out, const device bfloat* in, constant int& n) {
      bfloat most = in[0];
      for (int i = 1; i < n; ++i) most = in[i] > most ? in[i] : most;
      *out = most;
    })");
  const auto in = random<uint16_t>(100, 0x100, 0x7F00), out = poisoned<uint16_t>(1);  // these order as their bits do
  run(largest, 32, {out, in, 100});
  EXPECT_EQ(out[0], std::ranges::max(in));
}

TEST_P(Types, AStencilSumsInTheOrderWritten) {
  const Pipeline stencil = compile(R"(
    kernel void k(device float* out, const device float* in, uint i [[thread_position_in_grid]]) {
      out[i] = in[i] + in[i + 32] + in[i + 64] + in[i + 96] - 4 * in[i + 128];
    })");
  const auto in = random<float>(1128, 0, 1), out = poisoned<float>(1000);
  for (const Check check : {Check::off, Check::bounds}) {
    setCheck(check);
    run(stencil, {out.size(), 256}, {out, in});
    for (size_t i = 0; i < out.size(); ++i)
      ASSERT_EQ(out[i], in[i] + in[i + 32] + in[i + 64] + in[i + 96] - 4 * in[i + 128]) << i;
  }
}

TEST_P(Types, EveryHeaderCanBeIncludedAlone) {
  size_t headers = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("stdlib")) {
    const std::string name = file.path().lexically_relative("stdlib");
    if ((!name.starts_with("metal_") && !name.starts_with("simd/")) || name == "metal_tensor") continue;
    EXPECT_NO_THROW(library(fmt::format("#include <{}>\nconstant float x = M_PI_F;", name))) << name;
    ++headers;
  }
  EXPECT_GT(headers, 40U);
  expectClaims("#include <simd/simd.h>\n",
               "CHECK(is_same_v<simd_float4x4, simd::float4x4> && sizeof(vector_uint3) == 16);");
}

}  // namespace
}  // namespace smelt::test
