// The two ways in which tensor cores read a stage. They give the same bits.
#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "compiler/cuda/tile_stages.hpp"
#include "compiler/msl/builtins.hpp"

namespace smelt::cuda {

using namespace llvm;

namespace {

constexpr unsigned kWarpsInGroup = 4;
constexpr unsigned kMostColumns = 256;  // of one instruction

Value* threadIndex(IRBuilderBase& builder) { return builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {}); }

/// The lines at which a warp's first band and its columns start.
std::pair<Value*, Value*> cornerOf(IRBuilderBase& builder, const JointProduct& joint, Value* warp) {
  Value* down = builder.getInt32(joint.down());
  return {builder.CreateShl(builder.CreateURem(warp, down), 4),
          joint.across() == 1
              ? builder.getInt32(0)
              : builder.CreateMul(builder.CreateUDiv(warp, down), builder.getInt32(joint.columnsInFactor()))};
}

/// The shuffle, at the kernel's start, shows the assembler that it is the same in all lanes.
Value* firstWarpOfGroup(IRBuilderBase& later) {
  IRBuilder<> builder(&*later.GetInsertBlock()->getParent()->front().getFirstNonPHIOrDbgOrAlloca());
  Value* first = builder.CreateAnd(builder.CreateLShr(threadIndex(builder), 5), ~(kWarpsInGroup - 1));
  Value* members = builder.CreateIntrinsic(Intrinsic::nvvm_activemask, {});
  return builder.CreateIntrinsic(Intrinsic::nvvm_shfl_sync_idx_i32,
                                 {members, first, builder.getInt32(0), builder.getInt32(passes::kLanes - 1)});
}

/// How far one of a warp's columns lies from its first.
unsigned lineOfColumn(const JointProduct& joint, unsigned column) {
  return column / joint.columnsInFactor() * joint.any().right().size + column % joint.columnsInFactor();
}

/// Four 8x8 tiles. Each eight lanes say at which line and step theirs starts.
Value* loadTiles(IRBuilderBase& builder, const StagedSide& side, Value* stage, Value* line, Value* step) {
  Value*& row = side.depthIsInner() ? line : step;
  row = builder.CreateAdd(row, builder.CreateAnd(threadIndex(builder), 7));
  Value* pointer = builder.CreateIntToPtr(builder.CreateAdd(stage, side.placeOf(builder, line, step)),
                                          builder.getPtrTy(msl::kThreadgroupSpace));
  return builder.CreateIntrinsic(side.depthIsInner() ? Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16
                                                     : Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16,
                                 pointer->getType(), pointer);
}

/// Tells `wgmma` where a factor lies. `line` is a multiple of 8, and of 64 if lines are the inner dimension.
Value* descriptorOf(IRBuilderBase& builder, const StagedSide& side, Value* stage, Value* line, unsigned step) {
  constexpr uint64_t kUnit = 16;
  constexpr uint64_t kSwizzled = uint64_t{1} << 62;
  constexpr uint64_t kToNextEightRows = 8 * kRowBytes / kUnit << 32;
  constexpr uint64_t kToNextBlock = kStageDepth * kRowBytes / kUnit << 16;
  Value* start = builder.CreateAdd(stage, builder.CreateMul(line, builder.getInt32(kRowBytes)));
  const uint64_t further = side.offset + step * (side.depthIsInner() ? 2 : kRowBytes);
  Value* low =
      builder.CreateAdd(builder.CreateLShr(start, Log2_64(kUnit)), builder.getInt32(further / kUnit + kToNextBlock));
  return builder.CreateOr(builder.CreateZExt(low, builder.getInt64Ty()), kSwizzled | kToNextEightRows);
}

/// Runs PTX that changes the sums in place. They are its first operands, and `descriptors` come after twice as many.
void update(IRBuilderBase& builder, const std::string& text, MutableArrayRef<Value*> sums,
            ArrayRef<Value*> descriptors) {
  SmallVector<std::string> constraints(sums.size(), "=f");
  for (const size_t i : seq(sums.size())) constraints.push_back(std::to_string(i));
  constraints.append(descriptors.size(), "l");
  Value* results = callPtx(
      builder, text, join(constraints, ","), to_vector(concat<Value* const>(ArrayRef<Value*>(sums), descriptors)),
      StructType::get(builder.getContext(), SmallVector<Type*>(sums.size(), builder.getFloatTy())));
  for (auto [i, sum] : enumerate(sums)) sum = builder.CreateExtractValue(results, i);
}

}  // namespace

