#include "compiler/passes/builtins.hpp"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringMap.h>

#include <array>

#include "compiler/msl/builtins.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

/// A place in a signature. LLVM's integers have no sign, so these keep it.
enum class Slot : uint8_t {
  nothing,
  u1,
  u32,
  s32,
  u64,
  s64,
  f32,
  pointer,  // to any space
  any,
  more,  // any number of parameters
};

enum class Effect : uint8_t {
  pure,  // it touches no memory, and may be run where it is not wanted
  none,  // likewise, but it stays behind its branches
  /// On memory that the kernel cannot reach. That keeps it where it is written, and lets loads and stores pass it.
  hidden,
  reads,    // likewise, and it reads through its pointer
  writes,   // or writes
  updates,  // or both
  orders,   // on all memory
  opaque,   // likewise, and it may not return
};

/// Who must run it together.
enum class Company : uint8_t { alone, simdgroup, threadgroup };

struct Row {
  std::string_view name;  // a dot and a suffix follow it where one builtin needs several declarations
  Builtin builtin;
  Effect effect;
  Company company;
  Slot result;
  std::array<Slot, 7> parameters;
};

using enum Slot;
using enum Effect;
using enum Company;
using B = Builtin;

// Where two rows differ only in sign, the unsigned one comes first.
// clang-format off
constexpr Row kRows[] = {
    // name                     builtin             effect    company      result   parameters
    {msl::kPositionName,        B::position,        pure,     alone,       u32,     {s32, s32}},
    {msl::kParameterName,       B::parameter,       pure,     alone,       pointer, {}},
    {msl::kBarrierName,         B::barrier,         orders,   threadgroup, nothing, {u32}},
    {"__smelt_simd_barrier",    B::simdBarrier,     orders,   simdgroup,   nothing, {u32}},
    {"__smelt_fence",           B::fence,           orders,   alone,       nothing, {u32, u32}},
    {"__smelt_shuffle",         B::shuffle,         hidden,   simdgroup,   u32,     {u32, u32}},
    {"__smelt_ballot",          B::ballot,          hidden,   simdgroup,   u32,     {u1}},
    {"__smelt_reduce_uint",     B::reduce,          hidden,   simdgroup,   u32,     {u32, s32}},
    {"__smelt_reduce_int",      B::reduce,          hidden,   simdgroup,   s32,     {s32, s32}},
    {"__smelt_reduce_float",    B::reduce,          hidden,   simdgroup,   f32,     {f32, s32}},
    {"__smelt_scan_uint",       B::scan,            hidden,   simdgroup,   u32,     {u32, s32}},
    {"__smelt_scan_float",      B::scan,            hidden,   simdgroup,   f32,     {f32, s32}},
    {"__smelt_matrix_multiply", B::matrixMultiply,  hidden,   simdgroup,   any,     {f32, f32, f32, f32, f32, f32, s32}},
    {"__smelt_tile_product",    B::tileRequest,     updates,  threadgroup, u1,      {pointer, pointer, pointer, more}},
    {"__smelt_misuse",          B::misuse,          hidden,   alone,       nothing, {pointer, s64, s64}},
    {"__smelt_hidden_misuse",   B::hiddenMisuse,    hidden,   alone,       nothing, {pointer, s64, s64}},
    {"__smelt_log_unsigned",    B::logArgument,     hidden,   alone,       nothing, {u64}},
    {"__smelt_log_signed",      B::logArgument,     hidden,   alone,       nothing, {s64}},
    {"__smelt_log_float",       B::logArgument,     hidden,   alone,       nothing, {f32}},
    {"__smelt_log_string",      B::logArgument,     hidden,   alone,       nothing, {pointer}},
    {"__smelt_log_message",     B::logMessage,      hidden,   alone,       nothing, {pointer}},
    {"__smelt_assert_failed",   B::assertionFailed, hidden,   alone,       nothing, {pointer}},
    {"__smelt_texture_read",    B::textureRead,     reads,    alone,       any,     {pointer, more}},
    {"__smelt_texture_locate",  B::textureRead,     reads,    alone,       u32,     {pointer, more}},
    {"__smelt_texture_sample",  B::textureSample,   reads,    alone,       any,     {pointer, more}},
    {"__smelt_texture_gather",  B::textureSample,   reads,    alone,       any,     {pointer, more}},
    {"__smelt_texture_write",   B::textureWrite,    writes,   alone,       nothing, {pointer, more}},
    {"__smelt_texture_fault",   B::textureFault,    hidden,   alone,       nothing, {u32, u32, u64, u64}},
    {"smelt.address",           B::address,         opaque,   alone,       pointer, {pointer, u64, u64, u32, u32}},
    {"__smelt_live_buffer",     B::liveBuffer,      none,     alone,       u64,     {pointer, u64, u32}},
    {"smelt.report",            B::report,          opaque,   alone,       nothing, {u1, u32, u32, u32, u64, u64}},
    {"smelt.log",               B::log,             opaque,   alone,       nothing, {u32, u64}},
    {"smelt.never",             B::never,           opaque,   alone,       u1,      {}},
    {"smelt.has_strayed",       B::hasStrayed,      opaque,   alone,       u1,      {u1}},
    {"smelt.yield",             B::yield,           opaque,   alone,       nothing, {}},
    {"smelt.undefined",         B::undefined,       none,     alone,       any,     {u32}},
    {"smelt.tile_admission",    B::tileAdmission,   hidden,   threadgroup, u1,      {u1}},
    {"smelt.tile_product",      B::tileProduct,     reads,    threadgroup, any,     {pointer, pointer, more}},
    {"smelt.leave",             B::leave,           opaque,   alone,       nothing, {}},
    {"smelt.hook",              B::hook,            opaque,   threadgroup, any,     {u1, u32, more}},
};
// clang-format on

