#include "compiler/passes/trace.hpp"

#include <llvm/ADT/SetVector.h>

#include "abi/arguments.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;
using Kind = backend::Object::Kind;

namespace {

// A variable whose address escapes is known to the kernel by a false one, which only the tracer turns into the real
// one. Each lies in the middle of a slot so wide that a pointer which strays still tells where it came from.
constexpr unsigned kSlotBits = 40;
constexpr uint64_t kFirstSlot = uint64_t{0x7F} << 16;  // above all real addresses

uint64_t falseAddress(size_t variable) { return (2 * (kFirstSlot + variable) + 1) << (kSlotBits - 1); }

/// The operands by which a thread pointer leaves the tracer's sight.
bool isEscaping(const Use& use) {
  const User* user = use.getUser();
  return use->getType()->isPointerTy() && use->getType()->getPointerAddressSpace() == msl::kThreadSpace &&
         (isa<PtrToIntInst, InsertElementInst, InsertValueInst>(user) ||
          (isa<StoreInst>(user) && use.getOperandNo() == 0));
}

}  // namespace

uint64_t layOutThreadgroupMemory(Module& module, std::map<GlobalVariable*, uint64_t>& offsets) {
  SmallVector<GlobalVariable*> variables;
  for (GlobalVariable& global : module.globals())
    if (global.getAddressSpace() == msl::kThreadgroupSpace && !global.use_empty()) variables.push_back(&global);
  const auto sizeOf = [&](const GlobalVariable* variable) {
    return module.getDataLayout().getTypeAllocSize(variable->getValueType()).getFixedValue();
  };
  // Arrays get the alignment that wide accesses need, where that wastes nothing.
  for (GlobalVariable* variable : variables)
    variable->setAlignment(std::max(variable->getAlign().valueOrOne(), commonAlignment(Align(16), sizeOf(variable))));
  sort(variables, [](const GlobalVariable* a, const GlobalVariable* b) { return *a->getAlign() > *b->getAlign(); });
  uint64_t size = 0;
  for (GlobalVariable* variable : variables) {
    offsets[variable] = alignTo(size, *variable->getAlign());
    size = offsets[variable] + sizeOf(variable);
  }
  return alignTo(size, 16);
}

Tracer::Tracer(Function& body, const backend::Kernel& kernel, const backend::Variant& variant, backend::Binary& binary)
    : body_(body), kernel_(kernel), variant_(variant), binary_(binary), builder_(body.getContext()) {
  binary.staticThreadgroupBytes = layOutThreadgroupMemory(*body.getParent(), threadgroupOffsets_);
  for (GlobalVariable& global : body.getParent()->globals())
    if (global.hasInitializer() && global.getAddressSpace() == msl::kDeviceSpace) constants_.push_back(&global);
  for (const msl::Parameter& parameter :
       binary.objects.empty() ? ArrayRef(kernel.signature.parameters) : ArrayRef<msl::Parameter>())
    binary.objects.push_back({Kind::parameter, parameter.name});
  disguiseVariables();
}

void Tracer::disguiseVariables() {
  SetVector<Value*> roots;
  for (Instruction& instruction : instructions(body_))
    for (const Use& use : instruction.operands())
      if (isEscaping(use)) roots.insert_range(rootsOf(use));
  for (Value* root : roots) {
    escapesOtherMemory_ |= isa<GlobalVariable>(root) || root->getType()->getPointerAddressSpace() != msl::kThreadSpace;
    if (!isa<AllocaInst>(root)) continue;
    const Trace real = traceRoot(root);
    // As an instruction, it is a root that no folding can merge with its offsets.
    Value* disguise =
        builder_.Insert(new IntToPtrInst(builder_.getInt64(falseAddress(escaping_.size())), root->getType()));
    root->replaceAllUsesWith(disguise);
    traces_[disguise] = real;
    escaping_.push_back(real.extent);
  }
}

void Tracer::placeAfter(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  builder_.SetInsertPoint(instruction && !isa<AllocaInst>(instruction) ? *instruction->getInsertionPointAfterDef()
                                                                       : body_.front().getFirstNonPHIOrDbgOrAlloca());
}

