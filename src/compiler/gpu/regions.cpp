#include "compiler/gpu/regions.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

#include <set>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ranges.hpp"
#include "compiler/passes/roots.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

constexpr StringLiteral kTileName = "smelt_tile";

bool isTile(const Value& value) { return isa<GlobalVariable>(value) && value.getName().starts_with(kTileName); }

int64_t sizeOf(const GlobalVariable& tile) { return static_cast<int64_t>(tile.getValueType()->getArrayNumElements()); }

/// The size of all that are in use.
int64_t bytesInTiles(Module& module) {
  int64_t bytes = 0;
  for (const GlobalVariable& global : module.globals()) {
    global.removeDeadConstantUsers();
    if (isTile(global) && !global.use_empty()) bytes += sizeOf(global);
  }
  return bytes;
}

/// A region of one member, whose extent is still to be found.
std::optional<Region> locate(const Access& access, const Address& address) {
  using namespace PatternMatch;
  const DataLayout& layout = access.instruction->getDataLayout();
  Region region;
  int64_t start = 0;
  region.area = GetPointerBaseWithConstantOffset(address.base(), start, layout);
  region.members.push_back({access, address, start});
  if (isa<GlobalVariable>(region.area)) return region;
  Value* block = nullptr;
  Value* field = nullptr;
  int64_t place = 0;
  if (!match(region.area, m_PtrAdd(m_Value(block), m_Load(m_Value(field)))) || !isa<GlobalVariable>(block) ||
      GetPointerBaseWithConstantOffset(field, place, layout) != access.instruction->getFunction()->getArg(kArguments))
    return std::nullopt;
  region.binding = place - offsetof(backend::BoundParameter, address);
  return region;
}

/// Narrows the region to the bytes that its one member may touch.
void narrow(Region& region, ThreadTables& tables, Ranges& ranges) {
  const auto& [access, address, start] = region.members[0];
  const ConstantRange range = ranges.at(address.offset(), access.instruction);
  int64_t least = range.isEmptySet() ? 0 : range.getSignedMin().getSExtValue();
  int64_t most = range.isEmptySet() ? 0 : range.getSignedMax().getSExtValue();
  if (const Table table = tables.of(address.offset()); !table.empty()) {
    least = std::max(least, std::ranges::min(table));
    most = std::min(most, std::ranges::max(table));
  }
  const int64_t end = region.end;
  const auto inside = [&](int64_t offset) { return std::clamp(offset, region.begin - start, end - start - 1) + start; };
  const int64_t last = inside(std::max(least, most)) + static_cast<int64_t>(access.size());
  region.begin = inside(least) & -kPiece;
  region.end = (std::min(last, end) + kPiece - 1) & -kPiece;
}

}  // namespace

Table Region::offsetsOf(const Member& member, ThreadTables& tables) const {
  Table offsets = tables.of(member.address.offset());
  for (int64_t& offset : offsets) offset += baseOf(member);
  return offsets;
}

