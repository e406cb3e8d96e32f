#include "compiler/cpu/neighbours.hpp"

#include <llvm/IR/PatternMatch.h>

#include "compiler/cpu/lanes.hpp"
#include "compiler/msl/builtins.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;
using namespace passes;
using namespace PatternMatch;
using Term = Neighbours::Term;

namespace {

constexpr unsigned kDeepest = 8;
constexpr size_t kMostOpen = 16;
constexpr size_t kMostColumns = 64;
constexpr unsigned kFarthestBits = 31;

// In cycles, for all 32 lanes.
constexpr double kGather = 28;
constexpr double kLaneByLane = 64;
constexpr double kTests = 6;

/// An offset as a sum of terms and a constant.
struct Sum {
  explicit Sum(Value* offset) { add(offset, 1, 0); }

  void add(Value* value, uint64_t factor, unsigned depth) {
    Value* left = nullptr;
    Value* right = nullptr;
    const APInt* constant = nullptr;
    if (match(value, m_APInt(constant))) {
      displacement += factor * constant->getZExtValue();
    } else if (depth < kDeepest && match(value, m_AddLike(m_Value(left), m_Value(right)))) {
      add(left, factor, depth + 1);
      add(right, factor, depth + 1);
    } else if (depth < kDeepest && match(value, m_Mul(m_Value(left), m_APInt(constant)))) {
      add(left, factor * constant->getZExtValue(), depth + 1);
    } else if (depth < kDeepest && match(value, m_Shl(m_Value(left), m_APInt(constant))) && constant->ult(64)) {
      add(left, factor << constant->getZExtValue(), depth + 1);
    } else if (match(value, m_ZExtOrSExt(m_Value(left))) && left->getType()->getIntegerBitWidth() >= 8 &&
               left->getType()->getIntegerBitWidth() <= 32) {
      const int64_t added = match(left, m_AddLike(m_Value(right), m_APInt(constant))) ? constant->getSExtValue() : 0;
      terms.push_back({added != 0 ? right : left, isa<SExtInst>(value) ? Term::Widening::sign : Term::Widening::zeros,
                       factor, added, added});
      displacement += factor * added;
    } else {
      terms.push_back({.value = value, .factor = factor});
    }
  }

