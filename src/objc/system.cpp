// The few calls of a Mac's C library that Metal programs make, and that Linux's lacks.
#include "objc/system.hpp"

#include "support/mac_model.hpp"

#include <QuartzCore/QuartzCore.h>
#include <cpuid.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include <chrono>
#include <cstring>
#include <filesystem>
#include <optional>

namespace smelt::objc {
namespace {

template <class Number>
std::string bytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string processorName() {
  constexpr unsigned kFirstLeaf = 0x80000002;
  unsigned words[13] = {};
  for (unsigned* part = words; part != words + 12; part += 4)
    __get_cpuid(kFirstLeaf + (part - words) / 4, part, part + 1, part + 2, part + 3);
  return reinterpret_cast<const char*>(words);
}

/// `room` is the caller's, since sizes are given in 32 bits to those who ask so.
std::optional<std::string> systemValue(std::string_view name, size_t room) {
  const auto size = [&](int64_t bytes) {
    return room == sizeof(int32_t) && bytes <= INT32_MAX ? bytesOf(static_cast<int32_t>(bytes)) : bytesOf(bytes);
  };
  if (name == "hw.memsize") return size(static_cast<int64_t>(physicalMemory()));
  if (name == "hw.pagesize") return size(sysconf(_SC_PAGESIZE));
  if (name == "hw.ncpu" || name == "hw.activecpu" || name == "hw.logicalcpu")
    return bytesOf(static_cast<int32_t>(sysconf(_SC_NPROCESSORS_ONLN)));
  if (name == "kern.osproductversion") return macosVersion() + '\0';
  if (name == "machdep.cpu.brand_string") return processorName() + '\0';
  return std::nullopt;
}

}  // namespace

std::string macosVersion() { return fmt::format("{}.{}", macModel().macosMajor, macModel().macosMinor); }

uint64_t physicalMemory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::string executablePath() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

}  // namespace smelt::objc

int sysctlbyname(const char* name, void* value, size_t* length, void* newValue, size_t newLength) {
  const auto failWith = [](int code) {
    errno = code;
    return -1;
  };
  if (!name || !length) return failWith(EFAULT);
  const auto answer = smelt::objc::systemValue(name, value ? *length : 0);
  if (!answer) return failWith(ENOENT);
  if (newValue || newLength != 0) return failWith(EPERM);
  if (value && *length < answer->size()) return failWith(ENOMEM);
  if (value) answer->copy(static_cast<char*>(value), answer->size());
  *length = answer->size();
  return 0;
}

int mach_timebase_info(mach_timebase_info_t info) {
  *info = {1, 1};
  return KERN_SUCCESS;
}

uint64_t mach_absolute_time() { return std::chrono::steady_clock::now().time_since_epoch().count(); }
uint64_t mach_continuous_time() { return mach_absolute_time(); }
CFTimeInterval CACurrentMediaTime() { return static_cast<double>(mach_absolute_time()) / 1e9; }

kern_return_t vm_allocate(vm_map_t, vm_address_t* address, vm_size_t size, int flags) {
  if (!(flags & VM_FLAGS_ANYWHERE)) return KERN_INVALID_ARGUMENT;
  void* pages = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return KERN_NO_SPACE;
  // Such memory often becomes a no-copy buffer, whose page tables are scanned for the host's writes.
  constexpr vm_size_t kLeastHuge = 64 << 20;
  if (size >= kLeastHuge) madvise(pages, size, MADV_HUGEPAGE);
  *address = reinterpret_cast<vm_address_t>(pages);
  return KERN_SUCCESS;
}

kern_return_t vm_deallocate(vm_map_t, vm_address_t address, vm_size_t size) {
  return size == 0 || munmap(reinterpret_cast<void*>(address), size) == 0 ? KERN_SUCCESS : KERN_INVALID_ADDRESS;
}

int _NSGetExecutablePath(char* path, uint32_t* size) {
  const std::string own = smelt::objc::executablePath();
  if (own.size() >= *size) {
    *size = own.size() + 1;
    return -1;
  }
  std::memcpy(path, own.c_str(), own.size() + 1);
  return 0;
}
