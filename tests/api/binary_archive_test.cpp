#include "api/api_test.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {
namespace {

SMELT_API_SUITE(BinaryArchives);

TEST_P(BinaryArchives, RememberTheirPipelinesThroughAFile) {
  const ScratchDirectory scratch;
  NS::Error* error = nullptr;
  const auto open = [&](const NS::URL* url) {
    const auto descriptor = make<MTL::BinaryArchiveDescriptor>();
    descriptor->setUrl(url);
    return NS::TransferPtr(device()->newBinaryArchive(descriptor.get(), &error));
  };
  const auto describe = [&](int value, const MTL::BinaryArchive* archive) {
    const auto source = library("kernel void k(device int* out) { *out = " + std::to_string(value) + "; }");
    auto descriptor = make<MTL::ComputePipelineDescriptor>();
    descriptor->setComputeFunction(NS::TransferPtr(source->newFunction(MTLSTR("k"))).get());
    descriptor->setBinaryArchives(NS::Array::array(archive));
    return descriptor;
  };
  NS::URL* url = NS::URL::fileURLWithPath(toNsString(scratch.path() / "archive"));
  const auto written = open(nullptr);
  ASSERT_TRUE(written->addComputePipelineFunctions(describe(1, written.get()).get(), &error));
  ASSERT_TRUE(written->serializeToURL(url, &error));

  const auto read = open(url);
  const auto find = [&](int value) {
    return NS::TransferPtr(device()->newComputePipelineState(
        describe(value, read.get()).get(), MTL::PipelineOptionFailOnBinaryArchiveMiss, nullptr, &error));
  };
  const auto out = poisoned<int>(1);
  run(find(1), 1, {out});
  EXPECT_EQ(out[0], 1);
  EXPECT_FALSE(find(2));
  EXPECT_TRUE(contains(textOf(error), "kernel 'k' is in none of the binary archives"));

  scratch.write("archive", "Smelt binary archive 1\r\nabc\r\n");
  EXPECT_FALSE(open(url));
  EXPECT_TRUE(contains(textOf(error), "is damaged"));
  scratch.write("archive", "MTLB");
  EXPECT_FALSE(open(url));
  EXPECT_EQ(error->code(), NS::Integer{MTL::BinaryArchiveErrorInvalidFile});
}

}  // namespace
}  // namespace smelt::test
