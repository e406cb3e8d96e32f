// Faults between dispatches, encoders and queues. Each case is a script of calls on one buffer, in which a word that
// starts with '-' is only in the faulty program, and one with '+' only in the mended program.
#include <functional>

#include "sanitizer_test.hpp"

namespace smelt::test {
namespace {

constexpr const char* kSource = R"(#define ID uint i [[thread_position_in_grid]]
kernel void write(device uint* data, constant uint& value, ID) { data[i] = value + i; }
kernel void read(device const uint* data, constant uint&, device uint* out, ID) { out[i] = data[i] + 1; }
struct Table { device uint* data; };
kernel void follow(constant Table& table, constant uint&, device uint* out, ID) { out[i] = table.data[i]; }
kernel void even(device uint* data, ID) { if (i % 2 == 0) data[i] = i; }
kernel void odd(device uint* data, ID) { if (i % 2 == 1) data[i] = i; }
kernel void clear(device atomic_uint* data, ID) { atomic_store_explicit(data + i, 0, memory_order_relaxed); }
kernel void count(device atomic_uint* data, ID) { atomic_fetch_add_explicit(data + i, 1, memory_order_relaxed); }
kernel void poke(constant Table& table, ID) { table.data[i] = i; }
kernel void ones(device uint* data, ID) { data[i] = 1; })";

const Expected kWriteAndRead{"race", "data", {2, 3}}, kTwoWrites{"race", "data", {2}};
const Expected kWriteAndBlit = kTwoWrites, kReadAndBlit{"race", "data", {3}};
const Expected kUnwritten{"uninitialised", "data", {3}}, kStale{"managed"}, kNone;
const Expected kNotResident{"residency", "", {10}};

struct Case {
  const char* script;
  Expected expected;
};

const Case kCases[] = {
    {"tracked q0 concurrent write +barrier read", kWriteAndRead},
    {"tracked q0 concurrent read +barrier write", kWriteAndRead},
    {"tracked q0 concurrent write +barrier write", kTwoWrites},
    {"tracked q0 -concurrent +serial write read write", kWriteAndRead},
    {"tracked q0 concurrent write -barrierOnOther +barrierOnData read", kWriteAndRead},
    {"tracked q0 concurrent -barrier write +barrier read -barrier", kWriteAndRead},
    {"tracked q0 concurrent write +serial read", kWriteAndRead},
    {"tracked q0 concurrent write +barrier follow", {"race", "", {2, 5}}},
    {"untracked q0 serial write +update serial +wait read", kWriteAndRead},
    {"untracked q0 serial write update serial read +wait", kWriteAndRead},
    {"untracked q0 serial write +update serial wait read", kWriteAndRead},
    {"untracked q0 serial -update -serial write +update serial wait read", kWriteAndRead},
    {"untracked q0 serial read +update serial read wait update serial wait write", kWriteAndRead},
    {"untracked q0 serial write +update q0 serial +wait read", kWriteAndRead},
    {"untracked q0 serial write +finish q0 serial read", kWriteAndRead},
    {"untracked q0 blit fill +update serial +wait read", kReadAndBlit},
    {"untracked q0 serial write +update blit +wait copy", kWriteAndBlit},
    {"-untracked +tracked q0 serial write serial read", kWriteAndRead},
    {"heap q0 serial write +update serial +wait read", kWriteAndRead},
    {"tracked q0 serial write +signal q1 +await serial read", kWriteAndRead},
    {"tracked q1 +await serial read q0 serial write +signal", kWriteAndRead},
    {"tracked q0 -signal serial write +signal q1 await serial read", kWriteAndRead},
    {"tracked q0 serial write signal q1 +await serial read -await", kWriteAndRead},
    {"tracked q0 serial write -q1 +q0 serial write", kTwoWrites},
    {"tracked q0 serial read +finish q1 serial write", kWriteAndRead},
    {"tracked q0 serial write signal +hostAwait q1 serial read", kWriteAndRead},
    {"tracked q0 blit fill +signal q1 +await serial read", kReadAndBlit},
    {"private q0 +blit +fill serial read", kUnwritten},
    {"private q0 serial even +odd read", kUnwritten},
    {"private q0 blit -fillHalf +fill serial read", kUnwritten},
    {"private q0 +serial +write blit copy swap serial read", kUnwritten},
    {"managed change +didModify q0 serial read", kStale},
    {"managed change -didModifyHalf +didModify q0 serial read", kStale},
    {"managed change didModify q0 serial read finish change +didModify q0 serial read", kStale},
    {"untracked q0 concurrent read read +barrier even odd", {"race", "data", {3}}},
    {"untracked q0 concurrent read read q1 serial read", kNone},
    {"untracked q0 concurrent even odd q1 serial writeBeyond", kNone},
    {"untracked q0 serial write read write", kNone},
    {"untracked q0 serial write update serial wait update serial wait read", kNone},
    {"tracked q0 serial write signal q1 await q1 serial read", kNone},
    {"tracked q0 serial write q0 finish q1 serial read", kNone},
    {"private q0 blit copy", kNone},
    {"tracked q0 concurrent clear +barrier count", {"race", "data", {8, 9}}},
    {"tracked q0 concurrent count count", kNone},
    {"tracked q0 concurrent ones +barrier indirect", {"race", "data", {11}}},
    // Buffers that share memory.
    {"heap q0 serial write +update alias serial +wait write", kTwoWrites},
    {"heap q0 serial read +update alias q0 blit +wait fill", kReadAndBlit},
    {"heap q0 serial write -alias +swap serial write", kTwoWrites},
    {"placed q0 serial -writeBeyond +write swap serial read", kWriteAndRead},
    {"placed q0 concurrent swap write swap +barrier writeBeyond", kTwoWrites},
    {"borrowed q0 concurrent -writeBeyond +write swap read", kWriteAndRead},
    {"borrowed q0 serial writeBeyond swap serial read", kNone},
    // KhronosGroup/MoltenVK 1846 and 2732.
    {"tracked q0 serial +useToWrite poke", kNotResident},
    {"tracked q0 serial useToWrite serial +useToWrite poke", kNotResident},
    {"tracked q0 serial -useToRead +useToWrite poke", kNotResident},
    {"tracked q0 serial +useToWrite poke useToWrite", kNotResident},
    {"tracked q0 serial useToRead +useToWrite poke useToWrite", kNotResident},
    {"heap q0 serial +useHeap poke", kNotResident},
    {"tracked addToSet +commitSet setOnQueue q0 serial poke", kNotResident},
    {"tracked addToSet commitSet q0 +setOnCommands serial poke", kNotResident},
    {"tracked addToSet commitSet +requestSet q0 serial poke", kNotResident},
    {"tracked addToSet commitSet setOnQueue removeFromSet -commitSet q0 serial poke", kNotResident},
    // KhronosGroup/MoltenVK 2799.
    {"tracked addToSet commitSet setOnQueue q0 serial +useToWrite poke serial read", {"race", "data", {3, 10}}},
    {"tracked addToSet commitSet setOnQueue q0 serial read +update serial +wait poke", {"race", "", {3, 10}}},
    {"private q0 +serial +write blit download", {"uninitialised"}},
    {"private q0 blit -fillHalf +fill download", {"unwritten"}},
    {"managed q0 serial write finish q0 serial read", kNone},
};

class Hazards : public SanitizerTest {
 protected:
  Outcome play(const std::string& script, char leftOut) {
    std::istringstream words(script);
    for (std::string word; words >> word;) {
      if (word[0] == leftOut) continue;
      if (std::ispunct(word[0]) != 0) word.erase(0, 1);
      if (!allocate(word) && !host(word) && !structure(word) && !order(word) && !declare(word)) work(word);
    }
    commit();
    Outcome outcome;
    for (MTL::CommandBuffer* commands : std::exchange(committed_, {})) {
      commands->waitUntilCompleted();
      const NS::Error* error = commands->error();
      if (error && outcome.error.empty())
        outcome = {static_cast<MTL::CommandBufferError>(error->code()), textOf(error)};
    }
    return outcome;
  }

