#include "compiler/msl/session.hpp"

#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <clang/Parse/Parser.h>
#include <clang/Sema/EnterExpressionEvaluationContext.h>
#include <clang/Sema/TemplateInstCallback.h>
#include <clang/Serialization/ASTWriter.h>

#include "compiler/msl/file_system.hpp"
#include "compiler/msl/lower_tokens.hpp"
#include "compiler/msl/preprocess.hpp"
#include "compiler/msl/strict/versions.hpp"
#include "compiler/msl/target.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"

namespace smelt::msl {
namespace {

constexpr size_t kMostInstantiations = 100'000;

// clang-format off
constexpr const char* kFlags[] = {
    "-triple", kTriple, "-x", "c++", "-std=c++17", "-fdeclspec", "-fno-rtti", "-fno-threadsafe-statics", "-fno-builtin",
    "-nostdsysteminc", "-nobuiltininc", "-fgnuc-version=4.2.1", "-fconvergent-functions", "-ferror-limit", "20",
    "-fbracket-depth", "256", "-ftemplate-depth=1024", "-ftemplate-backtrace-limit=6", "-fspell-checking-limit=8",
    "-fno-elide-type",
    // Lifetime markers and loop hints need -O2; our own passes do the optimising and set the math flags.
    "-O2", "-disable-llvm-passes", "-ffp-contract=off", "-debug-info-kind=line-tables-only", "-fdebug-compilation-dir=.",
    // Kernels pun types, spin for ever and fall off the end of functions, and none of that may crash the host.
    "-relaxed-aliasing", "-fno-finite-loops", "-fno-strict-return", "-no-enable-noundef-analysis",
    "-fno-strict-float-cast-overflow",
    // A misspelt pragma may have been a request for exact arithmetic.
    "-Wunknown-pragmas", "-disable-pragma-debug-crash",
    "-Wno-duplicate-decl-specifier", "-Wno-c++11-narrowing-const-reference", "-Wno-unused-value", "-Wno-gcc-compat",
    "-Wno-constant-logical-operand", "-Wno-unknown-warning-option", "-Wno-pragma-once-outside-header",
    "-Wno-c99-designator", "-Wno-undefined-internal", "-Wno-undefined-inline", "-Wno-deprecated-attributes",
    "-Wno-vla-cxx-extension"};
// clang-format on

class ParseAction : public clang::SyntaxOnlyAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance&, llvm::StringRef) override {
    return std::make_unique<DeclCollector>();
  }
};

/// Ends templates that multiply without going deep. Clang instantiates nothing more after a fatal error.
class InstantiationLimit : public clang::TemplateInstantiationCallback {
 public:
  explicit InstantiationLimit(size_t& count) : count_(count) {}
  void initialize(const clang::Sema&) override {}
  void finalize(const clang::Sema&) override {}
  void atTemplateEnd(const clang::Sema&, const clang::Sema::CodeSynthesisContext&) override {}
  void atTemplateBegin(const clang::Sema& sema, const clang::Sema::CodeSynthesisContext& step) override {
    if (step.Kind != clang::Sema::CodeSynthesisContext::TemplateInstantiation || ++count_ != kMostInstantiations)
      return;
    clang::DiagnosticsEngine& engine = sema.getDiagnostics();
    engine.Report(step.PointOfInstantiation,
                  engine.getCustomDiagID(clang::DiagnosticsEngine::Fatal, "more than %0 templates are instantiated"))
        << static_cast<unsigned>(kMostInstantiations);
    // Only one of Clang's own errors counts as making the code uncompilable, which stopping also needs.
    engine.Report(step.PointOfInstantiation, clang::diag::err_expr_not_ice) << 1;
  }

 private:
  size_t& count_;
};

/// <metal_stdlib> declares this name. A macro would not outlast `metal -E`.
bool includesLibrary(clang::ASTContext& context) {
  return !context.getTranslationUnitDecl()->lookup(&context.Idents.get("__smelt_stdlib_included")).empty();
}

void writePrecompiled(clang::CompilerInstance& compiler, const std::string& path) {
  llvm::SmallVector<char> bytes;
  llvm::BitstreamWriter stream(bytes);
  clang::ASTWriter writer(stream, bytes, compiler.getModuleCache(), compiler.getCodeGenOpts(), {},
                          /*IncludeTimestamps=*/false);
  writer.WriteAST(&compiler.getSema(), kPrecompiledPath, nullptr, "");
  std::error_code failure;
  llvm::raw_fd_ostream(path, failure) << llvm::StringRef(bytes.data(), bytes.size());
  if (failure) fail(ErrorKind::internal, "cannot write {}: {}", path, failure.message());
}

}  // namespace

Session::Session(const Source& source, const std::string& precompiledOutput) {
  const bool precompiling = !precompiledOutput.empty();
  dialect.strict = source.strict && !precompiling;
  dialect.version = source.languageVersion;
  configure(source, precompiling ? Purpose::precompile : Purpose::compile);
  action_ = std::make_unique<ParseAction>();
  if (action_->BeginSourceFile(compiler_, compiler_.getFrontendOpts().Inputs[0])) parse(source.mathMode, precompiling);
  throwErrors();
  dialect.lacksInclude = !source.impliesInclude && !includesLibrary(compiler_.getASTContext());
  if (precompiling) writePrecompiled(compiler_, precompiledOutput);
}

Session::Session(const Source& source, const PreprocessOptions& options, Preprocessed& result) {
  configure(source, Purpose::preprocess);
  action_ = std::make_unique<clang::PreprocessOnlyAction>();
  if (action_->BeginSourceFile(compiler_, compiler_.getFrontendOpts().Inputs[0]))
    result = printPreprocessed(compiler_.getPreprocessor(), options);
  throwErrors();
  result.warnings = log.take();
}

