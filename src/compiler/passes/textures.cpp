#include "compiler/passes/textures.hpp"

#include <llvm/Transforms/Utils/Cloning.h>

#include <bit>
#include <map>

#include "abi/patterns.hpp"
#include "abi/texture.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

using namespace llvm;
using backend::TextureFault;
using backend::TextureLayout;

namespace {

constexpr unsigned kStateArgument = 1;

/// The parameter that a load reads at just this offset, if there is one.
std::optional<unsigned> parameterReadBy(const LoadInst& load, uint64_t offset) {
  APInt found(64, 0);
  const Value* root = load.getPointerOperand()->stripAndAccumulateConstantOffsets(load.getDataLayout(), found, true);
  return builtinOf(root) == Builtin::parameter && found == offset ? std::optional(parameterIndex(*root)) : std::nullopt;
}

TextureFault faultOf(const CallInst& call) { return static_cast<TextureFault>(constantArgument(call, 0)); }

void dropUnwantedFaults(Function& function, Check check) {
  for (CallInst* call : callsTo(function, Builtin::textureFault))
    if (check == Check::off ? isTolerable(faultOf(*call))
                            : check == Check::bounds && faultOf(*call) == TextureFault::strayRead)
      call->eraseFromParent();
}

void unrollAllLoops(Function& function) {
  LLVMContext& context = function.getContext();
  for (BasicBlock& block : function) {
    if (!block.getTerminator()->hasMetadata(LLVMContext::MD_loop)) continue;
    MDNode* loop =
        MDNode::getDistinct(context, {nullptr, MDNode::get(context, MDString::get(context, "llvm.loop.unroll.full"))});
    loop->replaceOperandWith(0, loop);
    block.getTerminator()->setMetadata(LLVMContext::MD_loop, loop);
  }
}

/// A copy of a builtin's definition for the constants among its arguments. It keeps all its parameters.
Function* specialized(Function& definition, ArrayRef<Constant*> constants, Check check) {
  ValueToValueMapTy copies;
  Function* copy = CloneFunction(&definition, copies);
  copy->setName("texture");
  for (const auto [parameter, constant] : zip(copy->args(), constants))
    if (constant) parameter.replaceAllUsesWith(constant);
  dropUnwantedFaults(*copy, check);
  constexpr const char* kFold = "sccp,instcombine<no-verify-fixpoint>,simplifycfg,adce";
  runPasses(*copy, kFold);
  if (constants[kStateArgument]) {
    unrollAllLoops(*copy);
    runPasses(*copy, (Twine("loop(loop-unroll-full),") + kFold).str());
  }
  return copy;
}

}  // namespace

bool isTextureCall(const Value* value) { return weightOfTextureCall(value) != 0; }

unsigned weightOfTextureCall(const Value* value) {
  switch (builtinOf(value)) {
    case Builtin::textureSample: return 120;
    case Builtin::textureRead:
    case Builtin::textureWrite: return 30;
    default: return 0;
  }
}

void bindTexels(Function& entry, const msl::Signature& signature) {
  for (LoadInst* load : instructionsOf<LoadInst>(entry)) {
    const auto layout = parameterReadBy(*load, offsetof(TextureLayout, texels));
    if (!layout || !signature.parameters[*layout].isLayout() || !load->getType()->isPointerTy()) continue;
    IRBuilder<> builder(&*entry.front().getFirstNonPHIOrDbgOrAlloca());
    FunctionCallee texels = entry.getParent()->getOrInsertFunction(
        (Twine(msl::kParameterName) + "." + Twine(signature.parameters[*layout].layoutOf)).str(), load->getType());
    CallInst* call =
        texels.getCallee()->use_empty() ? builder.CreateCall(texels) : cast<CallInst>(texels.getCallee()->user_back());
    replaceInstruction(*load, call);
  }
  describeBuiltins(*entry.getParent());
}

