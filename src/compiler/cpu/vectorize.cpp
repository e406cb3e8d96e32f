// Control flow. Branches that all lanes take alike stay as they are. structurize has left the others in two forms:
// an `if`, entered when any lane wants to, and a loop, repeated while any lane wants to. Each block has the mask of
// its active lanes, and where lanes meet again a phi blends their values.
#include <llvm/ADT/PostOrderIterator.h>

#include <map>

#include "compiler/cpu/lanes.hpp"
#include "compiler/cpu/steps.hpp"
#include "devices/cpu/calls.hpp"

namespace smelt::cpu {

using namespace llvm;
using passes::Builtin;
using MaskKind = passes::Shapes::MaskSource::Kind;

namespace {

// KernelFunction's parameters.
enum EntryArgument : unsigned {
  kBlock,
  kFiber,
  kThreadgroupMemory,
  kFirstX,
  kEndX,
  kY,
  kZ,
  kFirstSimdgroup,
  kEndSimdgroup
};

class Vectorizer {
 public:
  Vectorizer(Function& body, const backend::Variant& variant, const Features& features)
      : body_(body), variant_(variant), lanes_(body, features), builder_(lanes_.builder) {}

  Function& run(backend::CpuCode& code) {
    Function& entry = createEntry();
    const ReversePostOrderTraversal<Function*> order(&body_);
    for (BasicBlock* block : order) blocks_[block].first = lanes_.newBlock();
    builder_.CreateBr(blocks_[&body_.front()].first);
    for (BasicBlock* block : order) emitBlock(*block);
    for (BasicBlock* block : order) {
      for (PHINode& phi : block->phis()) fillPhi(phi);
      closeLoopMask(*block);
    }

    const GlobalVariable* shared = body_.getParent()->getNamedGlobal(passes::kThreadgroupBlock);
    code.sweepsRows = !code.hasBarriers && !shared && !goesLaneByLane_ && lanes_.shapes.loops().empty();
    return entry;
  }

 private:
  struct Block {
    BasicBlock* first = nullptr;
    BasicBlock* last = nullptr;
    Value* mask = nullptr;
    Value* wanting = nullptr;  // after a divergent branch: the lanes that enter the `if`, or repeat the loop
  };

  /// The function, with its loops over threadgroups and SIMD-groups. Leaves the builder inside them.
  Function& createEntry() {
    Type* pointer = builder_.getPtrTy();
    Type* word = builder_.getInt32Ty();
    Function& entry = *Function::Create(
        FunctionType::get(builder_.getVoidTy(), {pointer, pointer, pointer, word, word, word, word, word, word}, false),
        GlobalValue::ExternalLinkage, backend::Binary::kEntry, body_.getParent());
    entry.setDoesNotThrow();
    entry.addFnAttr(Attribute::NoRedZone);  // see Lanes::callHost
    entry.addDereferenceableParamAttr(kBlock, 4096);
    entry.addParamAttr(kBlock, Attribute::getWithAlignment(entry.getContext(), Align(8)));
    BasicBlock* start = BasicBlock::Create(entry.getContext(), "", &entry);
    builder_.SetInsertPoint(start);
    lanes_.allocateFrame();
    for (AllocaInst* variable : passes::instructionsOf<AllocaInst>(body_))
      define(variable, builder_.Insert(variable->clone()));
    lanes_.fiber = entry.getArg(kFiber);
    const auto note = [&](size_t offset, Value* value) {
      builder_.CreateStore(value, builder_.CreatePtrAdd(lanes_.frame, builder_.getInt64(offset)));
    };
    note(offsetof(Frame, header), entry.getArg(kBlock));
    note(offsetof(Frame, group[1]), entry.getArg(kY));
    note(offsetof(Frame, group[2]), entry.getArg(kZ));
    if (GlobalVariable* shared = body_.getParent()->getNamedGlobal(passes::kThreadgroupBlock))
      define(shared, builder_.CreateAddrSpaceCast(entry.getArg(kThreadgroupMemory), shared->getType()));

    next_ = lanes_.newBlock();
    ReturnInst::Create(entry.getContext(), next_);
    Value* x = openLoop(entry.getArg(kFirstX), entry.getArg(kEndX));
    Value* firstThread = builder_.CreateShl(openLoop(entry.getArg(kFirstSimdgroup), entry.getArg(kEndSimdgroup)), 5);
    note(offsetof(Frame, group[0]), x);
    note(offsetof(Frame, firstThread), firstThread);
    if (!passes::callsTo(body_, Builtin::hasStrayed).empty()) note(offsetof(Frame, hasStrayed), builder_.getInt8(0));
    const std::array<Value*, 5> arguments = {entry.getArg(kBlock), x, entry.getArg(kY), entry.getArg(kZ), firstThread};
    for (const auto [argument, value] : zip(body_.args(), arguments)) define(&argument, value);
    return entry;
  }

