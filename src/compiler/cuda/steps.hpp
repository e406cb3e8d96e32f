// The CUDA back end's passes, each in the file of its name. compile.cpp gives their order.
#pragma once

#include "abi/binary.hpp"
#include "compiler/cuda/target.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::cuda {

/// How Metal's lanes lie on a warp's.
struct Warp {
  bool isWhole = false;  // every warp has 32 threads
  /// Lanes are numbered so that Apple's matrix layout is the tensor cores' own. That swaps some bits of the number.
  bool isRenumbered = false;
  Features features;

  /// Both take a thread's index too, and keep its upper bits.
  llvm::Value* toHardware(llvm::IRBuilderBase& builder, llvm::Value* lane) const;
  llvm::Value* toMetal(llvm::IRBuilderBase& builder, llvm::Value* lane) const;
};

/// Removes the loops over a thread's own arrays, and short ones around products of matrices.
void flatten(llvm::Function& body);
/// Likewise, and unrolls short inner loops so that their loads overlap.
void unroll(llvm::Function& body, const backend::Variant& variant);

/// Whether nothing from `place` up to `load`, in one block, may change what it reads.
bool mayMoveAbove(const llvm::LoadInst& load, const llvm::Instruction& place);
/// Moves what `value` needs from after `place` to before it, if all of that is free to move.
bool hoistAbove(llvm::Value* value, llvm::Instruction& place, bool movesCheckedLoads = true, unsigned depth = 0);

/// Settles how each product of matrices is computed. That decides its bits, so it comes before any variant is made.
void chooseProducts(llvm::Function& kernel, const Features& features);
bool wantsTensorCores(llvm::Function& body);
double cyclesOfProduct(const llvm::CallInst& product);
/// Drops the SIMD-group barriers that have no write on either side, since loads could not be joined across them.
void dropIdleBarriers(llvm::Function& body);
/// Replaces the products that the tensor cores can take, if the warp is renumbered, and the rest by shuffles.
void lowerProducts(llvm::Function& body, const backend::Variant& variant, const Warp& warp);

/// Accepts the requests for whole products that suit the GPU, as tileProduct builtins behind a test, and refuses the
/// rest.
void takeTileProducts(llvm::Function& body, const backend::Variant& variant, const Features& features);
/// On a body: the blocks that a multiprocessor should have registers for.
constexpr const char* kResidentBlocks = "smelt.resident";
/// Replaces those by pipelined loops, and reserves their shared memory.
void lowerTileProducts(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                       const Features& features, backend::CudaCode& code);

/// Replaces SIMD-group builtins by warp instructions with exact member masks. `body` is structured.
void lowerSimd(llvm::Function& body, const Warp& warp);

/// Gives inner loops a copy without bounds checks, for the threads that pass one test beforehand.
void hoistChecks(llvm::Function& body);

/// Clang's own vectors can be wider than any access of a GPU's.
void splitWideAccesses(llvm::Function& body);
/// Leaves the checked accesses to one function, which is slow to run and quick to compile. Atomics stay.
void callAccesses(llvm::Function& body);
/// Replaces each Address by its pointer, behind a test if it is checked.
void lowerAccesses(llvm::Function& body, const backend::Binary& binary);

/// Barriers, fences, reports and conversions.
void lowerBuiltins(llvm::Function& body);

/// Makes the divisions that may be approximate into calls, which no variant can fold.
void approximateDivisions(llvm::Function& kernel);
/// Replaces those and the fast functions by their instructions. No optimiser may run after this.
void lowerApproximations(llvm::Function& entry);

/// Calls a function of compiler/cuda/device/support.cpp. The header and the thread's index go first.
llvm::Value* callSupport(llvm::IRBuilderBase& builder, llvm::StringRef name, llvm::Type* result,
                         llvm::ArrayRef<llvm::Value*> arguments);

/// Adds the PTX kernel that calls `body`. With `mayMerge` it does so for several threadgroups in a row.
llvm::Function& addEntry(llvm::Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                         const Warp& warp, bool mayMerge, backend::Binary& binary);
/// Lets the watchdog stop the kernel's long loops and its largest grids, and notes how long a thread may run.
void watchEntry(llvm::Function& entry, const backend::Variant& variant, backend::CudaCode& code);
/// Has the kernel wait for the one before it, and then let the next one start. See CudaCode::startsEarly.
void startEarly(llvm::Function& entry);
/// A kernel that runs beside earlier ones must not end before them, since the next waits for it alone.
void endInOrder(llvm::Function& entry);

/// Makes whole again the line tables that the passes since the front end have not kept up.
void keepLines(llvm::Module& module);
/// Gives each store of one or two bytes a conversion of its own, without which the driver may store other bits.
std::string truncateBeforeStores(llvm::StringRef ptx);

}  // namespace smelt::cuda
