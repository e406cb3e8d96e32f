// The passes that both targets share, each with its IR before and after.
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "ir_test.hpp"
#include "support/error.hpp"

namespace smelt::test {
namespace {

using namespace passes;

TEST(Structurize, DropsALoopInACaseThatCannotOccur) {
  Ir ir(R"(define i32 @f(i32 %x) {
  start:
    %bit = and i32 %x, 1
    switch i32 %bit, label %before [i32 0, label %end
                                    i32 1, label %odd]
  odd:
    br label %end
  before:
    br label %never
  never:
    %i = phi i32 [0, %before], [%next, %never]
    %next = add i32 %i, 1
    %goes = icmp ult i32 %next, %x
    br i1 %goes, label %never, label %end
  end:
    %result = phi i32 [3, %start], [5, %odd], [%next, %never]
    ret i32 %result
  })");
  structurize(ir.f());
  for (const llvm::BasicBlock& block : ir.f()) EXPECT_NE(block.getName(), "never");
}

TEST(DefineDivisions, GuardsOnlyDivisorsThatCouldTrap) {
  Ir ir(R"(define i32 @f(i32 %x, i32 %d) {
    %safe = sdiv i32 %x, 7
    %q = sdiv i32 %safe, %d
    %r = urem i32 %q, %d
    ret i32 %r
  })");
  defineDivisions(ir.module());
  ir.expectBody(R"(
    %safe = sdiv i32 %x, 7
    %1 = add i32 %d, 1
    %2 = icmp ule i32 %1, 1
    %3 = select i1 %2, i32 1, i32 %d
    %4 = sdiv i32 %safe, %3
    %5 = icmp eq i32 %d, -1
    %6 = sub i32 0, %4
    %7 = select i1 %5, i32 %6, i32 %4
    %8 = call i32 @llvm.umax.i32(i32 %d, i32 1)
    %9 = urem i32 %7, %8
    %10 = icmp eq i32 %d, 0
    %11 = select i1 %10, i32 %7, i32 %9
    ret i32 %11)");
}

TEST(RejoinQuotients, SeesThroughTheGuards) {
  Ir ir(R"(define i32 @f(i32 %x, i32 %d) {
    %row = udiv i32 %x, %d
    %column = urem i32 %x, %d
    %start = mul i32 %row, %d
    %whole = add i32 %start, %column
    ret i32 %whole
  })");
  defineDivisions(ir.module());
  runPasses(ir.module(), "function(early-cse)");
  rejoinQuotients(ir.f());
  runPasses(ir.module(), "function(dce)");
  ir.expectBody("ret i32 %x");
}

TEST(FixRounding, FusesAProductThatOnlySumsUseAndDropsTheFlags) {
  Ir ir(R"(define float @f(float %a, float %b, float %c) {
    %lone = fmul contract float %a, %b
    %first = fsub contract float %c, %lone
    %shared = fmul contract float %a, %c
    %second = fadd contract float %shared, %first
    %result = fdiv arcp float %second, %shared
    ret float %result
  })");
  fixRounding(ir.f());
  ir.expectBody(R"(
    %lone = fmul float %a, %b
    %1 = fneg float %a
    %2 = call float @llvm.fma.f32(float %1, float %b, float %c)
    %shared = fmul float %a, %c
    %second = fadd float %shared, %2
    %result = fdiv float %second, %shared
    ret float %result)");
}

TEST(LowerMessages, GivesEachPartASiteAndEndsTheThreadAtAnAssertion) {
  Ir ir(R"(
    @text = constant [3 x i8] c"%d\00"
    declare void @__smelt_log_signed(i64)
    declare void @__smelt_log_unsigned(i64)
    declare void @__smelt_log_message(ptr)
    declare void @__smelt_assert_failed(ptr)
    define void @f(i64 %x, ptr %out) {
      call void @__smelt_log_signed(i64 %x)
      call void @__smelt_log_unsigned(i64 %x)
      call void @__smelt_log_message(ptr @text)
      call void @__smelt_assert_failed(ptr @text)
      store i64 %x, ptr %out
      ret void
    })");
  backend::Binary binary;
  lowerMessages(ir.f(), binary);
  ir.expectBody(R"(
    call void @smelt.log(i32 0, i64 %x)
    call void @smelt.log(i32 1, i64 %x)
    call void @smelt.log(i32 2, i64 0)
    call void @smelt.report(i1 true, i32 3, i32 0, i32 0, i64 0, i64 0)
    ret void)");
  using enum backend::Site::Kind;
  std::vector<backend::Site::Kind> kinds(binary.sites.size());
  std::ranges::transform(binary.sites, kinds.begin(), &backend::Site::kind);
  EXPECT_EQ(kinds, (std::vector{logSigned, logUnsigned, logMessage, assertion}));
}

TEST(Builtins, AreKnownByTheirWholeName) {
  Ir ir(R"(
    declare void @__smelt_barrier(i32)
    declare void @__smelt_barrier_of_mine(i32)
    declare ptr @smelt.parameter.12()
    define void @f() {
      call void @__smelt_barrier(i32 0)
      call void @__smelt_barrier_of_mine(i32 0)
      call ptr @smelt.parameter.12()
      ret void
    })");
  const auto calls = instructionsOf<llvm::CallInst>(ir.f());
  EXPECT_EQ(builtinOf(calls[0]), Builtin::barrier);
  EXPECT_EQ(builtinOf(calls[1]), Builtin::none);
  EXPECT_EQ(builtinOf(calls[2]), Builtin::parameter);
  EXPECT_EQ(parameterIndex(*calls[2]), 12U);
}

TEST(Builtins, LetALoadPassAShuffleButNotABarrier) {
  Ir ir(R"(
    declare i32 @__smelt_shuffle(i32, i32)
    declare void @__smelt_barrier(i32)
    define i32 @f(ptr %p) {
      %first = load i32, ptr %p, align 4
      %theirs = call i32 @__smelt_shuffle(i32 %first, i32 1)
      %second = load i32, ptr %p, align 4
      call void @__smelt_barrier(i32 2)
      %third = load i32, ptr %p, align 4
      %sum = add i32 %second, %third
      ret i32 %sum
    })");
  describeBuiltins(ir.module());
  runPasses(ir.module(), "function(early-cse<memssa>)");
  ir.expectBody(R"(
    %first = load i32, ptr %p, align 4
    %theirs = call i32 @__smelt_shuffle(i32 %first, i32 1)
    call void @__smelt_barrier(i32 2)
    %third = load i32, ptr %p, align 4
    %sum = add i32 %first, %third
    ret i32 %sum)");
}

TEST(Builtins, RefuseAnotherSignature) {
  Ir ir("declare i32 @__smelt_shuffle(i32, i64)\n define void @f() { ret void }");
  EXPECT_THROW(describeBuiltins(ir.module()), Error);
  llvm::IRBuilder<> builder(&ir.f().front().front());
  EXPECT_THROW(callBuiltin(builder, Builtin::ballot, builder.getInt32Ty(), builder.getInt32(1)), Error);
}

}  // namespace
}  // namespace smelt::test
