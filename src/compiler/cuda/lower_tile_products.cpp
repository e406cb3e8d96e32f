// Each round of the loop waits for one stage, starts its product, and starts the copies of a later stage into the one
// that the last finished product has left.
#include <fmt/core.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/cuda/steps.hpp"
#include "compiler/cuda/tile_stages.hpp"
#include "compiler/gpu/costs.hpp"
#include "compiler/gpu/regions.hpp"
#include "compiler/passes/steps.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kUsualStages = 4;
constexpr unsigned kStagesWhenAlone = 8;  // with no other block to fill its waits
constexpr unsigned kSpareRegisters = 56;
constexpr unsigned kReservedBytes = 1024;  // by the driver, in each block

std::optional<JointProduct> joined(ArrayRef<TileProduct> products) {
  JointProduct joint;
  for (const TileProduct& product : products) {
    if (!is_contained(joint.left.factors, product.left())) joint.left.factors.push_back(product.left());
    if (!is_contained(joint.right.factors, product.right())) joint.right.factors.push_back(product.right());
  }
  for (const TileProduct::Factor& left : joint.left.factors)
    for (const TileProduct::Factor& right : joint.right.factors) {
      const auto* found =
          find_if(products, [&](const TileProduct& each) { return each.left() == left && each.right() == right; });
      if (found == products.end() || found->depth() != products[0].depth()) return std::nullopt;
      joint.products.push_back(*found);
    }
  joint.right.offset = joint.left.bytes();
  return joint.products.size() == products.size() ? std::optional(joint) : std::nullopt;
}

struct Plan {
  JointProduct joint;
  bool byWarpgroups = false;
  unsigned stages = 0;
  bool leavesRoom = false;  // for a second block

  /// A warpgroup still reads one stage while it starts on the next. With few stages, a second barrier frees it sooner.
  bool meetsTwice() const { return byWarpgroups && stages < kUsualStages; }
  unsigned ahead() const { return stages - (byWarpgroups && !meetsTwice() ? 2 : 1); }
};

struct Room {
  unsigned takenBytes;
  unsigned stages;
};

std::optional<Plan> planFor(ArrayRef<TileProduct> products, const Features& features, const Room& room) {
  const auto joint = joined(products);
  if (!joint) return std::nullopt;
  Plan plan{*joint, features.hasWarpgroups && suitsWarpgroups(*joint) && !isOn(Switch::noWarpgroups)};
  const unsigned least = plan.byWarpgroups ? 3 : 2;
  const auto stagesIn = [&](unsigned bytes) {
    return (bytes - std::min(bytes, room.takenBytes)) / joint->stageBytes();
  };
  const unsigned half = (features.sharedBytes - kReservedBytes) / 2;
  const unsigned registers =
      (products.size() * products[0].sumCount() + kSpareRegisters) * products[0].groups() * kLanes;
  plan.leavesRoom = stagesIn(half) >= least && registers <= gpu::kRegisters / 2;
  plan.stages = std::min(room.stages, stagesIn(plan.leavesRoom ? half : features.sharedBytes));
  return plan.stages >= least ? std::optional(plan) : std::nullopt;
}

class StagedLoop {
 public:
  StagedLoop(const Plan& plan, CallInst& place, GlobalVariable& memory)
      : plan_(plan),
        joint_(plan.joint),
        builder_(&place),
        memory_(builder_.CreatePtrToInt(&memory, builder_.getInt32Ty())),
        depth_(builder_.CreateTrunc(joint_.any().depth(), builder_.getInt32Ty())) {}

  void emit() {
    SmallVector<Value*> sums(joint_.products.size() * joint_.any().sumCount());
    for (const auto [index, product] : enumerate(joint_.products))
      for (const unsigned i : seq(product.sumCount()))
        sums[joint_.placeOfSum(index, i)] = product.call->getArgOperand(TileProduct::kSums + i);

    for (const unsigned stage : seq(plan_.ahead()))
      startCopies(builder_.getInt32(stage), builder_.getInt32(stage * kStageDepth));
    emitLoop(sums);
    if (plan_.byWarpgroups) awaitWarpgroups(builder_, sums);
    synchronize();  // before the next product fills the stages

    for (const auto [index, product] : enumerate(joint_.products)) {
      Value* result = PoisonValue::get(product.call->getType());
      for (const unsigned i : seq(product.sumCount()))
        result = builder_.CreateInsertValue(result, sums[joint_.placeOfSum(index, i)], i);
      product.call->replaceAllUsesWith(result);
    }
  }

