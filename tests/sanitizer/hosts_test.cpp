// Runs the programs of hosts/.
#include "cli/command.hpp"

namespace smelt::test {
namespace {

struct HostCase {
  std::string title, kind, words, isPlaced, byDefault;
};

class Hosts : public testing::Test {
 protected:
  std::vector<HostCase> cases() const {
    const char* only = std::getenv("SMELT_TEST_CASE");
    std::istringstream lines(shell_.smelt("check --", {program_}).out);
    std::vector<HostCase> all;
    for (std::string line; std::getline(lines, line);) {
      std::istringstream fields(line);
      HostCase each;
      for (std::string* field : {&each.title, &each.kind, &each.words, &each.isPlaced, &each.byDefault})
        std::getline(fields, *field, '|');
      if (only == nullptr || each.title.find(only) != std::string::npos) all.push_back(each);
    }
    EXPECT_FALSE(all.empty());
    return all;
  }

  Result run(const std::string& line, const HostCase& each, bool isMended) const {
    Words words{"SMELT_CACHE_DIR=" + shell_.file("cache"), program_, each.title};
    if (isMended) words.emplace_back("mended");
    return shell_.smelt(line, words);
  }

 private:
  Shell shell_;
  std::string program_ = std::filesystem::path(smeltPath()).replace_filename("sanitizer-hosts");
};

bool isAtTheMarkedLine(const nlohmann::json& finding) {
  for (const auto& location : finding["locations"])
    for (const auto& frame : location["stack"])
      if (frame["text"].get<std::string>().ends_with("// here")) return true;
  return false;
}

TEST_F(Hosts, MistakesAreFound) {
  for (const HostCase& each : cases()) {
    if (each.kind.empty()) continue;
    const Result result = run("check --warnings-as-errors --json -- env", each, /*isMended=*/false);
    SCOPED_TRACE(each.title + "\n" + result.err);
    const nlohmann::json report = result.json();
    EXPECT_EQ(result.status, 3);
    EXPECT_EQ(report["program_status"], 0);
    bool isFound = false;
    for (const auto& finding : report["findings"]) {
      EXPECT_EQ(finding["kind"], each.kind);
      isFound |= contains(finding["text"], each.words) && (each.isPlaced == "0" || isAtTheMarkedLine(finding));
    }
    EXPECT_TRUE(isFound);
  }
}

TEST_F(Hosts, MendsAreQuiet) {
  for (const HostCase& each : cases()) {
    const Result result = run("check --json -- env", each, /*isMended=*/true);
    EXPECT_TRUE(result.status == 0 && result.json()["findings"].empty()) << each.title << "\n" << result.err;
  }
}

TEST_F(Hosts, SomeMistakesGiveAMessageByDefault) {
  const std::string plainly = "check -- env SMELT_CHECK=bounds SMELT_DEVICE=cpu";
  // The command adds lines of its own.
  const auto messagesOf = [](const Result& result) { return result.err.substr(0, result.err.find("smelt: check:")); };
  for (const HostCase& each : cases()) {
    if (each.byDefault.empty()) continue;
    SCOPED_TRACE(each.title);
    const Result result = run(plainly, each, /*isMended=*/false);
    EXPECT_TRUE(messagesOf(result).starts_with("smelt: " + each.byDefault)) << result.err;
    if (each.byDefault == "warning") {
      EXPECT_EQ(result.status, 0);
      EXPECT_TRUE(contains(result.err, each.words));
      EXPECT_EQ(std::ranges::count(messagesOf(result), '\n'), 1) << result.err;
    }
    EXPECT_EQ(messagesOf(run(plainly, each, /*isMended=*/true)), "");
  }
}

TEST(HostFindings, APageThatIsLeftUnwatchedIsMentioned) {
  const Shell shell;
  Words program{std::filesystem::path(smeltPath()).replace_filename("sanitizer-hosts"),
                "the rest of a page is used very often"};
  const Result result = shell.smelt("check --warnings-as-errors --", program);
  EXPECT_TRUE(result.status == 0 && contains(result.err, "left unwatched")) << result.err;
  program.emplace_back("mended");
  EXPECT_FALSE(contains(shell.smelt("check --", program).err, "left unwatched"));
}

TEST(HostFindings, AreInSarifAndCanBeSuppressed) {
  const Shell shell;
  const Words program{std::filesystem::path(smeltPath()).replace_filename("sanitizer-hosts"), "a buffer has no bytes"};
  EXPECT_EQ(shell.smelt("check --sarif out.sarif --", program).status, 3);
  const auto result = nlohmann::json::parse(readFile(shell.file("out.sarif")))["runs"][0]["results"].at(0);
  EXPECT_EQ(result["ruleId"], "misuse");
  EXPECT_TRUE(contains(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "hosts/host.cpp"));
  shell.write("known.txt", "misuse:*askForAnEmptyBuffer");
  EXPECT_EQ(shell.smelt("check --suppress known.txt --", program).status, 0);
}

}  // namespace
}  // namespace smelt::test
