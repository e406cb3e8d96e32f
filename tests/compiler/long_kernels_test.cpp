// What keeps the time of a compile in proportion to its source.
#include <fmt/core.h>

#include <regex>

#include "cli/command.hpp"

namespace smelt::test {
namespace {

std::string repeated(const char* pattern, int count) {
  std::string text;
  for (int number = 0; number < count; ++number) text += fmt::format(fmt::runtime(pattern), number);
  return text;
}

class LongKernels : public testing::Test {
 protected:
  std::string irOf(const std::string& functions, const std::string& body, const std::string& options) const {
    shell_.write("a.metal",
                 functions +
                     "kernel void k(device uint* out, const device uint* in, constant uint& n, uint i "
                     "[[thread_position_in_grid]], uint size [[threads_per_threadgroup]]) { uint a = in[i];" +
                     body + "out[i] = a; }");
    const Result result = shell_.smelt("compile a.metal --emit llvm " + options);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  static ptrdiff_t count(const std::string& text, const std::string& part) {
    ptrdiff_t found = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
    return found;
  }

 private:
  Shell shell_;
};

TEST_F(LongKernels, CompileALargeFunctionOnceIfItHasManyCalls) {
  const std::string function = "uint f(uint a) {" + repeated("a = a * (a >> 3) + {};", 100) + "return a; }";
  for (const char* target : {"--target cpu", "--target cuda"}) {
    const std::string many = irOf(function, repeated("a = f(a + {});", 100), target);
    EXPECT_GE(count(many, "lshr "), 100) << target;
    EXPECT_LT(count(many, "lshr "), 150) << target;
    EXPECT_EQ(count(irOf(function, repeated("a = f(a + {});", 3), target), "_Z1f"), 0) << target;
  }
}

TEST_F(LongKernels, CompileAMathFunctionOnceIfItHasManyCalls) {
  const auto linesFor = [&](int calls) {
    return count(irOf("", repeated("a += metal::precise::tan(float(a + {})) * 9;", calls), "--target cuda"), "\n");
  };
  EXPECT_LT(linesFor(200), 20 * linesFor(1));
}

TEST_F(LongKernels, ShareTheirAccessesOnTheCpu) {
  const char* access = "a = in[a + {}];";
  EXPECT_EQ(count(irOf("", repeated(access, 20), "--arch x86-64-v4"), "call <32 x i32> @llvm.masked.gather"), 20);
  EXPECT_LT(count(irOf("", repeated(access, 600), "--arch x86-64-v4"), "call <32 x i32> @llvm.masked.gather"), 5);
}

TEST_F(LongKernels, AreCutIntoPartsOnTheCpu) {
  const char* step = "a = a * (a >> 3) + {};";
  EXPECT_EQ(count(irOf("", repeated(step, 500), "--target cpu"), "\ndefine "), 1);
  EXPECT_GT(count(irOf("", repeated(step, 4000), "--target cpu"), "\ndefine "), 5);
}

TEST_F(LongKernels, KeepALoopWhoseUnrollingWouldFreeNoArray) {
  const std::string body =
      "uint own[8] = {a}; for (uint s = 1; s < size; ++s) for (uint j = 0; j < n % 8; ++j) own[j] += in[s] * 77;"
      "a = own[a % 8];";
  EXPECT_LT(count(irOf("", body, "--target cuda --group 128"), ", 77"), 20);
}

}  // namespace
}  // namespace smelt::test