  /// Starts a loop that goes on at the present `next_`, and makes `next_` its latch.
  Value* openLoop(Value* first, Value* end) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* header = lanes_.newBlock();
    BasicBlock* latch = lanes_.newBlock();
    builder_.CreateBr(header);
    PHINode* index = PHINode::Create(first->getType(), 2, "", header);
    builder_.SetInsertPoint(latch);
    Value* following = builder_.CreateAdd(index, builder_.getInt32(1));
    builder_.CreateCondBr(builder_.CreateICmpULT(following, end), header, std::exchange(next_, latch));
    index->addIncoming(first, before);
    index->addIncoming(following, latch);
    builder_.SetInsertPoint(header);
    return index;
  }

  void define(Value* original, Value* scalar) { lanes_.forms[original] = {.scalars = {scalar}}; }

  void emitBlock(BasicBlock& original) {
    builder_.SetInsertPoint(blocks_[&original].first);
    const auto source = lanes_.shapes.maskSource(original);
    Type* maskType = lanes_.widen(builder_.getInt1Ty());
    switch (source.kind) {
      case MaskKind::all: lanes_.mask = Constant::getAllOnesValue(maskType); break;
      case MaskKind::inherited: lanes_.mask = blocks_[source.from].mask; break;
      case MaskKind::branch: lanes_.mask = blocks_[source.from].wanting; break;
      case MaskKind::loop: lanes_.mask = builder_.CreatePHI(maskType, 2); break;
    }
    blocks_[&original].mask = lanes_.mask;

    for (Instruction& instruction : original) {
      if (auto* phi = dyn_cast<PHINode>(&instruction))
        createPhi(*phi);
      else if (instruction.isTerminator())
        emitTerminator(instruction);
      else if (const auto access = passes::Access::of(instruction))
        goesLaneByLane_ |= emitAccess(lanes_, *access, bindingOf(*access));
      else if (passes::builtinOf(&instruction) != Builtin::none)
        emitBuiltin(lanes_, cast<CallInst>(instruction));
      else if (!isa<AllocaInst>(instruction))
        emitArithmetic(lanes_, instruction);
    }
    blocks_[&original].last = builder_.GetInsertBlock();
  }

  backend::BindingFacts bindingOf(const passes::Access& access) const {
    const auto address = passes::Address::of(access);
    const auto* object = address ? dyn_cast<ConstantInt>(address->object()) : nullptr;
    return object ? variant_.binding(object->getZExtValue()) : backend::BindingFacts();
  }

  void emitTerminator(Instruction& terminator) {
    BasicBlock& original = *terminator.getParent();
    if (terminator.getNumSuccessors() == 0) {
      builder_.CreateBr(next_);
    } else if (lanes_.shapes.isDivergent(original)) {
      const unsigned meeting = lanes_.shapes.partedAt(*terminator.getSuccessor(0)) == &original ? 0 : 1;
      Value* condition = lanes_.vectorOf(terminator.getOperand(0));
      Value* wanting = builder_.CreateLogicalAnd(
          lanes_.mask, builder_.CreateFreeze(meeting == 0 ? builder_.CreateNot(condition) : condition));
      blocks_[&original].wanting = wanting;
      builder_.CreateCondBr(lanes_.any(wanting), blocks_[terminator.getSuccessor(1 - meeting)].first,
                            blocks_[terminator.getSuccessor(meeting)].first);
    } else {
      Instruction* copy = terminator.clone();
      for (Use& operand : copy->operands())
        operand = isa<BasicBlock>(operand) ? blocks_[cast<BasicBlock>(operand)].first : lanes_.scalarOf(operand);
      builder_.Insert(copy);
    }
  }

