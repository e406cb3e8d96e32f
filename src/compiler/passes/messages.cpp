#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

void lowerMessages(Function& body, backend::Binary& binary) {
  using Kind = backend::Site::Kind;
  SmallVector<WeakVH> assertions;
  for (CallInst* call : callsTo(body, Builtin::message)) {
    const Kind kind = StringSwitch<Kind>(call->getCalledFunction()->getName())
                          .EndsWith("_signed", Kind::logSigned)
                          .EndsWith("_unsigned", Kind::logUnsigned)
                          .EndsWith("_float", Kind::logFloat)
                          .EndsWith("_string", Kind::logString)
                          .EndsWith("_message", Kind::logMessage)
                          .Default(Kind::assertion);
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
    binary.sites.push_back({kind, placeOf(*call), text.str()});
    if (kind == Kind::assertion)
      assertions.push_back(
          callBuiltin(builder, Builtin::report, builder.getVoidTy(),
                      {builder.getTrue(), site, builder.getInt32(0), builder.getInt32(0), value, value}));
    else
      callBuiltin(builder, Builtin::log, builder.getVoidTy(), {site, value});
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