Session::~Session() = default;

void Session::configure(const Source& source, Purpose purpose) {
  if (source.text.size() > kLargestSource)
    fail(ErrorKind::source, "{}: error: the source has {} bytes, and the limit is {}", source.path, source.text.size(),
         kLargestSource);
  compiler_.createVirtualFileSystem(createFileSystem(source, dependencies));
  compiler_.createDiagnostics(&log, false);
  clang::CompilerInvocation::CreateFromArgs(compiler_.getInvocation(), kFlags, compiler_.getDiagnostics());
  if (!source.strict) compiler_.getDiagnosticOpts().Warnings.emplace_back("no-c++11-narrowing");
  compiler_.createDiagnostics(&log, false);  // again, now with the warning flags
  compiler_.setTarget(createTarget(compiler_.getTargetOpts()));

  clang::HeaderSearchOptions& search = compiler_.getHeaderSearchOpts();
  for (const std::string& directory : source.includeDirectories)
    search.AddPath(directory, clang::frontend::Angled, false, true);
  search.AddPath(kStdlibDirectory, clang::frontend::System, false, true);

  clang::PreprocessorOptions& preprocessor = compiler_.getPreprocessorOpts();
  const std::string path = source.path.empty() || source.path == "-" ? "program_source" : source.path;
  compiler_.getFrontendOpts().Inputs = {clang::FrontendInputFile(path, clang::InputKind(clang::Language::CXX))};
  // Clang finds each column of a last line that has no end by reading that line from its start.
  const std::string text = source.text.ends_with('\n') ? source.text : source.text + '\n';
  preprocessor.addRemappedFile(path, llvm::MemoryBuffer::getMemBufferCopy(text, path).release());
  if (purpose == Purpose::precompile) return;

  if (purpose == Purpose::compile) preprocessor.ImplicitPCHInclude = kPrecompiledPath;
  preprocessor.DisablePCHOrModuleValidation = clang::DisableValidationForModuleKind::All;
  for (const char* macro : {"__METAL__=1", "__METAL_MACOS__=1", "__APPLE__=1", "__METAL_FAST_MATH__=1",
                            "__METAL_PRECISE_MATH__=0", "__METAL_MAYBE_FAST_MATH__=__smelt_fast_functions()",
                            "is_function_constant_defined(name)=__smelt_constant_defined(&(name))"})
    preprocessor.addMacroDef(macro);
  preprocessor.addMacroDef(fmt::format("__METAL_VERSION__={}", source.languageVersion));
  if (!source.strict) preprocessor.addMacroDef("__SMELT_LENIENT");
  if (source.strict && source.languageVersion >= strict::kBfloatVersion) preprocessor.addMacroDef("__HAVE_BFLOAT__=1");
  if (source.strict && source.languageVersion >= strict::kTensorVersion)
    for (const char* macro : {"__HAVE_TENSOR__=1", "__HAVE_INT4B_FORMAT_TYPE__=1"}) preprocessor.addMacroDef(macro);
  if (source.mathMode == MathMode::fast) preprocessor.addMacroDef("__FAST_MATH__=1");
  for (const std::string& macro : source.macros) preprocessor.addMacroDef(macro);
}

void Session::parse(MathMode mode, bool precompiling) {
  clang::Preprocessor& preprocessor = compiler_.getPreprocessor();
  compiler_.createSema(precompiling ? clang::TU_Prefix : clang::TU_Complete, nullptr);
  clang::Sema& sema = compiler_.getSema();
  sema.TemplateInstCallbacks.push_back(std::make_unique<InstantiationLimit>(instantiations_));
  parser_ = std::make_unique<clang::Parser>(preprocessor, sema, false);  // its pragma handlers must exist before lexing
  pragmas_.emplace(preprocessor, mode, math, dialect);
  preprocessor.EnterMainSourceFile();
  if (clang::ExternalASTSource* precompiled = compiler_.getASTContext().getExternalSource())
    precompiled->StartTranslationUnit(&sema.getASTConsumer());

  {
    const std::vector<clang::Token> input = preprocess(preprocessor, *pragmas_);
    if (input.back().isNot(clang::tok::eof) || compiler_.getDiagnostics().hasFatalErrorOccurred()) return;
    tokens_ = lowerTokens(preprocessor, input, dialect);
  }
  tokens_.resize(tokens_.size() + 8, tokens_.back());  // the parser looks ahead past the end
  preprocessor.EnterTokenStream(tokens_, /*DisableMacroExpansion=*/true, /*IsReinject=*/false);
  parser_->Initialize();

  const clang::EnterExpressionEvaluationContext evaluated(
      sema, clang::Sema::ExpressionEvaluationContext::PotentiallyEvaluated);
  clang::Parser::DeclGroupPtrTy group;
  clang::Sema::ModuleImportState imports{};
  for (bool done = parser_->ParseFirstTopLevelDecl(group, imports); !done && !isCompileCancelled();
       done = parser_->ParseTopLevelDecl(group, imports))
    if (group) llvm::append_range(collected().topLevel, group.get());
  if (!precompiling) sema.TUScope = parser_->getCurScope();  // later instantiations look names up in it
}

void Session::throwErrors() {
  instantiations_ = 0;
  if (!compiler_.getDiagnostics().hasErrorOccurred()) return;
  compiler_.getDiagnostics().Reset(/*soft=*/true);
  throw Error(ErrorKind::source, log.take());
}

}  // namespace smelt::msl
