#include "compiler/msl/diagnostics.hpp"

#include <clang/Basic/SourceManager.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "compiler/msl/strict/versions.hpp"

namespace smelt::msl {
namespace {

constexpr size_t kLongestMessage = 2000;
constexpr size_t kLongestQuotedLine = 240;
constexpr unsigned kMostNotes = 12;

std::string quoteLine(const clang::SourceManager& sources, clang::SourceLocation where) {
  const auto [file, offset] = sources.getDecomposedLoc(where);
  const llvm::StringRef buffer = sources.getBufferData(file);
  const size_t start = buffer.take_front(offset).find_last_of("\r\n") + 1;
  const llvm::StringRef line = buffer.slice(start, buffer.find_first_of("\r\n", offset));
  if (line.empty() || line.size() > kLongestQuotedLine) return {};
  std::string indent;
  for (const char byte : line.take_front(offset - start))
    if ((byte & 0xC0) != 0x80) indent += byte == '\t' ? '\t' : ' ';  // one column for each UTF-8 character
  return fmt::format("  {}\n  {}^\n", line.str(), indent);
}

/// In `mem_flags::device` the last word is a keyword, so Clang sees no name to correct.
std::string_view flagMeantAt(const clang::SourceManager& sources, clang::SourceLocation where) {
  const auto [file, offset] = sources.getDecomposedLoc(where);
  const llvm::StringRef buffer = sources.getBufferData(file);
  const llvm::StringRef word = buffer.substr(offset).take_while(llvm::isAlpha);
  return buffer.take_front(offset).ends_with("mem_flags::") && (word == "device" || word == "threadgroup") ? word : "";
}

}  // namespace

std::string inMslWords(std::string text) {
  static const std::string kNeedsBfloat = "'\\3' " + strict::needsVersion(strict::kBfloatVersion);
  static const std::string kNeedsTensors =
      "'\\2' is not declared: it comes from <metal_tensor> or "
      "<MetalPerformancePrimitives/MetalPerformancePrimitives.h>, lies in namespace metal or mpp, and " +
      strict::needsVersion(strict::kTensorVersion);
  static const std::pair<llvm::Regex, const char*> kRewrites[] = {
      {llvm::Regex(R"(__attribute__\(\(address_space\(1\)\)\))"), "device"},
      {llvm::Regex(R"(__attribute__\(\(address_space\(3\)\)\))"), "threadgroup"},
      {llvm::Regex("(const )?__global_host"), "constant"},
      {llvm::Regex("address space '1'"), "address space 'device'"},
      {llvm::Regex("address space '3'"), "address space 'threadgroup'"},
      {llvm::Regex("generic address space"), "address space 'thread'"},
      {llvm::Regex("__tensors::|__parts::"), ""},
      {llvm::Regex("__smelt_mpp"), "mpp"},
      {llvm::Regex("18446744073709551615U?L?([,>])"), "dynamic_extent\\1"},
      {llvm::Regex("^(use of undeclared identifier|no template named) '(mpp|tensor|dextents|matmul2d)'.*"),
       kNeedsTensors.c_str()},
      {llvm::Regex("_Float16"), "half"},
      {llvm::Regex("__bf16"), "bfloat"},
      {llvm::Regex("unsigned (char|short|int|long)"), "u\\1"},
      {llvm::Regex("(metal::)?_*vec<([a-z]+), ([234])(, false)?>"), "\\2\\3"},
      {llvm::Regex("(metal::)?__vec<([a-z]+), ([234]), true>"), "packed_\\2\\3"},
      {llvm::Regex("(metal::)?matrix<([a-z]+), ([234]), ([234])>"), "\\2\\3x\\4"},
      {llvm::Regex("no setter defined for property '__repeated'"),
       "cannot assign to a swizzle with duplicate components"},
      {llvm::Regex("no setter defined for property '__temporary'"),
       "cannot assign to a temporary vector or matrix: the change would be lost"},
      {llvm::Regex(("(unknown type name|use of undeclared identifier|no (type|member) named) '" +
                    strict::kHiddenPrefix + "([a-z_0-9]+)'.*")
                       .str()),
       kNeedsBfloat.c_str()},
      {llvm::Regex(R"(; did you mean '(metal::)?__[^']*'\?)"), ""},
      {llvm::Regex("identifier '(f?printf|puts)'(; did you mean.*)?$"),
       "identifier '\\1': a kernel logs with os_log_default.log(\"x = %f\", x)"},
      {llvm::Regex("'annotate' attribute requires parameter [0-9]+ to be a constant expression"),
       "this attribute needs a constant; a function constant is not supported here"},
      {llvm::Regex(strict::kHiddenPrefix), ""},
      {llvm::Regex("__vec"), "vec"},
      {llvm::Regex(" __restrict|__restrict "), ""},
      {llvm::Regex(R"(('[^']+') \(aka \1\))"), "\\1"},
  };
  for (const auto& [pattern, replacement] : kRewrites)
    while (pattern.match(text)) text = pattern.sub(replacement, text);
  return text;
}

void DiagnosticLog::HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) {
  using Level = clang::DiagnosticsEngine::Level;
  DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
  llvm::SmallString<256> message;
  diagnostic.FormatDiagnostic(message);
  const bool located = diagnostic.getLocation().isValid() && diagnostic.hasSourceManager();

  if (level != Level::Note) notes_ = 0;
  // The standard library's many overloads would bury the user's own line.
  if (level == Level::Note && located && diagnostic.getSourceManager().isInSystemHeader(diagnostic.getLocation()))
    return;
  if (level == Level::Note && ++notes_ > kMostNotes) return;

  std::string quoted;
  if (located) {
    const clang::SourceManager& sources = diagnostic.getSourceManager();
    const clang::SourceLocation where = sources.getFileLoc(diagnostic.getLocation());
    if (const clang::PresumedLoc place = sources.getPresumedLoc(where); place.isValid()) {
      text_ += fmt::format("{}:{}:{}: ", place.getFilename(), place.getLine(), place.getColumn());
      quoted = quoteLine(sources, where);
      if (const auto flag = flagMeantAt(sources, where); !flag.empty() && level == Level::Error)
        message = fmt::format("no member named '{0}' in 'mem_flags'; did you mean 'mem_{0}'?", flag);
    }
  }
  const char* severity = level >= Level::Error ? "error" : level == Level::Warning ? "warning" : "note";
  text_ += fmt::format("{}: {}\n{}", severity, inMslWords(message.substr(0, kLongestMessage).str()), quoted);
}

void reportText(clang::DiagnosticsEngine& engine, clang::SourceLocation where, const std::string& text) {
  engine.Report(where, engine.getCustomDiagID(clang::DiagnosticsEngine::Error, "%0")) << text;
}

}  // namespace smelt::msl
