#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

using Kind = backend::Site::Kind;

std::optional<Kind> siteOf(const CallInst& call) {
  switch (builtinOf(&call)) {
    case Builtin::assertionFailed: return Kind::assertion;
    case Builtin::misuse:
    case Builtin::hiddenMisuse: return Kind::misuse;
    case Builtin::logMessage: return Kind::logMessage;
    case Builtin::logArgument: {
      const Type* type = call.getArgOperand(0)->getType();
      if (type->isIntegerTy()) return takesSigned(call) ? Kind::logSigned : Kind::logUnsigned;
      return type->isPointerTy() ? Kind::logString : Kind::logFloat;
    }
    default: return std::nullopt;
  }
}

}  // namespace

void dropHiddenMisuses(Module& module) {
  for (Function& function : module)
    for (CallInst* call : callsTo(function, Builtin::hiddenMisuse)) call->eraseFromParent();
}

void lowerMessages(Function& body, backend::Binary& binary) {
  SmallVector<WeakVH> assertions;
  for (CallInst* call : instructionsOf<CallInst>(body)) {
    const std::optional<Kind> kind = siteOf(*call);
    if (!kind) continue;
    IRBuilder<> builder(call);
    Value* value = call->getArgOperand(0);
    StringRef text;
    if (value->getType()->isPointerTy()) {
      if (!getConstantStringInfo(value->stripPointerCasts(), text))
        fail(ErrorKind::unsupported, "{}: error: logging a string that is not a literal is not supported\n",
             placeOf(*call));
      value = builder.getInt64(0);
    } else if (kind == Kind::logFloat) {
      value = builder.CreateZExt(builder.CreateBitCast(value, builder.getInt32Ty()), builder.getInt64Ty());
    }
    Value* site = builder.getInt32(binary.sites.size());
    binary.sites.push_back({*kind, placeOf(*call), text.str()});
    if (kind == Kind::assertion || kind == Kind::misuse) {
      const auto number = [&](unsigned index) { return kind == Kind::misuse ? call->getArgOperand(index) : value; };
      assertions.push_back(
          callBuiltin(builder, Builtin::report, builder.getVoidTy(),
                      {builder.getTrue(), site, builder.getInt32(0), builder.getInt32(0), number(1), number(2)}));
    } else {
      callBuiltin(builder, Builtin::log, builder.getVoidTy(), {site, value});
    }
    call->eraseFromParent();
  }

  for (Value* report : assertions) {
    if (!report) continue;  // it followed another in its block
    BasicBlock* block = cast<Instruction>(report)->getParent();
    changeToUnreachable(cast<Instruction>(report)->getNextNode());
    block->getTerminator()->eraseFromParent();
    ReturnInst::Create(body.getContext(), block);
  }
}

}  // namespace smelt::passes
