// Sources as people save them, and the disk cache of what they compile to.
#include <fstream>
#include <future>

#include "compiler/passes/digest.hpp"
#include "support/device_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

namespace fs = std::filesystem;

class Sources : public DeviceTest {
 protected:
  int32_t resultOf(const std::string& source, const MTL::CompileOptions* options = nullptr) const {
    const auto out = poisoned<int32_t>(1);
    run(pipeline(library(source, options)), 1, {out});
    return out[0];
  }

  std::string including(const std::string& name, const std::string& header) const {
    return "#include \"" + scratch.write(name, header) + "\"\nkernel void k(device int* out) { *out = VALUE; }";
  }

  void useCache(const fs::path& directory) const {
    Options changed = options();
    changed.cacheDirectory = directory;
    setOptions(changed);
  }

  std::vector<fs::path> cacheEntries() const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(scratch.path() / "cache"))
      if (entry.is_regular_file()) files.push_back(entry);
    std::ranges::sort(files);
    return files;
  }

  ScratchDirectory scratch;
};
SMELT_ON_EVERY_DEVICE(Sources);

TEST_P(Sources, ByteOrderMarkCrlfAndOtherScripts) {
  EXPECT_EQ(resultOf("\xEF\xBB\xBF#define SUM 1 + \\\r\n 2\r\n// größe 大きさ\r\nkernel void k(device int* out) {\r\n"
                     "  int größe = SUM;\r\n  *out = größe + __LINE__;\r\n}"),
            9);
  EXPECT_EQ(resultOf(including("a folder/naïve header.h", "\xEF\xBB\xBF#define VALUE 4 // caf\xE9\r\n")), 4);
}

TEST_P(Sources, AHeaderThatIncludesItselfIsAnError) {
  EXPECT_TRUE(
      contains(compileError(including("loop.h", "#include \"loop.h\"\n#include \"loop.h\"\n")), "nested too deeply"));
}

TEST_P(Sources, VersionMacroFollowsTheOption) {
  const std::string source = "kernel void k(device int* out) { *out = __METAL_VERSION__; }";
  const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  options->setLanguageVersion(MTL::LanguageVersion3_1);
  EXPECT_EQ(resultOf(source), 320);
  EXPECT_EQ(resultOf(source, options.get()), 310);
}

TEST_P(Sources, TheCacheIsReusedUntilAnIncludeChanges) {
  useCache(scratch.path() / "cache");
  EXPECT_EQ(resultOf(including("value.h", "#define VALUE 1")), 1);
  const std::vector<fs::path> entries = cacheEntries();
  ASSERT_FALSE(entries.empty());
  // An entry that was rewritten is a new file, and leaves its second name behind.
  for (const fs::path& entry : entries) fs::create_hard_link(entry, scratch.path() / entry.filename());

  EXPECT_EQ(resultOf(including("value.h", "#define VALUE 1")), 1);
  EXPECT_EQ(cacheEntries(), entries);
  for (const fs::path& entry : entries) EXPECT_EQ(fs::hard_link_count(entry), 2U);
  EXPECT_EQ(resultOf(including("value.h", "#define VALUE 2")), 2);
}

TEST_P(Sources, TheCacheNoticesAHeaderThatAppears) {
  useCache(scratch.path() / "cache");
  const std::string source =
      including("outer.h", "#if __has_include(\"new.h\")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n");
  EXPECT_EQ(resultOf(source), 1);
  scratch.write("new.h", "");
  EXPECT_EQ(resultOf(source), 2);
}

TEST_P(Sources, TheCacheNoticesAFolderThatBecomesAHeader) {
  useCache(scratch.path() / "cache");
  const std::string source =
      including("outer.h", "#if __has_include(\"config\")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n");
  fs::create_directory(scratch.path() / "config");
  EXPECT_EQ(resultOf(source), 1);
  fs::remove(scratch.path() / "config");
  scratch.write("config", "");
  EXPECT_EQ(resultOf(source), 2);
}

TEST_P(Sources, TheCacheNoticesALinkThatBecomesACopy) {
  useCache(scratch.path() / "cache");
  const std::string header = "#pragma once\n+ 1\n";
  fs::create_symlink(scratch.write("a.h", header), scratch.path() / "b.h");
  const std::string source = including("outer.h", "enum { VALUE = 0\n#include \"a.h\"\n#include \"b.h\"\n};");
  EXPECT_EQ(resultOf(source), 1);
  fs::remove(scratch.path() / "b.h");
  scratch.write("b.h", header);
  EXPECT_EQ(resultOf(source), 2);
}

TEST_P(Sources, DamagedCacheEntriesAreRebuilt) {
  useCache(scratch.path() / "cache");
  const std::string source = including("value.h", "#define VALUE 3");
  EXPECT_EQ(resultOf(source), 3);
  for (const fs::path& entry : cacheEntries()) fs::resize_file(entry, fs::file_size(entry) / 2);
  EXPECT_EQ(resultOf(source), 3);
  for (const fs::path& entry : cacheEntries())
    std::fstream(entry).seekp(static_cast<std::streamoff>(fs::file_size(entry) / 2)) << "damage";
  EXPECT_EQ(resultOf(source), 3);
}

TEST_P(Sources, WritersOfOneEntryDoNotDisturbEachOther) {
  useCache(scratch.path() / "cache");
  const std::string source = including("value.h", "#define VALUE 6");
  std::vector<std::future<int32_t>> results(6);
  for (auto& result : results) result = std::async(std::launch::async, [&] { return resultOf(source); });
  for (auto& result : results) EXPECT_EQ(result.get(), 6);
  for (const fs::path& entry : cacheEntries()) EXPECT_EQ(entry.extension(), ".smelt");
  EXPECT_EQ(resultOf(source), 6);
}

TEST_P(Sources, AFullCacheLosesItsOldestEntriesAndNothingElse) {
  // A process trims the cache when it first writes to it, so this needs a new one.
  const auto trimsOnlyItsOwn = [&] {
    useCache(scratch.path() / "cache");
    const std::string old = scratch.write("cache/" + std::string(passes::kDigestLength, '0') + ".smelt", "");
    const std::string foreign = scratch.write("cache/notes.smelt", "");
    for (const std::string& file : {old, foreign}) {
      fs::resize_file(file, size_t{600} << 20);  // sparse
      fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(1));
    }
    const bool right =
        resultOf(including("value.h", "#define VALUE 7")) == 7 && !fs::exists(old) && fs::exists(foreign);
    fs::remove_all(scratch.path());
    std::_Exit(right ? 0 : 1);
  };
  EXPECT_EXIT(trimsOnlyItsOwn(), testing::ExitedWithCode(0), "");
}

TEST_P(Sources, ACacheThatCannotBeWrittenIsOnlySlower) {
  useCache(scratch.write("a file", "") + "/cache");
  EXPECT_EQ(resultOf(including("value.h", "#define VALUE 5")), 5);
}

}  // namespace
}  // namespace smelt::test
