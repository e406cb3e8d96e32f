// A stray read fails only if its value is used, and following values would slow every launch. So ordinary code reports
// such a read as doubted, and the host repeats the launch with code that follows values and writes to no buffer. That
// rehearsal is faithful only while the data that decides the matter is unchanged. A launch that overwrites such data
// itself has to follow values the first time.
#include "compiler/passes/roots.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/stray_flow.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;
using backend::Strays;

namespace {

/// Stands for all the buffers that are reached through pointers in memory.
constexpr uint32_t kThroughPointers = UINT32_MAX;

using Buffers = std::set<uint32_t>;  // by parameter

Address addressOf(Instruction& access) { return *Address::of(*Access::of(access)); }

class Dependencies {
 public:
  Dependencies(Function& body, const StrayFlow& flow, const backend::Binary& binary) : binary_(binary) {
    for (Instruction& instruction : instructions(body)) {
      const bool carries = flow.carriers().contains(&instruction);
      if (instruction.isTerminator() ? instruction.getNumSuccessors() > 1 : carries && isa<SelectInst>(instruction))
        steering_.push_back(instruction.getOperand(0));
      if (carries && isa<SelectInst>(instruction) && instruction.getType()->isIntegerTy(1))
        steering_.push_back(&instruction);  // either arm may decide whether the condition matters
      if (builtinOf(&instruction) == Builtin::shuffle) steering_.push_back(instruction.getOperand(1));
      if (carries && builtinOf(&instruction) == Builtin::matrixMultiply)
        append_range(scaling_, drop_end(cast<CallInst>(instruction).args(), 3));
      for (const Use& use : instruction.operands())
        if (carries && flow.carriers().contains(use.get()) && factorBeside(use)) scaling_.push_back(factorBeside(use));
      if (const auto access = Access::of(instruction); access && Address::of(*access)) add(*access);
    }
  }

  Buffers steering() const { return readBy(steering_); }
  Buffers scaling() const { return readBy(scaling_); }
  bool writes(uint32_t buffer) const { return written_.contains(buffer); }

 private:
  void add(const Access& access) {
    const Address address = *Address::of(access);
    steering_.push_back(address.call);
    if (!access.writes) return;
    if (reachesBuffer(address.base()))
      insertObjects(address, written_);
    else
      append_range(kept_, access.instruction->operand_values());
  }

  void insertObjects(const Address& address, Buffers& buffers) const {
    for (const Value* root : rootsOf(address.object())) {
      const auto* index = dyn_cast<ConstantInt>(root);
      const bool isBound = index && binary_.objects[index->getZExtValue()].kind == backend::Object::Kind::parameter;
      buffers.insert(isBound ? index->getZExtValue() : kThroughPointers);
    }
  }

  /// The buffers whose data these values are computed from.
  Buffers readBy(SmallVector<Value*> pending) const {
    Buffers buffers;
    DenseSet<const Value*> seen;
    bool readsVariables = false;
    while (!pending.empty()) {
      auto* value = dyn_cast<Instruction>(pending.pop_back_val());
      if (!value || !seen.insert(value).second) continue;
      const auto access = Access::of(*value);
      const auto address = access ? Address::of(*access) : std::nullopt;
      if (!address)
        append_range(pending, value->operand_values());
      else if (reachesBuffer(address->base()))
        insertObjects(*address, buffers);
      else if (!std::exchange(readsVariables, true))
        append_range(pending, kept_);
    }
    return buffers;
  }

  const backend::Binary& binary_;
  SmallVector<Value*> steering_;
  SmallVector<Value*> scaling_;
  SmallVector<Value*> kept_;  // in the kernel's variables, where any read of one may find it
  Buffers written_;
};

/// Fills in what a rehearsal would depend on, and returns false if the launch itself overwrites some of that.
bool planRehearsal(const Dependencies& dependencies, const backend::Variant& variant, backend::Binary& binary) {
  const auto keep = [&](const Buffers& buffers, std::vector<uint32_t>& parameters) {
    copy_if(buffers, std::back_inserter(parameters), [](uint32_t each) { return each != kThroughPointers; });
    return none_of(buffers, [&](uint32_t each) { return dependencies.writes(each) || variant.binding(each).inPlace; });
  };
  return keep(dependencies.steering(), binary.steering) && keep(dependencies.scaling(), binary.scaling);
}

void removeEffects(Function& body) {
  for (const Access& access : accessesOf(body)) {
    const auto address = Address::of(access);
    if (!address || !access.writes || !reachesBuffer(address->base())) continue;
    Type* result = access.instruction->getType();
    replaceInstruction(*access.instruction, result->isVoidTy() ? nullptr : Constant::getNullValue(result));
    address->call->eraseFromParent();
  }
  for (CallInst* call : callsTo(body, Builtin::log)) call->eraseFromParent();
}

}  // namespace

void judgeStrayReads(Function& body, const backend::Variant& variant, backend::Binary& binary) {
  SmallVector<Instruction*> reads;
  for (const Access& access : accessesOf(body))
    if (const auto address = Address::of(access); address && address->hasFlag(backend::kDoubtedSite))
      reads.push_back(access.instruction);
  if (reads.empty()) return;

  StrayFlow flow(body, reads);
  for (Instruction* read : reads)
    if (flow.isDoomed(read)) addressOf(*read).replaceFlag(backend::kDoubtedSite, 0);
  erase_if(reads, [&](const Instruction* read) { return flow.isDoomed(read); });
  if (reads.empty()) return;
  // What a rehearsal depends on cannot be seen across calls.
  binary.doubts = variant.strays == Strays::doubt && none_of(*body.getParent(), isRoutine) &&
                  planRehearsal(Dependencies(body, flow, binary), variant, binary);
  if (binary.doubts) return;

  for (Instruction* read : reads) addressOf(*read).replaceFlag(backend::kDoubtedSite, backend::kFollowedSite);
  followStrays(body, reads, flow, variant.strays);
  if (isRehearsal(variant.strays)) removeEffects(body);
  runPasses(body, "adce,early-cse");
}

}  // namespace smelt::passes
