#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>

#include <vector>

#include "abi/binary.hpp"

namespace smelt::bytecode {

/// One of as many as the code likes, until Assembler::finish lets those that are never needed together share memory.
struct Register {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t id = kNone;
  bool isWide = false;

  bool operator==(const Register&) const = default;
};

/// An instruction's fields that are no registers.
struct Details {
  uint32_t number = 0;
  uint16_t size = 0;
  uint32_t target = 0;  // a label
};

/// Collects the instructions of one function after another.
class Assembler {
 public:
  Register constant(uint64_t value, bool isWide);
  /// A register for `merge` to write. Call settle where its block starts.
  Register fresh(bool isWide);
  void settle(Register merged);
  /// One that shares its memory with no other, and so can pass values between functions.
  Register pinned(bool isWide);

  /// The instruction is as wide as its last operand, or else its result.
  Register compute(Op op, bool isWide, llvm::ArrayRef<Register> operands, Details details = {});
  void write(Op op, Register result, llvm::ArrayRef<Register> operands, Details details = {});
  void perform(Op op, llvm::ArrayRef<Register> operands = {}, Details details = {});

  uint32_t newLabel();
  void place(uint32_t label);
  uint32_t newBlock() { return program.blocks++; }
  void openLoop();
  void closeLoop();
  void closeFunction();

  /// Fills in the binary's code and program.
  void finish(backend::Binary& binary);

  Program program;

 private:
  static constexpr uint32_t kNoLoop = UINT32_MAX;

  struct Line {
    Op op;
    Details details;
    Register result;
    std::array<Register, 4> operands;
    uint32_t loop;
    bool isNeeded = true;
  };
  struct Loop {
    uint32_t outer;
    size_t first;
    size_t last = SIZE_MAX;
  };
  struct Life {
    size_t home = 0;  // where its value comes into being
    size_t first = SIZE_MAX;
    size_t last = 0;
    std::optional<uint32_t> offset;
  };

  void dropUnused();
  void touch(Register used, size_t line);
  void allocate(size_t first, size_t end);
  uint32_t reserve(bool isWide);
  Operation encode(const Line& line, llvm::ArrayRef<uint32_t> indices) const;

  std::vector<Line> lines_;
  std::vector<Life> lives_;  // by register
  std::vector<Loop> loops_;
  std::vector<size_t> labels_;
  std::vector<size_t> functionEnds_;
  uint32_t loop_ = kNoLoop;
  llvm::DenseMap<std::pair<uint64_t, unsigned>, Register> constants_;
};

}  // namespace smelt::bytecode
