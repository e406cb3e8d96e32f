#pragma once

#include <llvm/Analysis/TargetFolder.h>

#include "abi/binary.hpp"
#include "compiler/cpu/matrix_tiles.hpp"
#include "compiler/cpu/target.hpp"
#include "compiler/passes/shapes.hpp"
#include "devices/cpu/calls.hpp"

namespace smelt::cpu {

using passes::kLanes;
using passes::Shape;

/// What the vectoriser has made of each of the thread's values, and the tools that its parts share.
///
/// A varying T becomes <32 x T>, and a varying <k x T> becomes <32k x T>, lane after lane as in memory. A value with a
/// pattern is one scalar for each block of lanes, and its vector is built only where something needs it.
class Lanes {
 public:
  struct Form {
    llvm::SmallVector<llvm::Value*, 4> scalars;     // each block's first value
    llvm::Value* vector = nullptr;                  // kept if the shape is varying or inexact
    llvm::Value* holds = nullptr;                   // i1: whether an inexact pattern holds this time
    llvm::SmallVector<llvm::Value*, 0> components;  // of a varying <k x T>, if they are at hand
  };

  Lanes(llvm::Function& body, const Features& features);

  Shape shapeOf(const llvm::Value* value) const { return shapes.of(value); }
  llvm::Type* widen(llvm::Type* type);
  llvm::Value* scalarOf(llvm::Value* value);
  /// The first values of blocks of `block` lanes, which may be smaller than the value's own.
  llvm::SmallVector<llvm::Value*, 4> scalarsOf(llvm::Value* value, unsigned block);
  llvm::Value* vectorOf(llvm::Value* value);
  llvm::Value* holdsOf(llvm::Value* value);
  /// A value's form for a shape that may say less than its own.
  Form formOf(llvm::Value* value, const Shape& shape);
  /// A new form, whose members `make` gives in the order vector, holds, scalars.
  Form makeForm(llvm::Type* type, const Shape& shape, llvm::function_ref<llvm::Value*(llvm::Type*)> make);

  /// One scalar, or one <k x T>, in each of `count` lanes.
  llvm::Value* broadcast(llvm::Value* value, unsigned count = kLanes);
  /// Takes lanes from `chosen` where `condition` is set. Works on every widened type.
  llvm::Value* blend(llvm::Value* condition, llvm::Value* chosen, llvm::Value* other);
  llvm::Value* slice(llvm::Value* vector, unsigned first, unsigned count);
  /// Unlike LLVM's, it takes a single part too.
  llvm::Value* concatenate(llvm::ArrayRef<llvm::Value*> parts);
  llvm::Value* bitsOf(llvm::Value* lanes);
  llvm::Value* any(llvm::Value* lanes) { return builder.CreateIsNotNull(bitsOf(lanes)); }
  llvm::Value* all(llvm::Value* lanes) { return builder.CreateIsNull(builder.CreateNot(bitsOf(lanes))); }
  llvm::Value* firstActiveLane();
  bool allActive() const;

  /// Stack space for one widened value. Nothing stays in it from one of the thread's instructions to the next.
  llvm::Value* scratch(unsigned slot) { return scratch_[slot]; }
  llvm::Value* spill(unsigned slot, llvm::Value* vector);
  llvm::Value* reload(unsigned slot, llvm::Type* type);
  /// Where a spilled vector has `lane`'s value of `type`.
  llvm::Value* laneAddress(llvm::Value* spilled, llvm::Type* type, llvm::Value* lane);
  llvm::Value* loadLane(llvm::Value* spilled, llvm::Type* type, llvm::Value* lane);

  /// Emits a loop over the set bits of an i32.
  void forEachLane(llvm::Value* bits, llvm::function_ref<void(llvm::Value* lane)> step);
  /// Emits `condition ? likely() : unlikely()`. The arms may both return null.
  llvm::Value* branch(llvm::Value* condition, llvm::function_ref<llvm::Value*()> likely,
                      llvm::function_ref<llvm::Value*()> unlikely);
  /// The same, for any number of results.
  llvm::SmallVector<llvm::Value*> branchForAll(llvm::Value* condition,
                                               llvm::function_ref<llvm::SmallVector<llvm::Value*>()> likely,
                                               llvm::function_ref<llvm::SmallVector<llvm::Value*>()> unlikely);
  /// Only for a parameter, whose address has no length once it is proved.
  llvm::Value* boundLength(const passes::Address& address);
  /// Calls one of devices/cpu/calls.hpp's functions.
  llvm::Value* callHost(llvm::StringRef name, llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* packSite(llvm::Value* site, uint32_t size);
  llvm::BasicBlock* newBlock();
  void useFrame(llvm::Value* given);

  const passes::Shapes shapes;
  const Features features;
  llvm::IRBuilder<llvm::TargetFolder> builder;
  llvm::DenseMap<llvm::Value*, Form> forms;
  llvm::Value* mask = nullptr;  // of the block being emitted; never empty
  llvm::Value* frame = nullptr;
  llvm::Value* fiber = nullptr;
  MatrixTiles tiles{*this};

 private:
  llvm::Value* translate(llvm::Constant* constant);

  std::array<llvm::Value*, kScratchSlots> scratch_{};
};

// The vectoriser's parts. Each emits code for one instruction and records its form.
void emitArithmetic(Lanes& lanes, llvm::Instruction& instruction);
void emitBuiltin(Lanes& lanes, llvm::CallInst& call);
/// Returns whether the access goes lane by lane.
bool emitAccess(Lanes& lanes, const passes::Access& access, const backend::BindingFacts& binding);
struct Neighbours;
void emitNeighbours(Lanes& lanes, const Neighbours& group, const backend::BindingFacts& binding);

/// Whether emitAccess takes each block of lanes at once, if the offset has that shape.
bool fitsBlocks(const passes::Access& access, const Shape& shape, const Features& features);

}  // namespace smelt::cpu
