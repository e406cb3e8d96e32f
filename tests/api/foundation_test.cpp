#include "api/api_test.hpp"

namespace smelt::test {
namespace {

TEST(Foundation, SharedPointersCountReferences) {
  const auto first = make<NS::String>();
  EXPECT_EQ(first->retainCount(), 1U);
  NS::SharedPtr<NS::Object> second = first;
  auto third = NS::RetainPtr(first.get());
  EXPECT_EQ(first->retainCount(), 3U);
  second = std::move(third);
  EXPECT_EQ(first->retainCount(), 2U);
  EXPECT_TRUE(second == first);
  second.reset();
  EXPECT_EQ(first->retainCount(), 1U);
}

TEST(Foundation, DrainingAPoolDrainsThoseInside) {
  const auto string = make<NS::String>();
  NS::AutoreleasePool* outer = NS::AutoreleasePool::alloc()->init();
  string->retain()->autorelease();
  NS::AutoreleasePool* inner = NS::AutoreleasePool::alloc()->init();
  string->retain()->autorelease();
  inner->release();
  EXPECT_EQ(string->retainCount(), 2U);
  NS::AutoreleasePool::alloc()->init();
  string->retain()->autorelease();
  outer->drain();
  EXPECT_EQ(string->retainCount(), 1U);
}

TEST(Foundation, CallsOnNullDoNothing) {
  MTL::CommandQueue* volatile queue = nullptr;
  MTL::CommandBuffer* commands = queue->commandBuffer();
  commands->computeCommandEncoder()->dispatchThreads({1, 1, 1}, {1, 1, 1});
  commands->commit();
  commands->waitUntilCompleted();
  commands->release();
  EXPECT_EQ(commands->error()->localizedDescription()->utf8String(), nullptr);
  EXPECT_EQ(commands->device()->newBuffer(4, MTL::ResourceStorageModeShared)->length(), 0U);
}

TEST(Foundation, StringsCountUtf16Units) {
  const auto pool = make<NS::AutoreleasePool>();
  NS::String* text = toNsString("é😀 Smelt");
  EXPECT_EQ(text->length(), 9U);
  EXPECT_EQ(text->character(0), 0xE9);
  EXPECT_EQ(text->character(1), 0xD83D);
  EXPECT_EQ(text->character(2), 0xDE00);
  EXPECT_TRUE(text->rangeOfString(MTLSTR("smelt"), NS::CaseInsensitiveSearch).Equal({4, 5}));
  EXPECT_EQ(text->rangeOfString(MTLSTR("smelt"), 0).location, NS::UInteger{NS::NotFound});
  EXPECT_TRUE(MTLSTR("a")->stringByAppendingString(MTLSTR("b"))->isEqualToString(MTLSTR("ab")));
}

TEST(Foundation, CollectionsFindAndRetainTheirElements) {
  const auto pool = make<NS::AutoreleasePool>();
  NS::Number* number = NS::Number::number(-7);
  NS::Dictionary* dictionary = NS::Dictionary::dictionary(number, toNsString("key"));
  EXPECT_EQ(dictionary->object<NS::Number>(MTLSTR("key"))->doubleValue(), -7);
  EXPECT_EQ(dictionary->object(MTLSTR("other")), nullptr);
  auto* keys = dictionary->keyEnumerator<NS::String>();
  EXPECT_STREQ(keys->nextObject()->utf8String(), "key");
  EXPECT_EQ(keys->nextObject(), nullptr);
  NS::Array* array = NS::Array::array(number);
  EXPECT_EQ(number->retainCount(), 3U);
  EXPECT_TRUE(contains(stderrOf([&] { EXPECT_EQ(array->object(1), nullptr); }), "index 1, but the count is 1"));
}

TEST(Foundation, ACopiedDescriptorIsIndependent) {
  const auto pass = make<MTL::ComputePassDescriptor>();
  pass->sampleBufferAttachments()->object(1)->setStartOfEncoderSampleIndex(5);
  const auto copy = NS::TransferPtr(pass->copy());
  pass->sampleBufferAttachments()->object(1)->setStartOfEncoderSampleIndex(6);
  EXPECT_EQ(copy->sampleBufferAttachments()->object(1)->startOfEncoderSampleIndex(), 5U);
  EXPECT_EQ(copy->sampleBufferAttachments()->object(1)->endOfEncoderSampleIndex(), MTL::CounterDontSample);
}

}  // namespace
}  // namespace smelt::test
