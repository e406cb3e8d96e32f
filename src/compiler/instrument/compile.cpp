// Every access, barrier and fence becomes a call to the sanitizer, and only then may the optimiser see the kernel.
#include "compiler/instrument/compile.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include <deque>

#include "compiler/cpu/steps.hpp"
#include "compiler/instrument/atomic_roles.hpp"
#include "compiler/instrument/calls.hpp"
#include "compiler/instrument/choices.hpp"
#include "compiler/instrument/ideal_values.hpp"
#include "compiler/instrument/mac_arithmetic.hpp"
#include "compiler/instrument/nans.hpp"
#include "compiler/instrument/prepare.hpp"
#include "compiler/instrument/vectors.hpp"
#include "compiler/instrument/work.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/origins.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/textures.hpp"
#include "compiler/passes/toolchain.hpp"
#include "compiler/passes/trace.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

Probe::Kind kindOf(const Access& access) {
  using enum Probe::Kind;
  if (!access.instruction->isAtomic()) return access.writes ? write : read;
  return !access.writes ? atomicRead : access.reads ? atomicUpdate : atomicWrite;
}

void leaveUnchecked(const Access& access, Value* pointer) {
  IRBuilder<> builder(access.instruction);
  access.pointer->set(callBuiltin(builder, Builtin::address, pointer->getType(),
                                  {pointer, builder.getInt64(0), builder.getInt64(UINT64_MAX), builder.getInt32(0),
                                   ConstantInt::getSigned(builder.getInt32Ty(), Address::kUnchecked)}));
}

bool mayBeUndefined(const Instruction* value) {
  return (isa<LoadInst>(value) && !value->hasMetadata(LLVMContext::MD_invariant_load)) ||
         is_contained({Builtin::undefined, Builtin::shuffle}, builtinOf(value)) || routineOf(value) ||
         isTanhNote(*value);
}

class Instrumenter {
 public:
  Instrumenter(Function& body, const backend::Kernel& kernel, const backend::Variant& variant, backend::Binary& binary,
               ProbeTable& probes)
      : body_(body),
        binary_(binary),
        probes_(probes),
        ideals_(probes_),
        tracer_(body, kernel, variant, binary),
        builder_(body.getContext()) {}

  void run(bool findsNans) {
    if (!findsNans) dropTanhNotes();
    const std::vector<Instruction*> mayMakeNans = findsNans ? instructionsOf(body_) : std::vector<Instruction*>();
    const auto mayDifferOnMac =
        filter_to_vector(mayMakeNans, [](const Instruction* each) { return mayDependOnSubnormal(*each); });
    const std::vector<Work> work = binary_.instrumentation.countsWork ? workOf(body_) : std::vector<Work>();
    std::vector<Instruction*> sources = calls_.receive();
    if (!isRoutine(body_)) announceStart();
    for (const auto& [first, count] : work) {
      builder_.SetInsertPoint(first);
      hook({Probe::Kind::work, count}, *first, {});
    }
    for (const Access& access : accessesOf(body_))
      if (!access.readsArguments()) trace(access);
    tracer_.traceCalls();
    copy_if(instructionsOf(body_), std::back_inserter(sources), mayBeUndefined);
    origins_.emplace(body_, dependentsOf(sources),
                     [&](CallInst& shuffle) { return probes_.add({Probe::Kind::shuffle}, shuffle); });
    std::vector<Instruction*> order;
    for (BasicBlock* block : ReversePostOrderTraversal(&body_)) append_range(order, make_pointer_range(*block));
    for (Instruction* instruction : order) visit(*instruction);
    origins_->finish();
    for (Instruction* instruction : mayMakeNans) findNans(*instruction);
    for (Instruction* instruction : mayDifferOnMac) findSubnormals(*instruction);
  }

  /// The kernel's own function goes last.
  void finish() {
    tracer_.finish();
    for (const auto& [old, replacement] : replaced_) replaceInstruction(*old, replacement);
    for (Instruction& instruction : instructions(body_)) instruction.dropPoisonGeneratingAnnotations();
  }

 private:
  Value* hook(Probe probe, const Instruction& at, ArrayRef<Value*> arguments, Value* condition = nullptr,
              Type* result = nullptr) {
    SmallVector<Value*> all = {condition ? condition : builder_.getTrue(), probes_.add(std::move(probe), at)};
    append_range(all, arguments);
    return callBuiltin(builder_, Builtin::hook, result ? result : builder_.getVoidTy(), all);
  }

