// Requests for exact arithmetic. Each probe gives one value when it is computed as written, and another when it is not.
#include <fmt/core.h>

#include "support/device_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

constexpr float kFactor = 1 + 0x1p-12F;
constexpr float kFused = 0x1p-24F;  // what rounding kFactor's square loses
constexpr const char* kProduct = "out[0] = x * x - square;";
constexpr const char* kProductInTwoSteps = "float p = x * x; out[0] = p - square;";
constexpr const char* kSum = "out[0] = (large + x) - large;";

class MathModes : public DeviceTest {
 protected:
  std::vector<float> resultsOf(const std::string& before, const std::string& body,
                               MTL::MathMode mode = MTL::MathModeFast) const {
    const auto out = poisoned<float>(2);
    run(compile(before + "\nkernel void k(device float* out, const device float* in) {\n" +
                    "const float x = in[0], square = in[1], large = in[2];\n" + body + "\n}",
                mode),
        1, {out, upload<float>({kFactor, kFactor * kFactor, 1e20F})});
    return out.values();
  }
  float resultOf(const std::string& before, const std::string& body, MTL::MathMode mode = MTL::MathModeFast) const {
    return resultsOf(before, body, mode)[0];
  }
};
SMELT_ON_EVERY_DEVICE(MathModes);

TEST_P(MathModes, EveryRequestNotToFuseIsHonoured) {
  EXPECT_EQ(resultOf("", kProduct), kFused);
  for (const char* request : {"#pragma METAL fp contract(off)", "#pragma clang fp reassociate(on) contract(off)",
                              "#pragma METAL fp contract(off)\n#pragma METAL fp math_mode(safe)",
                              "#define OFF 0\n#pragma STDC FP_CONTRACT OFF", "#pragma clang optimize off"})
    EXPECT_EQ(resultOf(request, kProduct), 0) << request;
  EXPECT_EQ(resultOf("#pragma STDC FP_CONTRACT OFF", "out[0] = (float2(x) * x - square).y;"), 0);
  EXPECT_EQ(resultOf("#pragma STDC FP_CONTRACT OFF\n#pragma STDC FP_CONTRACT DEFAULT", kProduct), kFused);
}

TEST_P(MathModes, EveryRequestNotToReorderIsHonoured) {
  EXPECT_EQ(resultOf("", kSum), kFactor);
  EXPECT_EQ(resultOf("", kSum, MTL::MathModeSafe), 0);
  for (const char* request :
       {"#pragma METAL fp math_mode(safe)", "#pragma clang fp reassociate(off)", "#pragma float_control(precise, on)"})
    EXPECT_EQ(resultOf(request, kSum), 0) << request;
  EXPECT_EQ(resultOf("#pragma float_control(precise, on, push)\n#pragma float_control(pop)", kSum), kFactor);
  EXPECT_EQ(resultOf("#pragma METAL fp math_mode(fast)", kSum, MTL::MathModeSafe), kFactor);
}

TEST_P(MathModes, SafeMathFusesOnlyWithinAnExpression) {
  EXPECT_EQ(resultOf("", kProduct, MTL::MathModeSafe), kFused);
  EXPECT_EQ(resultOf("", "out[0] = (float2(x) * x - square).y;", MTL::MathModeSafe), kFused);
  EXPECT_EQ(resultOf("", "float2 v = -square; v += float2(x) * x; out[0] = v.y;", MTL::MathModeSafe), kFused);
  EXPECT_EQ(resultOf("", kProductInTwoSteps, MTL::MathModeSafe), 0);
  EXPECT_EQ(resultOf("", "float2 p = float2(x) * x; out[0] = (p - square).y;", MTL::MathModeSafe), 0);
  EXPECT_EQ(resultOf("#pragma METAL fp contract(on)", kProductInTwoSteps), 0);
  EXPECT_EQ(resultOf("#pragma METAL fp contract(fast)", kProductInTwoSteps, MTL::MathModeSafe), kFused);
}

