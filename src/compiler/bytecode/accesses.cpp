#include "compiler/bytecode/values.hpp"
#include "devices/cpu/calls.hpp"

namespace smelt::bytecode {

using namespace llvm;
using passes::Access;
using passes::Address;

namespace {

Op operationOf(const AtomicRMWInst& update) {
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg: return Op::copy;
    case AtomicRMWInst::Add: return Op::add;
    case AtomicRMWInst::Sub: return Op::subtract;
    case AtomicRMWInst::And: return Op::bitAnd;
    case AtomicRMWInst::Or: return Op::bitOr;
    case AtomicRMWInst::Xor: return Op::bitXor;
    case AtomicRMWInst::Min: return Op::minSigned;
    case AtomicRMWInst::Max: return Op::maxSigned;
    case AtomicRMWInst::UMin: return Op::minUnsigned;
    case AtomicRMWInst::UMax: return Op::maxUnsigned;
    case AtomicRMWInst::FAdd: return Op::addFloat;
    case AtomicRMWInst::FSub: return Op::subtractFloat;
    default: throw Untranslatable();
  }
}

Register reach(Values& values, const Access& access, const Address& address) {
  if (access.size() > cpu::kScratchBytes / passes::kLanes) throw Untranslatable();
  const Register base = values.holder(address.base());
  const Register offset = values.holder(address.offset());
  if (!address.isChecked()) return values.code.compute(Op::reachUnchecked, true, {base, offset}, {access.writes});
  const Op op = access.instruction->isAtomic() ? Op::reachAtomically
                : access.writes                ? Op::reachToWrite
                                               : Op::reachToRead;
  return values.code.compute(
      op, true, {base, offset, values.holder(address.length()), values.holder(address.object())},
      {static_cast<uint32_t>(address.site()->getZExtValue()), static_cast<uint16_t>(access.size())});
}

Parts translateAtomic(Values& values, const Access& access, Register pointer) {
  Instruction& instruction = *access.instruction;
  const unsigned bits = 8 * access.size();
  if (bits != 32 && bits != 64) throw Untranslatable();
  const auto operand = [&](unsigned index) { return values.holder(instruction.getOperand(index)); };
  const auto perform = [&](Op op, ArrayRef<Register> operands, Op joining = Op::copy) {
    return Part{values.code.compute(op, bits == 64, operands, {static_cast<uint32_t>(joining)}), bits};
  };
  if (isa<LoadInst>(instruction)) return {perform(Op::loadAtomically, pointer)};
  if (isa<StoreInst>(instruction)) return {perform(Op::updateAtomically, {pointer, operand(0)})};
  if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction))
    return {perform(Op::updateAtomically, {pointer, operand(1)}, operationOf(*update))};
  const Part old = perform(Op::exchangeAtomically, {pointer, operand(1), operand(2)});
  return {old, {values.code.compute(Op::equal, false, {old.holder, operand(1)}), 1}};
}

/// Where each part of a value lies in memory.
SmallVector<Details> placesOf(Values& values, Type* type, uint32_t offset) {
  if (type->isStructTy() || (type->isVectorTy() && values.layout.getTypeSizeInBits(type->getScalarType()) % 8 != 0))
    throw Untranslatable();
  SmallVector<Details> places;
  for (const unsigned bits : values.sizesOf(type)) {
    places.push_back({offset, static_cast<uint16_t>(divideCeil(bits, 8))});
    offset += places.back().size;
  }
  return places;
}

Parts load(Values& values, Type* type, Op op, ArrayRef<Register> pointer, uint32_t offset) {
  Parts parts;
  for (const auto [place, bits] : zip(placesOf(values, type, offset), values.sizesOf(type))) {
    const Part loaded{values.code.compute(op, bits > 32, pointer, place), bits};
    parts.push_back(bits % 8 == 0 ? loaded : values.trimmed(loaded));
  }
  return parts;
}

void store(Values& values, Value* value, Register pointer) {
  for (const auto [place, part] : zip(placesOf(values, value->getType(), 0), values.of(value)))
    values.code.perform(Op::store, {pointer, part.holder}, place);
}

}  // namespace

Parts translateHook(Values& values, CallInst& call) {
  const auto slotFor = [&](uint32_t slot, Type* type) {
    return values.code.compute(Op::scratch, true, {},
                               {slot, static_cast<uint16_t>(values.layout.getTypeStoreSize(type))});
  };
  for (const auto [slot, argument] : enumerate(drop_begin(call.args(), passes::kHookArguments)))
    store(values, argument, slotFor(slot, argument->getType()));
  values.code.perform(Op::hook, values.holder(call.getArgOperand(0)), {passes::constantArgument(call, 1)});
  Parts results;
  for (const auto [slot, type] : zip(std::array{backend::kData, backend::kUndefined}, call.getType()->subtypes()))
    results.append(load(values, type, Op::load, slotFor(slot, type), 0));
  return results;
}

Parts translateAccess(Values& values, const Access& access) {
  const auto address = Address::of(access);
  if (!address) {
    APInt offset(64, 0);
    access.pointer->get()->stripAndAccumulateConstantOffsets(values.layout, offset, true);
    if (!access.readsArguments()) throw Untranslatable();
    return load(values, access.type, Op::argument, {}, offset.getZExtValue());
  }
  const Register pointer = reach(values, access, *address);
  if (access.instruction->isAtomic()) return translateAtomic(values, access, pointer);
  if (access.reads) return load(values, access.type, Op::load, pointer, 0);
  store(values, access.instruction->getOperand(0), pointer);
  return {};
}

}  // namespace smelt::bytecode
