#include "compiler/instrument/prepare.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>

#include <set>

#include "compiler/instrument/mac_arithmetic.hpp"
#include "compiler/instrument/vectors.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::check {

using namespace llvm;
using namespace passes;

namespace {

constexpr size_t kMostPaddingRuns = 256;

bool isUsers(const Function& function) {
  return function.getSubprogram() && !isStdlibFile(function.getSubprogram()->getFilename());
}

void markUndefined(AllocaInst& variable, Instruction& start, unsigned number) {
  Type* type = variable.getAllocatedType();
  if (holdsPointer(type) || !variable.isStaticAlloca() || variable.getName().contains(".tmp")) return;
  SmallVector<std::pair<uint64_t, uint64_t>> padding;
  forEachPadding(type, variable.getDataLayout(), 0, [&](auto... run) { padding.emplace_back(run...); });
  if (padding.size() > kMostPaddingRuns) return;

  IRBuilder<> builder(&start);
  LLVMContext& context = builder.getContext();
  CallInst* value = callBuiltin(builder, Builtin::undefined, type->isAggregateType() ? builder.getInt8Ty() : type,
                                builder.getInt32(number));
  const StringRef name = variable.getName() == "retval" ? "" : variable.getName();
  value->setMetadata(kVariableName, MDNode::get(context, MDString::get(context, name)));
  if (!type->isAggregateType()) {
    builder.CreateStore(value, &variable);
    return;
  }
  builder.CreateMemSet(&variable, value, *variable.getAllocationSize(variable.getDataLayout()), variable.getAlign());
  for (const auto& [offset, size] : padding)
    builder.CreateMemSet(builder.CreatePtrAdd(&variable, builder.getInt64(offset)), builder.getInt8(0), size,
                         commonAlignment(variable.getAlign(), offset));
}

void markVariables(Module& module) {
  unsigned count = 0;
  for (Function& function : module) {
    if (function.isDeclaration() || !isUsers(function)) continue;
    for (Instruction* instruction : instructionsOf(function)) {
      auto* call = dyn_cast<IntrinsicInst>(instruction);
      if (call && call->getIntrinsicID() == Intrinsic::lifetime_start) {
        if (auto* variable = dyn_cast<AllocaInst>(call->getArgOperand(0))) {
          call->getNextNode()->setDebugLoc(call->getNextNode()->getDebugLoc() ?: call->getDebugLoc());
          markUndefined(*variable, *call->getNextNode(), ++count);
        }
      } else if (isa<AllocaInst>(instruction) && instruction->getName() == "retval") {
        markUndefined(*cast<AllocaInst>(instruction), *function.front().getFirstNonPHIOrDbgOrAlloca(), ++count);
      }
    }
  }
}

/// In IR, `if (a) return; f();` and `if (!a) f();` are alike, so the source has to tell.
bool isReturnStatement(const BranchInst& jump, SourceLines& lines) {
  const DILocation* location = jump.getDebugLoc().get();
  if (!location || location->getColumn() == 0) return false;
  const StringRef text = lines.at(location->getFilename(), location->getLine());
  const BasicBlock* test = jump.getParent()->getSinglePredecessor();
  const bool isInMacro = test && test->getTerminator()->getDebugLoc() == jump.getDebugLoc();
  return text.empty() || text.substr(location->getColumn() - 1).starts_with("return") ||
         (isInMacro && jump.getParent()->size() <= 2 && jump.getParent()->getName().starts_with("if.then"));
}

void markReturns(Module& module, SourceLines& lines) {
  SetVector<Function*> waiting;  // those that reach a barrier
  if (Function* barrier = module.getFunction(msl::kBarrierName)) waiting.insert(barrier);
  for (size_t next = 0; next < waiting.size(); ++next)
    for (User* user : waiting[next]->users())
      if (auto* call = dyn_cast<CallInst>(user)) waiting.insert(call->getFunction());
  for (Function* function : waiting) {
    if (function->isDeclaration() || !isUsers(*function) || !function->getReturnType()->isVoidTy()) continue;
    const PostDominatorTree always(*function);
    for (BranchInst* jump : instructionsOf<BranchInst>(*function)) {
      if (jump->isConditional() || always.dominates(jump->getParent(), &function->front()) ||
          !isReturnStatement(*jump, lines))
        continue;
      IRBuilder<> builder(jump);
      callBuiltin(builder, Builtin::leave, builder.getVoidTy(), {});
    }
  }
}

/// No device needs a texture's `fence()`, so only here does it become one.
void markTextureFences(Module& module) {
  constexpr uint32_t kTextures = 4, kThreadScope = 0;
  for (Function& function : module) {
    const StringRef name = function.getName();
    if (function.isDeclaration() || isUsers(function) || !name.starts_with("_ZNK") || !name.contains("5fenceEv"))
      continue;
    IRBuilder<> builder(function.front().getTerminator());
    callBuiltin(builder, Builtin::fence, builder.getVoidTy(),
                {builder.getInt32(kTextures), builder.getInt32(kThreadScope)});
  }
}

bool isShared(const Value* pointer) {
  const Value* root = getUnderlyingObject(pointer, 0);
  const unsigned space = root->getType()->getPointerAddressSpace();
  return space == msl::kThreadgroupSpace || (space == msl::kDeviceSpace && !isa<GlobalVariable>(root));
}

/// SROA would silently drop an access that it can see is outside its variable.
void hideIfOutside(Instruction& instruction, Use& pointer, uint64_t size) {
  APInt offset(64, 0);
  const DataLayout& layout = instruction.getDataLayout();
  const auto* variable = dyn_cast<AllocaInst>(pointer->stripAndAccumulateConstantOffsets(layout, offset, true));
  if (!variable || !variable->isStaticAlloca()) return;
  const uint64_t length = *variable->getAllocationSize(layout);
  if (offset.ugt(length) || size > length - offset.getZExtValue()) hideOffset(instruction, pointer);
}

void protectAccesses(Function& function) {
  keepMisalignedNotes(function);
  for (MemIntrinsic* call : instructionsOf<MemIntrinsic>(function)) {
    auto* copy = dyn_cast<MemTransferInst>(call);
    if (const auto* size = dyn_cast<ConstantInt>(call->getLength()))
      for (const unsigned i : seq(copy ? 2U : 1U))
        hideIfOutside(*call, call->getArgOperandUse(i), size->getZExtValue());
    if (isShared(call->getRawDest()) || (copy && isShared(copy->getRawSource()))) expandMemoryIntrinsic(*call);
  }
  for (const Access& access : accessesOf(function)) {
    hideIfOutside(*access.instruction, *access.pointer, access.size());
    if (!isShared(*access.pointer)) continue;
    if (auto* load = dyn_cast<LoadInst>(access.instruction)) load->setVolatile(true);
    if (auto* store = dyn_cast<StoreInst>(access.instruction)) store->setVolatile(true);
  }
}

void embedLines(Function& entry, SourceLines& lines) {
  LLVMContext& context = entry.getContext();
  NamedMDNode* table = entry.getParent()->getOrInsertNamedMetadata(kSourceLines);
  std::set<std::pair<StringRef, unsigned>> seen;
  const auto embed = [&](StringRef file, unsigned line) {
    if (!seen.emplace(file, line).second) return false;
    table->addOperand(MDNode::get(context, {MDString::get(context, file), MDString::get(context, std::to_string(line)),
                                            MDString::get(context, lines.at(file, line))}));
    return true;
  };
  for (const Function* function : functionsOf(entry))
    for (const Instruction& instruction : instructions(function))
      for (const DILocation* at = instruction.getDebugLoc().get(); at; at = at->getInlinedAt()) {
        if (isStdlibFile(at->getFilename()) || !embed(at->getFilename(), at->getLine())) continue;
        // A profile shows the lines between, too. `#line` can leave any gap.
        constexpr unsigned kLongestGap = 200;
        const unsigned start = at->getScope()->getSubprogram()->getLine();
        for (unsigned line = at->getLine();
             line > start && at->getLine() - line < kLongestGap && embed(at->getFilename(), line - 1);)
          --line;
      }
}

}  // namespace

