#include "compiler/cuda/products.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

/// Float matrices are often filled from 16-bit values.
MatrixInputs formatOf(const CallInst& product, ProductOperand factor) {
  const auto declared = static_cast<MatrixInputs>(constantArgument(product, kMethod) % kDeep);
  const auto* first = dyn_cast<FPExtInst>(product.getArgOperand(factor));
  const auto* second = dyn_cast<FPExtInst>(product.getArgOperand(factor + 1));
  if (!first || !second || first->getSrcTy() != second->getSrcTy()) return declared;
  return first->getSrcTy()->isHalfTy() ? MatrixInputs::half : MatrixInputs::bfloat;
}

Method methodFor(const CallInst& product, const Features& features) {
  const MatrixInputs left = formatOf(product, kA);
  const MatrixInputs right = formatOf(product, kB);
  if (left == right && right == MatrixInputs::half) return Method::halves;
  if (!features.multipliesBfloat || !features.multipliesTf32) return Method::shuffles;
  if (left == right && right == MatrixInputs::bfloat) return Method::bfloats;
  if (isOn(Switch::noSplitProducts)) return Method::shuffles;
  if (right == MatrixInputs::float32) return hasFlag(product, kRelaxed) ? Method::tf32s : Method::floats;
  return right == MatrixInputs::half ? Method::floatsByHalves : Method::floatsByBfloats;
}

/// Whether nothing but `product` needs the results of `earlier`.
bool mayAbsorb(const CallInst& product, const CallInst& earlier) {
  return earlier.getParent() == product.getParent() && earlier.hasNUses(2) &&
         all_of(earlier.users(), [](const User* sum) { return sum->hasOneUse(); });
}

}  // namespace

CallInst* predecessorOf(const CallInst& product) {
  auto* first = dyn_cast<ExtractValueInst>(product.getArgOperand(kC));
  auto* second = dyn_cast<ExtractValueInst>(product.getArgOperand(kC + 1));
  if (!first || !second || first->getIndices()[0] != 0 || second->getIndices()[0] != 1) return nullptr;
  Value* earlier = first->getAggregateOperand();
  return earlier == second->getAggregateOperand() && builtinOf(earlier) == Builtin::matrixMultiply
             ? cast<CallInst>(earlier)
             : nullptr;
}

void chooseProducts(Function& kernel, const Features& features) {
  if (callsTo(kernel, Builtin::matrixMultiply).empty()) return;
  flatten(kernel);
  Transposer transposer;
  const bool mayJoin = features.hasDeepProducts && !isOn(Switch::noDeepProducts);
  for (CallInst* product : callsTo(kernel, Builtin::matrixMultiply)) {
    const Method method = methodFor(*product, features);
    // The tensor cores can transpose only what has 16 bits.
    if (is_contained({Method::floatsByHalves, Method::floatsByBfloats, Method::tf32s}, method))
      transposer.set(*product, kTransposedLeft, false);
    if (method == Method::tf32s) transposer.set(*product, kTransposedRight, true);
    const unsigned number = static_cast<unsigned>(method) + constantArgument(*product, kMethod) / kDeep * kDeep;
    const CallInst* earlier = predecessorOf(*product);
    const bool isDeep = mayJoin && is_contained({Method::halves, Method::bfloats, Method::floats}, method) && earlier &&
                        mayAbsorb(*product, *earlier) && constantArgument(*earlier, kMethod) == number;
    product->setArgOperand(kMethod,
                           ConstantInt::get(Type::getInt32Ty(kernel.getContext()), number + (isDeep ? kDeep : 0)));
  }
}

bool wantsTensorCores(Function& body) {
  return any_of(callsTo(body, Builtin::matrixMultiply),
                [](const CallInst* product) { return methodOf(*product) != Method::shuffles; });
}

double cyclesOfProduct(const CallInst& product) {
  constexpr double kHalves = 0.4;
  switch (methodOf(product)) {
    case Method::halves:
    case Method::bfloats: return kHalves;
    case Method::floatsByHalves:
    case Method::floatsByBfloats: return (hasFlag(product, kRelaxed) ? 2 : 4) * kHalves;
    case Method::tf32s: return 2 * kHalves;
    case Method::floats: return 6 * kHalves;
    default: return 16 * kHalves;
  }
}

}  // namespace smelt::cuda
