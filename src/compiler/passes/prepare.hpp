// The compiler's first stage, which knows no device and no launch. No LLVM types.
#pragma once

#include <functional>
#include <map>

#include "abi/binary.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::passes {

struct Compilation;

/// A kernel as the front end gives it. It no longer needs its Unit. Failures are thrown as Error.
class EmittedKernel {
 public:
  EmittedKernel(msl::Unit& unit, const std::string& name);
  /// Goes on from what `save` gave.
  EmittedKernel(const msl::Signature& signature, const std::string& saved);
  ~EmittedKernel();

  /// Does the work that is the same for all values of the function constants.
  EmittedKernel& withCommonPart();
  std::string save() const;
  /// It follows that. `constants` holds the bytes of each function constant that has a value, by index.
  backend::Kernel prepare(const std::map<uint32_t, std::string>& constants);
  /// In place of both, for the sanitizer, whose `inlineAll` is all the simplifying there is. The math library is not
  /// linked yet.
  backend::Kernel prepareFaithfully(const std::map<uint32_t, std::string>& constants,
                                    const std::function<void(llvm::Module&)>& inlineAll);

 private:
  void begin();
  backend::Kernel finish();

  msl::Signature signature_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<Compilation> work_;
};

}  // namespace smelt::passes
