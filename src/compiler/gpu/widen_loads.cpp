// Each narrow load of a warp takes the cache as long as a wide one would. Where the alignment is only partly known, the
// aligned words that cover the bytes are loaded, and shifted into place. Each of those words holds a byte that lies
// between two that the kernel reads, so none can fault. Checked loads are left as they are.
#include "compiler/gpu/costs.hpp"
#include "compiler/gpu/load_groups.hpp"
#include "compiler/passes/ranges.hpp"
#include "compiler/passes/toolchain.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr int64_t kLongestRun = 64;
constexpr double kShiftCycles = 2 * kInstructionCycles;  // integer instructions run at half the rate

/// Loads at one offset plus constants, and the words that would replace them.
struct Run {
  SmallVector<NearLoad> loads;
  Value* offset = nullptr;
  int64_t alignment = 1;  // of that
  int64_t width = 0;

  int64_t unit() const { return std::min(alignment, width); }
  int64_t begin() const { return loads.front().begin & -unit(); }
  int64_t end() const { return std::ranges::max(loads, {}, &NearLoad::end).end; }
  int64_t words() const { return divideCeilSigned(end() - begin() + width - unit(), width); }
  /// The 32-bit values that are left once the shift by `step` bytes has been made.
  int64_t partsAfter(int64_t step) const {
    return divideCeilSigned(end() - begin() + std::max<int64_t>(step - unit(), 0), 4);
  }
};

/// The fewest trailing zeros of all that a value is summed or chosen from. LLVM loses them where a loop steps by a
/// choice of amounts.
unsigned zerosOfParts(Value* value, Ranges& ranges, SmallPtrSetImpl<Value*>& seen) {
  const auto* instruction = dyn_cast<Instruction>(value);
  unsigned fewest = Log2_64(kPiece);
  if (!seen.insert(value).second) return fewest;
  const unsigned known = std::min(ranges.trailingZeros(value), fewest);
  if (known == fewest || !instruction ||
      !is_contained<unsigned>({Instruction::PHI, Instruction::Select, Instruction::Add}, instruction->getOpcode()))
    return known;
  for (Value* operand : drop_begin(instruction->operands(), isa<SelectInst>(value) ? 1 : 0))
    fewest = std::min(fewest, zerosOfParts(operand, ranges, seen));
  return fewest;
}

class Widener {
 public:
  Widener(Function& body, const backend::Variant& variant, const Machine& machine)
      : machine_(machine), ranges_(body), shapes_(body), tables_(shapes_, variant) {}

  void plan(const LoadGroup& group) {
    Run run;
    for (const NearLoad& load : group.loads) {
      if (!run.loads.empty() && (load.begin >= run.end() + kPiece || load.end > run.loads[0].begin + kLongestRun))
        consider(std::exchange(run, {}), group.terms);
      run.loads.push_back(load);
    }
    consider(std::move(run), group.terms);
  }

  std::vector<Run> runs;

 private:
  void consider(Run run, ArrayRef<Value*> terms) {
    run.alignment = kPiece;
    for (Value* term : terms) {
      SmallPtrSet<Value*, 8> seen;
      run.alignment = std::min(run.alignment, int64_t{1} << zerosOfParts(term, ranges_, seen));
    }
    Value* sample = run.loads[0].address.offset();
    const auto cyclesOf = [&](int64_t size) {
      return bankCycles(tables_, sample, size, machine_) + kInstructionCycles;
    };
    double least = 0;
    for (const NearLoad& load : run.loads) {
      // One that is less aligned than it is long is made in pieces.
      const int64_t piece =
          std::min<int64_t>(load.end - load.begin, static_cast<int64_t>(load.load->getAlign().value()));
      least += static_cast<double>(divideCeilSigned(load.end - load.begin, piece)) * cyclesOf(piece);
    }
    if (isOn(Switch::gpuRewrites)) least = std::numeric_limits<double>::max();
    int64_t best = 0;
    for (run.width = 4; run.width <= kPiece; run.width *= 2) {
      int64_t shifts = run.unit() < run.width ? 4 : 0;  // for the addresses
      for (int64_t step = run.width / 2; step >= run.unit() && step >= 2; step /= 2) shifts += run.partsAfter(step);
      const double cycles =
          static_cast<double>(run.words()) * cyclesOf(run.width) + static_cast<double>(shifts) * kShiftCycles;
      if (cycles >= least) continue;
      least = cycles;
      best = run.width;
    }
    run.width = best;
    if (best != 0) runs.push_back(std::move(run));
  }

