// A back end numbers the threads of a threadgroup from 0 and tells each its group. Every position attribute is
// derived from that here, so edge groups and shapes that CUDA lacks need nothing from the back ends.
#include <llvm/IR/ConstantRange.h>

#include "abi/arguments.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;
using backend::ArgumentHeader;
using msl::Position;

namespace {

using Axes = std::array<Value*, 3>;

class Geometry {
 public:
  Geometry(IRBuilder<>& builder, Function& body, const backend::Variant& variant)
      : builder_(builder), index_(body.getArg(kThreadIndex)) {
    const auto field = [&](size_t offset, unsigned axis, uint32_t known) {
      return known ? builder.getInt32(known)
                   : loadArgument(builder, body.getArg(kArguments), builder.getInt32Ty(),
                                  offset + axis * sizeof(uint32_t));
    };
    for (unsigned axis = 0; axis < 3; ++axis) {
      group_[axis] = body.getArg(kGroupX + axis);
      threads_[axis] = field(offsetof(ArgumentHeader, threads), axis, variant.threads[axis]);
      shape_[axis] = field(offsetof(ArgumentHeader, group), axis, variant.group[axis]);
      groups_[axis] = field(offsetof(ArgumentHeader, groups), axis, variant.groups(axis));
      if (const uint32_t most = mostGroups(variant, axis); most != 0)
        body.getArg(kGroupX + axis)
            ->addAttr(
                Attribute::get(body.getContext(), Attribute::Range, ConstantRange(APInt(32, 0), APInt(32, most))));
      if (variant.groups(axis) == 1) group_[axis] = builder.getInt32(0);
      origin_[axis] = builder.CreateNUWMul(group_[axis], shape_[axis]);
      const bool mayBeEdge = !variant.even[axis] && variant.group[axis] != 1;
      actual_[axis] = mayBeEdge ? builder.CreateBinaryIntrinsic(Intrinsic::umin, shape_[axis],
                                                                builder.CreateSub(threads_[axis], origin_[axis]))
                                : shape_[axis];
    }

    // Where nobody can tell, an edge group keeps the full group's layout and has gaps. That divides by constants.
    const bool compact = seesLayout(body);
    const Axes& layout = compact ? actual_ : shape_;
    exists_ = builder.CreateICmpULT(index_, volume(layout));
    if (variant.group[1] == 1 && variant.group[2] == 1) {
      local_ = {index_, builder.getInt32(0), builder.getInt32(0)};
    } else {
      const bool byRows = variant.rows && !isa<Constant>(layout[0]);
      Value* first = byRows ? builder.CreateAnd(index_, ~(kLanes - 1)) : index_;
      Value* row = builder.CreateUDiv(first, layout[0]);
      local_[0] = builder.CreateURem(first, layout[0]);
      if (byRows) local_[0] = builder.CreateNUWAdd(local_[0], builder.CreateAnd(index_, kLanes - 1));
      local_[1] = variant.group[2] == 1 ? row : builder.CreateURem(row, layout[1]);
      local_[2] = variant.group[2] == 1 ? builder.getInt32(0) : builder.CreateUDiv(row, layout[1]);
    }
    for (unsigned axis = 0; axis < 3; ++axis) {
      global_[axis] = builder.CreateAdd(origin_[axis], local_[axis]);
      if (actual_[axis] == shape_[axis]) continue;
      // Testing the sum tells the range analysis more, but only works if it cannot wrap.
      const bool mayWrap = !variant.modest;
      exists_ = builder.CreateAnd(exists_, mayWrap ? builder.CreateICmpULT(local_[axis], actual_[axis])
                                                   : builder.CreateICmpULT(global_[axis], threads_[axis]));
    }
  }

  Value* exists() const { return exists_; }

  Value* position(Position which, unsigned axis) {
    switch (which) {
      case Position::threadPositionInGrid: return global_[axis];
      case Position::threadPositionInThreadgroup: return local_[axis];
      case Position::threadgroupPositionInGrid: return group_[axis];
      case Position::threadsPerGrid: return threads_[axis];
      case Position::threadsPerThreadgroup: return actual_[axis];
      case Position::dispatchThreadsPerThreadgroup: return shape_[axis];
      case Position::threadgroupsPerGrid: return groups_[axis];
      case Position::gridOrigin: return builder_.getInt32(0);
      case Position::threadIndexInThreadgroup: return index_;
      case Position::threadIndexInSimdgroup: return builder_.CreateAnd(index_, kLanes - 1);
      case Position::threadIndexInQuadgroup: return builder_.CreateAnd(index_, 3);
      case Position::simdgroupIndexInThreadgroup: return builder_.CreateLShr(index_, 5);
      case Position::quadgroupIndexInThreadgroup: return builder_.CreateLShr(index_, 2);
      case Position::simdgroupsPerThreadgroup: return groupsOf(actual_, kLanes);
      case Position::quadgroupsPerThreadgroup: return groupsOf(actual_, 4);
      case Position::dispatchSimdgroupsPerThreadgroup: return groupsOf(shape_, kLanes);
      case Position::dispatchQuadgroupsPerThreadgroup: return groupsOf(shape_, 4);
      default: return builder_.getInt32(kLanes);
    }
  }

 private:
  Value* volume(const Axes& size) { return builder_.CreateMul(builder_.CreateMul(size[0], size[1]), size[2]); }
  Value* groupsOf(const Axes& size, unsigned width) {
    return builder_.CreateLShr(builder_.CreateAdd(volume(size), builder_.getInt32(width - 1)), Log2_32(width));
  }