Value* Tracer::threadgroupAt(Value* offset) {
  GlobalVariable* block = body_.getParent()->getNamedGlobal(kThreadgroupBlock);
  if (!block) {
    block = new GlobalVariable(*body_.getParent(), ArrayType::get(builder_.getInt8Ty(), 0), false,
                               GlobalValue::ExternalLinkage, nullptr, kThreadgroupBlock, nullptr,
                               GlobalValue::NotThreadLocal, msl::kThreadgroupSpace);
    block->setAlignment(Align(128));
  }
  return builder_.CreatePtrAdd(block, offset);
}

Trace Tracer::whole(Value* base, Value* length, Kind kind, const std::string& name) {
  binary_.objects.push_back({kind, name});
  return {{base, length, builder_.getInt32(binary_.objects.size() - 1)}, builder_.getInt64(0)};
}

Trace Tracer::trace(Value* pointer) {
  if (const auto found = traces_.find(pointer); found != traces_.end()) return found->second;
  Trace result;
  if (auto* element = dyn_cast<GEPOperator>(pointer))
    result = traceOffset(*element);
  else if (isa<AddrSpaceCastOperator, FreezeInst>(pointer))
    result = trace(cast<User>(pointer)->getOperand(0));
  else if (isa<PHINode, SelectInst>(pointer))
    result = traceMerge(*cast<Instruction>(pointer));
  else
    result = traceRoot(pointer);
  return traces_[pointer] = result;
}

Trace Tracer::traceRoot(Value* root) {
  const DataLayout& layout = body_.getDataLayout();
  placeAfter(root);
  if (builtinOf(root) == Builtin::parameter) return traceParameter(*cast<CallInst>(root));
  if (const auto* pointer = dyn_cast<Argument>(root)) {
    const auto part = [&](PointerArgument which) { return body_.getArg(pointer->getArgNo() + which); };
    return {{part(kPointerBase), part(kPointerLength), part(kPointerObject)}, part(kPointerOffset)};
  }
  Trace result;
  if (auto* variable = dyn_cast<AllocaInst>(root)) {
    result = whole(root, builder_.getInt64(*variable->getAllocationSize(layout)), Kind::thread, sourceName(*root));
  } else if (const auto object = variableBehind(*root)) {
    result = whole(root, builder_.getInt64(layout.getTypeAllocSize(cast<GlobalVariable>(root)->getValueType())),
                   object->kind, object->name);
  } else if (auto* global = dyn_cast<GlobalVariable>(root)) {
    const bool isShared = threadgroupOffsets_.contains(global);
    result = whole(isShared ? threadgroupAt(builder_.getInt64(threadgroupOffsets_[global])) : root,
                   builder_.getInt64(layout.getTypeAllocSize(global->getValueType())),
                   isShared ? Kind::threadgroup : Kind::constant, sourceName(*root));
  } else if (isa<ConstantPointerNull, UndefValue>(root)) {
    return whole(Constant::getNullValue(root->getType()), builder_.getInt64(0), Kind::liveBuffer, "");
  } else {
    return traceLoaded(root);
  }
  result.baseAlignment = root->getPointerAlignment(layout);
  return result;
}

Trace Tracer::traceParameter(CallInst& call) {
  const unsigned index = parameterIndex(call);
  const msl::Parameter& parameter = kernel_.signature.parameters[index];
  const auto field = [&](Type* type, size_t offset) {
    return loadArgument(builder_, body_.getArg(kArguments), type, backend::parameterOffset(index) + offset);
  };
  const size_t address = offsetof(backend::BoundParameter, address);
  Value* base = parameter.space == msl::Space::threadgroup ? threadgroupAt(field(builder_.getInt64Ty(), address))
                                                           : field(call.getType(), address);
  Value* length = field(builder_.getInt64Ty(), offsetof(backend::BoundParameter, length));
  // The host has checked the smaller alignment.
  const Align alignment = call.getRetAlign().value_or(Align(std::min<uint64_t>(parameter.type.alignment, 4)));
  Value* start = builder_.getInt64(0);
  if (parameter.space != msl::Space::threadgroup)
    start = builder_.CreateAnd(field(builder_.getInt64Ty(), offsetof(backend::BoundParameter, start)),
                               ~(alignment.value() - 1));  // changes nothing, but shows the alignment
  return {{base, length, builder_.getInt32(index)}, start, 0, alignment};
}

