#include "runtime/memory/mirror.hpp"

#include <cstring>
#include <map>
#include <utility>

#include "devices/host.hpp"
#include "runtime/memory/differences.hpp"
#include "runtime/memory/mappings.hpp"
#include "support/workers.hpp"

namespace smelt::runtime {
namespace {

using backend::kPageSize;
using backend::roundUp;

constexpr uint64_t kBlockSize = Transfers::kLargest;
/// Up to this size, comparing bytes costs less than asking Linux about pages.
constexpr uint64_t kLargestUnwatched = 64 << 10;
/// Programs lend memory of up to this size for a single copy, where inspecting it would take longer than the copy.
constexpr uint64_t kLargestLentBriefly = 16 << 20;
constexpr size_t kMostScatteredCopies = 16;
constexpr uint8_t kMostPatience = 64;
/// With more written pages than this, a block is compared as a whole again.
constexpr uint64_t kMostWrittenWhileWatched = kBlockSize / 16;
/// Watching a block has paid once it has lasted for so many uploads.
constexpr uint64_t kUploadsToRepay = 16;

}  // namespace

std::shared_ptr<void> allocateZeros(uint64_t size) {
  if (size > kLargestUnwatched) return backend::mapPages(size);
  constexpr std::align_val_t kAlignment{backend::kAllocationGuard};
  return {new (kAlignment) std::byte[size](), [](std::byte* bytes) { ::operator delete[](bytes, kAlignment); }};
}

Mirror::Mirror(Device& device, uint64_t address, std::span<std::byte> host, Origin origin)
    : device_(device),
      address_(address),
      host_(host),
      skew_(reinterpret_cast<uint64_t>(host.data()) % kBlockSize),
      twin_(allocateZeros(host.size())),
      blocks_(blockAt(host.size() - 1) + 1, {.isSent = origin == Origin::zeros, .hasTwin = origin == Origin::zeros}),
      origin_(origin) {
  if (origin == Origin::zeros || host.size() > kLargestLentBriefly) inspect();
}

void Mirror::inspect() {
  if (std::exchange(isInspected_, true) || host_.size() <= kLargestUnwatched) return;
  if (origin_ != Origin::zeros) {
    const Mapping mapping = mappingOf(host_);
    file_ = mapping.file;
    // Even once the program has made a shared mapping writable, a write to it changes the file's times.
    isFixed_ = file_ && !mapping.isWritable && !mapping.isPrivate;
    if (origin_ == Origin::borrowed || isFixed_ || !mapping.isPrivate) return;
  }
  // A page at either end of the program's memory may be another mirror's too, unless this one starts with a page.
  const uint64_t first = roundUp(skew_, kPageSize) - skew_;
  const uint64_t end =
      first == 0 ? roundUp(host_.size(), kPageSize) : host_.size() - (skew_ + host_.size()) % kPageSize;
  tracker_.emplace(host_.data(), ByteRange{first, end});
}

void Mirror::noticeFileChange() {
  if (!file_ || FileVersion::of(file_->path) == file_) return;
  // It may go on changing with no more to show for it.
  for (size_t block = 0; block < blocks_.size(); ++block) unwatch(block);
  tracker_.reset();
  file_.reset();
  isFixed_ = false;
}

ByteRange Mirror::rangeOf(size_t block) const {
  return {block == 0 ? 0 : block * kBlockSize - skew_, std::min((block + 1) * kBlockSize - skew_, host_.size())};
}

ByteRange Mirror::pagesOf(size_t block) const {
  const ByteRange range = rangeOf(block);
  return {range.begin, roundUp(skew_ + range.end, kPageSize) - skew_};
}

std::vector<Mirror::Job> Mirror::cut(std::span<const ByteRange> ranges) const {
  std::vector<Job> jobs;
  for (const ByteRange& range : ranges)
    for (size_t block = blockAt(range.begin); !range.empty() && block <= blockAt(range.end - 1); ++block)
      jobs.push_back({block, range.common(rangeOf(block))});
  return jobs;
}

void Mirror::runAll(std::span<Job> jobs, const std::function<void(std::span<Job>)>& run) {
  std::vector<std::span<Job>> bundles;
  uint64_t size = 0;
  for (Job& job : jobs) {
    if (bundles.empty() || size + job.range.size() > kBlockSize / 2) {
      bundles.emplace_back(&job, 0);
      size = 0;
    }
    bundles.back() = {bundles.back().data(), bundles.back().size() + 1};
    size += job.range.size();
  }
  parallelFor(bundles.size(), [&](uint64_t index) {
    run(bundles[index]);
    return true;
  });
}

bool Mirror::watch(size_t block) {
  blocks_[block].watchedSince = uploads_;
  return blocks_[block].isWatched = tracker_ && tracker_->protect(pagesOf(block));
}

// Pinning a protected page counts as writing it, so only pins that are older than the protection can hide a write.
void Mirror::unwatchIfPinned(std::span<const Job> jobs) {
  const auto isWatched = [&](const Job& job) { return blocks_[job.block].isWatched; };
  const bool anyMayBe = std::ranges::any_of(jobs, isWatched) && hasPinnedPages();
  for (const Job& job : jobs)
    if (isWatched(job) && (anyMayBe || device_.backend().hasPinned(host_.subspan(job.range.begin, job.range.size()))))
      unwatch(job.block);
}

void Mirror::unwatch(size_t block) {
  Block& state = blocks_[block];
  if (!tracker_ || !state.isWatched) return;
  tracker_->release(pagesOf(block));
  state.isWatched = false;
  state.quietBytes = 0;
  state.patience =
      uploads_ - state.watchedSince >= kUploadsToRepay ? 1 : std::clamp<int>(2 * state.patience, 2, kMostPatience);
}

// Written pages stay unprotected, since protecting them again would take a search for pins.
std::vector<ByteRange> Mirror::noticeWrites(std::span<const Job> jobs) {
  if (!tracker_) return {};
  std::vector<ByteRange> watched;
  for (const Job& job : jobs)
    if (blocks_[job.block].isWatched) watched.push_back(pagesOf(job.block));
  coalesce(watched);
  std::vector<ByteRange> written;
  for (const ByteRange& pages : watched)
    for (const ByteRange& run : tracker_->written(pages)) written.push_back(run.common({0, host_.size()}));
  std::map<size_t, uint64_t> sizes;
  for (const Job& part : cut(written)) {
    sizes[part.block] += part.range.size();
    if (sizes[part.block] > kMostWrittenWhileWatched || !blocks_[part.block].hasTwin) unwatch(part.block);
  }
  return written;
}

bool Mirror::hostHasChanged(ByteRange range) const {
  const bool hasTwins =
      std::ranges::all_of(cut({&range, 1}), [&](const Job& job) { return blocks_[job.block].hasTwin; });
  return !hasTwins || !aroundDifferences(host_.data(), twin(), range).empty();
}

bool Mirror::deviceHasChanged(ByteRange range) const {
  bool differs = false;
  if (range.empty()) return false;
  device_.transfers().fetch(address_, {&range, 1}, [&](size_t, const std::byte* fetched) {
    differs = std::memcmp(fetched, twin() + range.begin, range.size()) != 0;
  });
  return differs;
}

void Mirror::suspect(ByteRange range) {
  for (const Job& job : cut({&range, 1})) {
    unwatch(job.block);
    if (isFixed_ && !blocks_[job.block].hasTwin) blocks_[job.block].isSent = false;
  }
}

bool Mirror::expectWrites(std::span<const ByteRange> written) {
  bool lacksTwin = false;
  for (const Job& job : cut(written)) {
    Block& state = blocks_[job.block];
    state.isWritable = true;
    state.patience = std::max<uint8_t>(state.patience, 1);
    lacksTwin |= !state.hasTwin;
  }
  return lacksTwin;
}

bool Mirror::plan(Job& job) {
  Block& state = blocks_[job.block];
  const ByteRange whole = rangeOf(job.block);
  if (state.isSent && !isInspected_) {
    inspect();
    if (!state.hasTwin) state.isSent = false;  // it may have changed since
  }
  if (state.hasTwin) {
    if (state.isWatched) return false;
    if (state.quietBytes >= state.patience * whole.size() && watch(job.block)) job.range = whole;
    return true;
  }
  if (state.isSent && !state.isWritable && (state.isWatched || isFixed_)) return false;
  const bool needsTwin = state.isSent || state.isWritable || (isInspected_ && !isFixed_ && !watch(job.block));
  job = {job.block, whole, needsTwin ? Job::Kind::sendAsTwin : Job::Kind::sendDirectly};
  state.isSent = true;
  state.hasTwin = needsTwin;
  return true;
}

// The device gets the twin's bytes, so that the two agree whatever the host is writing now.
void Mirror::sendAsTwin(ByteRange range) {
  std::memcpy(twin() + range.begin, &host_[range.begin], range.size());
  device_.transfers().send(address_ + range.begin, {twin() + range.begin, range.size()});
}

void Mirror::sendChanges(Job& job, std::span<const ByteRange> writing, bool mayRefuse) {
  std::vector<ByteRange> changes;
  uint64_t next = job.range.begin;
  const auto addAround = [&](uint64_t end) {
    if (const ByteRange around = aroundDifferences(host_.data(), twin(), {next, end}); !around.empty())
      changes.push_back(around);
  };
  for (const ByteRange& range : writing) {
    const ByteRange shared = range.common(job.range);
    if (shared.empty()) continue;
    addAround(shared.begin);
    findDifferences(host_.data(), twin(), aroundDifferences(host_.data(), twin(), shared), changes);
    next = shared.end;
  }
  addAround(job.range.end);
  job.foundChange = !changes.empty();
  job.refused = mayRefuse && changes.size() > kMostScatteredCopies;
  if (job.refused) return;
  for (const ByteRange& change : changes) sendAsTwin(change);
}

void Mirror::send(Job& job, std::span<const ByteRange> writing, bool mayRefuse) {
  if (job.kind == Job::Kind::compare) return sendChanges(job, writing, mayRefuse);
  job.foundChange = true;
  if (job.kind == Job::Kind::sendAsTwin) return sendAsTwin(job.range);
  device_.transfers().send(address_ + job.range.begin, host_.subspan(job.range.begin, job.range.size()));
}

void Mirror::learnFrom(const Job& job) {
  Block& state = blocks_[job.block];
  state.quietBytes = job.foundChange ? 0 : state.quietBytes + job.range.size();
  if (job.refused) unwatch(job.block);
  const bool isNewlyWatched = state.isWatched && state.watchedSince == uploads_;
  if (!isNewlyWatched || state.isWritable || !state.hasTwin || state.patience > 0) return;
  state.hasTwin = false;
  const ByteRange range = rangeOf(job.block);
  const uint64_t first = roundUp(range.begin, kPageSize);
  if (first < range.end) madvise(twin() + first, (range.end - first) / kPageSize * kPageSize, MADV_DONTNEED);
}

bool Mirror::upload(std::span<const ByteRange> used, std::span<const ByteRange> writing, bool mayRefuse) {
  const std::vector<Job> parts = cut(used);
  ++uploads_;
  noticeFileChange();
  const std::vector<ByteRange> written = noticeWrites(parts);
  std::vector<Job> jobs;
  for (Job job : parts) {
    const bool isCovered = !jobs.empty() && jobs.back().range == rangeOf(job.block);
    if (isCovered || !plan(job)) continue;
    while (!jobs.empty() && jobs.back().range.overlaps(job.range)) jobs.pop_back();
    jobs.push_back(job);
  }
  unwatchIfPinned(jobs);
  for (const Job& job : cut(written))
    if (blocks_[job.block].isWatched && blocks_[job.block].watchedSince != uploads_) jobs.push_back(job);
  runAll(jobs, [&](std::span<Job> bundle) {
    for (Job& job : bundle) send(job, writing, mayRefuse);
  });
  for (const Job& job : jobs) learnFrom(job);
  return std::ranges::none_of(jobs, &Job::refused);
}

void Mirror::merge(Job& job, const std::byte* fetched) {
  std::byte* agreed = twin() + job.range.begin;
  const ByteRange changed = aroundDifferences(fetched, agreed, {0, job.range.size()});
  job.foundChange = !changed.empty();
  if (!job.foundChange) return;
  job.range = changed.movedBy(job.range.begin);
  agreed += changed.begin;
  const std::span target = host_.subspan(job.range.begin, job.range.size());
  job.refused = origin_ != Origin::zeros && !canWrite(target);
  // With only the twin changed, the next upload takes the write back.
  mergeDifferences(fetched + changed.begin, agreed, job.refused ? agreed : target.data(), target.size());
}

void Mirror::download(std::span<const ByteRange> written) {
  std::vector<Job> jobs = cut(written);
  std::erase_if(jobs, [&](const Job& job) { return !blocks_[job.block].hasTwin; });  // no work writes those
  runAll(jobs, [&](std::span<Job> bundle) {
    std::vector<ByteRange> ranges;
    for (const Job& job : bundle) ranges.push_back(job.range);
    device_.transfers().fetch(address_, ranges,
                              [&](size_t index, const std::byte* fetched) { merge(bundle[index], fetched); });
  });
  for (const Job& job : jobs) {
    if (!job.refused && (!job.foundChange || job.range.size() <= kMostWrittenWhileWatched)) continue;
    unwatch(job.block);
    blocks_[job.block].quietBytes = 0;
  }
  if (const auto change = std::ranges::find_if(jobs, &Job::refused); change != jobs.end()) {
    fail(ErrorKind::pageFault, "work wrote between bytes {} and {} of a no-copy buffer of {} bytes, which is read-only",
         change->range.begin, change->range.end, host_.size());
  }
}

}  // namespace smelt::runtime