void multiplyByWarps(IRBuilderBase& builder, const JointProduct& joint, Value* stage, unsigned steps,
                     MutableArrayRef<Value*> sums) {
  const Intrinsic::ID instruction =
      joint.any().isBfloat() ? Intrinsic::nvvm_mma_m16n8k16_row_col_bf16 : Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32;
  Type* pair = Intrinsic::getType(builder.getContext(), instruction)->getParamType(0);
  const auto [firstRow, firstColumn] = cornerOf(builder, joint, builder.CreateLShr(threadIndex(builder), 5));
  const auto plus = [&](Value* start, unsigned always, unsigned laneBit, unsigned more) {
    Value* isSet = builder.CreateIsNotNull(builder.CreateAnd(threadIndex(builder), laneBit));
    return builder.CreateAdd(
        builder.CreateAdd(start, builder.CreateSelect(isSet, builder.getInt32(more), builder.getInt32(0))),
        builder.getInt32(always));
  };
  const auto add = [&](Value* rows, Value* columns, unsigned half, MutableArrayRef<Value*> own) {
    SmallVector<Value*> arguments;
    for (const unsigned i : seq(6U))
      arguments.push_back(builder.CreateBitCast(
          i < 4 ? builder.CreateExtractValue(rows, i) : builder.CreateExtractValue(columns, 2 * half + i - 4), pair));
    append_range(arguments, own);
    Value* results = builder.CreateIntrinsic(instruction, arguments);
    for (auto [i, sum] : enumerate(own)) sum = builder.CreateExtractValue(results, i);
  };

  Value* zero = builder.getInt32(0);
  for (unsigned step = 0; step < steps * kStepDepth; step += kStepDepth) {
    const auto bands = map_to_vector(seq(joint.bands()), [&](unsigned band) {
      return loadTiles(builder, joint.left, stage, plus(firstRow, band * 16 * joint.down(), 8, 8),
                       plus(zero, step, 16, 8));
    });
    for (unsigned column = 0; column < joint.columns(); column += 16) {
      const unsigned halves = column + 8 < joint.columns() ? 2 : 1;
      const unsigned line = lineOfColumn(joint, column);
      Value* columns = loadTiles(builder, joint.right, stage,
                                 plus(firstColumn, line, 16, lineOfColumn(joint, column + 8 * (halves - 1)) - line),
                                 plus(zero, step, 8, 8));
      for (const auto [band, rows] : enumerate(bands))
        for (const unsigned half : seq(halves))
          add(rows, columns, half, sums.slice((band * joint.columns() + column + 8 * half) / 2, 4));
    }
  }
}

bool suitsWarpgroups(const JointProduct& joint) {
  return joint.down() % kWarpsInGroup == 0 &&
         (joint.across() == 1 || joint.right.depthIsInner() || joint.columnsInFactor() % kStageDepth == 0);
}

void multiplyByWarpgroups(IRBuilderBase& builder, const JointProduct& joint, Value* stage, unsigned steps,
                          MutableArrayRef<Value*> sums) {
  const auto [firstRow, firstColumn] =
      cornerOf(builder, joint, joint.any().groups() == kWarpsInGroup ? builder.getInt32(0) : firstWarpOfGroup(builder));
  const unsigned neighbours = joint.across() == 1 ? joint.columns() : joint.columnsInFactor();
  const char* type = joint.any().isBfloat() ? "bf16" : "f16";
  std::string text = "wgmma.fence.sync.aligned;\n";
  SmallVector<Value*> descriptors;
  const auto operandOf = [&](const StagedSide& side, Value* first, unsigned line, unsigned step) {
    descriptors.push_back(descriptorOf(builder, side, stage, builder.CreateAdd(first, builder.getInt32(line)), step));
    return 2 * sums.size() + descriptors.size() - 1;
  };
  for (unsigned step = 0; step < steps * kStepDepth; step += kStepDepth)
    for (const unsigned band : seq(joint.bands()))
      for (unsigned column = 0, count = 0; column < joint.columns(); column += count) {
        count = std::min(kMostColumns, neighbours - column % neighbours);
        const auto own = map_range(
            seq(count / 2), [&](unsigned i) { return fmt::format("${}", (band * joint.columns() + column) / 2 + i); });
        const size_t left = operandOf(joint.left, firstRow, band * 16 * joint.down(), step);
        const size_t right = operandOf(joint.right, firstColumn, lineOfColumn(joint, column), step);
        text += fmt::format(
            "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, ${3}, ${4}, 1, 1, 1, {5:d}, {6:d};\n", count,
            type, join(to_vector(own), ","), left, right, !joint.left.depthIsInner(), !joint.right.depthIsInner());
      }
  update(builder, text + "wgmma.commit_group.sync.aligned;", sums, descriptors);
}

void awaitWarpgroups(IRBuilderBase& builder, MutableArrayRef<Value*> sums) {
  update(builder, "wgmma.wait_group.sync.aligned 0;", sums, {});
}

}  // namespace smelt::cuda