std::optional<std::vector<Region>> findRegions(Function& body, ArrayRef<Access> accesses, const backend::Binary& binary,
                                               ThreadTables& tables) {
  // That is the object of a pointer which was read from memory.
  if (any_of(binary.objects,
             [](auto& each) { return each.kind == backend::Object::Kind::threadgroup && each.name.empty(); }))
    return std::nullopt;
  MapVector<std::pair<Value*, size_t>, std::vector<Region>> byArea;
  std::set<int64_t> variables = {binary.staticThreadgroupBytes};
  for (const Access& access : accesses) {
    const auto address = Address::of(access);
    if (!address || !reachesThreadgroupMemory(address->base())) continue;
    std::optional<Region> region = locate(access, *address);
    if (!region || address->base()->getType()->getPointerAddressSpace() != msl::kThreadgroupSpace) return std::nullopt;
    if (!region->binding && !isTile(*region->area)) variables.insert(region->members[0].start);
    const auto key = std::pair(region->binding ? nullptr : region->area, region->binding.value_or(0));
    byArea[key].push_back(std::move(*region));
  }

  Ranges ranges(body);
  std::vector<Region> regions;
  for (auto& [key, singles] : byArea) {
    for (Region& single : singles) {
      if (single.binding) {
        single.end = backend::kMaxThreadgroupMemory;
      } else if (isTile(*single.area)) {
        single.end = sizeOf(cast<GlobalVariable>(*single.area));
      } else if (single.members[0].address.object() == noObject(body.getContext())) {
        single.end = binary.staticThreadgroupBytes;
      } else {
        single.begin = single.members[0].start;
        const auto next = variables.upper_bound(single.begin);
        if (next == variables.end()) return std::nullopt;  // it has no bytes
        single.end = *next;
      }
      narrow(single, tables, ranges);
    }
    std::ranges::sort(singles, {}, &Region::begin);
    const size_t first = regions.size();
    for (Region& single : singles) {
      if (regions.size() == first || single.begin >= regions.back().end) {
        regions.push_back(std::move(single));
        continue;
      }
      regions.back().end = std::max(regions.back().end, single.end);
      regions.back().members.push_back(single.members[0]);
    }
  }
  return regions;
}

GlobalVariable* newTile(Module& module, int64_t size) {
  auto* tile = new GlobalVariable(module, ArrayType::get(Type::getInt8Ty(module.getContext()), size), false,
                                  GlobalValue::ExternalLinkage, nullptr, kTileName, nullptr,
                                  GlobalValue::NotThreadLocal, msl::kThreadgroupSpace);
  tile->setAlignment(Align(kPiece));
  return tile;
}

int64_t bytesInBlock(const backend::Kernel& kernel) {
  return is_contained(map_range(kernel.signature.parameters, std::mem_fn(&msl::Parameter::space)),
                      msl::Space::threadgroup)
             ? backend::kMaxThreadgroupMemory
             : kernel.staticThreadgroupBytes;
}

int64_t freeSharedBytes(const Lowering& work, const Machine& machine) {
  return machine.sharedBytes - bytesInBlock(work.kernel) - bytesInTiles(*work.module);
}

void placeTiles(Function& body, const backend::Kernel& kernel, backend::CudaCode& code) {
  Module& module = *body.getParent();
  code.tileBytes = bytesInTiles(module);
  GlobalVariable* block = module.getNamedGlobal(kThreadgroupBlock);
  if (code.tileBytes == 0) return;
  const bool usesBlock = any_of(callsTo(body, Builtin::address), [](CallInst* call) {
    Value* base = Address{call}.base();
    return reachesThreadgroupMemory(base) && !isTile(*getUnderlyingObject(base));
  });
  code.mostThreadgroupBytes = usesBlock ? bytesInBlock(kernel) : 0;

  for (const Access& access : accessesOf(body))
    if (access.alignment > kPiece && isa<LoadInst, StoreInst>(access.instruction) &&
        getLoadStoreAddressSpace(access.instruction) == msl::kThreadgroupSpace)
      setLoadStoreAlignment(access.instruction, Align(kPiece));

  GlobalVariable* whole = newTile(module, 0);
  IRBuilder<> builder(body.getContext());
  const auto place = [&](GlobalVariable& variable, int64_t offset) {
    variable.replaceAllUsesWith(builder.CreatePtrAdd(whole, builder.getInt64(offset)));
    variable.eraseFromParent();
  };
  whole->setName("");
  if (block) place(*block, code.tileBytes);
  int64_t offset = 0;
  for (GlobalVariable& global : make_early_inc_range(module.globals()))
    if (isTile(global)) place(global, std::exchange(offset, offset + (global.use_empty() ? 0 : sizeOf(global))));
  whole->setName(kThreadgroupBlock);
  whole->setAlignment(Align(128));
}

}  // namespace smelt::gpu
