// What `smelt check` makes of the findings file that the library writes.
#pragma once

#include <string>

namespace smelt::cli {

struct ReportOptions {
  bool json = false;
  bool warningsAsErrors = false;
  std::string sarif;  // empty: none is written
};

/// Folds the findings, prints their summary and returns the command's exit status, given the program's.
int reportFindings(const std::string& path, int programStatus, const ReportOptions& options);

}  // namespace smelt::cli
