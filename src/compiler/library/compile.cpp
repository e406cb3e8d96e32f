#include "compiler/library/compile.hpp"

#include "compiler/cpu/compile.hpp"
#include "compiler/cpu/target.hpp"
#include "compiler/cuda/compile.hpp"
#include "compiler/instrument/compile.hpp"
#include "compiler/library/serialize.hpp"
#include "compiler/passes/digest.hpp"
#include "support/compiler_thread.hpp"

namespace smelt::runtime {

backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        Output output) {
  const bool isCuda = target.kind == backend::Target::Kind::cuda;
  const std::string processor = !isCuda && target.processor.empty() ? cpu::hostDescription() : target.processor;
  const std::string key =
      passes::digest({isCuda ? "cuda" : "cpu", processor, target.hasLines ? "lines" : "",
                      std::to_string(static_cast<int>(output)), serialize(kernel), serialize(variant)});
  const auto generate = isCuda ? cuda::compile : kernel.isFaithful ? check::compile : cpu::compile;
  return cached(key, [&] {
    backend::Binary binary;
    onCompilerThread([&] { binary = generate(kernel, variant, target, output); });
    return binary;
  });
}

std::string assembled(const std::string& code, const std::string& assembler,
                      const std::function<std::string()>& assemble) {
  const std::string key = passes::digest({"assembled", assembler, code});
  if (std::optional<std::string> stored = readCache(key)) return std::move(*stored);
  std::string result = assemble();
  if (!result.empty()) writeCache(key, result);
  return result;
}

backend::Variant plainVariant(Check check, const backend::Size3& group) {
  return {.check = check, .group = group, .even = {true, true, true}};
}

}  // namespace smelt::runtime