  IRBuilder<>& builder_;
  Value* index_;
  Axes group_{}, threads_{}, shape_{}, groups_{}, origin_{}, actual_{}, local_{}, global_{};
  Value* exists_ = nullptr;
};

Value* withFacts(IRBuilder<>& builder, Value* loaded, const backend::FieldFacts& facts) {
  if (facts.folded) return ConstantInt::get(loaded->getType(), facts.value);
  // The mask changes nothing, but shows what the value is a multiple of.
  return builder.CreateAnd(loaded, ConstantInt::getSigned(loaded->getType(), -(int64_t{1} << facts.zeros)));
}

/// Serves the loads of scalar parameters from the argument block, or as constants.
void bindScalars(IRBuilder<>& builder, Function& body, const backend::Kernel& kernel, const backend::Variant& variant) {
  for (LoadInst* load : instructionsOf<LoadInst>(body)) {
    APInt offset(64, 0);
    const Value* root =
        load->getPointerOperand()->stripAndAccumulateConstantOffsets(body.getDataLayout(), offset, true);
    if (builtinOf(root) != Builtin::parameter) continue;
    const unsigned parameter = parameterIndex(*root);
    if (!variant.binding(parameter).scalar) continue;
    Value* value = loadArgument(builder, body.getArg(kArguments), load->getType(),
                                backend::scalarOffset(kernel.uses, parameter) + offset.getZExtValue());
    const auto* vector = dyn_cast<FixedVectorType>(load->getType());
    for (uint64_t element = 0; element < (vector ? vector->getNumElements() : 1); ++element) {
      const auto field = fieldOf(*load, element, kernel);
      if (!field) continue;
      Value* known =
          withFacts(builder, vector ? builder.CreateExtractElement(value, element) : value, variant.field(*field));
      value = vector ? builder.CreateInsertElement(value, known, element) : known;
    }
    replaceInstruction(*load, value);
  }
}

}  // namespace

uint32_t mostGroups(const backend::Variant& variant, size_t axis) {
  if (variant.groups(axis) != 0 || !variant.modest) return variant.groups(axis);
  return axis == 0 ? divideCeil(backend::Variant::kModestThreads, std::max(variant.group[0], 1U)) : UINT16_MAX;
}

bool seesLayout(Function& entry) {
  return usesSimdBuiltins(entry) || any_of(callsTo(entry, Builtin::position), [](const CallInst* call) {
           const auto position = static_cast<Position>(constantArgument(*call, 0));
           return position == Position::threadIndexInSimdgroup ||
                  (position >= Position::threadIndexInThreadgroup && position <= Position::quadgroupIndexInThreadgroup);
         });
}

Function& bindArguments(Module& module, const backend::Kernel& kernel, const backend::Variant& variant,
                        bool wholeSimdgroups) {
  LLVMContext& context = module.getContext();
  IRBuilder<> builder(context);
  Type* word = builder.getInt32Ty();
  Function& entry = *module.getFunction(msl::kEntryName);
  Function& body =
      *Function::Create(FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), word, word, word, word}, false),
                        GlobalValue::ExternalLinkage, "smelt.body", module);
  body.splice(body.begin(), &entry);
  body.setSubprogram(entry.getSubprogram());
  body.setConvergent();
  body.setDoesNotThrow();
  body.addFnAttr(Attribute::NullPointerIsValid);
  entry.eraseFromParent();

  uint64_t indices = variant.group[0] ? backend::volume(variant.group) : msl::kMaxThreadsPerThreadgroup;
  if (wholeSimdgroups) indices = backend::roundUp(indices, kLanes);
  body.getArg(kThreadIndex)
      ->addAttr(Attribute::get(context, Attribute::Range, ConstantRange(APInt(32, 0), APInt(32, indices))));
  for (Argument& argument : body.args()) argument.addAttr(Attribute::NoUndef);

  BasicBlock* start = &body.front();
  BasicBlock* prologue = BasicBlock::Create(context, "prologue", &body, start);
  for (AllocaInst* variable : instructionsOf<AllocaInst>(body)) variable->moveBefore(*prologue, prologue->end());
  builder.SetInsertPoint(prologue);
  Geometry geometry(builder, body, variant);
  for (CallInst* call : callsTo(body, Builtin::position))
    replaceInstruction(
        *call, geometry.position(static_cast<Position>(constantArgument(*call, 0)), constantArgument(*call, 1) % 3));
  bindScalars(builder, body, kernel, variant);
  for (CallInst* call : callsTo(body, Builtin::parameter)) {
    const unsigned parameter = parameterIndex(*call);
    call->moveBefore(*prologue, prologue->end());
    if (variant.binding(parameter).aligned || kernel.signature.parameters[parameter].space == msl::Space::threadgroup)
      call->addRetAttr(Attribute::getWithAlignment(context, Align(16)));
  }

  BasicBlock* absent = BasicBlock::Create(context, "absent", &body);
  const bool allExist = !wholeSimdgroups && !variant.isRagged();
  builder.CreateCondBr(allExist ? builder.getTrue() : geometry.exists(), start, absent);
  ReturnInst::Create(context, absent);
  bindRoutines(body, kernel.isFaithful);
  return body;
}

}  // namespace smelt::passes
