#include "runtime/memory/storage.hpp"

#include <bit>
#include <map>

#include "devices/fork.hpp"
#include "runtime/trace.hpp"

namespace smelt::runtime {
namespace {

/// The storages that have host memory. Sorting them by size first bounds how far back an overlapping one can start.
struct Listed {
  std::mutex mutex;
  std::map<unsigned, std::multimap<uint64_t, Storage*>> byWidthAndStart;
};

Listed& listed() {
  static auto* const instance = new Listed;
  return *instance;
}

}  // namespace

Storage::Storage(Device& device, uint64_t size, const void* initial)
    : device_(device), size_(size), memory_(device.allocate(size, backend::Users::smelt)), isZero_(!initial) {
  if (!initial) return;
  const trace::Scope scope("transfer", "host to device", size);
  device.backend().write(address(), {static_cast<const std::byte*>(initial), size});
}

Storage::Storage(Device& device, std::span<std::byte> host) : device_(device), size_(host.size()) {
  if (!device.mirrorsMemory()) {
    memory_.reset(host.data(), [](void*) {});
    return;
  }
  memory_ = device.allocate(size_, backend::Users::smelt);
  host_ = host.data();
  mirror_.emplace(device, address(), host, enlist() ? Mirror::Origin::borrowed : Mirror::Origin::program);
  hasMirror_ = true;
}

Storage::~Storage() {
  if (!host_ || backend::isForkedChild()) return;
  mirror_.reset();  // so that the next to have this memory can watch it
  const std::lock_guard lock(listed().mutex);
  auto& byStart = listed().byWidthAndStart[std::bit_width(size_)];
  auto entry = byStart.find(reinterpret_cast<uint64_t>(host_));
  while (entry != byStart.end() && entry->second != this) ++entry;
  if (entry != byStart.end()) byStart.erase(entry);
}

bool Storage::enlist() {
  const auto start = reinterpret_cast<uint64_t>(host_);
  bool isShared = false;
  const std::lock_guard lock(listed().mutex);
  for (const auto& [width, byStart] : listed().byWidthAndStart) {
    for (auto entry = byStart.lower_bound(start - std::min(start, uint64_t{1} << width));
         entry != byStart.end() && entry->first < start + size_; ++entry) {
      Storage& other = *entry->second;
      if (entry->first + other.size_ <= start) continue;
      isShared = true;
      if (&other.device_ == &device_) other.isAliased_ = isAliased_ = true;
    }
  }
  listed().byWidthAndStart[std::bit_width(size_)].emplace(start, this);
  return isShared;
}

std::byte* Storage::contents() {
  if (!device_.mirrorsMemory()) return static_cast<std::byte*>(memory_.get());
  if (hasMirror_) return host_;
  const std::lock_guard lock(mutex_);
  if (hasMirror_) return host_;
  std::shared_ptr<void> memory = allocateZeros(size_);
  mirror_.reset();
  ownHost_ = std::move(memory);
  mirror_.emplace(device_, address(), std::span(static_cast<std::byte*>(ownHost_.get()), size_), Mirror::Origin::zeros);
  const ByteRange whole{0, size_};
  mirror_->expectWrites(allWriting());
  if (!isZero_) mirror_->download({&whole, 1});
  host_ = static_cast<std::byte*>(ownHost_.get());
  enlist();
  hasMirror_ = true;
  return host_;
}

std::vector<ByteRange> Storage::allWriting() const {
  std::vector<ByteRange> all;
  for (const std::span<const ByteRange> ranges : writing_) all.insert(all.end(), ranges.begin(), ranges.end());
  coalesce(all);
  return all;
}

bool Storage::upload(std::span<const ByteRange> used, std::span<const ByteRange> written, bool mayRefuse) {
  if (!hasMirror_) return true;
  const std::lock_guard lock(mutex_);
  mirror_->expectWrites(written);
  return mirror_->upload(used, allWriting(), mayRefuse);
}

void Storage::beginWrites(std::span<const ByteRange> written) {
  if (written.empty()) return;
  const std::lock_guard lock(mutex_);
  // The mirror may be newer than the upload.
  if (hasMirror_ && mirror_->expectWrites(written)) mirror_->upload(written, allWriting(), /*mayRefuse=*/false);
  writing_.push_back(written);
  isZero_ = false;
}

void Storage::endWrites(std::span<const ByteRange> written, std::span<const ByteRange> changed) {
  if (written.empty()) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(writing_, [&](std::span<const ByteRange> ranges) { return ranges.data() == written.data(); });
  if (hasMirror_) mirror_->download(changed);
}

bool Storage::hostHasChanged(ByteRange range) {
  const std::lock_guard lock(mutex_);
  return hasMirror_ && mirror_->hostHasChanged(range);
}

bool Storage::deviceHasChanged(ByteRange range) {
  const std::lock_guard lock(mutex_);
  return hasMirror_ && mirror_->deviceHasChanged(range);
}

void Storage::download(std::span<const ByteRange> changed) {
  const std::lock_guard lock(mutex_);
  if (hasMirror_) mirror_->download(changed);
}

void Storage::suspect(ByteRange range) {
  if (!hasMirror_) return;
  const std::lock_guard lock(mutex_);
  mirror_->suspect(range);
}

}  // namespace smelt::runtime
