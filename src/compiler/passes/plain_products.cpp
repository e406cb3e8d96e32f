#include "compiler/passes/plain_products.hpp"

#include "compiler/msl/builtins.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

Value* laneOf(IRBuilder<>& builder) {
  Function& function = *builder.GetInsertBlock()->getParent();
  if (!function.arg_empty()) return function.getArg(kThreadIndex);
  return callBuiltin(
      builder, Builtin::position, builder.getInt32Ty(),
      {builder.getInt32(static_cast<unsigned>(msl::Position::threadIndexInSimdgroup)), builder.getInt32(0)});
}

std::array<Value*, 2> transposed(IRBuilder<>& builder, Value* first, Value* second) {
  Value* lane = laneOf(builder);
  const auto moved = [&](unsigned from, unsigned to) {
    return builder.CreateShl(builder.CreateAnd(builder.CreateLShr(lane, from), 1), to);
  };
  // A row's bits are 4, 2 and 1 of a lane's number, and a pair's are 3 and 0. See matrixLane.
  Value* source = builder.CreateOr({moved(3, 4), moved(0, 2), moved(4, 3), moved(2, 0)});
  Value* isOddRow = builder.CreateIsNotNull(moved(1, 0));
  std::array<Value*, 2> result{};
  for (auto [i, element] : enumerate(result)) {
    Value* owner = builder.CreateOr(source, 2 * i);
    const auto fetched = [&](Value* value) {
      return callBuiltin(builder, Builtin::shuffle, builder.getInt32Ty(),
                         {builder.CreateBitCast(value, builder.getInt32Ty()), owner});
    };
    Value* even = fetched(first);
    element = builder.CreateBitCast(builder.CreateSelect(isOddRow, fetched(second), even), first->getType());
  }
  return result;
}

}  // namespace

void Transposer::set(CallInst& product, unsigned flag, bool isWanted) {
  const unsigned inputs = constantArgument(product, kMethod);
  if (((inputs & flag) != 0) == isWanted) return;
  IRBuilder<> builder(&product);
  const unsigned factor = flag == kTransposedLeft ? kA : kB;
  Value* first = product.getArgOperand(factor);
  Value* second = product.getArgOperand(factor + 1);
  auto& made = made_[{first, second, product.getParent()}];
  if (!made[0]) made = transposed(builder, first, second);
  for (const auto [i, element] : enumerate(made)) product.setArgOperand(factor + i, element);
  product.setArgOperand(kMethod, builder.getInt32(inputs ^ flag));
}

void makeProductsPlain(Function& kernel) {
  for (CallInst* request : callsTo(kernel, Builtin::tileRequest))
    replaceInstruction(*request, ConstantInt::getFalse(kernel.getContext()));
  Transposer transposer;
  for (CallInst* product : callsTo(kernel, Builtin::matrixMultiply))
    for (const unsigned flag : {kTransposedLeft, kTransposedRight}) transposer.set(*product, flag, false);
}

}  // namespace smelt::passes
