// What a kernel's declaration tells the host: names, positions, bindings and function constants.
#include "support/device_test.hpp"

namespace smelt::test {
namespace {

using Constants = NS::SharedPtr<MTL::FunctionConstantValues>;

class EntryPoints : public DeviceTest {
 protected:
  std::string pipelineError(const Library& from, const std::string& name, const Constants& constants = {}) const {
    try {
      pipeline(from, name, constants.get());
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }
  static Constants noConstants() { return NS::TransferPtr(MTL::FunctionConstantValues::alloc()->init()); }
};
SMELT_ON_EVERY_DEVICE(EntryPoints);

TEST_P(EntryPoints, EveryPositionAttributeInWholeAndEdgeGroups) {
  using Size3 = std::array<uint32_t, 3>;
  constexpr Size3 kThreads{23, 7, 5};
  constexpr Size3 kGroup{10, 3, 2};
  constexpr size_t kFields = 32;
  const auto out = poisoned<std::array<uint32_t, kFields>>(kThreads[0] * kThreads[1] * kThreads[2]);
  run(compile(R"(
    ushort lane [[thread_index_in_simdgroup]];
    kernel void k(device array<uint, 32>* out, uint3 a [[thread_position_in_grid]], uint3 b [[thread_position_in_threadgroup]],
                  ushort3 c [[threadgroup_position_in_grid]], uint3 d [[threads_per_grid]], uint3 e [[threads_per_threadgroup]],
                  uint3 f [[dispatch_threads_per_threadgroup]], const uint3 g [[threadgroups_per_grid]],
                  uint index [[thread_index_in_threadgroup]], uint inQuad [[thread_index_in_quadgroup]],
                  uint simd [[simdgroup_index_in_threadgroup]], uint quad [[quadgroup_index_in_threadgroup]],
                  uint simds [[simdgroups_per_threadgroup]], uint quads [[quadgroups_per_threadgroup]],
                  uint allSimds [[dispatch_simdgroups_per_threadgroup]], uint allQuads [[dispatch_quadgroups_per_threadgroup]],
                  uint width [[threads_per_simdgroup]], ushort2 origin [[grid_origin]]) {
      out[(a.z * d.y + a.y) * d.x + a.x] = {a.x, b.x, c.x, d.x, e.x, f.x, g.x, a.y, b.y, c.y, d.y, e.y, f.y, g.y,
                                            a.z, b.z, c.z, d.z, e.z, f.z, g.z, index, lane, inQuad, simd, quad, simds, quads,
                                            allSimds, allQuads, width, origin.y};
    })"),
      {{kThreads[0], kThreads[1], kThreads[2]}, {kGroup[0], kGroup[1], kGroup[2]}}, {out});

  for (uint32_t i = 0; i < out.size(); ++i) {
    const Size3 position{i % kThreads[0], i / kThreads[0] % kThreads[1], i / kThreads[0] / kThreads[1]};
    std::vector<uint32_t> expected;
    uint32_t index = 0;
    uint32_t size = 1;
    for (size_t axis = 0; axis < 3; ++axis) {
      const uint32_t local = position[axis] % kGroup[axis];
      const uint32_t extent = std::min(kGroup[axis], kThreads[axis] - (position[axis] - local));
      expected.insert(expected.end(), {position[axis], local, position[axis] / kGroup[axis], kThreads[axis], extent,
                                       kGroup[axis], (kThreads[axis] + kGroup[axis] - 1) / kGroup[axis]});
      index += local * size;
      size *= extent;
    }
    expected.insert(expected.end(), {index, index % 32, index % 4, index / 32, index / 4, (size + 31) / 32,
                                     (size + 3) / 4, 2, 15, 32, 0});
    ASSERT_EQ(std::vector(out[i].begin(), out[i].end()), expected) << i;
  }
}

TEST_P(EntryPoints, SlotsAreExplicitOrTheLowestFree) {
  const auto out = poisoned<int32_t>(1);
  Grid grid(1);
  grid.threadgroupBytes = {16, 32};
  run(compile(R"(
    enum Slot { kOut = 2 };
    [[kernel]] void k(constant int& a, device int* out [[buffer(kOut)]], constant int& b [[ buffer( 0 ) ]], constant int& c,
                      threadgroup int* first [[threadgroup(1)]], threadgroup int& second) {
      first[7] = a * 10, second = b;
      *out = c * 100 + first[7] + second;
    })"),
      grid, {1, 2, out, 3});
  EXPECT_EQ(out[0], 321);
}

TEST_P(EntryPoints, InputsMayBeGroupedInStructures) {
  const auto out = poisoned<uint32_t>(40);
  run(compile(R"(
    struct Place { ushort lane [[thread_index_in_simdgroup]]; uint2 position [[thread_position_in_grid]]; };
    struct Inputs { constant uint& base [[buffer(1)]]; Place place; device uint* out [[buffer(0)]]; };
    kernel void k(Inputs in) { in.out[in.place.position.x] = in.base + in.place.lane; })"),
      40, {out, 100});
  for (uint32_t i = 0; i < 40; ++i) EXPECT_EQ(out[i], 100 + i % 32);
}

TEST_P(EntryPoints, TemplatesGoByTheirHostNames) {
  const Library templates = library(std::string(kPreamble) + R"(
    template <class T, int N> kernel void fill(device int* out) { static_assert(N > 0, "N is positive"); *out = sizeof(T) * N; }
    #define NAMED(name, ...) template [[host_name("fill_" #name)]] [[kernel]] decltype(fill<__VA_ARGS__>) fill<__VA_ARGS__>;
    NAMED(half, half, 3) NAMED(again, half, 3) NAMED(broken, int, 0)
    template [[host_name("fill_float")]] kernel void fill<float, 5>(device int*);
    namespace inner { kernel void named(device int* out) { *out = 1; } }
    [[host_name("renamed")]] kernel void original(device int* out) { *out = 2; }
  )");
  EXPECT_EQ(templates->functionNames()->count(), 6U);
  for (const auto& [name, expected] :
       {std::pair{"fill_half", 6}, {"fill_again", 6}, {"fill_float", 20}, {"inner::named", 1}, {"renamed", 2}}) {
    const auto out = poisoned<int32_t>(1);
    run(pipeline(templates, name), 1, {out});
    EXPECT_EQ(out[0], expected) << name;
  }
  EXPECT_EQ(templates->newFunction(toNsString("original")), nullptr);
  EXPECT_TRUE(contains(pipelineError(templates, "fill_broken", noConstants()), "N is positive"));
}

TEST_P(EntryPoints, FunctionConstantsSpecialise) {
  const Library source = library(std::string(kPreamble) + R"(
    [[function_constant(0)]] constant bool plain;
    constant float2 scale [[function_constant(7)]];
    constant short offset [[function_constant(100 + 1)]];
    constant bool biased = !plain;
    constant int chosen = is_function_constant_defined(offset) ? offset : -1;
    kernel void k(device float* out, const device float* bias [[buffer(1), function_constant(biased)]]) {
      *out = scale.y * chosen + (biased ? *bias : 0);
    })");
  const auto out = poisoned<float>(1);
  const Constants constants = noConstants();
  const bool yes = true;
  const bool no = false;
  const float scale[] = {2, 3};
  const int16_t offset = 5;

  constants->setConstantValue(&yes, MTL::DataTypeBool, NS::UInteger{0});
  run(pipeline(source, "k", constants.get()), 1, {out});
  EXPECT_EQ(out[0], 0) << "a constant with no value is zero";
  constants->setConstantValue(scale, MTL::DataTypeFloat, 7);
  EXPECT_TRUE(contains(pipelineError(source, "k", constants), "float2"));
  constants->setConstantValue(scale, MTL::DataTypeFloat2, 7);
  run(pipeline(source, "k", constants.get()), 1, {out});
  EXPECT_EQ(out[0], -3);

  constants->setConstantValue(&no, MTL::DataTypeBool, NS::UInteger{0});
  constants->setConstantValue(&offset, MTL::DataTypeShort, toNsString("offset"));
  run(pipeline(source, "k", constants.get()), 1, {out, upload<float>({100})});
  EXPECT_EQ(out[0], 115);
}

// What is compiled once for all values must not keep any of the first pipeline's.
TEST_P(EntryPoints, FunctionsWithSeveralCallsSeeEachPipelinesConstants) {
  const Library source = library(std::string(kPreamble) + R"(
    constant int shift [[function_constant(0)]];
    constant int rounds [[function_constant(1)]];
    constant int twice = 2 * shift;
    int plain(int x) { return x * 3; }
    int stepped(int x) { return is_function_constant_defined(shift) ? x + shift : x - 1; }
    template <class F> int repeated(F f, int x) {
      for (int i = 0; i < rounds; ++i) x = f(x);
      return x;
    }
    int both(int x) { return repeated(stepped, x) + repeated(plain, x); }
    kernel void k(device int* out) { *out = both(both(*out)) + stepped(twice); })");
  for (const auto& [shift, rounds] : {std::pair(5, 1), {0, 2}, {-7, 3}, {5, 0}}) {
    const Constants constants = noConstants();
    if (shift != 0) constants->setConstantValue(&shift, MTL::DataTypeInt, NS::UInteger{0});
    constants->setConstantValue(&rounds, MTL::DataTypeInt, 1);
    const int added = shift != 0 ? shift : -1;
    const int factor = std::array{1, 3, 9, 27}[rounds];
    const int once = 11 + rounds * added + 11 * factor;
    const auto out = upload<int>({11});
    run(pipeline(source, "k", constants.get()), 1, {out});
    EXPECT_EQ(out[0], once + rounds * added + once * factor + 2 * shift + added) << shift << ", " << rounds;
  }
}

TEST_P(EntryPoints, AFunctionConstantChoosesFromATableOfFunctions) {
  const Library source = library(R"(
    constant int which [[function_constant(0)]];
    int doubled(int x) { return 2 * x; }
    int raised(int x) { return x + 7; }
    kernel void k(device int* out) {
      int (*table[])(int) = {doubled, raised};
      *out = table[which](5);
    })");
  for (const int which : {0, 1}) {
    const Constants constants = noConstants();
    constants->setConstantValue(&which, MTL::DataTypeInt, NS::UInteger{0});
    const auto out = poisoned<int>(1);
    run(pipeline(source, "k", constants.get()), 1, {out});
    EXPECT_EQ(out[0], which == 0 ? 10 : 12);
  }
}

TEST_P(EntryPoints, ThreadLimitReachesThePipeline) {
  EXPECT_EQ(
      compile("[[max_total_threads_per_threadgroup(2 * 48)]] kernel void k() {}")->maxTotalThreadsPerThreadgroup(),
      96U);
  EXPECT_EQ(compile("kernel void k() {}")->maxTotalThreadsPerThreadgroup(), 1024U);
}

TEST_P(EntryPoints, ArgumentBuffersHoldPointers) {
  const auto first = random<int32_t>(64, -99, 99);
  const auto second = random<int32_t>(65, -99, 99);
  const auto out = poisoned<int32_t>(64);
  const auto table = upload<uint64_t>(
      {first.buffer()->gpuAddress(), second.buffer()->gpuAddress() + sizeof(int32_t), out.buffer()->gpuAddress(), 3});
  run(compile(R"(
    struct Arguments { const device int* inputs [[id(0)]] [2]; device int* out [[id(2)]]; long factor [[id(3)]]; };
    kernel void k(constant Arguments& arguments, uint i [[thread_position_in_grid]]) {
      arguments.out[i] = arguments.inputs[i % 2][i] * arguments.factor;
    })"),
      64, {table});
  for (size_t i = 0; i < 64; ++i) EXPECT_EQ(out[i], 3 * (i % 2 ? second[i + 1] : first[i]));
}

TEST_P(EntryPoints, AnUnsupportedFeatureStopsOnlyItsOwnFunction) {
  const Library mixed = library(std::string(kPreamble) + R"(
    constexpr sampler smooth(coord::normalized, filter::linear, address::clamp_to_edge);
    struct Varying { float4 place [[position]]; float2 uv [[user(uv)]]; };
    float4 fetch(texture2d<float> image, float2 uv) { return image.sample(smooth, uv, level(0)).rgba; }
    vertex Varying corner(uint id [[vertex_id]]) { return {float4(id), float2(0)}; }
    fragment half4 shade(Varying in [[stage_in]]) { if (dfdx(in.uv).x > 0) discard_fragment(); return 1; }
    kernel void trace(raytracing::primitive_acceleration_structure scene, device float* out) {
      *out = raytracing::intersector<raytracing::triangle_data>().intersect(raytracing::ray(), scene).distance;
    }
    kernel void call(visible_function_table<int(int)> table, device int* out) { *out = table[0](1); }
    kernel void k(device int* out) { *out = 7; })");
  for (const auto& [name, feature] :
       {std::pair{"corner", "vertex"}, {"shade", "fragment"}, {"trace", "ray tracing"}, {"call", "function tables"}})
    EXPECT_TRUE(contains(pipelineError(mixed, name, noConstants()), std::string("not supported: ") + feature));
  const auto out = poisoned<int32_t>(1);
  run(pipeline(mixed), 1, {out});
  EXPECT_EQ(out[0], 7);
}

}  // namespace
}  // namespace smelt::test
