// A GPU masks, shifts and converts integers at half the rate at which it adds floats, and takes extra steps for those
// of 8 and 16 bits. So fields are taken straight from their 32-bit words. One that becomes a float is put into the
// significand of a power of two, which is then subtracted: that is exact, and mostly needs no shift.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/PatternMatch.h>

#include <bit>
#include <cmath>

#include "compiler/gpu/bit_fields.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;
using namespace PatternMatch;

namespace {

constexpr int kSignificandBits = 23;
constexpr int kHalfWord = 16;
constexpr size_t kMostFields = 3;

std::optional<BitFields> fewFieldsOf(Value* integer, bool isSigned) {
  auto parts = BitFields::of(integer, isSigned);
  return parts && parts->fields.size() <= kMostFields ? parts : std::nullopt;
}

Value* shifted(IRBuilder<>& builder, const Word& word, int distance) {
  Value* bits = word.compute(builder);
  return distance == 0 ? bits : distance > 0 ? builder.CreateLShr(bits, distance) : builder.CreateShl(bits, -distance);
}

Value* compute(IRBuilder<>& builder, const BitFields& parts) {
  Value* sum = builder.getInt32(parts.constant);
  for (const Field& field : parts.fields)
    sum = builder.CreateOr(builder.CreateAnd(shifted(builder, field.word, field.distance), field.mask), sum);
  return sum;
}

/// `bits & mask ^ rest`
Value* insertField(IRBuilder<>& builder, Value* bits, Value* mask, Value* rest, Dialect dialect) {
  if (dialect == Dialect::portable) return builder.CreateXor(builder.CreateAnd(bits, mask), rest);
  // The assembler would keep both constants in instructions, and so need two.
  Type* word = bits->getType();
  CallInst* call = builder.CreateCall(InlineAsm::get(FunctionType::get(word, {word, word, word}, false),
                                                     "lop3.b32 $0, $1, $2, $3, 0x6A;", "=r,r,r,r", false),
                                      {bits, mask, rest});
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
  return call;
}

/// Where in the significand the lowest bit goes. A word's fields share its upper half, so that is nearly free.
int placeFor(const BitFields& parts, int room) {
  for (const int shift : {0, kHalfWord})
    if (const int place = parts.fields[0].distance - shift; place >= 0 && place <= room) return place;
  return 0;
}

/// A unit of its own converts any byte of a word in one instruction.
bool convertsWholeByte(CastInst& conversion) {
  if (!isa<UIToFPInst>(conversion)) return false;
  const auto parts = BitFields::of(conversion.getOperand(0), /*isSigned=*/false);
  return parts && parts->bits() == 0xFF && parts->fields[0].mask == 0xFF && parts->fields[0].distance % 8 == 0 &&
         parts->fields[0].word.whole->getType()->isIntegerTy(32);
}

/// That unit is slow, so whole bytes are left to it only where conversions are few.
SmallVector<CastInst*> conversionsToReplace(BasicBlock& block) {
  constexpr size_t kInstructionsForEach = 12;
  SmallVector<CastInst*> conversions;
  SmallVector<CastInst*> bytes;
  for (Instruction& instruction : block)
    if (auto* each = dyn_cast<CastInst>(&instruction); isa_and_present<UIToFPInst, SIToFPInst>(each))
      (convertsWholeByte(*each) ? bytes : conversions).push_back(each);
  if ((conversions.size() + bytes.size()) * kInstructionsForEach > block.size()) conversions.append(bytes);
  return conversions;
}

/// Null if the plain conversion is as good.
Value* convert(CastInst& conversion, Dialect dialect) {
  const bool isSigned = isa<SIToFPInst>(conversion);
  Value* integer = conversion.getOperand(0);
  if (!conversion.getType()->isFloatTy() || !integer->hasOneUse()) return nullptr;
  Value* inner = nullptr;
  const APInt* added = nullptr;
  int64_t bias = 0;
  if (isSigned && match(integer, m_NSWAdd(m_Value(inner), m_APInt(added))) && added->isSignedIntN(kHalfWord)) {
    integer = inner;
    bias = -added->getSExtValue();
  }
  const auto parts = fewFieldsOf(integer, isSigned);
  if (!parts) return nullptr;
  bias += parts->sign;
  const int room =
      kSignificandBits - static_cast<int>(std::bit_width(parts->bits() | static_cast<uint64_t>(std::abs(bias))));
  // Nothing but its length is known.
  const bool isWhole = parts->fields[0].word.whole == integer;
  if (room < 0 || (isWhole && !cast<Instruction>(integer)->isBitwiseLogicOp())) return nullptr;

  IRBuilder<> builder(&conversion);
  const int place = placeFor(*parts, room);
  const float power = std::ldexp(1.0F, kSignificandBits - place);
  Value* bits = builder.getInt32(std::bit_cast<uint32_t>(power) | (parts->constant | parts->sign) << place);
  if (isWhole && parts->sign == 0) {
    // The assembler joins this to the operation before it.
    bits = builder.CreateOr(builder.CreateZExtOrTrunc(integer, bits->getType()), bits);
  } else {
    for (const Field& field : parts->fields)
      bits = insertField(builder, shifted(builder, field.word, field.distance - place),
                         builder.getInt32(field.mask << place), bits, dialect);
  }
  return builder.CreateFSub(builder.CreateBitCast(bits, builder.getFloatTy()),
                            ConstantFP::get(builder.getFloatTy(), power + static_cast<float>(bias)));
}

bool isNarrow(const Value* integer) {
  return integer->getType()->isIntegerTy(8) || integer->getType()->isIntegerTy(16);
}

Value* extend(ZExtInst& extension) {
  Value* integer = extension.getOperand(0);
  if (!isNarrow(integer) || !isa<BinaryOperator>(integer) || extension.getType()->getIntegerBitWidth() < 32)
    return nullptr;
  const auto parts = fewFieldsOf(integer, /*isSigned=*/false);
  if (!parts || parts->fields[0].word.whole == integer) return nullptr;
  IRBuilder<> builder(&extension);
  return builder.CreateZExt(compute(builder, *parts), extension.getType());
}

/// A test of 32 bits against a mask is one instruction.
Value* test(ICmpInst& comparison, Dialect dialect) {
  Value* bits = nullptr;
  Value* mask = nullptr;
  if (!comparison.isEquality() || !match(comparison.getOperand(1), m_Zero()) ||
      !match(comparison.getOperand(0), m_OneUse(m_And(m_Value(bits), m_Value(mask)))) || !isNarrow(bits) ||
      isa<Constant>(mask))
    return nullptr;
  IRBuilder<> builder(&comparison);
  Value* zero = builder.getInt32(0);
  bits = builder.CreateZExt(bits, zero->getType());
  mask = builder.CreateZExt(mask, zero->getType());
  return builder.CreateICmp(comparison.getPredicate(), insertField(builder, bits, mask, zero, dialect), zero);
}

}  // namespace

void unpackFields(Function& body, Dialect dialect) {
  bool hasChanged = false;
  const auto replace = [&](Instruction& old, Value* replacement) {
    if (replacement) replaceInstruction(old, replacement);
    hasChanged |= replacement != nullptr;
  };
  for (BasicBlock& block : body)
    for (CastInst* each : conversionsToReplace(block)) replace(*each, convert(*each, dialect));
  for (ZExtInst* each : instructionsOf<ZExtInst>(body)) replace(*each, extend(*each));
  for (ICmpInst* each : instructionsOf<ICmpInst>(body)) replace(*each, test(*each, dialect));
  if (hasChanged) runPasses(body, "early-cse,dce");
}

}  // namespace smelt::gpu
