// The builtins that stand in a kernel's IR. builtins.cpp has their names, signatures and effects.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace smelt::passes {

enum class Builtin : uint8_t {
  none,
  // From the front end: see stdlib/core/builtins.h.
  position,
  parameter,
  barrier,
  simdBarrier,
  fence,
  shuffle,
  ballot,
  reduce,
  scan,
  matrixMultiply,
  tileRequest,
  logArgument,
  logMessage,
  assertionFailed,
  misuse,
  hiddenMisuse,
  textureRead,  // also the search for an atomic operation's texel
  textureSample,
  textureWrite,
  // From the passes.
  textureFault,  // (fault, parameter, first, second): see backend::TextureReport
  address,       // (base, offset, length, object, site): see Address
  liveBuffer,    // (arguments, address, field): the start (0) or length (1) of its buffer; 0 if none
  report,        // (condition, site, object, size, value, length)
  log,           // (site, value)
  never,         // false, but not to the optimiser
  /// (force): whether a followed read of this thread has strayed, or an earlier call was forced. A back end may answer
  /// for the whole SIMD-group.
  hasStrayed,
  yield,      // lets the threadgroup's other SIMD-groups run
  undefined,  // (unique): a variable's first value
  /// (condition): a barrier that tells whether all of a threadgroup's threads are there, each with a true condition.
  tileAdmission,
  tileProduct,  // see TileProduct
  // From the sanitizer.
  leave,  // a return statement
  hook,   // (condition, probe, ...): see backend::Probe
};

/// Those of a hook that come before its probe's own.
constexpr unsigned kHookArguments = 2;

/// In the order of stdlib/core/builtins.h.
enum class Reduction : uint8_t { sum, product, min, max, bitAnd, bitOr, bitXor };
enum class MatrixInputs : uint8_t { float32, half, bfloat };
// Flags beside those.
constexpr unsigned kTransposedLeft = 16;
constexpr unsigned kTransposedRight = 32;
constexpr unsigned kRelaxed = 64;

/// Builtin::none unless the value is a call to one.
Builtin builtinOf(const llvm::Value* value);
/// Whether a builtin's result or effect depends on which lanes of the SIMD-group are active.
bool isSimdBuiltin(Builtin builtin);
/// Whether the first argument of a call to a builtin is a signed integer.
bool takesSigned(const llvm::CallInst& call);
/// The N of `smelt.parameter.N`.
unsigned parameterIndex(const llvm::Value& call);

/// Whether it is a math function that a device library or a back end will define. To the passes it is no builtin.
bool isLibraryFunction(const llvm::Function& function);

/// Integers count as unsigned. Throws an internal error if the builtin has no such signature.
llvm::CallInst* callBuiltin(llvm::IRBuilderBase& builder, Builtin builtin, llvm::Type* result,
                            llvm::ArrayRef<llvm::Value*> arguments);

/// Tells the optimiser the effects of those that the front end has declared. Throws an internal error if one has the
/// wrong signature.
void describeBuiltins(llvm::Module& module);

}  // namespace smelt::passes