Trace Tracer::traceLoaded(Value* pointer) {
  Type* word = builder_.getInt64Ty();
  Value* address = builder_.CreatePtrToInt(pointer, word);
  Trace result;
  if (pointer->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace) {
    Value* bytes = loadArgument(builder_, body_.getArg(kArguments), builder_.getInt32Ty(),
                                offsetof(backend::ArgumentHeader, threadgroupBytes));
    result = whole(threadgroupAt(builder_.getInt64(0)), builder_.CreateZExt(bytes, word), Kind::threadgroup, "");
  } else if (pointer->getType()->getPointerAddressSpace() == msl::kThreadSpace) {
    return traceLoadedOwn(pointer, address);
  } else if (variant_.check == Check::off) {
    return whole(pointer, builder_.getInt64(INT64_MAX), Kind::liveBuffer, "");
  } else {
    Value* start =
        callBuiltin(builder_, Builtin::liveBuffer, word, {body_.getArg(kArguments), address, builder_.getInt32(0)});
    Value* length =
        callBuiltin(builder_, Builtin::liveBuffer, word, {body_.getArg(kArguments), address, builder_.getInt32(1)});
    for (GlobalVariable* global : constants_) {
      Value* size = builder_.getInt64(body_.getDataLayout().getTypeAllocSize(global->getValueType()));
      Value* own = builder_.CreatePtrToInt(global, word);
      Value* inside = builder_.CreateICmpULT(builder_.CreateSub(address, own), size);
      start = builder_.CreateSelect(inside, own, start);
      length = builder_.CreateSelect(inside, size, length);
    }
    result = whole(builder_.CreateIntToPtr(start, pointer->getType()), length, Kind::liveBuffer, "");
  }
  result.offset = builder_.CreateSub(address, builder_.CreatePtrToInt(result.extent.base, word));
  return result;
}

Trace Tracer::traceLoadedOwn(Value* pointer, Value* address) {
  Trace result = whole(Constant::getNullValue(pointer->getType()), builder_.getInt64(0), Kind::liveBuffer, "");
  result.offset = address;
  const auto prefer = [&](Value* condition, const Extent& extent, Value* offset) {
    result.extent = {builder_.CreateSelect(condition, extent.base, result.extent.base),
                     builder_.CreateSelect(condition, extent.length, result.extent.length),
                     builder_.CreateSelect(condition, extent.object, result.extent.object)};
    result.offset = builder_.CreateSelect(condition, offset, result.offset);
  };
  // A `this` in any space may be stored as a thread pointer, and then nothing says how long its object is.
  if (escapesOtherMemory_)
    prefer(builder_.CreateICmpUGE(address, builder_.getInt64(backend::kMacPageSize)),
           {pointer, builder_.getInt64(INT64_MAX), result.extent.object}, builder_.getInt64(0));
  Value* slot = builder_.CreateLShr(address, kSlotBits);
  for (const auto [i, extent] : enumerate(escaping_))
    prefer(builder_.CreateICmpEQ(slot, builder_.getInt64(kFirstSlot + i)), extent,
           builder_.CreateSub(address, builder_.getInt64(falseAddress(i))));
  return result;
}

Trace Tracer::traceOffset(GEPOperator& element) {
  Trace result = trace(element.getPointerOperand());
  SmallMapVector<Value*, APInt, 4> terms;
  APInt constant(64, 0);
  element.collectOffset(body_.getDataLayout(), 64, terms, constant);
  placeAfter(&element);
  for (const auto& [index, scale] : terms) {
    Value* term = builder_.CreateSExtOrTrunc(index, builder_.getInt64Ty());
    if (!scale.isOne())
      term = scale.isPowerOf2() ? builder_.CreateShl(term, scale.logBase2())
                                : builder_.CreateMul(term, builder_.getInt(scale));
    result.offset = result.offset == builder_.getInt64(0) ? term : builder_.CreateAdd(result.offset, term);
  }
  result.displacement = (constant + result.displacement).getSExtValue();
  return result;
}