  SmallVector<Term, 4> terms;
  uint64_t displacement = 0;
};

/// Whether the code can find out how much of its object it may read.
bool hasKnownRoom(const Address& address) {
  auto* loaded = dyn_cast<LoadInst>(address.base());
  return address.isChecked() || address.base()->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace ||
         (loaded && Access::of(*loaded)->readsArguments() && isa<ConstantInt>(address.object()));
}

bool isCandidate(const Access& access, const Shapes& shapes) {
  const auto address = Address::of(access);
  if (!address || access.instruction->isAtomic() || access.instruction->isVolatile() ||
      !(access.type->isIntOrIntVectorTy() || access.type->isFPOrFPVectorTy()) ||
      !is_contained({8U, 16U, 32U, 64U}, access.type->getScalarSizeInBits()))
    return false;
  const Shape shape = shapes.of(address->offset());
  return all_of(ArrayRef{address->base(), address->length(), address->object()},
                [&](const Value* part) { return shapes.of(part).isUniform(); }) &&
         (shape.isVarying() || (shape.stride != 0 && shape.stride != static_cast<int64_t>(access.size()))) &&
         (access.writes || hasKnownRoom(*address));
}

bool join(Neighbours& group, const Access& access, const Sum& sum) {
  const Address first = *Address::of(group.members[0].access);
  const Address own = *Address::of(access);
  const auto isSame = [](const Term& a, const Term& b) {
    return a.value == b.value && a.widening == b.widening && a.factor == b.factor;
  };
  uint64_t columns = divideCeil(access.size(), kWord);
  for (const Neighbours::Member& member : group.members) columns += divideCeil(member.access.size(), kWord);
  if (first.base() != own.base() || first.length() != own.length() || first.object() != own.object() ||
      first.isChecked() != own.isChecked() || columns > kMostColumns ||
      !std::ranges::equal(group.terms, sum.terms, isSame))
    return false;
  for (const auto [term, given] : zip(group.terms, sum.terms)) {
    term.leastAdded = std::min(term.leastAdded, given.leastAdded);
    term.mostAdded = std::max(term.mostAdded, given.mostAdded);
  }
  group.members.push_back({access, static_cast<int64_t>(sum.displacement)});
  return true;
}

std::optional<LaneTable> tableOf(Neighbours& group, LaneTables& tables) {
  LaneTable total{};
  for (Term& term : group.terms) {
    const auto table = tables.guess(term.value);
    if (!table) return std::nullopt;
    term.table = *table;
    for (const auto [sum, own] : zip(total, *table)) sum = static_cast<int64_t>(sum + term.factor * own);
  }
  return all_of(total, [](int64_t each) { return isIntN(kFarthestBits, each); }) ? std::optional(total) : std::nullopt;
}

/// Packs the members' parts into words, none of which has a byte twice. Returns the words' offsets.
SmallVector<int64_t> assignColumns(Neighbours& group) {
  struct Wanted {
    int64_t offset;
    int64_t bytes;
    Neighbours::Part* part;
  };
  SmallVector<Wanted> all;
  for (Neighbours::Member& member : group.members) {
    const int64_t bytes = std::min<int64_t>(member.access.type->getScalarSizeInBits() / 8, kWord);
    member.parts.resize(member.access.size() / bytes);
    for (const auto [i, part] : enumerate(member.parts))
      all.push_back({member.displacement + static_cast<int64_t>(i) * bytes, bytes, &part});
  }
  sort(all, [](const Wanted& a, const Wanted& b) { return std::tie(a.offset, a.bytes) < std::tie(b.offset, b.bytes); });
  SmallVector<int64_t> columns;
  int64_t filled = 0;
  for (const Wanted& wanted : all) {
    if (columns.empty() || wanted.offset < filled || wanted.offset + wanted.bytes > columns.back() + kWord)
      columns.push_back(wanted.offset);
    *wanted.part = {static_cast<unsigned>(columns.size() - 1),
                    static_cast<unsigned>(wanted.offset - columns.back()) * 8};
    filled = wanted.offset + wanted.bytes;
  }
  return columns;
}

/// What emitAccess would take.
double usualCycles(const Access& access, const Shapes& shapes, const Features& features) {
  const Shape shape = shapes.of(Address::of(access)->offset());
  const auto size = static_cast<double>(access.size());
  if (fitsBlocks(access, shape, features))
    return 2.0 * static_cast<double>(shape.stride) * kLanes / kWord / features.wordsInVector;
  const bool hasInstruction =
      !access.type->isVectorTy() && (access.reads ? size != 2 : features.hasScatter && size >= 4);
  return hasInstruction ? kGather : kLaneByLane + 2 * size;
}

bool planLoads(Neighbours& group, const LaneTable& table, double usual, const Features& features) {
  group.plan = planShuffles(table, assignColumns(group), features);
  group.begin = group.plan.begin;
  group.end = group.plan.end;
  return group.plan.cycles + kTests < usual;
}

bool planStore(Neighbours& group, const LaneTable& table, double usual) {
  const Neighbours::Member& store = group.members[0];
  auto lanes = to_vector(seq(kLanes));
  sort(lanes, [&](unsigned a, unsigned b) { return table[a] < table[b]; });
  for (const unsigned lane : lanes) {
    const int64_t offset = table[lane] + store.displacement;
    if (!group.runs.empty() && offset < group.end) return false;  // the order of the lanes would matter
    if (group.runs.empty() || offset > group.end) group.runs.push_back({offset});
    group.runs.back().lanes.push_back(lane);
    group.end = offset + static_cast<int64_t>(store.access.size());
  }
  group.begin = group.runs[0].offset;
  return 1.5 * static_cast<double>(group.runs.size()) + kTests < usual;
}

std::vector<Neighbours> groupsOf(BasicBlock& block, const Shapes& shapes) {
  std::vector<Neighbours> groups;
  size_t firstOpen = 0;
  for (Instruction& instruction : block) {
    if (const auto access = Access::of(instruction); access && isCandidate(*access, shapes)) {
      const Sum sum(Address::of(*access)->offset());
      const auto displacement = static_cast<int64_t>(sum.displacement);
      const auto open = drop_begin(groups, std::max(firstOpen + kMostOpen, groups.size()) - kMostOpen);
      if (isIntN(kFarthestBits, displacement) &&
          (access->writes || none_of(open, [&](Neighbours& group) { return join(group, *access, sum); })))
        groups.push_back({.terms = sum.terms, .members = {{*access, displacement}}});
    }
    const Builtin builtin = builtinOf(&instruction);
    if ((instruction.mayWriteToMemory() && builtin != Builtin::address) || builtin == Builtin::hasStrayed)
      firstOpen = groups.size();
  }
  return groups;
}

}  // namespace

std::vector<Neighbours> findNeighbours(BasicBlock& block, const Shapes& shapes, LaneTables& tables,
                                       const Features& features) {
  std::vector<Neighbours> chosen;
  for (Neighbours& group : groupsOf(block, shapes)) {
    const auto table = tableOf(group, tables);
    if (!table) continue;
    double usual = 0;
    for (const Neighbours::Member& member : group.members) usual += usualCycles(member.access, shapes, features);
    if (isOn(Switch::shuffles)) usual = std::numeric_limits<double>::max();
    if (group.members[0].access.reads ? planLoads(group, *table, usual, features) : planStore(group, *table, usual))
      chosen.push_back(std::move(group));
  }
  return chosen;
}

}  // namespace smelt::cpu