  void closeLoopMask(BasicBlock& header) {
    const auto source = lanes_.shapes.maskSource(header);
    if (source.kind != MaskKind::loop) return;
    auto* mask = cast<PHINode>(blocks_[&header].mask);
    mask->addIncoming(blocks_[source.from].mask, blocks_[source.from].last);
    mask->addIncoming(blocks_[source.latch].wanting, blocks_[source.latch].last);
  }

  void createPhi(PHINode& phi) {
    const Shape shape = lanes_.shapeOf(&phi);
    const auto create = [&](Type* type) { return builder_.CreatePHI(type, phi.getNumIncomingValues()); };
    Lanes::Form form;
    if (shape.isVarying() || !shape.exact) form.vector = create(lanes_.widen(phi.getType()));
    if (!shape.isVarying() && !shape.exact) form.holds = create(builder_.getInt1Ty());
    for (unsigned block = 0; !shape.isVarying() && block < shape.blocks(); ++block)
      form.scalars.push_back(create(phi.getType()));
    lanes_.forms[&phi] = form;
  }

  void fillPhi(PHINode& phi) {
    const Lanes::Form form = lanes_.forms[&phi];
    BasicBlock* parted = lanes_.shapes.partedAt(*phi.getParent());
    const Loop* loop = parted ? lanes_.shapes.loops().getLoopFor(parted) : nullptr;
    const bool leavesLoop = loop && !loop->contains(&phi);
    Value* skipping = parted && !leavesLoop ? phi.getIncomingValueForBlock(parted) : nullptr;

    for (const auto [use, from] : zip(phi.incoming_values(), phi.blocks())) {
      BasicBlock* last = blocks_[from].last;
      const auto add = [&](Value* made, Value* incoming) {
        const int known = cast<PHINode>(made)->getBasicBlockIndex(last);  // a switch may arrive twice from one block
        cast<PHINode>(made)->addIncoming(known < 0 ? incoming : cast<PHINode>(made)->getIncomingValue(known), last);
      };
      builder_.SetInsertPoint(last->getTerminator());
      // The lanes that skipped an `if` arrive by its other edge too.
      Value* value = skipping && isa<UndefValue>(use) ? skipping : use.get();
      if (form.vector) {
        Value* vector = lanes_.vectorOf(value);
        if (leavesLoop)
          vector = lastOfEachLane(*loop, vector);
        else if (skipping && value != skipping && !isa<UndefValue>(skipping))
          vector = lanes_.blend(blocks_[parted].wanting, vector, lanes_.vectorOf(skipping));
        add(form.vector, vector);
      }
      if (form.holds) add(form.holds, lanes_.holdsOf(value));
      if (form.scalars.empty()) continue;
      for (const auto [made, scalar] : zip(form.scalars, lanes_.scalarsOf(value, lanes_.shapeOf(&phi).block)))
        add(made, scalar);
    }
  }

  /// What `vector` held in each lane's last round of a divergent loop.
  Value* lastOfEachLane(const Loop& loop, Value* vector) {
    const Block& header = blocks_[loop.getHeader()];
    PHINode* earlier = PHINode::Create(vector->getType(), 2, "", header.first->begin());
    Value* latest = lanes_.blend(header.mask, vector, earlier);
    earlier->addIncoming(Constant::getNullValue(vector->getType()), blocks_[loop.getLoopPreheader()].last);
    earlier->addIncoming(latest, blocks_[loop.getLoopLatch()].last);
    return latest;
  }

  Function& body_;
  const backend::Variant& variant_;
  Lanes lanes_;
  IRBuilder<TargetFolder>& builder_;
  std::map<BasicBlock*, Block> blocks_;
  BasicBlock* next_ = nullptr;  // where a finished SIMD-group goes
  bool goesLaneByLane_ = false;
};

}  // namespace

Function& vectorize(Function& body, const backend::Variant& variant, const Features& features, backend::CpuCode& code) {
  Function& entry = Vectorizer(body, variant, features).run(code);
  body.eraseFromParent();
  return entry;
}

}  // namespace smelt::cpu