  const Machine& machine_;
  Ranges ranges_;
  const Shapes shapes_;
  LaneTables tables_;
};

/// The run's bytes from Run::begin on, in fours.
SmallVector<Value*> loadParts(IRBuilder<>& builder, const Run& run, const NearLoad& first) {
  Value* start = builder.CreateAdd(first.address.offset(), builder.getInt64(run.begin() - first.begin));
  const bool isShifted = run.unit() < run.width;
  Value* aligned = isShifted ? builder.CreateAnd(start, -run.width) : start;
  SmallVector<Value*> parts;
  for (int64_t word = 0; word < run.words(); ++word) {
    Value* offset = builder.CreateAdd(aligned, builder.getInt64(word * run.width));
    // The last may not be needed, and then is the one before it again.
    if (word * run.width >= run.end() - run.begin())
      offset = builder.CreateAnd(builder.CreateAdd(start, builder.getInt64(run.end() - run.begin() - 1)), -run.width);
    Value* load = loadLike(builder, first, FixedVectorType::get(builder.getInt32Ty(), run.width / 4), offset);
    for (const int64_t part : seq(run.width / 4)) parts.push_back(builder.CreateExtractElement(load, part));
  }

  Value* skipped = builder.CreateTrunc(start, builder.getInt32Ty());
  const auto partAt = [&](size_t index) { return parts[std::min(index, parts.size() - 1)]; };
  for (int64_t step = run.width / 2; step >= std::max<int64_t>(run.unit(), 4); step /= 2) {
    Value* skips = builder.CreateIsNotNull(builder.CreateAnd(skipped, step));
    for (const size_t i : seq(parts.size())) parts[i] = builder.CreateSelect(skips, partAt(i + step / 4), parts[i]);
  }
  if (run.unit() >= 4) return parts;
  Value* bits = builder.CreateShl(skipped, 3);
  for (const size_t i : seq(parts.size()))
    parts[i] = builder.CreateIntrinsic(builder.getInt32Ty(), Intrinsic::fshr, {partAt(i + 1), parts[i], bits});
  return parts;
}

Value* valueAt(IRBuilder<>& builder, ArrayRef<Value*> parts, int64_t begin, Type* type) {
  if (const auto* vector = dyn_cast<FixedVectorType>(type)) {
    Value* result = PoisonValue::get(type);
    for (const int64_t i : seq<int64_t>(vector->getNumElements()))
      result = builder.CreateInsertElement(
          result, valueAt(builder, parts, begin + i * type->getScalarSizeInBits() / 8, type->getScalarType()), i);
    return result;
  }
  const unsigned bits = type->getScalarSizeInBits();
  const ArrayRef<Value*> own = parts.slice(begin / 4, divideCeil(begin % 4 + bits / 8, 4));
  Type* wide = builder.getIntNTy(32 * own.size());
  Value* joined = builder.CreateZExt(own[0], wide);
  for (const size_t i : seq<size_t>(1, own.size()))
    joined = builder.CreateOr(joined, builder.CreateShl(builder.CreateZExt(own[i], wide), 32 * i));
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateLShr(joined, begin % 4 * 8), builder.getIntNTy(bits)),
                               type);
}

}  // namespace

void widenLoads(Function& body, const backend::Variant& variant, const Machine& machine) {
  std::vector<Run> runs;
  {
    Widener widener(body, variant, machine);
    for (BasicBlock& block : body)
      for (const LoadGroup& group : groupLoads(block, variant)) widener.plan(group);
    runs = std::move(widener.runs);
  }
  for (const Run& run : runs) {
    const NearLoad& first = earliestOf(run.loads);
    IRBuilder<> builder(first.load);
    const SmallVector<Value*> parts = loadParts(builder, run, first);
    for (const NearLoad& each : run.loads) {
      builder.SetInsertPoint(each.load);
      replaceInstruction(*each.load, valueAt(builder, parts, each.begin - run.begin(), each.load->getType()));
      each.address.call->eraseFromParent();
    }
  }
  if (!runs.empty()) runPasses(body, "instsimplify,early-cse");
}

}  // namespace smelt::gpu
