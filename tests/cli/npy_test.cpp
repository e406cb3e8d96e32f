// The files in data/ were written by NumPy 2.4. Most hold (np.arange(24) - 5).reshape(2, 3, 4), in the form that
// their name gives.
#include "npy.hpp"

#include "command.hpp"
#include "support/error.hpp"

namespace smelt::test {
namespace {

std::string data(const std::string& name) { return "tests/cli/data/" + name; }

std::string problemWith(const std::string& contents) {
  const ScratchDirectory scratch;
  try {
    cli::readNpy(scratch.write("a.npy", contents));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string withHeader(const std::string& header, const std::string& bytes = "") {
  return std::string("\x93NUMPY\1\0", 8) + char(header.size()) + char(header.size() >> 8) + header + bytes;
}

std::string withShape(const std::string& shape) {
  return withHeader("{'descr': '<f4', 'fortran_order': True, 'shape': " + shape + "}");
}

TEST(Npy, ReadsEveryVersionByteOrderAndLayout) {
  const std::map<std::string, std::string> types = {
      {"plain", "f32"},   {"version2", "f32"}, {"version3", "f32"}, {"big_endian_column_major", "f32"},
      {"float16", "f16"}, {"float64", "f64"},  {"int8", "i8"},      {"big_endian_int64", "i64"}};
  for (const auto& [name, type] : types) {
    const cli::Array array = cli::readNpy(data(name + ".npy"));
    ASSERT_EQ(array.description(), type + ":2x3x4") << name;
    for (int i = 0; i < 24; ++i) EXPECT_EQ(array.type->load(&array.bytes[i * array.type->size]), i - 5) << name;
  }
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  for (const char* header : {"{u'descr': u'<u2', u'fortran_order': False, u'shape': (1L, 2L), }\n",
                             R"({"shape":(1,2),"fortran_order":False,"descr":"=u2"})"}) {
    const cli::Array array = cli::readNpy(ScratchDirectory().write("a.npy", withHeader(header, "abcd")));
    EXPECT_EQ(array.description(), "u16:1x2");
    EXPECT_EQ(array.bytes, "abcd");
  }
}

TEST(Npy, WritesWhatNumPyWrites) {
  const Shell shell;
  for (const char* name : {"plain.npy", "float16.npy", "int8.npy", "scalar.npy"}) {
    cli::writeNpy(shell.file(name), cli::readNpy(data(name)));
    EXPECT_EQ(readFile(shell.file(name)), readFile(data(name))) << name;
  }
}

TEST(Npy, SaysWhatIsWrong) {
  EXPECT_TRUE(contains(problemWith(readFile(data("archive.npz"))), ".npz"));
  EXPECT_TRUE(contains(problemWith(readFile(data("structured.npy"))), "structured"));
  EXPECT_TRUE(contains(problemWith("1.0,2.0,3.0\n"), "not an .npy"));
  EXPECT_TRUE(contains(problemWith(withHeader("{'descr': '|O', 'fortran_order': False, 'shape': ()}")), "'|O'"));
  EXPECT_TRUE(contains(problemWith(withHeader("{'descr': '<f4'}")), "lacks"));
  EXPECT_TRUE(contains(problemWith(withShape("(-1,)")), "a size"));
  EXPECT_TRUE(contains(problemWith(withShape("(4294967296, 4294967296)")), "memory"));
  EXPECT_TRUE(contains(problemWith(withShape("(1000,)")), "0 of 4000 bytes"));
  EXPECT_TRUE(contains(problemWith(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12)), "limit"));
  EXPECT_EQ(problemWith(withShape("(0, 3)")), "");
}

TEST(Npy, RefusesAFileCutAnywhere) {
  const std::string whole = readFile(data("version2.npy"));
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(contains(problemWith(whole.substr(0, size)), "cut short"));
}

TEST(Numbers, MustFitTheirType) {
  const auto parse = [](const char* type, const char* text) {
    const cli::ElementType* element = cli::findElementType(type);
    return element->format(element->parse(text).data());
  };
  EXPECT_EQ(parse("i8", "-128"), "-128");
  EXPECT_EQ(parse("u64", "0xffffffffffffffff"), "18446744073709551615");
  EXPECT_EQ(parse("bf16", "1.01"), "1.00781");
  EXPECT_EQ(parse("f16", "-inf"), "-inf");
  for (const char* text : {"128", "-129", "1.5", "", "--1", "1 2"}) EXPECT_THROW(parse("i8", text), Error) << text;
  EXPECT_THROW(parse("u32", "-1"), Error);
  EXPECT_THROW(parse("f16", "70000"), Error);
  EXPECT_THROW(parse("bool", "2"), Error);
}

}  // namespace
}  // namespace smelt::test
