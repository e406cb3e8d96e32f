// To save memory, a kernel may fill one array with two matrices in turn. No padding suits both layouts, and neither can
// be filled ahead. Where each read needs only the latest fill, each layout gets a tile of its own.
#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/MapVector.h>

#include "compiler/gpu/dependence.hpp"
#include "compiler/gpu/rewrite.hpp"
#include "support/switches.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// Writes that follow each other in one block with no read between them, and the reads that see them.
struct Fill {
  std::vector<Table> layout;  // of the writes
  BitVector bytes;
  SmallVector<const Region::Member*> members;
};

/// The accesses that can share a tile.
struct Part {
  SmallVector<const Region::Member*> members;
  bool isTransient = true;
};

BasicBlock* blockOf(const Region::Member* member) { return member->access.instruction->getParent(); }

bool isBarrier(const Instruction& instruction) { return builtinOf(&instruction) == Builtin::barrier; }

class Splitter {
 public:
  Splitter(Function& body, const Region& region, ThreadTables& tables) : body_(body), region_(region), tables_(tables) {
    for (const Region::Member& member : region.members) members_[member.access.instruction] = &member;
  }

  /// Empty if some read may see more than one fill.
  std::vector<Part> byLayout() {
    if (!findFills() || !attributeReads()) return {};
    MapVector<std::vector<Table>, Part, std::map<std::vector<Table>, unsigned>> parts;
    for (const Fill& fill : fills_) {
      Part& part = parts[fill.layout];
      append_range(part.members, fill.members);
      part.isTransient &= all_equal(map_range(fill.members, blockOf));
    }
    const auto all = make_second_range(parts);
    return {all.begin(), all.end()};
  }

 private:
  /// Counted from the region's start. Empty unless all are known and inside.
  Table offsetsOf(const Region::Member& member) const {
    if (member.address.isChecked() || member.access.instruction->isAtomic()) return {};
    const Table offsets = region_.offsetsOf(member, tables_);
    const auto isInside = [&](int64_t offset) {
      return offset >= 0 && offset + static_cast<int64_t>(member.access.size()) <= region_.size();
    };
    return all_of(offsets, isInside) ? offsets : Table();
  }

  bool findFills() {
    for (BasicBlock& block : body_) {
      const bool isRunByAll = any_of(block, isBarrier);
      bool isOpen = false;
      for (Instruction& instruction : block) {
        const Region::Member* member = members_.lookup(&instruction);
        if (!member || !member->access.writes) {
          isOpen &= !member;
          continue;
        }
        Table offsets = offsetsOf(*member);
        if (offsets.empty() || !isRunByAll) return false;
        if (!std::exchange(isOpen, true)) fills_.push_back({.bytes = BitVector(region_.size())});
        Fill& fill = fills_.back();
        for (const int64_t offset : offsets) fill.bytes.set(offset, offset + member->access.size());
        fill.layout.push_back(std::move(offsets));
        fill.members.push_back(member);
        fillOf_[&instruction] = fills_.size() - 1;
      }
    }
    return true;
  }

  /// The fill that is the last on every path to `read`, if one is.
  Fill* latestBefore(Instruction& read) {
    Fill* latest = nullptr;
    SmallPtrSet<BasicBlock*, 16> seen;
    for (SmallVector<Instruction*> ends = {&read}; !ends.empty();) {
      Instruction* end = ends.pop_back_val();
      Instruction* write = end;
      while (write && !fillOf_.contains(write)) write = write->getPrevNode();
      if (write) {
        Fill* fill = &fills_[fillOf_[write]];
        if (latest && latest != fill) return nullptr;
        latest = fill;
        continue;
      }
      if (end->getParent()->isEntryBlock()) return nullptr;
      for (BasicBlock* before : predecessors(end->getParent()))
        if (seen.insert(before).second) ends.push_back(before->getTerminator());
    }
    return latest;
  }

  bool attributeReads() {
    for (const Region::Member& member : region_.members) {
      if (member.access.writes) continue;
      Fill* fill = latestBefore(*member.access.instruction);
      const Table offsets = offsetsOf(member);
      const auto isFilled = [&](int64_t offset) {
        return fill->bytes.find_first_unset_in(offset, offset + member.access.size()) < 0;
      };
      if (!fill || offsets.empty() || !all_of(offsets, isFilled)) return false;
      fill->members.push_back(&member);
    }
    return true;
  }

  Function& body_;
  const Region& region_;
  ThreadTables& tables_;
  DenseMap<Instruction*, const Region::Member*> members_;
  std::vector<Fill> fills_;
  DenseMap<Instruction*, size_t> fillOf_;
};

void moveToNewTile(Module& module, const Region& region, const Part& part) {
  GlobalVariable* tile = newTile(module, region.size());
  if (part.isTransient) tile->addAttribute(kTransient);
  for (const Region::Member* member : part.members) {
    IRBuilder<> builder(member->address.call);
    member->address.call->setArgOperand(0, tile);
    member->address.call->setArgOperand(
        1, builder.CreateAdd(member->address.offset(), builder.getInt64(region.baseOf(*member))));
  }
}

}  // namespace

void splitTiles(Lowering& work, const Machine& machine) {
  constexpr int64_t kMostLayouts = 4;
  Function& body = *work.function;
  const bool mayGain = !callsTo(body, Builtin::matrixMultiply).empty() || isOn(Switch::gpuRewrites);
  if (!mayGain || callsTo(body, Builtin::barrier).empty() || work.variant.isRagged() || !Dependence::prepare(body))
    return;
  ThreadTables tables(body, backend::volume(work.variant.group));
  Dependence dependence(body, work.binary, tables, 0);
  const auto regions = findRegions(body, accessesOf(body), work.binary, tables);
  if (!dependence.barriersAreWhole() || !regions) return;
  for (const Region& region : *regions) {
    const auto parts = Splitter(body, region, tables).byLayout();
    const auto isBusy = [&](const Part& part) {
      return dependence.analyses().loops.getLoopFor(blockOf(part.members[0])) != nullptr;
    };
    if (count_if(parts, isBusy) < 2 || std::ssize(parts) > kMostLayouts ||
        std::ssize(parts) * region.size() > freeSharedBytes(work, machine))
      continue;
    for (const auto& part : parts) moveToNewTile(*work.module, region, part);
  }
}

}  // namespace smelt::gpu