SourceLines::SourceLines(const msl::Source& source, const msl::Unit::Dependencies& dependencies) {
  for (const auto& [paths, contents] : dependencies.read)
    for (const std::string& path : paths) add(path, contents);
  for (const msl::Source& linked : source.linked) add(linked);
  add(source);
}

void SourceLines::add(const msl::Source& source) {
  for (const auto& [paths, contents] : source.files)
    for (const std::string& path : paths) add(path, contents);
  add(source.path.empty() || source.path == "-" ? StringRef("program_source") : source.path, source.text);
}

void SourceLines::add(StringRef path, StringRef text) {
  unsigned number = 1;
  for (const StringRef line : split(text, '\n')) {
    files_[path][number++] = line.rtrim('\r');
    StringRef rest = line.ltrim();
    if (!rest.consume_front("#")) continue;
    rest = rest.ltrim();
    rest.consume_front("line");
    rest = rest.ltrim();
    if (uint32_t next = 0; !rest.consumeInteger(10, next) && next <= INT32_MAX) {
      number = next;
      if (rest.contains('"')) path = rest.split('"').second.split('"').first;
    }
  }
}

StringRef SourceLines::at(StringRef name, unsigned line) {
  auto file = files_.find(name);
  // Clang shortens paths that start in the working directory.
  if (file == files_.end())
    file = find_if(files_, [&](const auto& each) {
      return each.first.ends_with(name) && each.first.drop_back(name.size()).ends_with("/");
    });
  return file == files_.end() ? "" : file->second.lookup(line);
}