void noteTextures(backend::Kernel& kernel) {
  for (const auto [index, parameter] : enumerate(kernel.signature.parameters)) {
    const backend::ParameterUse use = kernel.uses[index];
    if (!use.used()) continue;
    const bool isSampler = parameter.table() == msl::Table::sampler && parameter.count == 0;
    if (isSampler || (parameter.isLayout() && !use.escapes)) kernel.states.push_back(index);
    if (!parameter.isLayout()) continue;
    backend::ParameterUse& texels = kernel.uses[parameter.layoutOf];
    const bool isOutOfSight = use.scalarBytes == 0;
    texels.written |= isOutOfSight && kernel.signature.parameters[parameter.layoutOf].type.isWritableHandle();
    texels.read |= isOutOfSight || !texels.written;
  }
}

void foldStates(Function& entry, const backend::Kernel& kernel, const backend::Variant& variant) {
  std::map<unsigned, uint64_t> states;
  std::map<unsigned, Align> texelSizes;
  for (const auto [parameter, state] : zip(kernel.states, variant.states)) {
    states[parameter] = state;
    const msl::Parameter& declared = kernel.signature.parameters[parameter];
    if (declared.isLayout() && kernel.signature.parameters[declared.layoutOf].isTexture())
      texelSizes[declared.layoutOf] = Align(1ULL << std::bit_cast<backend::TextureState>(state).logSize);
  }
  for (LoadInst* load : instructionsOf<LoadInst>(entry))
    if (const auto parameter = parameterReadBy(*load, 0);
        parameter && states.contains(*parameter) && load->getType()->isIntegerTy(64))
      replaceInstruction(*load, ConstantInt::get(load->getType(), states[*parameter]));
  for (CallInst* call : callsTo(entry, Builtin::parameter))
    if (const auto size = texelSizes.find(parameterIndex(*call)); size != texelSizes.end())
      call->addRetAttr(Attribute::getWithAlignment(entry.getContext(), size->second));
}

void expandTextureCalls(Function& body, Check check) {
  const auto calls = filter_to_vector(instructionsOf<CallInst>(body), isTextureCall);
  if (calls.empty()) return;
  Module& module = *body.getParent();
  linkDeviceLibrary(module, "textures.bc");
  describeBuiltins(module);
  std::map<std::pair<Function*, SmallVector<Constant*>>, Function*> made;
  for (CallInst* call : calls) {
    SmallVector<Constant*> constants;
    for (Value* argument : call->args()) constants.push_back(dyn_cast<Constant>(argument));
    Function*& copy = made[{call->getCalledFunction(), constants}];
    if (!copy) copy = specialized(*call->getCalledFunction(), constants, check);
    call->setCalledFunction(copy);
  }
  runPasses(module, "always-inline,globaldce");
  // The sanitizer needs the first branch to stay the one that leaves out absent threads.
  runPasses(body, check == Check::all ? "instsimplify,early-cse" : "instsimplify,early-cse,simplifycfg,adce");
}

void lowerTextureFaults(Function& body, const backend::Kernel& kernel, const backend::Variant& variant,
                        backend::Binary& binary) {
  for (CallInst* call : callsTo(body, Builtin::textureFault)) {
    const TextureFault fault = faultOf(*call);
    const bool isSuppressed = fault == TextureFault::strayWrite && any_of(variant.suppressed, [&](const auto& pattern) {
                                return backend::matchesPattern(pattern, kernel.signature.name, stackOf(*call));
                              });
    if (!isSuppressed) {
      IRBuilder<> builder(call);
      const uint32_t site = binary.sites.size() | (isTolerable(fault) ? backend::kFollowedSite : 0);
      binary.sites.push_back({backend::Site::Kind::texture, placeOf(*call)});
      Value* object = builder.CreateOr(builder.CreateAnd(call->getArgOperand(1), TextureLayout::kNoParameter),
                                       static_cast<uint32_t>(fault) << backend::kTextureFaultShift);
      callBuiltin(builder, Builtin::report, builder.getVoidTy(),
                  {builder.getTrue(), builder.getInt32(site), object, builder.getInt32(0), call->getArgOperand(2),
                   call->getArgOperand(3)});
    }
    call->eraseFromParent();
  }
}

}  // namespace smelt::passes