  Value* asInteger(Value* pointer) { return builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()); }

  Value* roundOf(const Loop* loop) {
    if (!loop) return builder_.getInt32(0);
    if (Value* known = rounds_.lookup(loop)) return known;
    constexpr uint32_t kMix = 0x9E3779B1;
    BasicBlock* header = loop->getHeader();
    Value* outer = roundOf(loop->getParentLoop());
    PHINode* round = PHINode::Create(builder_.getInt32Ty(), 2, "", header->begin());
    IRBuilder<> builder(header, header->getFirstInsertionPt());
    Value* next = builder.CreateAdd(round, builder.getInt32(1));
    for (BasicBlock* from : predecessors(header))
      round->addIncoming(loop->contains(from) ? next : builder.getInt32(0), from);
    return rounds_[loop] = builder.CreateAdd(builder.CreateMul(outer, builder.getInt32(kMix)), round);
  }

  void announceStart() {
    BasicBlock* start = body_.front().getTerminator()->getSuccessor(0);  // which only the threads that exist reach
    builder_.SetInsertPoint(start, start->getFirstInsertionPt());
    hook({Probe::Kind::start}, start->front(), asInteger(tracer_.threadgroupAt(builder_.getInt64(0))));
    for (const auto& [variable, offset] : tracer_.threadgroupOffsets())
      forEachPadding(variable->getValueType(), body_.getDataLayout(), offset, [&](uint64_t first, uint64_t size) {
        append_range(binary_.instrumentation.threadgroupPadding, seq<uint32_t>(first, first + size));
      });
  }

  void moveAfter(Instruction& instruction) {
    builder_.SetInsertPoint(instruction.getNextNode() ? instruction.getNextNode() : &instruction);
  }

  void findNans(Instruction& instruction) {
    moveAfter(instruction);
    if (Value* isFirst = turnsNonFinite(builder_, instruction)) hook({Probe::Kind::nan}, instruction, {}, isFirst);
  }

  void findSubnormals(Instruction& instruction) {
    moveAfter(instruction);
    hook({Probe::Kind::subnormal}, instruction, {}, dependsOnSubnormal(builder_, instruction));
  }

  void dropTanhNotes() {
    for (Instruction* instruction : instructionsOf(body_))
      if (isTanhNote(*instruction)) replaceInstruction(*instruction, instruction->getOperand(0));
  }

  void trace(const Access& access) {
    Trace found = tracer_.trace(access.pointer->get());
    builder_.SetInsertPoint(access.instruction);
    if (found.displacement != 0) found.offset = builder_.CreateAdd(found.offset, builder_.getInt64(found.displacement));
    traces_[access.instruction] = found;
  }

  void visit(Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    if (isTanhNote(instruction)) return visitTanh(instruction);
    if (isVectorNote(instruction)) return visitVector(cast<LoadInst>(instruction));
    if (traces_.contains(&instruction)) return visitAccess(*Access::of(instruction), traces_[&instruction]);
    if (builtinOf(&instruction) == Builtin::undefined) return visitDeclaration(instruction);
    if (calls_.visit(instruction, *origins_)) return;
    origins_->visit(instruction);
    forgiveIntegersTimesZero(instruction);
    const auto arguments = [&] { return SmallVector<Value*>(cast<CallInst>(instruction).args()); };
    const auto replaceByHook = [&](Probe::Kind kind) {
      hook({kind}, instruction, arguments());
      replaced_.emplace_back(&instruction, nullptr);
    };
    switch (builtinOf(&instruction)) {
      case Builtin::leave: return replaceByHook(Probe::Kind::leave);
      case Builtin::simdBarrier: return replaceByHook(Probe::Kind::simdBarrier);
      case Builtin::textureFault: return replaceByHook(Probe::Kind::texture);
      case Builtin::fence: return replaceByHook(Probe::Kind::fence);
      case Builtin::barrier:
        hook({Probe::Kind::barrier}, instruction,
             {instruction.getOperand(0), roundOf(loops_.getLoopFor(instruction.getParent()))});
        builder_.SetInsertPoint(instruction.getNextNode());
        hook({Probe::Kind::pastBarrier}, instruction, {});
        break;
      default: break;
    }
    if (!instruction.isTerminator() || instruction.getNumSuccessors() < 2) return;
    Value* condition = instruction.getOperand(0);
    Value* origin = origins_->originOf(builder_, condition);
    const auto* test = dyn_cast<Instruction>(condition);
    if (origin != builder_.getInt32(0))
      hook({Probe::Kind::branch}, test && test->getDebugLoc() ? *test : instruction, origin,
           builder_.CreateIsNotNull(origin));
  }

  /// A float that was never set may be NaN, but one that was made from an integer cannot.
  void forgiveIntegersTimesZero(Instruction& product) {
    const auto* call = dyn_cast<IntrinsicInst>(&product);
    const bool adds = call && is_contained({Intrinsic::fma, Intrinsic::fmuladd}, call->getIntrinsicID());
    if ((!adds && product.getOpcode() != Instruction::FMul) || product.getType()->isVectorTy()) return;
    for (const unsigned side : {0, 1}) {
      if (!isFiniteInteger(*product.getOperand(side))) continue;
      Value* scale = product.getOperand(1 - side);
      Value* counts = builder_.CreateFCmpUNE(scale, ConstantFP::getZero(scale->getType()));
      Value* origin = onlyIf(builder_, counts, origins_->originOf(builder_, product.getOperand(side)));
      origin = either(builder_, origin, origins_->originOf(builder_, scale));
      if (adds) origin = either(builder_, origin, origins_->originOf(builder_, product.getOperand(2)));
      return origins_->set(product, {origin});
    }
  }

  static bool isFiniteInteger(const Value& value) {
    constexpr unsigned kBitsInHalf = 15;
    return isa<SIToFPInst, UIToFPInst>(value) &&
           (!value.getType()->isHalfTy() || cast<CastInst>(value).getSrcTy()->getIntegerBitWidth() <= kBitsInHalf);
  }

  void visitDeclaration(Instruction& value) {
    const MDNode* name = value.getMetadata(kVariableName);
    const Probe probe{.kind = Probe::Kind::variable,
                      .variable = name ? cast<MDString>(name->getOperand(0))->getString().str() : ""};
    origins_->set(value, {probes_.add(probe, value)});
    replaced_.emplace_back(&value, Constant::getNullValue(value.getType()));
  }

  /// Its result is followed as an undefined one is, since programs often choose another for a large argument.
  void visitTanh(Instruction& note) {
    Value* own = onlyIf(builder_, overflowsTanh(builder_, note), probes_.add({Probe::Kind::fastTanh}, note));
    Value* inherited = origins_->originOf(builder_, note.getOperand(0));
    origins_->set(note, {builder_.CreateSelect(builder_.CreateIsNull(inherited), own, inherited)});
    replaced_.emplace_back(&note, note.getOperand(0));
  }

  void visitVector(LoadInst& note) {
    replaced_.emplace_back(&note, nullptr);
    if (!traces_.contains(&note)) return;
    const Trace& traced = traces_[&note];
    Value* base = asInteger(traced.extent.base);
    const auto alignment = static_cast<uint32_t>(note.getAlign().value());
    hook({Probe::Kind::misalignedVector, alignment, alignment}, note,
         {base, traced.offset, traced.extent.length, traced.extent.object},
         builder_.CreateIsNotNull(builder_.CreateAnd(builder_.CreateAdd(base, traced.offset), alignment - 1)));
  }

  void visitAccess(const Access& access, const Trace& traced) {
    Instruction& instruction = *access.instruction;
    const Extent& extent = traced.extent;
    const IdealValues::Ideal ideal =
        ideals_.of(traced.offset).value_or(IdealValues::Ideal{traced.offset, builder_.getInt32(0)});
    SmallVector<Value*> arguments = {asInteger(extent.base),
                                     traced.offset,
                                     extent.length,
                                     extent.object,
                                     ideal.value,
                                     ideal.origin,
                                     origins_->originOf(builder_, traced.offset)};
    Probe probe{kindOf(access), static_cast<uint32_t>(access.size()),
                static_cast<uint32_t>(access.neededAlignment().value())};
    roles_.describe(instruction, probe);
    if (const auto* object = dyn_cast<ConstantInt>(extent.object))
      probe.variable = binary_.objects[object->getZExtValue()].name;
    if (access.writes) {
      Value* data = instruction.getOperand(isa<StoreInst>(instruction) ? 0 : instruction.getNumOperands() - 1);
      arguments.append({data, origins_->badBytes(builder_, data), origins_->originOf(builder_, data)});
    }
    Type* type = instruction.isAtomic() ? access.pointer->get()->getType() : access.reads ? access.type : nullptr;
    auto* call = cast<CallInst>(
        hook(probe, instruction, arguments, nullptr, type ? StructType::get(type, builder_.getInt32Ty()) : nullptr));
    Value* result = type ? builder_.CreateExtractValue(call, 0) : nullptr;
    if (instruction.isAtomic()) return leaveUnchecked(access, result);
    if (result) origins_->setLoaded(instruction, builder_.CreateExtractValue(call, 1), call->getArgOperand(1));
    replaced_.emplace_back(&instruction, result);
  }

  Function& body_;
  backend::Binary& binary_;
  ProbeTable& probes_;
  Calls calls_{body_};
  IdealValues ideals_;
  Tracer tracer_;
  IRBuilder<> builder_;
  const LoopInfo loops_{DominatorTree(body_)};
  const AtomicRoles roles_{body_, loops_};
  DenseMap<const Loop*, Value*> rounds_;
  std::optional<Origins> origins_;  // made once the tracer has added its instructions
  DenseMap<Instruction*, Trace> traces_;
  std::vector<std::pair<Instruction*, Value*>> replaced_;
};

