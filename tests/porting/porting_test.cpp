// The porting kit's commands, and the libraries that they write.
#include "porting/project.hpp"

namespace smelt::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKernel = "kernel void k(device int* out) { *out = VALUE; }\n";

class Metallib : public DeviceTest {
 protected:
  Library load(const std::string& name = "default.metallib") {
    return NS::TransferPtr(device()->newLibrary(toNsString(project.path() / name), &error));
  }

  Library loadBytes(const std::string& bytes) {
    dispatch_data_t data =
        dispatch_data_create(bytes.data(), bytes.size(), dispatch_get_main_queue(), DISPATCH_DATA_DESTRUCTOR_DEFAULT);
    const Library loaded = NS::TransferPtr(device()->newLibrary(data, &error));
    dispatch_release(data);
    return loaded;
  }

  int32_t resultOf(const Library& library, const std::string& name = "k") const {
    if (!library) throw std::runtime_error(textOf(error));
    const auto out = poisoned<int32_t>(1);
    run(pipeline(library, name), 1, {out});
    return out[0];
  }

  int32_t resultOf(const std::string& script) {
    project.output(script);
    return resultOf(load());
  }

  std::string whyNot(const std::string& script) {
    try {
      return fmt::format("it gave {}", resultOf(script));
    } catch (const std::runtime_error& failure) {
      return failure.what();
    }
  }

  Project project;
  NS::Error* error = nullptr;
};
SMELT_ON_EVERY_DEVICE(Metallib);

TEST_P(Metallib, LoadsFromAPathAUrlDataOrABundle) {
  project.write("a.metal", kKernel);
  project.write("b.metal", R"(
    template <int N> kernel void fill(device int* out) { *out = N; }
    template [[host_name("fill_9")]] kernel void fill<9>(device int*);)");
  EXPECT_EQ(resultOf("xcrun -sdk macosx metal -DVALUE=4 -c a.metal b.metal; xcrun metallib a.air b.air"), 4);
  EXPECT_EQ(load()->functionNames()->count(), 2U);
  EXPECT_EQ(resultOf(loadBytes(project.read("default.metallib")), "fill_9"), 9);
  const NS::URL* url = NS::URL::fileURLWithPath(toNsString(project.path() / "b.air"));
  EXPECT_EQ(resultOf(NS::TransferPtr(device()->newLibrary(url, &error)), "fill_9"), 9);
  const NS::Bundle* bundle = NS::Bundle::bundle(toNsString(project.path()));
  EXPECT_EQ(resultOf(NS::TransferPtr(device()->newDefaultLibrary(bundle, &error))), 4);
}

TEST_P(Metallib, NeedsNoneOfItsSources) {
  project.write("src/größe 1/once.h", "#pragma once\nconstant int kOnce = 3; // caf\xE9\r\n");
  project.write("src/present.h", "");
  project.write("src/k.metal", R"(
    #include "größe 1/once.h"
    #include "../src/link/once.h"
    #include <once.h>
    #if __has_include("present.h") && !__has_include("later.h")
    #define VALUE kOnce
    #endif
    )" + std::string(kKernel));
  EXPECT_EQ(resultOf(R"(ln -s "größe 1" src/link; metal -I "$PWD/src/link" src/k.metal; rm -r src)"), 3);
  project.write("src/later.h", "#error not this");
  EXPECT_EQ(resultOf(load()), 3);
}

TEST_P(Metallib, KeepsItsOptions) {
  project.write("k.metal", kKernel);
  project.write("first.h", "#define VALUE __LINE__ + 20\n");
  project.write("options", "'-DVALUE=(1 + 2)'\r\n-Wall \"k.metal\"");
  EXPECT_EQ(resultOf("metal -std=macos-metal2.4 -D VALUE=__METAL_VERSION__ '' -mmacosx-version-min= k.metal"), 240);
  EXPECT_EQ(resultOf("metal -DVALUE=1 -UVALUE -include first.h k.metal"), 21);
  EXPECT_EQ(resultOf("metal @options"), 3);
  EXPECT_EQ(resultOf("metal -x metal -DVALUE=5 -c - -o - <k.metal | metallib - -o - >default.metallib"), 5);
  project.write("math.metal",
                "#ifdef __FAST_MATH__\n#define VALUE 10 + __METAL_MAYBE_FAST_MATH__\n#else\n"
                "#define VALUE __METAL_MAYBE_FAST_MATH__\n#endif\n" +
                    std::string(kKernel));
  EXPECT_EQ(resultOf("metal math.metal"), 11);
  EXPECT_EQ(resultOf("metal math.metal -fno-fast-math"), 0);
  EXPECT_EQ(resultOf("metal math.metal -fmetal-math-mode=relaxed"), 1);
  EXPECT_EQ(resultOf("metal math.metal -fmetal-math-fp32-functions=precise"), 10);
}

