#include "support/claims.hpp"

#include <sstream>

namespace smelt::test {

void ClaimsTest::expectClaims(const std::string& declarations, const std::string& body) const {
  std::vector<std::string> lines{""};
  std::istringstream text(body);
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  const auto verdicts = poisoned<uint8_t>(lines.size());
  run(compile(declarations + R"(
    #define CHECK(...) verdicts[__LINE__] = all(__VA_ARGS__)
    kernel void k(device uchar* verdicts, const device int& one, device char* memory) {
    #line 1
    )" + body +
              "}"),
      1, {verdicts, upload<int32_t>({1}), upload(std::vector<char>(1024))});

  size_t claims = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].find("CHECK(") == std::string::npos) continue;
    ++claims;
    EXPECT_EQ(verdicts[i], 1) << lines[i];
  }
  EXPECT_GT(claims, 0U);
}

}  // namespace smelt::test
