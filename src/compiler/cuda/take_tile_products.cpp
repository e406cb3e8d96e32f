// The library's own loop stays behind each product. It serves rows that are misaligned, and makes the reports about
// those that stray.
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "abi/arguments.hpp"
#include "compiler/cuda/steps.hpp"
#include "compiler/gpu/costs.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/tile_product.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/switches.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

constexpr unsigned kMostThreadRegisters = 255;
constexpr unsigned kSpareRegisters = 40;
constexpr uint64_t kLeastDepth = 32;

/// The parameter whose bounds the factor must be tested against, if there is one. False if that cannot be told.
bool findBuffer(const TileProduct::Factor& factor, const backend::Variant& variant, std::optional<unsigned>& tested) {
  const auto roots = rootsOf(factor.start);
  if (!all_of(roots, [](const Value* root) { return builtinOf(root) == Builtin::parameter; })) return false;
  if (variant.check == Check::off ||
      all_of(roots, [&](const Value* root) { return variant.binding(parameterIndex(*root)).fits; }))
    return true;
  tested = parameterIndex(*roots[0]);
  return roots.size() == 1;
}

Value* isSound(IRBuilder<>& builder, const TileProduct::Factor& factor, Value* depth, std::optional<unsigned> tested) {
  Type* word = builder.getInt64Ty();
  Value* address = builder.CreatePtrToInt(factor.start, word);
  Value* misfit = builder.CreateAnd(builder.CreateOr(address, builder.CreateShl(factor.stride, 1)), gpu::kPiece - 1);
  Value* isSound = builder.CreateAnd({builder.CreateIsNull(misfit),
                                      builder.CreateICmpULE(factor.stride, builder.getInt64(INT32_MAX / 2)),
                                      builder.CreateICmpSGT(factor.lines, builder.getInt64(0))});
  if (!tested) return isSound;

  const auto bound = [&](size_t field) {
    return loadArgument(builder, builder.GetInsertBlock()->getParent()->getArg(kArguments), word,
                        backend::parameterOffset(*tested) + field);
  };
  const auto [outer, inner] = factor.depthIsInner ? std::pair(factor.lines, depth) : std::pair(depth, factor.lines);
  Value* elements =
      builder.CreateAdd(builder.CreateMul(builder.CreateSub(outer, builder.getInt64(1)), factor.stride), inner);
  Value* begin = builder.CreateSub(address, bound(offsetof(backend::BoundParameter, address)));
  Value* end = builder.CreateAdd(begin, builder.CreateShl(elements, 1));
  return builder.CreateAnd({isSound, builder.CreateICmpULE(builder.CreateBinaryIntrinsic(Intrinsic::umax, begin, end),
                                                           bound(offsetof(backend::BoundParameter, length)))});
}

bool suits(const TileProduct& request, const backend::Variant& variant) {
  const unsigned threads = request.groups() * kLanes;
  const auto* depth = dyn_cast<ConstantInt>(request.depth());
  return backend::volume(variant.group) == threads && variant.strays == backend::Strays::doubt &&
         request.sumCount() + kSpareRegisters <= std::min(gpu::kRegisters / threads, kMostThreadRegisters) &&
         std::max(request.left().size, request.right().size) <= 8 * threads &&
         (!depth || depth->getZExtValue() >= kLeastDepth);
}

/// Returns the request's answer.
Value* take(const TileProduct& request, const backend::Variant& variant) {
  IRBuilder<> builder(request.call);
  std::optional<unsigned> leftBuffer, rightBuffer;
  if (!suits(request, variant) || !findBuffer(request.left(), variant, leftBuffer) ||
      !findBuffer(request.right(), variant, rightBuffer))
    return builder.getFalse();
  Value* depth = request.depth();
  Value* isDeep = builder.CreateICmpULT(builder.CreateSub(depth, builder.getInt64(1)), builder.getInt64(INT32_MAX / 2));
  Value* admitted = callBuiltin(builder, Builtin::tileAdmission, builder.getInt1Ty(),
                                builder.CreateAnd({isDeep, isSound(builder, request.left(), depth, leftBuffer),
                                                   isSound(builder, request.right(), depth, rightBuffer)}));

  builder.SetInsertPoint(SplitBlockAndInsertIfThen(admitted, request.call, false));
  Type* real = builder.getFloatTy();
  const auto placeOf = [&](unsigned i) { return builder.CreateConstGEP1_32(real, request.call->getArgOperand(0), i); };
  SmallVector<Value*> arguments(drop_begin(request.call->args()));
  for (const unsigned i : seq(request.sumCount())) arguments.push_back(builder.CreateLoad(real, placeOf(i)));
  Value* sums = callBuiltin(builder, Builtin::tileProduct, ArrayType::get(real, request.sumCount()), arguments);
  for (const unsigned i : seq(request.sumCount())) builder.CreateStore(builder.CreateExtractValue(sums, i), placeOf(i));
  return admitted;
}

}  // namespace

void takeTileProducts(Function& body, const backend::Variant& variant, const Features& features) {
  const std::vector<CallInst*> requests = callsTo(body, Builtin::tileRequest);
  if (requests.empty()) return;
  const bool mayTake = features.copiesAsynchronously && !isOn(Switch::noTileProducts) && !isOn(Switch::noDeepProducts);
  for (CallInst* request : requests)
    replaceInstruction(*request, mayTake ? take({request}, variant) : ConstantInt::getFalse(body.getContext()));
  runPasses(body,
            "sroa<modify-cfg>,jump-threading,simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-simplify,loop-"
            "mssa(licm),adce");
}

}  // namespace smelt::cuda