 private:
  void synchronize() { builder_.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, builder_.getInt32(0)); }
  void awaitEarlierStage() { callPtx(builder_, "wgmma.wait_group.sync.aligned 1;"); }
  Value* addressOf(Value* stage) {
    return builder_.CreateAdd(memory_, builder_.CreateMul(stage, builder_.getInt32(joint_.stageBytes())));
  }
  Value* later(Value* stage, unsigned count) {
    Value* sum = builder_.CreateAdd(stage, builder_.getInt32(count));
    return builder_.CreateBinaryIntrinsic(Intrinsic::umin, sum,
                                          builder_.CreateSub(sum, builder_.getInt32(plan_.stages)));
  }

  void startCopies(Value* stage, Value* first) {
    Instruction* next = &*builder_.GetInsertPoint();
    Instruction* wanted = SplitBlockAndInsertIfThen(builder_.CreateICmpULT(first, depth_), next, false);
    for (const StagedSide* side : {&joint_.left, &joint_.right}) {
      builder_.SetInsertPoint(wanted);
      Value* isWhole = builder_.CreateICmpULE(builder_.CreateAdd(first, builder_.getInt32(kStageDepth)), depth_);
      for (const TileProduct::Factor& factor : side->factors)
        isWhole = builder_.CreateAnd(isWhole, builder_.CreateICmpEQ(factor.lines, builder_.getInt64(factor.size)));
      Instruction* whole = nullptr;
      Instruction* partial = nullptr;
      SplitBlockAndInsertIfThenElse(isWhole, wanted, &whole, &partial,
                                    MDBuilder(builder_.getContext()).createLikelyBranchWeights());
      for (Instruction* end : {whole, partial}) {
        builder_.SetInsertPoint(end);
        side->copy(builder_, addressOf(stage), first, depth_, joint_.any().groups() * kLanes, end == whole);
      }
    }
    builder_.SetInsertPoint(next);
    callPtx(builder_, "cp.async.commit_group;");
  }

  void emitLoop(MutableArrayRef<Value*> sums) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* after = before->splitBasicBlock(builder_.GetInsertPoint());
    BasicBlock* head = before->splitBasicBlock(before->getTerminator());
    Instruction* end = head->getTerminator();
    builder_.SetInsertPoint(end);
    const auto startAt = [&](Value* start) {
      PHINode* phi = builder_.CreatePHI(start->getType(), 2);
      phi->addIncoming(start, before);
      return phi;
    };
    PHINode* first = startAt(builder_.getInt32(0));
    PHINode* stage = startAt(builder_.getInt32(0));
    const auto carried = map_to_vector(sums, startAt);
    copy(carried, sums.begin());

    callPtx(builder_, fmt::format("cp.async.wait_group {};", plan_.ahead() - 1));
    if (plan_.byWarpgroups) callPtx(builder_, "fence.proxy.async.shared::cta;");
    synchronize();
    const auto* known = dyn_cast<ConstantInt>(depth_);
    const unsigned steps =
        divideCeil(known ? std::min<uint64_t>(known->getZExtValue(), kStageDepth) : kStageDepth, kStepDepth);
    if (plan_.byWarpgroups) multiplyByWarpgroups(builder_, joint_, addressOf(stage), steps, sums);
    if (plan_.meetsTwice()) {
      awaitEarlierStage();
      synchronize();
    }
    startCopies(later(stage, plan_.ahead()), builder_.CreateAdd(first, builder_.getInt32(plan_.ahead() * kStageDepth)));
    if (!plan_.byWarpgroups)
      multiplyByWarps(builder_, joint_, addressOf(stage), steps, sums);
    else if (!plan_.meetsTwice())
      awaitEarlierStage();

    BasicBlock* latch = end->getParent();
    Value* next = builder_.CreateNUWAdd(first, builder_.getInt32(kStageDepth));
    first->addIncoming(next, latch);
    stage->addIncoming(later(stage, 1), latch);
    for (const auto [phi, sum] : zip(carried, sums)) phi->addIncoming(sum, latch);
    builder_.CreateCondBr(builder_.CreateICmpULT(next, depth_), head, after)
        ->setMetadata(LLVMContext::MD_loop, loopProperties());
    end->eraseFromParent();
    builder_.SetInsertPoint(after, after->begin());
  }

  MDNode* loopProperties() {
    LLVMContext& context = builder_.getContext();
    const auto property = [&](const char* name) { return MDNode::get(context, MDString::get(context, name)); };
    MDNode* loop =
        MDNode::getDistinct(context, {nullptr, property(kUnwatchedLoop), property("llvm.loop.unroll.disable")});
    loop->replaceOperandWith(0, loop);
    return loop;
  }

  const Plan& plan_;
  const JointProduct& joint_;
  IRBuilder<> builder_;
  Value* memory_;
  Value* depth_;
};