TEST_P(Metallib, FilesUseEachOthersFunctionsAndConstants) {
  project.write("shared.h", R"(
    namespace lib { int twice(int); float twice(float); extern constant int table[2]; }
    struct Counter { Counter(int); int next(); int count; };
    int home();)");
  project.write("k.metal", R"(
    #include "shared.h"
    static int own() { return 1000; }
    int home() { return own(); }
    kernel void k(device int* out) { *out = own() + lib::twice(Counter(2).next()) + lib::twice(.5f) + lib::table[1]; })");
  project.write("twice.metal", R"(
    #include "shared.h"
    static int own() { return 2; }
    int lib::twice(int x) { return own() * x + home(); }
    float lib::twice(float x) { return own() * x; }
    constant int lib::table[2] = {0, LAST};)");
  project.write("counter.metal", R"(
    #include "shared.h"
    Counter::Counter(int first) : count(first) {}
    int Counter::next() { return ++count; })");
  EXPECT_EQ(resultOf("metal -DLAST=30 -c *.metal; metallib *.air"), 2037);
  EXPECT_EQ(resultOf("metal -DLAST=50 -c twice.metal; metallib *.air"), 2057);
  EXPECT_TRUE(contains(whyNot("metallib k.air twice.air"), "is declared but never defined"));
  EXPECT_EQ(resultOf("metal k.air twice.air -fno-fast-math counter.metal"), 2057);
  project.write("constant.metal", "constant int n [[function_constant(0)]];\nint f() { return n; }");
  project.write("user.metal", "int f();\n" + std::string(kKernel));
  EXPECT_TRUE(contains(whyNot("metal '-DVALUE=f()' user.metal constant.metal"), "a function constant"));
}

TEST_P(Metallib, EachFileKeepsItsOwnMathOptions) {
  // The sum is 1 if it is reordered, and 0 as written.
  const std::string probe = R"(
    int NAME(float large) { return 2 * int((large + 1) - large) + __METAL_MAYBE_FAST_MATH__; })";
  project.write("a.metal", probe);
  project.write("b.metal", probe + R"(
    int a(float);
    kernel void k(device int* out) { *out = 10 * a(*out) + b(*out / 2); })");
  const auto build = [](const char* first, const char* second) {
    return fmt::format("metal {} -DNAME=a -c a.metal; metal {} -DNAME=b -c b.metal; metallib a.air b.air", first,
                       second);
  };
  EXPECT_EQ(resultOf(build("", "-fno-fast-math")), 30);
  EXPECT_EQ(resultOf(build("-fno-fast-math", "")), 3);
  EXPECT_EQ(resultOf(build("-ffp-contract=on", "-fmetal-math-fp32-functions=precise")), 12);
}

TEST_P(Metallib, SaysWhyAFileCannotBeLoaded) {
  project.write("k.metal", kKernel);
  project.output("metal -DVALUE=1 k.metal");
  const std::string good = project.read("default.metallib");
  const auto problemWith = [&](const std::string& bytes) { return loadBytes(bytes) ? "" : textOf(error); };
  testing::internal::CaptureStderr();
  EXPECT_TRUE(contains(problemWith("MTLB" + std::string(100, '\1')), "Apple's compiler"));
  EXPECT_EQ(error->code(), NS::Integer{MTL::LibraryErrorUnsupported});
  EXPECT_TRUE(contains(problemWith(kKernel), "not a compiled library"));
  EXPECT_TRUE(contains(problemWith(std::string(good).replace(8, 1, "\3")), "format 3"));
  EXPECT_TRUE(contains(problemWith(std::string(good).erase(6, 1)), "copied as text"));
  EXPECT_TRUE(contains(problemWith(good + "more"), "damaged"));
  for (size_t at = 12; at < good.size(); ++at) {
    EXPECT_TRUE(contains(problemWith(good.substr(0, at)), "damaged")) << at;
    std::string changed = good;
    changed[at] = static_cast<char>(changed[at] ^ 1 << generator()() % 8);
    // A few bits of the compressed form mean nothing.
    if (!loadBytes(changed)) continue;
    launch::Linker linker;
    linker.addCompiled(changed, "");
    EXPECT_EQ(linker.finish(), good) << at;
  }
  EXPECT_TRUE(contains(testing::internal::GetCapturedStderr(), "build it again"));
}