// Clang spells padding as bytes, so a struct's real bytes may be taken for it. That can only hide a finding.
void forEachPadding(Type* type, const DataLayout& layout, uint64_t offset,
                    function_ref<void(uint64_t, uint64_t)> visit) {
  if (const auto* array = dyn_cast<ArrayType>(type); array && array->getElementType()->isAggregateType())
    for (uint64_t i = 0; i < array->getNumElements(); ++i)
      forEachPadding(array->getElementType(), layout, offset + i * layout.getTypeAllocSize(array->getElementType()),
                     visit);
  auto* record = dyn_cast<StructType>(type);
  if (!record) return;
  const StructLayout& fields = *layout.getStructLayout(record);
  uint64_t covered = 0;
  for (const auto [i, field] : enumerate(record->elements())) {
    const bool isBytes = field->isArrayTy() && field->getArrayElementType()->isIntegerTy(8);
    if ((isBytes && i != 0) || (field->isIntegerTy(8) && i + 1 == record->getNumElements())) continue;
    const uint64_t start = fields.getElementOffset(i);
    if (start > covered) visit(offset + covered, start - covered);
    forEachPadding(field, layout, offset + start, visit);
    covered = start + layout.getTypeAllocSize(field);
  }
  if (fields.getSizeInBytes() > covered) visit(offset + covered, fields.getSizeInBytes() - covered);
}

void inlineFaithfully(Module& module, SourceLines& lines) {
  markVariables(module);
  markReturns(module, lines);
  markTextureFences(module);
  noteVectors(module);
  noteFastTanh(module);
  hideTables(module, true);
  readyForInlining(module);
  runPasses(module,
            "globaldce,cgscc(devirt<4>(inline<only-mandatory>,function(mem2reg,custom,instsimplify,custom,"
            "sroa<modify-cfg>,early-cse,simplifycfg)),function(choose-routine)),globaldce",
            lockstepMachine(), protectAccesses);
  Function& entry = *module.getFunction(msl::kEntryName);
  flattenRoutines(module);
  localizeGlobals(entry);
  runPasses(module,
            "function(instsimplify,sroa<modify-cfg>,sccp,early-cse,simplifycfg,custom,sroa<modify-cfg>,instsimplify,"
            "adce,simplifycfg),globaldce",
            lockstepMachine(), protectAccesses);
  for (Function* function : functionsOf(entry)) keepVectorNotes(*function);
  hideTables(module, false);
  embedLines(entry, lines);
}

}  // namespace smelt::check