 private:
  static constexpr size_t kCount = 64, kBytes = kCount * 4;

  bool allocate(const std::string& word) {
    const std::map<std::string, MTL::ResourceOptions> modes{{"tracked", MTL::ResourceStorageModeShared},
                                                            {"heap", MTL::ResourceStorageModeShared},
                                                            {"placed", MTL::ResourceStorageModeShared},
                                                            {"borrowed", MTL::ResourceStorageModeShared},
                                                            {"untracked", MTL::ResourceHazardTrackingModeUntracked},
                                                            {"private", MTL::ResourceStorageModePrivate},
                                                            {"managed", MTL::ResourceStorageModeManaged}};
    if (!modes.contains(word)) return false;
    auto* description = MTL::HeapDescriptor::alloc()->init()->autorelease();
    description->setSize(1 << 16);
    description->setStorageMode(MTL::StorageModeShared);
    description->setType(word == "placed" ? MTL::HeapTypePlacement : MTL::HeapTypeAutomatic);
    heap_ = device()->newHeap(description)->autorelease();
    auto* lent = static_cast<std::byte*>(device()->newBuffer(3 * kBytes, 0)->autorelease()->contents());
    // Where they can overlap, the first half of `other_` is the second of `data_`.
    const auto make = [&](size_t offset) {
      if (word == "heap") return heap_->newBuffer(2 * kBytes, modes.at(word));
      if (word == "placed") return heap_->newBuffer(2 * kBytes, modes.at(word), offset);
      if (word == "borrowed") return device()->newBuffer(lent + offset, 2 * kBytes, modes.at(word), nullptr);
      return device()->newBuffer(2 * kBytes, modes.at(word));
    };
    data_ = make(0)->autorelease();
    other_ = make(kBytes)->autorelease();
    set_ =
        device()->newResidencySet(MTL::ResidencySetDescriptor::alloc()->init()->autorelease(), nullptr)->autorelease();
    for (MTL::CommandQueue*& queue : queues_) queue = device()->newCommandQueue()->autorelease();
    fence_ = device()->newFence()->autorelease();
    event_ = device()->newSharedEvent()->autorelease();
    return true;
  }

