// The quick code of the CPU device, which is interpreted. Each instruction works on all 32 lanes of a SIMD-group, so
// little of the time goes in decoding it.
#pragma once

#include <cstdint>
#include <string>

namespace smelt::bytecode {

// A register holds 32 lanes of 32 bits, or of 64 if it is wide. A narrower value has zeros above it.
constexpr uint32_t kNarrowBytes = 128;
constexpr uint32_t kWideBytes = 256;
/// A register is known by its offset among those of the SIMD-group, or with this bit, among the constants.
constexpr uint32_t kConstant = 1U << 31;

/// Unless it says otherwise, an operation runs in all lanes, since only `merge` writes a register twice.
enum class Op : uint8_t {
  // On integers as wide as the instruction. A comparison or a conversion gives what its name needs.
  copy,
  add,
  subtract,
  multiply,
  divideUnsigned,
  divideSigned,
  remainderUnsigned,
  remainderSigned,
  shiftLeft,
  shiftRightUnsigned,
  shiftRightSigned,
  bitAnd,
  bitOr,
  bitXor,
  minUnsigned,
  minSigned,
  maxUnsigned,
  maxSigned,
  countOnes,
  countLeadingZeros,
  countTrailingZeros,
  reverseBits,
  swapBytes,
  equal,
  unequal,
  lessUnsigned,
  lessSigned,
  atMostUnsigned,
  atMostSigned,
  select,  // (narrow condition, if set, if not)
  resize,  // from the other width, without sign
  widenSigned,
  fromFloatUnsigned,
  fromFloatSigned,
  toFloatUnsigned,
  toFloatSigned,
  // On floats.
  addFloat,
  subtractFloat,
  multiplyFloat,
  divideFloat,
  fusedMultiplyAdd,
  squareRoot,
  minFloat,
  maxFloat,
  floor,
  ceiling,
  truncate,
  roundToEven,
  roundAway,
  compareFloat,  // `number` is a set of Outcome
  fromHalf,
  toHalf,
  // Across the lanes.
  shuffle,
  ballot,
  reduce,         // `number` is the Op that joins two values, and the second operand its identity
  scan,           // likewise
  matrixProduct,  // (the left matrix's two columns, a column of the right one, the sum)
  // What a SIMD-group is given.
  groupPosition,  // along axis `number`
  threadIndex,
  argument,  // `size` bytes at `number` in the argument block
  argumentBlock,
  threadgroupMemory,
  table,     // the address of byte `number` of Program::tables
  variable,  // that of each lane's, in Program::variableBytes
  hasStrayed,
  liveBuffer,  // (address); `number` chooses its start or length
  load,        // (pointer): `size` bytes at `number` after it
  scratch,     // the address of each lane's `size` bytes in scratch slot `number`

  // The rest have effects.
  /// (base, offset, length, object): pointers for an access of `size` bytes at site `number`. A lane that is inactive
  /// or out of bounds gets one to memory that does no harm.
  reachToRead,
  reachToWrite,
  reachAtomically,
  reachUnchecked,  // (base, offset); `number` is 1 for a write
  store,           // (pointer, value), like load
  loadAtomically,
  updateAtomically,    // (pointer, value); `number` is the Op that joins the old value to it, or copy
  exchangeAtomically,  // (pointer, expected, wanted): the old value
  fence,
  report,  // (condition, object, value, length)
  log,     // (value)
  hook,    // (condition): calls the sanitizer at probe `number`, with its arguments in the scratch slots
  // Blocks run in their order in the code, each with the lanes that wait for it.
  enter,   // block `number`; if no lane waits, goes to `target`
  branch,  // (condition): the lanes in which it equals `size` wait for block `number`
  jump,    // likewise for all lanes
  merge,   // (value): a copy for the lanes of the last branch or jump
  repeat,  // goes back to `target`
  call,    // the routine at `target`. The result keeps the way back
  leave,   // (the way back)
  barrier,
  yield,
  finish,
};

constexpr bool hasEffect(Op op) { return op >= Op::reachToRead; }

/// Of comparing two floats. These are the bits of LLVM's predicates.
enum Outcome : uint8_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };

struct Operation {
  Op op = Op::finish;
  uint8_t isWide = 0;
  uint16_t size = 0;
  uint32_t number = 0;
  uint32_t target = 0;  // an instruction's index
  uint32_t result = 0;
  uint32_t operands[4] = {};
};

/// Its code is Binary::code, as an array of Operation.
struct Program {
  std::string constants;  // the registers that never change
  std::string tables;
  uint32_t blocks = 0;  // none in machine code
  uint64_t registerBytes = 0;
  uint64_t variableBytes = 0;  // of one thread
};

}  // namespace smelt::bytecode
