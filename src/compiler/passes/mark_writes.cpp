// Where the host cannot tell which part of a large shared buffer a launch will write, the kernel keeps a byte for each
// piece of it. Only the marked pieces then cross the bus.
#include "abi/arguments.hpp"
#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

void mark(const Access& access, const Address& address, unsigned parameter) {
  Value* arguments = access.instruction->getFunction()->getArg(kArguments);
  IRBuilder<> builder(address.call);
  const auto field = [&](Type* type, size_t offset) {
    return loadArgument(builder, arguments, type, backend::parameterOffset(parameter) + offset);
  };
  Value* marks = field(builder.getPtrTy(msl::kDeviceSpace), offsetof(backend::BoundParameter, marks));
  Value* length = field(builder.getInt64Ty(), offsetof(backend::BoundParameter, length));
  // The offset may be stray, or into another of the objects that the pointer can lead to.
  Value* piece = builder.CreateLShr(builder.CreateBinaryIntrinsic(Intrinsic::umin, address.offset(), length),
                                    Log2_64(backend::kMarkedPiece));
  Value* place = callBuiltin(builder, Builtin::address, marks->getType(),
                             {marks, piece, builder.getInt64(UINT64_MAX), builder.getInt32(UINT32_MAX),
                              ConstantInt::getSigned(builder.getInt32Ty(), Address::kUnchecked)});
  builder.CreateStore(builder.getInt8(1), place);
}

}  // namespace

void markWrites(Function& body, const backend::Variant& variant) {
  for (const Access& access : accessesOf(body)) {
    const auto address = Address::of(access);
    if (!address || !access.writes || !reachesBuffer(address->base())) continue;
    const auto* object = dyn_cast<ConstantInt>(address->object());
    for (unsigned parameter = 0; parameter < variant.bindings.size(); ++parameter)
      if (variant.bindings[parameter].marked && (!object || object->equalsInt(parameter)))
        mark(access, *address, parameter);
  }
}

}  // namespace smelt::passes
