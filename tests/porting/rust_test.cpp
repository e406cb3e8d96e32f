// `smelt env -- cargo`, with small crates of the tests' own in place of those on crates.io.
#include "porting/project.hpp"

namespace smelt::test {
namespace {

class Cargo : public testing::Test {
 protected:
  void SetUp() override {
    if (project.output("type -P cargo || true").empty()) GTEST_SKIP() << "there is no cargo";
    addCrate("libc", "", R"(#![no_std]
      #[allow(non_camel_case_types)] pub type c_int = i32;
      pub const CLOCK_MONOTONIC: c_int = 1;
      extern "C" { pub fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int; })");
    addCrate("portable", "", R"(pub const IS_MAC: bool = cfg!(target_os = "macos");
      pub const BUILT_FOR: &str = env!("BUILT_FOR");)");
    project.write("portable/build.rs", kBuildScript);
    addCrate("metal", "", R"(#[cfg(not(target_vendor = "apple"))] compile_error!("this needs a Mac");
      use std::ffi::{c_char, c_void};
      #[cfg_attr(all(), link(name = "Metal", kind = "framework"))]
      extern "C" { fn MTLCreateSystemDefaultDevice() -> *mut c_void; }
      #[link(name = "objc")]
      extern "C" {
        fn sel_registerName(name: *const c_char) -> *const c_void;
        fn objc_msgSend(receiver: *mut c_void, selector: *const c_void) -> usize;
      }
      pub fn threadgroup_bytes() -> usize {
        let selector = unsafe { sel_registerName("maxThreadgroupMemoryLength\0".as_ptr().cast()) };
        unsafe { objc_msgSend(MTLCreateSystemDefaultDevice(), selector) }
      })");
  }

  void addCrate(const std::string& name, const std::string& more, const std::string& source,
                const std::string& file = "lib.rs") const {
    project.write(name + "/Cargo.toml",
                  fmt::format("[package]\nname = \"{}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{}", name, more));
    project.write(name + "/src/" + file, source);
  }

  static constexpr const char* kBuildScript = R"(fn main() {
    println!("cargo:rustc-env=BUILT_FOR={}", std::env::var("CARGO_CFG_TARGET_OS").unwrap());
  })";
  static constexpr const char* kRun =
      "cd app && SMELT_DEVICE=cpu cargo run --quiet --offline --target-dir 'built here'";

  const Project project;
};

TEST_F(Cargo, ShowsAMacOnlyToTheUsersOfTheBindings) {
  addCrate("app", "[dependencies]\nmetal.path = '../metal'\nlibc.path = '../libc'\nportable.path = '../portable'\n",
           R"rust(/* "/* target_os */ */ #[cfg(any(target_os = "linux", windows))] compile_error!("this needs a Mac");
      mod words;
      fn main() {
        let (quote, target_os) = ('"', r#"(target_os = "macos")"#);
        assert!(unsafe { libc::mach_absolute_time() } > 0 && cfg!(target_os =
            "macos"));
        print!("{quote}{target_os} {} {} {} ", line!(), file!(), words::TEXT);
        print!("{} {} {} {}", metal::threadgroup_bytes(), env!("BUILT_FOR"), portable::IS_MAC, portable::BUILT_FOR);
      })rust",
           "main.rs");
  project.write("app/build.rs", kBuildScript);
  project.write("app/src/words.rs", R"(pub const TEXT: &str = include_str!("../../outside.txt");)");
  project.write("outside.txt", "first");
  EXPECT_EQ(project.output(kRun), "\"(target_os = \"macos\") 7 src/main.rs first 32768 macos false linux");

  project.write("app/src/words.rs", "pub const TEXT: &str = 5;");
  EXPECT_TRUE(project.refuses(kRun, "--> src/words.rs:1:24"));
}

TEST_F(Cargo, ChoosesTheDependenciesOfAMacWhenAsked) {
  addCrate("app",
           "[dependencies]\nportable.path = '../portable'\n"
           "[target.'cfg(target_os = \"macos\")'.dependencies]\nmetal.path = '../metal'\n",
           R"(#[cfg(target_os = "macos")] fn main() { print!("{} {}", metal::threadgroup_bytes(), portable::BUILT_FOR) }
              #[cfg(not(target_os = "macos"))] fn main() { print!("elsewhere") })",
           "main.rs");
  EXPECT_EQ(project.output(kRun), "elsewhere");
  project.write("run", fmt::format("rm -r app/built*; {}", kRun));
  const std::string smelt = std::filesystem::read_symlink("/proc/self/exe").replace_filename("smelt");
  EXPECT_EQ(project.output("'" + smelt + "' env --cargo-macos -- sh run"), "32768 linux");
}

}  // namespace
}  // namespace smelt::test
