#include "compiler/msl/target.hpp"

#include <clang/Basic/Builtins.h>
#include <clang/Basic/TargetInfo.h>

namespace smelt::msl {
namespace {

// TargetInfo::TargetOpts is private, and only Clang's factory for its own targets sets it. An explicit instantiation
// may name a private member, and so hands us the pointer.
using OptionsMember = clang::TargetOptions* clang::TargetInfo::*;
OptionsMember optionsMember();
template <OptionsMember Member>
struct ExposeOptions {
  friend OptionsMember optionsMember() { return Member; }
};
template struct ExposeOptions<&clang::TargetInfo::TargetOpts>;

class MetalTarget : public clang::TargetInfo {
 public:
  MetalTarget() : TargetInfo(llvm::Triple(kTriple)) {
    spaces_[static_cast<unsigned>(toClang(Space::constant))] = kDeviceSpace;
    AddrSpaceMap = &spaces_;
    UseAddrSpaceMapMangling = false;
    TLSSupported = VLASupported = false;
    PointerWidth = PointerAlign = LongWidth = LongAlign = 64;
    SizeType = UnsignedLong;
    PtrDiffType = IntPtrType = Int64Type = IntMaxType = SignedLong;
    HasFastHalfType = HasFloat16 = HasBFloat16 = HasFullBFloat16 = HalfArgsAndReturns = true;
    BFloat16Width = BFloat16Align = 16;
    BFloat16Format = &llvm::APFloat::BFloat();
    MaxAtomicInlineWidth = MaxAtomicPromoteWidth = 64;
    resetDataLayout(kDataLayout);
  }

  // `thread` covers the other spaces so that implicit copy constructors accept any object. validate.cpp rejects the
  // conversions that this lets through and Metal does not.
  bool isAddressSpaceSupersetOf(clang::LangAS outer, clang::LangAS inner) const override {
    return outer == inner || outer == clang::LangAS::Default;
  }
  bool useFP16ConversionIntrinsics() const override { return false; }
  bool hasInt128Type() const override { return false; }
  void getTargetDefines(const clang::LangOptions&, clang::MacroBuilder&) const override {}
  llvm::SmallVector<clang::Builtin::InfosShard> getTargetBuiltins() const override { return {}; }
  BuiltinVaListKind getBuiltinVaListKind() const override { return CharPtrBuiltinVaList; }
  bool validateAsmConstraint(const char*&, ConstraintInfo&) const override { return false; }
  std::string_view getClobbers() const override { return ""; }
  llvm::ArrayRef<const char*> getGCCRegNames() const override { return {}; }
  llvm::ArrayRef<GCCRegAlias> getGCCRegAliases() const override { return {}; }

 private:
  clang::LangASMap spaces_{};
};

}  // namespace

clang::TargetInfo* createTarget(clang::TargetOptions& options) {
  clang::TargetInfo* target = new MetalTarget;
  target->*optionsMember() = &options;
  return target;
}

}  // namespace smelt::msl
