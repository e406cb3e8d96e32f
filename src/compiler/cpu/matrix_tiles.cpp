// A product keeps its sums in registers, and takes its factors from the stack by loads that also duplicate, so it
// needs no shuffles. That works once the two high bits of a lane's number are swapped: 16 lanes then hold all 8 rows of
// two pairs of columns. It is assembly, since LLVM would share those loads between products and then spill them.
#include "compiler/cpu/matrix_tiles.hpp"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>

#include "compiler/cpu/lanes.hpp"
#include "compiler/cpu/steps.hpp"
#include "compiler/passes/simd_matrix.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

constexpr unsigned kSide = 8;
constexpr unsigned kHalf = kLanes / 2;

constexpr unsigned swapped(unsigned lane) { return (lane & 7) | (lane & 8) << 1 | (lane & 16) >> 1; }

/// A factor has the first element of each lane, and then the second.
constexpr unsigned byteOf(unsigned element, unsigned swappedLane) {
  return (element * kLanes + swappedLane) * sizeof(float);
}

/// The operands are the sums, a register for each vector of rows, one for columns, the right factor's address, and the
/// left ones'.
std::string productCode(unsigned width, unsigned products) {
  const unsigned parts = kHalf / width;
  const unsigned rowVectors = products * parts;
  const unsigned rows = 4 * rowVectors;
  const unsigned columns = rows + rowVectors;
  const unsigned right = columns + 1;
  std::string code;
  for (unsigned k = 0; k < kSide; ++k) {
    for (unsigned i = 0; i < rowVectors; ++i)
      code += fmt::format("vmovs{}dup {}(${}), ${}\n", k / 2 % 2 == 0 ? 'l' : 'h',
                          byteOf(k % 2, k / 4 * kHalf + i % parts * width), right + 1 + i / parts, rows + i);
    for (unsigned half = 0; half < 4; ++half) {
      const unsigned lane = swapped(passes::matrixLane(k, half % 2 * 2));
      code += fmt::format("vbroadcastsd {}(${}), ${}\n", byteOf(half / 2, lane), right, columns);
      for (unsigned i = 0; i < rowVectors; ++i)
        code +=
            fmt::format("vfmadd231ps ${}, ${}, ${}\n", columns, rows + i, (i / parts * 4 + half) * parts + i % parts);
    }
  }
  return code;
}

}  // namespace

Value* MatrixTiles::swapHighBits(Value* vector) {
  return lanes_.builder.CreateShuffleVector(
      vector, map_to_vector(seq(kLanes), [](unsigned lane) { return static_cast<int>(swapped(lane)); }));
}

Value* MatrixTiles::factorAt(CallInst& product, unsigned firstArgument) {
  auto& builder = lanes_.builder;
  const std::tuple contents(product.getArgOperand(firstArgument), product.getArgOperand(firstArgument + 1),
                            product.getParent());
  auto* slot = find_if(slots_, [&](const Slot& each) { return each.contents == contents; });
  if (slot == slots_.end()) {
    slot = min_element(slots_, [](const Slot& a, const Slot& b) { return a.lastUse < b.lastUse; });
    if (!slot->memory) {
      IRBuilder<> atStart(&*builder.GetInsertBlock()->getParent()->front().getFirstNonPHIOrDbgOrAlloca());
      slot->memory = atStart.CreateAlloca(ArrayType::get(builder.getFloatTy(), kSide * kSide));
      slot->memory->setAlignment(Align(64));
    }
    slot->contents = contents;
    for (const unsigned element : {0, 1})
      builder.CreateAlignedStore(swapHighBits(lanes_.vectorOf(product.getArgOperand(firstArgument + element))),
                                 builder.CreatePtrAdd(slot->memory, builder.getInt64(byteOf(element, 0))), Align(64));
  }
  slot->lastUse = ++uses_;
  return slot->memory;
}

Value* MatrixTiles::multiply(CallInst& product) {
  if (ahead_.first == &product) return ahead_.second;
  CallInst* partner = lanes_.features.wordsInVector == kHalf ? partnerOf(product) : nullptr;  // else too few registers
  if (!partner) return multiplyAll(&product)[0];
  const auto results = multiplyAll({&product, partner});
  ahead_ = {partner, results[1]};
  return results[0];
}

SmallVector<Value*, 2> MatrixTiles::multiplyAll(ArrayRef<CallInst*> products) {
  auto& builder = lanes_.builder;
  const unsigned width = lanes_.features.wordsInVector;
  SmallVector<std::string> constraints(products.size() * 2 * kLanes / width, "=&v");
  // Were these not named, LLVM could keep a function's arguments in their registers, and find too few others.
  for (size_t i = 0; i <= products.size() * kHalf / width; ++i)
    constraints.push_back(fmt::format("=&{{{}mm{}}}", width == kHalf ? 'z' : 'y', i));
  const size_t outputs = constraints.size();
  SmallVector<Value*> inputs = {factorAt(*products[0], 2)};
  for (CallInst* product : products) inputs.push_back(factorAt(*product, 0));
  constraints.append(inputs.size(), "r");
  unsigned sums = 0;
  for (CallInst* product : products)
    for (const unsigned element : {0, 1}) {
      Value* sum = swapHighBits(lanes_.vectorOf(product->getArgOperand(4 + element)));
      for (unsigned first = 0; first < kLanes; first += width) {
        constraints.push_back(std::to_string(sums++));
        inputs.push_back(lanes_.slice(sum, first, width));
      }
    }
  constraints.emplace_back("~{memory}");
  auto* type =
      FunctionType::get(StructType::get(builder.getContext(), SmallVector<Type*>(outputs, inputs.back()->getType())),
                        map_to_vector(inputs, [](const Value* each) { return each->getType(); }), false);
  CallInst* made = builder.CreateCall(
      InlineAsm::get(type, productCode(width, products.size()), join(constraints, ","), /*hasSideEffects=*/false),
      inputs);
  made->setMemoryEffects(MemoryEffects::argMemOnly(ModRefInfo::Ref));
  made->setDoesNotThrow();
  made->addFnAttr(Attribute::WillReturn);

  unsigned next = 0;
  return map_to_vector<2>(products, [&](const CallInst* product) {
    Value* result = PoisonValue::get(lanes_.widen(product->getType()));
    for (const unsigned element : {0, 1}) {
      SmallVector<Value*> parts;
      while (parts.size() < kLanes / width) parts.push_back(builder.CreateExtractValue(made, next++));
      result = builder.CreateInsertValue(result, swapHighBits(concatenateVectors(builder, parts)), element);
    }
    return result;
  });
}

}  // namespace smelt::cpu
