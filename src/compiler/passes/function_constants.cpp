#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/steps.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

struct ConstantName {
  uint32_t index = 0;
  StringRef name;
};

std::optional<ConstantName> parseName(const Value& global) {
  ConstantName parsed{.name = global.getName()};
  if (!parsed.name.consume_front(msl::kConstantPrefix) || parsed.name.consumeInteger(10, parsed.index))
    return std::nullopt;
  parsed.name.consume_front(".");
  return parsed;
}

}  // namespace

bool isFunctionConstant(const GlobalVariable& global) { return global.getName().starts_with(msl::kConstantPrefix); }

void applyFunctionConstants(Module& module, const std::map<uint32_t, std::string>& values) {
  if (Function* isDefined = module.getFunction("__smelt_constant_defined"))
    for (User* user : make_early_inc_range(isDefined->users())) {
      auto& call = *cast<CallInst>(user);
      const auto constant = parseName(*call.getArgOperand(0)->stripPointerCasts());
      if (!constant)
        fail(ErrorKind::source, "{}: error: is_function_constant_defined needs a function constant\n", placeOf(call));
      replaceInstruction(call, ConstantInt::getBool(module.getContext(), values.contains(constant->index)));
    }

  for (GlobalVariable& global : module.globals()) {
    const auto constant = parseName(global);
    if (!constant || !values.contains(constant->index)) continue;
    std::string bytes = values.at(constant->index);
    bytes.resize(module.getDataLayout().getTypeAllocSize(global.getValueType()));
    global.replaceInitializer(ConstantDataArray::getString(module.getContext(), bytes, false));
    global.setConstant(true);
    global.setLinkage(GlobalValue::InternalLinkage);
  }
}

std::string zeroMissingFunctionConstants(Module& module) {
  std::map<uint32_t, std::string> zeros;
  std::string missing;
  for (const GlobalVariable& global : module.globals())
    if (const auto constant = parseName(global); constant && global.isDeclaration()) {
      zeros[constant->index] = "";
      missing += fmt::format("{}'{}' (index {})", missing.empty() ? "" : ", ", constant->name.str(), constant->index);
    }
  applyFunctionConstants(module, zeros);
  return missing;
}

}  // namespace smelt::passes