const Row* rowOf(const Function& function) {
  static const auto* const kByName = [] {
    auto* rows = new StringMap<const Row*>;  // never destroyed: a compile may outlast static objects
    for (const Row& row : kRows) rows->try_emplace(row.name, &row);
    return rows;
  }();
  const StringRef name = function.getName();
  const size_t dot = name.find('.');
  return kByName->lookup(dot == StringRef::npos ? name : name.take_front(name.find('.', dot + 1)));
}

bool fits(Slot slot, const Type* type) {
  switch (slot) {
    case nothing: return type->isVoidTy();
    case u1: return type->isIntegerTy(1);
    case u32:
    case s32: return type->isIntegerTy(32);
    case u64:
    case s64: return type->isIntegerTy(64);
    case f32: return type->isFloatTy();
    case pointer: return type->isPointerTy();
    default: return true;
  }
}

bool fits(const Row& row, const FunctionType& type) {
  ArrayRef<Type*> left = type.params();
  for (const Slot slot : row.parameters) {
    if (slot == more) return fits(row.result, type.getReturnType());
    if (slot == nothing) break;
    if (left.empty() || !fits(slot, left.front())) return false;
    left = left.drop_front();
  }
  return left.empty() && fits(row.result, type.getReturnType());
}

[[noreturn]] void refuseSignature(StringRef name, const FunctionType& type) {
  std::string text;
  raw_string_ostream(text) << type;
  fail(ErrorKind::internal, "internal compiler error: {} cannot have the type {}", name.str(), text);
}

void describe(Function& function, Effect effect) {
  function.setDoesNotThrow();
  if (effect != opaque) function.setWillReturn();
  if (effect == hidden) function.setOnlyAccessesInaccessibleMemory();
  if (effect == pure || effect == none) function.setDoesNotAccessMemory();
  if (effect == reads || effect == writes || effect == updates) {
    const ModRefInfo access = effect == reads    ? ModRefInfo::Ref
                              : effect == writes ? ModRefInfo::Mod
                                                 : ModRefInfo::ModRef;
    function.setMemoryEffects(MemoryEffects::inaccessibleMemOnly() | MemoryEffects::argMemOnly(access));
  }
  if (effect == pure) function.setSpeculatable();
  if (effect != pure && effect != reads && effect != writes) return;
  // Clang takes every function of a GPU to be convergent.
  function.setNotConvergent();
  for (User* user : function.users())
    if (auto* call = dyn_cast<CallInst>(user)) call->setNotConvergent();
}

void describe(Function& function, const Row& row) {
  describe(function, row.effect);
  if (row.company != alone) function.setConvergent();
}

}  // namespace

Builtin builtinOf(const Value* value) {
  const auto* call = dyn_cast<CallInst>(value);
  const Function* callee = call ? call->getCalledFunction() : nullptr;
  const Row* row = callee && !callee->isIntrinsic() ? rowOf(*callee) : nullptr;
  return row ? row->builtin : Builtin::none;
}

bool isSimdBuiltin(Builtin builtin) {
  constexpr uint64_t kMembers = [] {
    uint64_t members = 0;
    for (const Row& row : kRows)
      if (row.company == simdgroup) members |= uint64_t{1} << static_cast<unsigned>(row.builtin);
    return members;
  }();
  return (kMembers >> static_cast<unsigned>(builtin) & 1) != 0;
}

bool takesSigned(const CallInst& call) {
  return is_contained({s32, s64}, rowOf(*call.getCalledFunction())->parameters[0]);
}

unsigned parameterIndex(const Value& call) {
  return std::stoul(cast<CallInst>(call).getCalledFunction()->getName().rsplit('.').second.str());
}

bool isLibraryFunction(const Function& function) {
  return function.getName().starts_with("__smelt_") && !rowOf(function);
}

CallInst* callBuiltin(IRBuilderBase& builder, Builtin builtin, Type* result, ArrayRef<Value*> arguments) {
  const auto types = map_to_vector(arguments, [](const Value* argument) { return argument->getType(); });
  FunctionType* type = FunctionType::get(result, types, false);
  const Row* row = find_if(kRows, [&](const Row& each) { return each.builtin == builtin && fits(each, *type); });
  if (row == std::end(kRows)) refuseSignature(std::ranges::find(kRows, builtin, &Row::builtin)->name, *type);

  std::string name(row->name);
  if (result->isPointerTy()) name += fmt::format(".p{}", result->getPointerAddressSpace());
  if (row->result == any) raw_string_ostream(name) << '.' << *type;
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type);
  describe(*cast<Function>(callee.getCallee()), *row);
  return builder.CreateCall(callee, arguments);
}

void describeBuiltins(Module& module) {
  for (Function& function : module) {
    if (!function.isDeclaration()) continue;
    if (isLibraryFunction(function)) describe(function, pure);
    const Row* row = rowOf(function);
    if (!row) continue;
    if (!fits(*row, *function.getFunctionType())) refuseSignature(row->name, *function.getFunctionType());
    describe(function, *row);
  }
}

}  // namespace smelt::passes
