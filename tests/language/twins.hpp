// Tests in pairs: a source that must be rejected, and its mended twin that must compile.
#pragma once

#include "support/device_test.hpp"

namespace smelt::test {

/// `source` has a `$`, which stands for `wrong` in one twin and for `right` in the other.
struct Twins {
  std::string source;
  std::string wrong;
  std::string right;
  std::string message;
};

class TwinsTest : public DeviceTest {
 protected:
  void expectOnlyTheRightOnesCompile(const std::vector<Twins>& cases) const {
    for (const auto& [source, wrong, right, message] : cases) {
      EXPECT_TRUE(contains(errorIn(filled(source, wrong)), message)) << filled(source, wrong);
      EXPECT_EQ(errorIn(filled(source, right)), "") << filled(source, right);
    }
  }

  /// Here the twins are one source, under two language versions. Those are written as in __METAL_VERSION__.
  void expectToArrive(const std::string& source, uint32_t before, uint32_t version) const {
    const std::string message =
        "needs language version " + std::to_string(version / 100) + "." + std::to_string(version / 10 % 10);
    EXPECT_TRUE(contains(errorIn(source, before), message)) << source;
    EXPECT_EQ(errorIn(source, version), "") << source;
  }

  /// Why the kernel `k` does not compile. Empty if it does.
  std::string errorIn(const std::string& source, uint32_t version = 320, const char* preamble = kPreamble) const {
    const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
    options->setLanguageVersion(static_cast<MTL::LanguageVersion>(version / 100 << 16 | version / 10 % 10));
    try {
      pipeline(library(preamble + source, options.get()), "k",
               NS::TransferPtr(MTL::FunctionConstantValues::alloc()->init()).get());
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  static std::string inKernel(const std::string& body) {
    return "kernel void k(device float* out, constant float* in, threadgroup float* shared) { " + body + " }";
  }

 private:
  static std::string filled(std::string source, const std::string& part) {
    return source.replace(source.find('$'), 1, part);
  }
};

}  // namespace smelt::test
