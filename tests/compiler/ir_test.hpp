// Runs a pass on IR that is written as text.
#pragma once

#include <gtest/gtest.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>

#include <regex>

#include "compiler/passes/toolchain.hpp"

namespace smelt::test {

/// A module that defines @f.
class Ir {
 public:
  explicit Ir(const std::string& text) {
    llvm::SMDiagnostic problem;
    module_ = llvm::parseAssemblyString(text, problem, context_);
    if (!module_) throw std::runtime_error(problem.getMessage().str() + ": " + problem.getLineContents().str());
  }

  llvm::Module& module() { return *module_; }
  llvm::Function& f() { return *module_->getFunction("f"); }

  /// Expects @f to be well formed, and to have this body. Spacing, comments and metadata do not count.
  void expectBody(const std::string& expected) {
    passes::verify(*module_, "the pass");
    std::string text;
    llvm::raw_string_ostream(text) << f();
    const size_t start = text.find("{\n") + 1;
    EXPECT_EQ(plain(text.substr(start, text.rfind('}') - start)), plain(expected));
  }

 private:
  static std::string plain(const std::string& text) {
    const std::string lines = std::regex_replace(text, std::regex(R"((, !| *;).*)"), "");
    return std::regex_replace('\n' + lines + '\n', std::regex(R"(\s*\n\s*)"), "\n");
  }

  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace smelt::test
