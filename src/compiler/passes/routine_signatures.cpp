// The part of routines.hpp that changes what routines take and return.
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/routines.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr const char* kBase = "smelt.base";
constexpr const char* kBaseOfVariable = "variable";
constexpr uint64_t kMostPieces = 64;

/// Moves a routine's body to a function of another type, which has none of the promises that Clang made of the old one.
Function& retyped(Function& old, Type* result, ArrayRef<Type*> parameters) {
  Function& routine = *Function::Create(FunctionType::get(result, parameters, false), GlobalValue::InternalLinkage, "",
                                        old.getParent());
  routine.takeName(&old);
  routine.addFnAttrs(AttrBuilder(old.getContext(), old.getAttributes().getFnAttrs()));
  routine.removeFnAttr(Attribute::Memory);
  routine.removeFnAttr(Attribute::Speculatable);
  routine.setSubprogram(old.getSubprogram());
  routine.splice(routine.begin(), &old);
  return routine;
}

void replaceCalls(Function& old, function_ref<Value*(IRBuilder<>&, CallInst&)> replacement) {
  for (User* user : make_early_inc_range(old.users())) {
    auto& call = *cast<CallInst>(user);
    IRBuilder<> builder(&call);
    replaceInstruction(call, replacement(builder, call));
  }
  old.eraseFromParent();
}

using Path = SmallVector<unsigned, 4>;

/// The ways to the members of an aggregate that are none themselves.
void findLeaves(Type* type, Path path, SmallVectorImpl<Path>& leaves) {
  if (!type->isAggregateType()) return leaves.push_back(path);
  path.emplace_back();
  for (const unsigned index :
       seq<unsigned>(type->isArrayTy() ? type->getArrayNumElements() : type->getNumContainedTypes())) {
    path.back() = index;
    findLeaves(ExtractValueInst::getIndexedType(type, index), path, leaves);
  }
}

/// How a structure that is passed by value travels. With no pieces, the routine copies it.
struct Pieces {
  Type* type = nullptr;
  unsigned count = 0;
  Align alignment;

  explicit Pieces(const Argument& parameter) : alignment(parameter.getParamAlign().valueOrOne()) {
    if (!parameter.hasByValAttr()) return;
    const DataLayout& layout = parameter.getParent()->getDataLayout();
    const uint64_t bytes = layout.getTypeAllocSize(parameter.getParamByValType());
    Type* first = parameter.getParamByValType();
    while (first->getNumContainedTypes() != 0) first = first->getContainedType(0);
    // Integers keep the bytes that a union's other members have.
    const Align size = commonAlignment(commonAlignment(Align(8), bytes), layout.getTypeAllocSize(first));
    type = IntegerType::get(parameter.getContext(), 8 * size.value());
    count = bytes / size.value() <= kMostPieces ? bytes / size.value() : 0;
    alignment = std::min(alignment, size);
  }
};

void receiveByValue(IRBuilder<>& builder, Argument& old, Argument*& next) {
  const Pieces pieces(old);
  AllocaInst* copy = builder.CreateAlloca(old.getParamByValType(), nullptr, old.getName());
  copy->setAlignment(std::max(copy->getAlign(), old.getParamAlign().valueOrOne()));
  if (pieces.count == 0)
    builder.CreateMemCpy(copy, copy->getAlign(), next++, old.getParamAlign(),
                         *copy->getAllocationSize(copy->getDataLayout()));
  for (const unsigned i : seq(pieces.count))
    builder.CreateAlignedStore(next++, builder.CreateConstGEP1_32(pieces.type, copy, i), pieces.alignment);
  old.replaceAllUsesWith(copy);
}

