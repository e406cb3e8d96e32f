// The back ends' own passes, each with its IR before and after.
#include "compiler/cpu/steps.hpp"
#include "compiler/cuda/steps.hpp"
#include "ir_test.hpp"

namespace smelt::test {
namespace {

TEST(InsertYields, OnlyInALoopThatMayWait) {
  Ir ir(R"(define void @f(ptr %flag) {
    start:
      br label %counted
    counted:
      %i = phi i32 [ 0, %start ], [ %next, %counted ]
      %seen = load volatile i32, ptr %flag, align 4
      store i32 %seen, ptr %flag, align 4
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 8
      br i1 %more, label %counted, label %waiting
    waiting:
      %isSet = load volatile i1, ptr %flag, align 1
      br i1 %isSet, label %end, label %waiting
    end:
      ret void
  })");
  cpu::insertYields(ir.f(), /*isFaithful=*/false);
  ir.expectBody(R"(
    start:
      br label %counted
    counted:
      %i = phi i32 [ 0, %start ], [ %next, %counted ]
      %seen = load volatile i32, ptr %flag, align 4
      store i32 %seen, ptr %flag, align 4
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 8
      br i1 %more, label %counted, label %waiting
    waiting:
      call void @smelt.yield()
      %isSet = load volatile i1, ptr %flag, align 1
      br i1 %isSet, label %end, label %waiting
    end:
      ret void)");
}

constexpr const char* kMaxima = R"(
  declare i32 @__smelt_reduce_int(i32, i32)
  declare i32 @__smelt_reduce_uint(i32, i32)
  define i32 @f(ptr %arguments, i32 %x, i32 %y, i32 %z, i32 %thread) {
    %signed = call i32 @__smelt_reduce_int(i32 %thread, i32 3)
    %unsigned = call i32 @__smelt_reduce_uint(i32 %signed, i32 3)
    ret i32 %unsigned
  })";

TEST(LowerSimd, ReducesInOneInstructionWithTheRightSign) {
  Ir ir(kMaxima);
  cuda::lowerSimd(ir.f(), {.isWhole = true, .features = cuda::featuresOf({backend::Target::Kind::cuda, "sm_86"})});
  ir.expectBody(R"(
    %1 = call i32 @llvm.nvvm.redux.sync.max(i32 %thread, i32 -1)
    %2 = call i32 @llvm.nvvm.redux.sync.umax(i32 %1, i32 -1)
    ret i32 %2)");
}

TEST(LowerSimd, ShufflesWhereTheGpuLacksThatInstruction) {
  Ir ir(kMaxima);
  cuda::lowerSimd(ir.f(), {.isWhole = true, .features = cuda::featuresOf({backend::Target::Kind::cuda, "sm_75"})});
  EXPECT_EQ(ir.module().getFunction("llvm.nvvm.redux.sync.max"), nullptr);
  for (const char* step : {"llvm.smax.i32", "llvm.umax.i32"}) {
    const llvm::Function* maximum = ir.module().getFunction(step);
    EXPECT_EQ(maximum ? maximum->getNumUses() : 0, 5U) << step;  // one for each bit of a lane's number
  }
}

}  // namespace
}  // namespace smelt::test