void instrument(Lowering& work) {
  ProbeTable probes(*work.module, work.binary.instrumentation);
  work.binary.instrumentation.countsWork = work.variant.countsWork;
  if (work.variant.countsWork) probes.addAllLines();
  std::deque<Instrumenter> all;
  // The first probe is the start of the kernel.
  const std::vector<Function*> functions = functionsOf(*work.function);
  for (Function* function : reverse(functions))
    all.emplace_front(*function, work.kernel, work.variant, work.binary, probes).run(work.variant.findsNans);
  for (Instrumenter& each : all) each.finish();
}

/// The math library reads tables of its own, and origins pass through memory. Neither needs watching.
void planLibraryAccesses(Function& body) {
  for (const Access& access : accessesOf(body))
    if (!Address::of(access) && !access.readsArguments()) leaveUnchecked(access, access.pointer->get());
}

void alignVariables(Function& body) {
  for (AllocaInst* variable : instructionsOf<AllocaInst>(body))
    variable->setAlignment(std::max(variable->getAlign(), Align(16)));
}

}  // namespace

backend::Kernel prepare(passes::EmittedKernel& kernel, const std::map<uint32_t, std::string>& constants,
                        const msl::Source& source, const msl::Unit::Dependencies& dependencies) {
  SourceLines lines(source, dependencies);
  return kernel.prepareFaithfully(constants, [&](Module& module) { inlineFaithfully(module, lines); });
}

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output) {
  LLVMContext context;
  Lowering work(context, kernel, variant, "sanitizer");
  Module& module = *work.module;
  Function*& body = work.function;
  work.run({
      {"fold-states", [&] { foldStates(*body, kernel, variant); }},
      {"bind-arguments", [&] { body = &bindArguments(module, kernel, variant, /*wholeSimdgroups=*/true); }},
      {"expand-texture-calls", [&] { expandTextureCalls(*body, variant.check); }},
      {"lower-messages", [&] { lowerMessages(*body, work.binary); }},
      {"remove-hints", removeHints},
      {"expand-memory-intrinsics", expandMemoryIntrinsics},
      {"drop-unreachable-blocks", "function(unreachableblockelim)"},
      {"flatten-choices", flattenChoices},
      {"define-undefined-values", defineUndefinedValues},
      {"insert-yields", [&] { cpu::insertYields(*body, /*isFaithful=*/true); }},
      {"align-variables", alignVariables},
      {"instrument", [&] { instrument(work); }},
      Step("strip-debug-info", [&] { StripDebugInfo(module); }).verified(),
      {"link-math", [&] { linkDeviceLibrary(module, "math.bc"); }},
      {"inline-math", "always-inline,function(sroa<modify-cfg>,infer-address-spaces),globaldce"},
      {"plan-library-accesses", planLibraryAccesses},
      {"fix-rounding", [](Function& each) { fixRounding(each); }},
      {"scalarize", "function(sccp,early-cse,instcombine<no-verify-fixpoint>,scalarizer,adce)"},
  });
  // Wider vectors gain nothing here, so every machine runs the same code.
  backend::Binary binary = cpu::generate(work, cpu::withShortVectors(target), output);
  binary.cpu.sweepsRows = false;
  return binary;
}

}  // namespace smelt::check