void flatten(Function& old) {
  Type* result = old.getReturnType();
  SmallVector<Path> leaves;
  if (result->isAggregateType()) findLeaves(result, {}, leaves);
  const auto leafTypes =
      map_to_vector(leaves, [&](const Path& path) { return ExtractValueInst::getIndexedType(result, path); });
  SmallVector<Type*> parameters;
  for (const Argument& parameter : old.args()) {
    const Pieces pieces(parameter);
    parameters.append(std::max(pieces.count, 1U), pieces.count != 0 ? pieces.type : parameter.getType());
  }
  Function& routine =
      retyped(old, result->isAggregateType() ? StructType::get(old.getContext(), leafTypes) : result, parameters);

  IRBuilder<> builder(&*routine.front().getFirstNonPHIOrDbgOrAlloca());
  Argument* next = routine.arg_begin();
  for (Argument& parameter : old.args()) {
    if (parameter.hasByValAttr())
      receiveByValue(builder, parameter, next);
    else
      parameter.replaceAllUsesWith(next++);
  }
  for (ReturnInst* end : result->isAggregateType() ? instructionsOf<ReturnInst>(routine) : std::vector<ReturnInst*>()) {
    builder.SetInsertPoint(end);
    Value* flat = PoisonValue::get(routine.getReturnType());
    for (const auto [index, path] : enumerate(leaves))
      flat = builder.CreateInsertValue(flat, builder.CreateExtractValue(end->getReturnValue(), path), index);
    end->setOperand(0, flat);
  }

  replaceCalls(old, [&](IRBuilder<>& calling, CallInst& call) {
    SmallVector<Value*> arguments;
    for (const auto [parameter, value] : zip(old.args(), call.args())) {
      const Pieces pieces(parameter);
      if (pieces.count == 0) arguments.push_back(value);
      for (const unsigned i : seq(pieces.count))
        arguments.push_back(calling.CreateAlignedLoad(pieces.type, calling.CreateConstGEP1_32(pieces.type, value, i),
                                                      pieces.alignment));
    }
    Value* flat = calling.CreateCall(&routine, arguments);
    Value* whole = result->isAggregateType() ? PoisonValue::get(result) : flat;
    for (const auto [index, path] : enumerate(leaves))
      whole = calling.CreateInsertValue(whole, calling.CreateExtractValue(flat, index), path);
    return whole;
  });
}

/// Its calls get what their callers will have once they are bound too.
void bind(Function& old, bool isFaithful) {
  IRBuilder<> types(old.getContext());
  SmallVector<Type*> parameters(kFirstOwnArgument, types.getInt32Ty());
  parameters[kArguments] = types.getPtrTy();
  SmallVector<unsigned> places;
  for (const Argument& parameter : old.args()) {
    places.push_back(parameters.size());
    parameters.push_back(parameter.getType());
    if (parameter.getType()->isPointerTy())
      parameters.append({types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty(), types.getInt32Ty()});
  }
  if (isFaithful) parameters.push_back(types.getPtrTy());
  Function& routine = retyped(old, old.getReturnType(), parameters);
  for (const auto [parameter, place] : zip(old.args(), places)) {
    parameter.replaceAllUsesWith(routine.getArg(place));
    if (!parameter.getType()->isPointerTy()) continue;
    const bool isVariable = parameter.getType()->getPointerAddressSpace() != msl::kDeviceSpace;
    routine.addParamAttr(place + kPointerBase,
                         Attribute::get(old.getContext(), kBase, isVariable ? kBaseOfVariable : ""));
  }

  replaceCalls(old, [&](IRBuilder<>& builder, CallInst& call) {
    auto arguments = map_to_vector(parameters, [](Type* type) -> Value* { return Constant::getNullValue(type); });
    for (const unsigned shared : {kArguments, kThreadIndex}) arguments[shared] = call.getFunction()->getArg(shared);
    for (const auto [value, place] : zip(call.args(), places)) arguments[place] = value;
    return builder.CreateCall(&routine, arguments);
  });
}

}  // namespace

void flattenRoutines(Module& module) {
  for (Function* routine : routinesOf(module)) flatten(*routine);
}

void bindRoutines(Function& body, bool isFaithful) {
  const std::vector<Function*> routines = routinesOf(*body.getParent());
  for (Function* routine : reverse(routines)) bind(*routine, isFaithful);
}

SmallVector<unsigned> pointerParametersOf(const Function& routine) {
  SmallVector<unsigned> pointers;
  for (const Argument& parameter : routine.args())
    if (parameter.hasAttribute(kBase)) pointers.push_back(parameter.getArgNo() - kPointerBase);
  return pointers;
}

bool isBaseOfVariable(const Argument& parameter) {
  return parameter.getParent()->getAttributes().getParamAttr(parameter.getArgNo(), kBase).getValueAsString() ==
         kBaseOfVariable;
}

void dropUnusedArguments(Module& module) {
  for (Function* routine : routinesOf(module))
    for (const Argument& parameter : drop_begin(routine->args(), kFirstOwnArgument))
      for (User* call : routine->users())
        if (parameter.use_empty()) call->setOperand(parameter.getArgNo(), PoisonValue::get(parameter.getType()));
}

}  // namespace smelt::passes
