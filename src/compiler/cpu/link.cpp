#include "compiler/cpu/link.hpp"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "abi/binary.hpp"
#include "support/error.hpp"

namespace smelt::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error problem) {
  if (problem) fail(ErrorKind::internal, "cannot load a compiled kernel: {}", llvm::toString(std::move(problem)));
}

/// LLVM keeps a scalar bfloat as a float between blocks, and calls this to get it back. Arithmetic was rounded already,
/// by expandArithmetic, so the low bits are zero.
__bf16 narrowToBfloat(float value) {
  return std::bit_cast<__bf16>(static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16));
}

class Linker {
 public:
  Linker()
      : session_(llvm::cantFail(
            orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_),
        host_(session_.createBareJITDylib("host")) {
    orc::SymbolMap symbols;
    const auto offer = [&](const char* name, auto* function) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(function), llvm::JITSymbolFlags::Exported};
    };
    offer("smelt_access", &smelt_access);
    offer("smelt_report", &smelt_report);
    offer("smelt_yield", &smelt_yield);
    offer("smelt_log", &smelt_log);
    offer("smelt_live_buffer", &smelt_live_buffer);
    offer("__truncsfbf2", &narrowToBfloat);
    offer("fmaxf", &fmaxf);  // for uniform halves
    offer("fminf", &fminf);
    offer("memcpy", &std::memcpy);
    offer("memset", &std::memset);
    check(host_.define(orc::absoluteSymbols(std::move(symbols))));
  }

  Linked add(const std::string& object) {
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(count_++));
    Linked linked{.code = {&library, [this](orc::JITDylib* loaded) { remove(*loaded); }}};
    const std::lock_guard lock(mutex_);
    library.addToLinkOrder(host_);
    check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    auto entry = session_.lookup({&library}, backend::Binary::kEntry);
    check(entry.takeError());
    linked.kernel = entry->getAddress().toPtr<KernelFunction>();
    return linked;
  }

 private:
  void remove(orc::JITDylib& library) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
  }

  std::mutex mutex_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  orc::JITDylib& host_;
  std::atomic<uint64_t> count_ = 0;
};

}  // namespace

Linked link(const std::string& object) {
  static Linker& linker = *new Linker;  // never destroyed: kernels may be running when the process exits
  return linker.add(object);
}

}  // namespace smelt::cpu