  bool host(const std::string& word) {
    if (word == "change") {
      std::memset(data_->contents(), static_cast<int>(++value_), kBytes);
    } else if (word.starts_with("didModify")) {
      data_->didModifyRange({0, word.ends_with("Half") ? kBytes / 2 : kBytes});
    } else if (word == "swap") {
      std::swap(data_, other_);
    } else if (word == "alias") {
      data_->makeAliasable();
      data_ = heap_->newBuffer(2 * kBytes, MTL::ResourceStorageModeShared)->autorelease();
    } else if (word == "finish") {
      commit();
      committed_.back()->waitUntilCompleted();
    } else if (word == "hostAwait") {
      commit();
      EXPECT_TRUE(event_->waitUntilSignaledValue(1, 60000));
    } else {
      return false;
    }
    return true;
  }

  bool structure(const std::string& word) {
    if (word[0] == 'q') {
      commit();
      commands_ = queues_.at(word[1] - '0')->commandBuffer();
    } else if (word == "serial" || word == "concurrent") {
      endEncoding();
      compute_ =
          commands_->computeCommandEncoder(word == "serial" ? MTL::DispatchTypeSerial : MTL::DispatchTypeConcurrent);
    } else if (word == "blit") {
      endEncoding();
      blit_ = commands_->blitCommandEncoder();
    } else {
      return false;
    }
    return true;
  }

