// Says where an integer's bits come from, through the masks, shifts and casts that unpack them from words.
#pragma once

#include <optional>

#include "compiler/passes/ir.hpp"

namespace smelt::gpu {

/// 32 bits of an integer or a vector of them.
struct Word {
  llvm::Value* whole = nullptr;
  unsigned index = 0;
  llvm::Value* shiftedBy = nullptr;  // to the right, if at all

  bool operator==(const Word&) const = default;
  llvm::Value* compute(llvm::IRBuilderBase& builder) const;
};

/// `word >> distance & mask`. A negative distance is to the left.
struct Field {
  Word word;
  int distance = 0;
  uint32_t mask = 0;
};

/// An integer as the sum of fields that do not overlap, and a constant.
struct BitFields {
  llvm::SmallVector<Field, 2> fields;  // the widest first
  uint32_t constant = 0;
  uint32_t sign = 0;  // the bit of a field that counts as negative, if any

  /// Empty if it needs more than 32 bits, or is a constant.
  static std::optional<BitFields> of(llvm::Value* integer, bool isSigned);
  /// Those that may be set.
  uint32_t bits() const;
};

}  // namespace smelt::gpu
