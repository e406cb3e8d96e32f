#pragma once

#include <clang/Basic/Diagnostic.h>
#include <fmt/core.h>

#include <string>

namespace smelt::msl {

/// Rewrites Clang's names for MSL's types and address spaces into MSL's.
std::string inMslWords(std::string text);

/// Collects messages as `file:line:column: severity: text`, each with its source line.
class DiagnosticLog : public clang::DiagnosticConsumer {
 public:
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override;
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  unsigned notes_ = 0;  // since the last error or warning
};

void reportText(clang::DiagnosticsEngine& engine, clang::SourceLocation where, const std::string& text);

template <class... Args>
void reportError(clang::DiagnosticsEngine& engine, clang::SourceLocation where, fmt::format_string<Args...> format,
                 Args&&... args) {
  reportText(engine, where, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace smelt::msl
