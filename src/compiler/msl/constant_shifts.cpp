// Clang folds `1u << 32` to poison as it emits the code, before any pass can mask the count. So the linker's --wrap
// routes the folding through here (see cmake/Llvm.cmake). Any value may stand for poison, so LLVM's own uses are safe.
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instruction.h>

#define SMELT_FOLD_SYMBOL "_ZN4llvm29ConstantFoldBinaryInstructionEjPNS_8ConstantES1_"

namespace smelt::msl {

using llvm::Constant;

Constant* realFold(unsigned opcode, Constant* left, Constant* right) asm("__real_" SMELT_FOLD_SYMBOL);
Constant* hookFold(unsigned opcode, Constant* left, Constant* right) asm("__wrap_" SMELT_FOLD_SYMBOL);

Constant* hookFold(unsigned opcode, Constant* left, Constant* right) {
  const auto* count = llvm::dyn_cast<llvm::ConstantInt>(right);
  if (count && llvm::Instruction::isShift(opcode) && count->uge(count->getBitWidth()))
    right = llvm::ConstantInt::get(right->getType(), count->getValue().urem(count->getBitWidth()));
  return realFold(opcode, left, right);
}

}  // namespace smelt::msl