  bool order(const std::string& word) {
    if (word == "barrier") {
      compute_->memoryBarrier(MTL::BarrierScopeBuffers);
    } else if (word.starts_with("barrierOn")) {
      const MTL::Resource* resource = word.ends_with("Data") ? data_ : other_;
      compute_->memoryBarrier(&resource, 1);
    } else if (word == "update") {
      compute_ ? compute_->updateFence(fence_) : blit_->updateFence(fence_);
    } else if (word == "wait") {
      compute_ ? compute_->waitForFence(fence_) : blit_->waitForFence(fence_);
    } else if (word == "signal" || word == "await") {
      endEncoding();
      word == "signal" ? commands_->encodeSignalEvent(event_, 1) : commands_->encodeWait(event_, 1);
    } else {
      return false;
    }
    return true;
  }

  bool declare(const std::string& word) {
    const std::map<std::string, std::function<void()>> calls{
        {"useToRead", [&] { compute_->useResource(data_, MTL::ResourceUsageRead); }},
        {"useToWrite", [&] { compute_->useResource(data_, MTL::ResourceUsageWrite); }},
        {"useHeap", [&] { compute_->useHeap(heap_); }},
        {"addToSet", [&] { set_->addAllocation(data_); }},
        {"removeFromSet", [&] { set_->removeAllocation(data_); }},
        {"commitSet", [&] { set_->commit(); }},
        {"requestSet", [&] { set_->requestResidency(); }},
        {"setOnQueue", [&] { queues_[0]->addResidencySet(set_); }},
        {"setOnCommands", [&] { commands_->useResidencySet(set_); }}};
    if (calls.contains(word)) calls.at(word)();
    return calls.contains(word);
  }

  void work(const std::string& word) {
    if (word == "download") return blit_->copyFromBuffer(data_, 0, poisoned<char>(kBytes).buffer(), 0, kBytes);
    if (word.starts_with("fill")) return blit_->fillBuffer(data_, {0, word.ends_with("Half") ? kBytes / 2 : kBytes}, 7);
    if (word == "copy") return blit_->copyFromBuffer(data_, 0, other_, 0, kBytes);
    const std::string name = word == "writeBeyond" ? "write" : word == "indirect" ? "clear" : word;
    if (!pipelines_.contains(name)) pipelines_[name] = pipeline(library(kPreamble + std::string(kSource)), name);
    Argument data;
    data.buffer = data_;
    data.offset = word == "writeBeyond" ? kBytes : 0;
    if (word == "follow" || word == "poke") data = data_->gpuAddress();
    if (word == "follow") declare("useToRead");
    if (word == "indirect") {
      compute_->setComputePipelineState(pipelines_[name].get());
      compute_->setBuffer(other_, 0, 0);
      return compute_->dispatchThreadgroups(data_, 0, {1, 1, 1});
    }
    encode(compute_, pipelines_[name], kCount, {data, ++value_, poisoned<uint32_t>(kCount)});
  }

  void endEncoding() {
    if (compute_) std::exchange(compute_, nullptr)->endEncoding();
    if (blit_) std::exchange(blit_, nullptr)->endEncoding();
  }

  void commit() {
    endEncoding();
    if (commands_) committed_.emplace_back(std::exchange(commands_, nullptr))->commit();
  }

  std::map<std::string, Pipeline> pipelines_;
  std::array<MTL::CommandQueue*, 2> queues_{};
  std::vector<MTL::CommandBuffer*> committed_;
  MTL::Buffer *data_ = nullptr, *other_ = nullptr;
  MTL::Heap* heap_ = nullptr;
  MTL::ResidencySet* set_ = nullptr;
  MTL::Fence* fence_ = nullptr;
  MTL::SharedEvent* event_ = nullptr;
  MTL::CommandBuffer* commands_ = nullptr;
  MTL::ComputeCommandEncoder* compute_ = nullptr;
  MTL::BlitCommandEncoder* blit_ = nullptr;
  uint32_t value_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Hazards, testing::Values("cpu"), deviceName);

TEST_P(Hazards, AreFoundAndTheirMendsAreQuiet) {
  for (const auto& [script, expected] : kCases) {
    if (!expected.kind.empty()) EXPECT_TRUE(finds(expected, play(script, '+'))) << script;
    EXPECT_TRUE(finds({}, play(script, '-'))) << script << ", mended";
  }
}

}  // namespace
}  // namespace smelt::test