Trace Tracer::traceMerge(Instruction& merge) {
  auto roots = rootsOf(&merge);
  // An undefined pointer that merges with real ones is a path on which the variable is not used.
  if (!all_of(roots, IsaPred<UndefValue>)) erase_if(roots, IsaPred<UndefValue>);
  // Only the offset varies if there is one root, and it was there before the merge.
  const bool isShared =
      roots.size() == 1 && (!isa<Instruction>(roots[0]) || cast<Instruction>(roots[0])->getParent()->isEntryBlock());
  Trace result = isShared ? trace(roots[0]) : Trace{.baseAlignment = Align(16)};
  if (!isShared)
    for (Value* root : roots) result.baseAlignment = std::min(result.baseAlignment, trace(root).baseAlignment);

  const SmallVector<Value**, 4> all = {&result.offset, &result.extent.base, &result.extent.length,
                                       &result.extent.object};
  const auto merged = ArrayRef(all).take_front(isShared ? 1 : 4);
  const auto partsOf = [&](Value* pointer, Instruction* before) {
    const Trace part = trace(pointer);
    builder_.SetInsertPoint(before);
    Value* offset =
        part.displacement ? builder_.CreateAdd(part.offset, builder_.getInt64(part.displacement)) : part.offset;
    return std::array{offset, isShared ? nullptr : builder_.CreateAddrSpaceCast(part.extent.base, merge.getType()),
                      part.extent.length, part.extent.object};
  };

  if (auto* select = dyn_cast<SelectInst>(&merge)) {
    const auto first = partsOf(select->getTrueValue(), select);
    const auto second = partsOf(select->getFalseValue(), select);
    for (const auto [i, part] : enumerate(merged))
      *part = builder_.CreateSelect(select->getCondition(), first[i], second[i]);
    return result;
  }
  auto& phi = cast<PHINode>(merge);
  const std::array<Type*, 4> types = {builder_.getInt64Ty(), phi.getType(), builder_.getInt64Ty(),
                                      builder_.getInt32Ty()};
  for (const auto [i, part] : enumerate(merged))
    *part = PHINode::Create(types[i], phi.getNumIncomingValues(), "", phi.getIterator());
  traces_[&phi] = result;                                // a loop leads back here
  DenseMap<BasicBlock*, std::array<Value*, 4>> byBlock;  // a switch may arrive twice from one block
  for (const auto [pointer, block] : zip(phi.incoming_values(), phi.blocks())) {
    if (!byBlock.contains(block)) byBlock[block] = partsOf(pointer, block->getTerminator());
    for (const auto [i, part] : enumerate(merged)) cast<PHINode>(*part)->addIncoming(byBlock[block][i], block);
  }
  return result;
}

void Tracer::traceCalls() {
  for (CallInst* call : instructionsOf<CallInst>(body_)) {
    const Function* routine = routineOf(call);
    for (const unsigned pointer : routine ? pointerParametersOf(*routine) : SmallVector<unsigned>()) {
      const Trace found = trace(call->getArgOperand(pointer));
      builder_.SetInsertPoint(call);
      call->setArgOperand(pointer + kPointerBase, builder_.CreateAddrSpaceCast(found.extent.base, builder_.getPtrTy()));
      call->setArgOperand(pointer + kPointerOffset,
                          builder_.CreateAdd(found.offset, builder_.getInt64(found.displacement)));
      call->setArgOperand(pointer + kPointerLength, found.extent.length);
      call->setArgOperand(pointer + kPointerObject, found.extent.object);
    }
  }
}

void Tracer::finish() {
  if (isRoutine(body_)) return;
  for (CallInst* call : callsTo(body_, Builtin::parameter)) {
    Value* pointer = nullptr;
    if (!call->use_empty()) {
      const Trace bound = trace(call);
      placeAfter(isa<Instruction>(bound.offset) ? bound.offset : bound.extent.base);
      pointer = builder_.CreatePtrAdd(bound.extent.base, bound.offset);
    }
    replaceInstruction(*call, pointer);
  }
  // No access reaches the memory of a stand-in, so it needs none.
  for (GlobalVariable& global : make_early_inc_range(body_.getParent()->globals())) {
    if (!variableBehind(global)) continue;
    global.replaceAllUsesWith(Constant::getNullValue(global.getType()));
    global.eraseFromParent();
  }
  for (const auto& [variable, offset] : threadgroupOffsets_) {
    variable->replaceAllUsesWith(threadgroupAt(builder_.getInt64(offset)));
    variable->eraseFromParent();
  }
}

}  // namespace smelt::passes