TEST_P(Metallib, AMissingFileIsPrintedUnlessTheCallerTakesTheError) {
  testing::internal::CaptureStderr();
  EXPECT_FALSE(load("absent.metallib"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(error->code(), NS::Integer{MTL::LibraryErrorFileNotFound});
  testing::internal::CaptureStderr();
  EXPECT_FALSE(device()->newDefaultLibrary());
  EXPECT_TRUE(contains(testing::internal::GetCapturedStderr(), "bin/default.metallib"));
}

// Every later release must load this file.
TEST_P(Metallib, LoadsFormatOne) {
  EXPECT_EQ(resultOf(loadBytes(launch::readInput("tests/porting/format-1.metallib"))), 351);
}

// Its source breaks four of the strict rules, which came later. It must load too, alone or linked with newer files.
TEST_P(Metallib, FormatOneIsSparedTheStrictRules) {
  project.write("old.air", launch::readInput("tests/porting/format-1-lenient.metallib"));
  project.write("new.metal", "kernel void other() {}");
  project.output("metal old.air new.metal");
  for (const Library& stored : {load("old.air"), load()}) {
    const auto x = upload<float>({1});
    run(pipeline(stored), 1, {x});
    EXPECT_EQ(x[0], 7);
  }
}

TEST_P(Metallib, ATemplateThatWasNotInstantiatedKeepsItsRules) {
  std::string source = R"(
    template <class T, int N> kernel void k(device T* out) { *out = N + 0.5f; }
    template [[host_name("z")]] kernel void k<bfloat, 0>(device bfloat*);)";
  project.write("few.metal", source);
  EXPECT_TRUE(project.refuses("metal -c few.metal", "does not convert to 'bfloat'"));

  for (int n = 0; n < 16; ++n)
    source += fmt::format("template [[host_name(\"k{0}\")]] kernel void k<int, {0}>(device int*);\n", n);
  project.write("many.metal", source);
  project.output("metal many.metal");
  EXPECT_EQ(resultOf(load(), "k3"), 3);
  testing::internal::CaptureStderr();
  EXPECT_FALSE(load()->newFunction(MTLSTR("z")));
  EXPECT_TRUE(contains(testing::internal::GetCapturedStderr(), "does not convert to 'bfloat'"));
}

TEST_P(Metallib, FlagsAndIncludesSteerTheStrictRules) {
  project.write("narrow.metal", "kernel void k(device int* out) { float x = 2.5f; int n{x}; *out = n; }");
  EXPECT_TRUE(project.refuses("metal narrow.metal", "cannot be narrowed"));
  EXPECT_EQ(resultOf("metal -Wno-c++11-narrowing narrow.metal"), 2);
  EXPECT_TRUE(project.refuses("metal -std=metal2.4 narrow.metal", "write -std=macos-metal2.4"));
  EXPECT_TRUE(project.refuses("metal -std=macos-metal3.0 narrow.metal", "write -std=metal3.0"));

  project.write("bare.metal", "kernel void k(device int* out) { *out = metal::max(1, 3); }");
  EXPECT_TRUE(project.refuses("metal bare.metal", "add #include <metal_stdlib>"));
  project.write("whole.metal", "#include <metal_stdlib>\n#include \"bare.metal\"\n");
  EXPECT_EQ(resultOf("metal -E whole.metal -o flat.metal; metal flat.metal"), 3);
}

TEST_P(Metallib, CapturesAndLinkedFunctionsFailWithAMessage) {
  const auto capture = NS::TransferPtr(MTL::CaptureDescriptor::alloc()->init());
  EXPECT_FALSE(MTL::CaptureManager::sharedCaptureManager()->startCapture(capture.get(), &error));
  EXPECT_TRUE(contains(textOf(error), "SMELT_TRACE"));

  const auto function = NS::TransferPtr(library("kernel void k() {}")->newFunction(MTLSTR("k")));
  const auto descriptor = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc()->init());
  descriptor->setComputeFunction(function.get());
  descriptor->setLinkedFunctions(MTL::LinkedFunctions::linkedFunctions());
  EXPECT_TRUE(NS::TransferPtr(device()->newComputePipelineState(descriptor.get(), 0, nullptr, &error)));
  descriptor->linkedFunctions()->setPrivateFunctions(NS::Array::array(function.get()));
  EXPECT_FALSE(device()->newComputePipelineState(descriptor.get(), 0, nullptr, &error));
  EXPECT_TRUE(contains(textOf(error), "linked functions"));
}