TEST_P(MathModes, AnUnoptimisedFunctionIsExact) {
  const std::string functions = R"(
    template <class T> [[clang::optnone]] T product(T a, T b) { return fma(a, b, T(0)); }
    template <class T> [[clang::optnone]] T difference(T a, T b) { return fma(T(-1), b, a); }
    __attribute__((optnone)) float sum(float a, float b) { return a + b; })";
  EXPECT_EQ(resultOf(functions, "out[0] = difference(product(float2(x), float2(x)), float2(square)).y;"), 0);
  EXPECT_EQ(resultOf(functions, "out[0] = sum(large, x) - large;"), 0);
}

TEST_P(MathModes, APreciseFunctionIsNotReordered) {
  EXPECT_EQ(resultOf("", "out[0] = precise::fma(x, x, 0.0f) - square;"), 0);
  EXPECT_EQ(resultOf("", "out[0] = precise::mix(large, x, 1.0f);"), 0);
}

TEST_P(MathModes, ARequestCoversItsOwnBlockAndNoMore) {
  const std::string safe = R"x(_Pragma("METAL fp math_mode(safe)"))x";
  const std::vector<float> expected{0, kFactor};
  const std::string vectorSum = "out[1] = ((float2(-large) + x) + large).y;";
  EXPECT_EQ(resultsOf("", fmt::format("{{ {} out[0] = ((float2(large) + x) - large).y; }} {}", safe, vectorSum)),
            expected);
  EXPECT_EQ(resultsOf(fmt::format("#define SUM {{ {} {} }}", safe, kSum), "SUM " + vectorSum), expected);
  // The two are the same arithmetic, and the optimiser keeps only one.
  EXPECT_EQ(resultsOf("", fmt::format("out[1] = (large + x) - large; {{ {} {} }}", safe, kSum))[0], 0);
}

TEST_P(MathModes, ARequestDoesNotDependOnWhatFilesAreCalled) {
  const ScratchDirectory folder;
  const std::string request = "\n#pragma METAL fp math_mode(safe)\n";
  const std::string other = folder.write("a/sum.h", "void f() {" + request + "}\nvoid g();\n");
  EXPECT_EQ(resultOf("#include \"" + other + "\"\n#line 9 \"sum.h\"", request + kSum), 0);
  const std::string body = "#include \"" + folder.write("body.h", kSum) + "\"\n";
  EXPECT_EQ(resultOf("", body + request + body), 0);
  EXPECT_EQ(resultOf("", request + "#line 1\n" + kSum), 0);
  EXPECT_EQ(resultOf("[[gnu::nodebug]] float f(float a, float b) {" + request + "return (a + b) - a; }",
                     "out[0] = f(large, x);"),
            0);
}

TEST_P(MathModes, ARequestThatCannotBeFollowedIsNamed) {
  for (const std::string pragma :
       {"METAL fp contract(of)", "METAL fp math_mode(strict)", "METAL fp", "STDC FP_CONTRACT off",
        "clang fp exceptions(strict)", "float_control(pop)", "clang optimize"})
    EXPECT_TRUE(contains(compileError("#pragma " + pragma + "\nkernel void k() {}"), "this pragma is not supported"));
  for (const std::string pragma : {"metal fp contract(off)", "METAL pf contract(off)", "STDC FP_CONTRCT OFF",
                                   "STDC FENV_ACCESS ON", "GCC optimize(\"no-fast-math\")"}) {
    NS::Error* warning = nullptr;
    const auto made = NS::TransferPtr(device()->newLibrary(toNsString("#pragma " + pragma + "\n"), nullptr, &warning));
    EXPECT_TRUE(made);
    EXPECT_TRUE(contains(textOf(warning), "warning:")) << pragma;
  }
}

}  // namespace
}  // namespace smelt::test