/// Merged threadgroups have left their products side by side. False if one does not fit even alone.
bool planAll(Function& body, const Features& features, const Room& room, std::vector<Plan>& plans) {
  MapVector<BasicBlock*, SmallVector<TileProduct>> byBlock;
  for (CallInst* call : callsTo(body, Builtin::tileProduct)) byBlock[call->getParent()].push_back({call});
  for (const auto& [block, products] : byBlock) {
    const CallInst* last = products.back().call;
    const bool areIndependent = all_of(products, [&](const TileProduct& each) {
      return all_of(each.call->users(), [&](const User* user) {
        return cast<Instruction>(user)->getParent() != last->getParent() || last->comesBefore(cast<Instruction>(user));
      });
    });
    if (const auto plan = areIndependent ? planFor(products, features, room) : std::nullopt) {
      plans.push_back(*plan);
      continue;
    }
    for (const TileProduct& product : products) {
      const auto plan = planFor(product, features, room);
      if (!plan) return false;
      plans.push_back(*plan);
    }
  }
  return true;
}

/// In front of all other shared memory, where it is aligned.
GlobalVariable& reserve(Module& module, unsigned bytes, backend::CudaCode& code) {
  GlobalVariable* whole = gpu::newTile(module, 0);
  if (GlobalVariable* block = module.getNamedGlobal(kThreadgroupBlock)) {
    IRBuilder<> builder(module.getContext());
    block->replaceAllUsesWith(builder.CreatePtrAdd(whole, builder.getInt64(bytes)));
    block->eraseFromParent();
  }
  whole->setName(kThreadgroupBlock);
  whole->setAlignment(Align(uint64_t{8} * kRowBytes));
  code.tileBytes += bytes;
  return *whole;
}

}  // namespace

void lowerTileProducts(Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                       const Features& features, backend::CudaCode& code) {
  const std::vector<CallInst*> admissions = callsTo(body, Builtin::tileAdmission);
  if (admissions.empty()) return;
  code.mostThreadgroupBytes = std::min<int64_t>(code.mostThreadgroupBytes, gpu::bytesInBlock(kernel));
  std::vector<Plan> plans;
  const Room room{code.sharedBytes(code.mostThreadgroupBytes),
                  variant.residentGroups == 1 ? kStagesWhenAlone : kUsualStages};
  if (!planAll(body, features, room, plans)) plans.clear();

  for (CallInst* admission : admissions) {
    IRBuilder<> builder(admission);
    Value* admitted = builder.getFalse();
    // A warp that the watchdog has stopped would leave the others of its warpgroup waiting.
    if (!plans.empty())
      admitted = builder.CreateICmpEQ(builder.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_red_popc_aligned_all,
                                                              {builder.getInt32(0), admission->getArgOperand(0)}),
                                      builder.getInt32(plans[0].joint.any().groups() * kLanes));
    replaceInstruction(*admission, admitted);
  }
  if (any_of(plans, [](const Plan& plan) { return plan.byWarpgroups; })) code.fallbackProcessor = "sm_90";
  unsigned bytes = 0;
  for (const Plan& plan : plans) bytes = std::max(bytes, plan.stages * plan.joint.stageBytes());
  GlobalVariable& memory = reserve(*body.getParent(), bytes, code);
  for (const Plan& plan : plans) {
    const auto* last = max_element(plan.joint.products, [](const TileProduct& one, const TileProduct& other) {
      return one.call->comesBefore(other.call);
    });
    StagedLoop(plan, *last->call, memory).emit();
  }
  for (CallInst* call : callsTo(body, Builtin::tileProduct))
    replaceInstruction(*call, PoisonValue::get(call->getType()));
  if (!plans.empty())
    body.addFnAttr(kResidentBlocks, all_of(plans, [](const Plan& plan) { return plan.leavesRoom; }) ? "2" : "1");
}

}  // namespace smelt::cuda