TEST(MetalCommand, PreprocessesAndListsIncludes) {
  const Project project;
  project.write("a b.h", "#pragma once\n#include <metal_stdlib>\n#include \"inner.h\"\n");
  project.write("inner.h", "#define VALUE 8\n#warning mind\n");
  project.write("k.metal", "#include \"a b.h\"\n#include \"a b.h\"\n" + std::string(kKernel));
  EXPECT_EQ(project.output("echo __METAL_VERSION__ | xcrun -sdk macosx metal -E -x metal -P - | tail -1"), "320\n");
  EXPECT_EQ(project.output("metal -E -P -CC -H -w k.metal 2>&1 >/dev/null"), ". ./a b.h\n.. ./inner.h\n");
  EXPECT_TRUE(contains(project.output("metal -E k.metal | metal -c - -o k.air; metal -E k.metal"), "*out = 8;"));
  EXPECT_TRUE(contains(project.output("metal -E -dM k.metal"), "#define VALUE 8\n"));
  EXPECT_TRUE(contains(project.output("metal -fsyntax-only k.metal 2>&1"), "inner.h:2:2: warning: mind"));

  const std::string needs = ": \\\n  k.metal \\\n  ./a\\ b.h \\\n  ./inner.h\n";
  EXPECT_EQ(project.output("metal -M k.metal"), "k.air" + needs);
  EXPECT_EQ(project.output("metal -c k.metal -MMD -o 'o$.air'; cat 'o$.d'"), "o$$.air" + needs);
  EXPECT_EQ(project.output("metal -c k.metal -MD -MP -MT all -MF deps; cat deps"),
            "all" + needs + "./a\\ b.h:\n./inner.h:\n");
}

TEST(MetalCommand, RefusesAndLeavesFilesAlone) {
  const Project project;
  project.write("k.metal", kKernel);
  project.write("kept.air", "DE");
  EXPECT_TRUE(project.refuses("metal -c k.metal -o kept.air", "k.metal:1:41: error: use of undeclared identifier"));
  EXPECT_EQ(project.read("kept.air"), "DE");
  EXPECT_TRUE(project.refuses("metal -DVALUE=1 k.metal -o ./k.metal", "both an input and the output"));
  EXPECT_EQ(project.read("k.metal"), kKernel);
  EXPECT_TRUE(project.refuses("metallib kept.air", "kept.air is not a compiled library"));
  EXPECT_TRUE(project.refuses("metal -DVALUE=1 k.metal ./k.metal", "have a kernel named 'k'"));
  EXPECT_TRUE(project.refuses("metal -DVALUE=1 k.metal -o /dev/full", "No space left"));
  EXPECT_TRUE(project.refuses("metal -dynamiclib k.metal", "-dynamiclib is not supported"));
  EXPECT_TRUE(project.refuses("metal -std=metal9.0 k.metal", "from 1.0 to 4.1"));
  EXPECT_TRUE(project.refuses("metal k.metal -o", "-o needs a value"));
  EXPECT_TRUE(project.refuses("metal absent.metal", "cannot read absent.metal"));
  EXPECT_TRUE(project.refuses("metallib - </dev/null", "standard input is empty"));
  EXPECT_FALSE(fs::exists(project.path() / "default.metallib"));
}

TEST(MetalCommand, TakesPathsFromAWorkingDirectory) {
  const Project project;
  project.write("inner/k.metal", kKernel);
  project.output("metal -working-directory inner -DVALUE=1 -c k.metal && test -s inner/k.air");
  EXPECT_TRUE(project.refuses("metal -working-directory=absent -c k.metal", "absent: No such file"));
}

TEST(Xcrun, FindsToolsAndAnswersQuestions) {
  const Project project;
  EXPECT_EQ(project.output("$(xcrun --sdk macosx --find metal) --version").substr(0, 19), "Smelt metal version");
  EXPECT_EQ(project.output("xcrun -f metallib -sdk iphoneos"), project.output("which metallib"));
  EXPECT_EQ(project.output("test -d $(xcrun --show-sdk-path); xcrun --show-sdk-version"), "15.0\n");
  EXPECT_EQ(project.output("xcrun printf '%s|' 'a b' -sdk"), "a b|-sdk|");
  EXPECT_TRUE(project.refuses("xcrun --find swiftless", "no tool named \"swiftless\""));
}

}  // namespace
}  // namespace smelt::test
