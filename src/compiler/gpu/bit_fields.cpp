#include "compiler/gpu/bit_fields.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <bit>

namespace smelt::gpu {

using namespace llvm;
using namespace PatternMatch;

namespace {

constexpr unsigned kWordBits = 32;
constexpr int kMostInstructions = 24;  // that are looked at for one integer

/// Without a word, `place` is the bit's value.
struct Bit {
  Word word;
  unsigned place = 0;

  bool operator==(const Bit&) const = default;
};
using Bits = SmallVector<Bit, kWordBits>;  // from the lowest

constexpr Bit kZero{{}, 0};
constexpr Bit kOne{{}, 1};

bool hasUsualWidth(const Value* integer) {
  return integer->getType()->isIntegerTy() &&
         is_contained({8U, 16U, 32U, 64U}, integer->getType()->getIntegerBitWidth());
}

Bits partOf(Value* whole, unsigned first, unsigned count) {
  return map_to_vector<kWordBits>(seq(first, first + count),
                                  [&](unsigned place) { return Bit{{whole, place / kWordBits}, place % kWordBits}; });
}

Bits shiftedRight(Bits bits, size_t distance, const Bit filling) {
  bits.erase(bits.begin(), bits.begin() + distance);
  bits.append(distance, filling);
  return bits;
}

class Tracer {
 public:
  explicit Tracer(const DataLayout& layout) : layout_(layout) {}

  Bits of(Value* integer) {
    auto* instruction = dyn_cast<Instruction>(integer);
    if (instruction && --effort_ >= 0)
      if (std::optional<Bits> bits = fromOperands(*instruction)) return std::move(*bits);
    return ownBits(integer, computeKnownBits(integer, layout_));
  }

 private:
  static Bits ownBits(Value* integer, const KnownBits& known) {
    Bits bits = partOf(integer, 0, known.getBitWidth());
    for (auto [place, bit] : enumerate(bits))
      if (known.Zero[place] || known.One[place]) bit = known.One[place] ? kOne : kZero;
    return bits;
  }

  std::optional<Bits> fromOperands(Instruction& instruction) {
    const unsigned width = instruction.getType()->getIntegerBitWidth();
    Value* first = nullptr;
    Value* second = nullptr;
    uint64_t number = 0;
    if (match(&instruction, m_ExtractElt(m_Value(first), m_ConstantInt(number)))) {
      // Other vectors would have to be packed first.
      const auto* type = cast<FixedVectorType>(first->getType());
      if ((width != 8 && width != 16) || number >= type->getNumElements() ||
          !isa<LoadInst, PHINode, BitCastInst>(first) || !isPowerOf2_32(type->getNumElements()))
        return std::nullopt;
      return partOf(first, number * width, width);
    }
    if (isa<ZExtInst, SExtInst, TruncInst>(instruction)) {
      if (!hasUsualWidth(instruction.getOperand(0))) return std::nullopt;
      Bits bits = of(instruction.getOperand(0));
      bits.resize(width, isa<SExtInst>(instruction) ? Bit(bits.back()) : kZero);
      return bits;
    }
    if (match(&instruction, m_Shift(m_Value(first), m_ConstantInt(number))) && number < width) {
      Bits bits = of(first);
      if (instruction.getOpcode() != Instruction::Shl)
        return shiftedRight(bits, number, instruction.getOpcode() == Instruction::AShr ? bits.back() : kZero);
      bits.insert(bits.begin(), number, kZero);
      bits.truncate(width);
      return bits;
    }
    // All shifts by one amount and a constant then share that by the amount.
    if (width == kWordBits &&
        match(&instruction, m_LShr(m_Value(first), m_NUWAddLike(m_Value(second), m_ConstantInt(number)))) &&
        number < width) {
      Bits bits = partOf(first, 0, width);
      for (Bit& bit : bits) bit.word.shiftedBy = second;
      return shiftedRight(bits, number, kZero);
    }
    if (match(&instruction, m_And(m_Value(first), m_Value(second)))) return combined(first, second, kOne, kZero);
    if (match(&instruction, m_Or(m_Value(first), m_Value(second)))) return combined(first, second, kZero, kOne);
    return std::nullopt;
  }

  /// Empty if two bits that are not known meet.
  std::optional<Bits> combined(Value* first, Value* second, const Bit& neutral, const Bit& deciding) {
    Bits bits = of(first);
    const Bits others = of(second);
    for (auto [bit, other] : zip(bits, others)) {
      if (bit == neutral || other == deciding)
        bit = other;
      else if (bit != deciding && other != neutral)
        return std::nullopt;
    }
    return bits;
  }

  const DataLayout& layout_;
  int effort_ = kMostInstructions;
};

}  // namespace

Value* Word::compute(IRBuilderBase& builder) const {
  const unsigned width = whole->getType()->getPrimitiveSizeInBits();
  if (width > kWordBits)
    return builder.CreateExtractElement(
        builder.CreateBitCast(whole, FixedVectorType::get(builder.getInt32Ty(), width / kWordBits)), index);
  Value* word = builder.CreateZExt(builder.CreateBitCast(whole, builder.getIntNTy(width)), builder.getInt32Ty());
  return shiftedBy ? builder.CreateLShr(word, shiftedBy) : word;
}

std::optional<BitFields> BitFields::of(Value* integer, bool isSigned) {
  if (!isa<Instruction>(integer) || !hasUsualWidth(integer)) return std::nullopt;
  Bits bits = Tracer(cast<Instruction>(integer)->getDataLayout()).of(integer);
  const Bit filling = isSigned ? bits.back() : kZero;
  while (!bits.empty() && bits.back() == filling) bits.pop_back();
  if (filling != kZero) bits.push_back(filling);
  if (filling == kOne || bits.size() > kWordBits) return std::nullopt;

  BitFields result;
  if (filling != kZero) result.sign = 1U << (bits.size() - 1);
  for (const auto [place, bit] : enumerate(bits)) {
    if (!bit.word.whole) {
      result.constant |= bit.place << place;
      continue;
    }
    const Field own{bit.word, static_cast<int>(bit.place) - static_cast<int>(place)};
    auto* field =
        find_if(result.fields, [&](auto& each) { return each.word == own.word && each.distance == own.distance; });
    (field == result.fields.end() ? result.fields.emplace_back(own) : *field).mask |= 1U << place;
  }
  sort(result.fields, [](auto& one, auto& other) { return std::popcount(one.mask) > std::popcount(other.mask); });
  return result.fields.empty() ? std::nullopt : std::optional(result);
}

uint32_t BitFields::bits() const {
  uint32_t all = constant;
  for (const Field& field : fields) all |= field.mask;
  return all;
}

}  // namespace smelt::gpu
