#include "sanitizer_test.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace smelt::test {
namespace {

/// Other pairs of the same accesses may be of a milder kind.
bool mayAccompany(const Finding& finding, const std::string& kind) {
  return (kind == "race" && finding.kind == "lockstep") ||
         ((kind == "race" || kind == "lockstep") && finding.kind == "same value");
}

}  // namespace

void SanitizerTest::SetUp() {
  testing::internal::CaptureStderr();
  DeviceTest::SetUp();
  Options settings = options();
  settings.check = Check::all;
  settings.findings = scratch_.write("findings", "");
  setOptions(settings);
}

void SanitizerTest::TearDown() {
  DeviceTest::TearDown();
  const std::string printed = testing::internal::GetCapturedStderr();
  for (const std::string& report : reports_) EXPECT_TRUE(contains(printed, report));
}

std::vector<Finding> SanitizerTest::takeFindings() {
  static std::map<std::string, Finding> byId;  // a repeat may be of an earlier test's finding
  std::ifstream file(scratch_.path() / "findings");
  file.seekg(bytesRead_);
  std::vector<Finding> findings;
  for (std::string line; std::getline(file, line); bytesRead_ += std::ssize(line) + 1) {
    const auto record = nlohmann::json::parse(line);
    if (record.contains("ran")) continue;
    Finding& finding = byId[record.at("id")];
    if (record.contains("kind")) {
      finding = {record["kind"], record.at("variable"), record.at("text"), record.at("severity") == "error"};
      reports_.push_back(finding.text);
      for (const auto& location : record.at("locations")) {
        for (const auto& frame : location.at("stack")) finding.lines.insert(frame.at("line").get<int>());
      }
    }
    findings.push_back(finding);
  }
  return findings;
}

testing::AssertionResult SanitizerTest::finds(const Expected& expected, const Outcome& outcome) {
  const std::set<std::string> errors{"race",    "uninitialised", "out of bounds", "misaligned",
                                     "barrier", "overflow",      "residency"};
  const bool isError = errors.contains(expected.kind);
  bool matched = expected.kind.empty();
  std::string reports;
  for (const Finding& finding : takeFindings()) {
    reports += finding.text + "\n";
    if (finding.kind == expected.kind) {
      matched |= (expected.variable.empty() || finding.variable == expected.variable) && finding.isError == isError &&
                 std::ranges::includes(finding.lines, expected.lines) && contains(finding.text, finding.kind);
    } else if (!mayAccompany(finding, expected.kind)) {
      return testing::AssertionFailure() << "a false alarm:\n" << finding.text;
    }
  }
  if (!matched) {
    return testing::AssertionFailure() << "no " << expected.kind << " of '" << expected.variable << "' at lines "
                                       << testing::PrintToString(expected.lines) << " among:\n"
                                       << reports << outcome.error;
  }
  if (outcome.code != (isError ? MTL::CommandBufferErrorPageFault : MTL::CommandBufferErrorNone)) {
    return testing::AssertionFailure() << "the command buffer ended with code " << outcome.code << " " << outcome.error;
  }
  return contains(outcome.error, isError ? expected.kind : "");
}

}  // namespace smelt::test
