// Mistakes that only Apple's validation layer stops: they run with one warning, and fail under the sanitizer.
#include "api/api_test.hpp"

namespace smelt::test {
namespace {

class Validation : public ApiTest {
 protected:
  /// `attempt` makes its kernel, whose name no other test has, runs it, and returns the error's text.
  void expectTolerated(const std::string& mistake, const std::function<std::string()>& attempt) const {
    std::string errors;
    const std::string printed = stderrOf([&] { errors = attempt() + attempt(); });
    EXPECT_EQ(errors, "");
    EXPECT_TRUE(contains(printed, mistake));
    EXPECT_EQ(std::ranges::count(printed, '\n'), 1) << printed;
    if (onGpu()) return;
    setCheck(Check::all);
    stderrOf([&] { errors = attempt(); });
    EXPECT_TRUE(contains(errors, mistake));
  }

  std::string name() const { return testing::UnitTest::GetInstance()->current_test_info()->name()[0] + GetParam(); }
  Library libraryWith(const std::string& before, const std::string& rest) const {
    return library(kPreamble + before + "kernel void " + name() + rest);
  }
  Pipeline kernel(const std::string& rest) const { return pipeline(libraryWith("", rest), name()); }
};
SMELT_ON_EVERY_DEVICE(Validation);

TEST_P(Validation, ThreadgroupLengthsAreRoundedUp) {
  expectTolerated("8 bytes at index 0, but the length must be a multiple of 16", [&] {
    const auto out = poisoned<int>(2);
    Grid grid(2, 2);
    grid.threadgroupBytes = {8, 16};
    const Outcome outcome = tryRun(kernel(R"((device int* out, threadgroup int* first, threadgroup int4* second,
                                              uint i [[thread_position_in_grid]]) {
      first[i] = i + 5;
      if (i == 0) *second = 10;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = first[1 - i] + second->x;
    })"),
                                   grid, {out});
    EXPECT_TRUE(!outcome.error.empty() || out.values() == std::vector({16, 15}));
    return outcome.error;
  });
}

TEST_P(Validation, FunctionConstantsWithNoValueAreZero) {
  expectTolerated("function constants that have no value: 'kOn' (index 1)", [&] {
    const Library source = libraryWith(
        "constant int kGiven [[function_constant(0)]];\nconstant bool kOn [[function_constant(1)]];\n"
        "constant int kOptional [[function_constant(2)]];\n",
        "(device int* out) { *out = (kOn ? 1 : kGiven) + (is_function_constant_defined(kOptional) ? kOptional : 10); "
        "}");
    const auto constants = make<MTL::FunctionConstantValues>();
    const int given = 7;
    constants->setConstantValue(&given, MTL::DataTypeInt, NS::UInteger{0});
    NS::Error* error = nullptr;
    const auto function = NS::TransferPtr(source->newFunction(toNsString(name()), constants.get(), &error));
    if (!function) return textOf(error);
    const auto out = poisoned<int>(1);
    run(NS::TransferPtr(device()->newComputePipelineState(function.get(), &error)), 1, {out});
    EXPECT_EQ(out[0], 17);
    return std::string();
  });
}

TEST_P(Validation, LongInlineBytesAreAllPassed) {
  expectTolerated("'in' 8000 bytes, but the limit is 4096", [&] {
    std::array<int, 2000> in{};
    in.back() = 9;
    const auto out = poisoned<int>(1);
    const Outcome outcome = tryRun(kernel("(device int* out, constant int* in) { *out = in[1999]; }"), 1, {out, in});
    EXPECT_TRUE(!outcome.error.empty() || out[0] == 9);
    return outcome.error;
  });
}

TEST_P(Validation, EmptyGridsRunNothing) {
  expectTolerated("the grid has 160x0x1 threads", [&] {
    const auto out = poisoned<int>(1);
    const Outcome outcome = tryRun(kernel("(device int* out) { *out = 1; }"), {{160, 0, 1}, {32, 1, 1}}, {out});
    EXPECT_EQ(out[0], poison<int>());
    return outcome.error;
  });
}

TEST_P(Validation, UnboundParametersFailOnlyIfTouched) {
  const std::string source = "(device int* extra, constant int& on) { if (on) *extra = 1; }";
  expectTolerated("nothing is bound at buffer index 0", [&] { return tryRun(kernel(source), 1, {{}, 0}).error; });
  for (const Check check : {Check::bounds, Check::off}) {
    setCheck(check);
    const Outcome outcome = tryRun(kernel(source), 1, {{}, 1});
    EXPECT_EQ(outcome.code, MTL::CommandBufferErrorInvalidResource);
    EXPECT_TRUE(contains(outcome.error, "nothing is bound at buffer index 0"));
  }
}

}  // namespace
}  // namespace smelt::test
