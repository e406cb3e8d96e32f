#include "sanitizer/host/imports.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "devices/host.hpp"

namespace smelt::check {
namespace {

using ReplacementOf = void* (*)(std::string_view);

class Image {
 public:
  explicit Image(const dl_phdr_info& info) : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr); entry->d_tag != DT_NULL;
           ++entry)
        dynamic_[entry->d_tag] = entry->d_un.d_val;
    }
  }

  bool holds(uint64_t address, uint32_t type, uint32_t flags = 0) const {
    for (const Elf64_Phdr& segment : segments_)
      if (segment.p_type == type && (segment.p_flags & flags) == flags &&
          address - base_ - segment.p_vaddr < segment.p_memsz)
        return true;
    return false;
  }

  void replaceImports(ReplacementOf replacementOf) {
    for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation : std::span(table<Elf64_Rela>(start), dynamic_[size] / sizeof(Elf64_Rela))) {
        const uint32_t type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
        const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx != SHN_UNDEF) continue;
        if (void* replacement = replacementOf(table<char>(DT_STRTAB) + symbol.st_name))
          store(base_ + relocation.r_offset, replacement);
      }
    }
  }

 private:
  /// The loader has made most of these absolute.
  template <class Entry>
  const Entry* table(int64_t tag) {
    return reinterpret_cast<const Entry*>(dynamic_[tag] < base_ ? base_ + dynamic_[tag] : dynamic_[tag]);
  }

  /// The loader seals only the pages that end inside the segment.
  bool isSealed(uint64_t page) const { return holds(page + backend::kPageSize - 1, PT_GNU_RELRO); }

  void store(uint64_t address, void* replacement) const {
    const std::atomic_ref slot(*reinterpret_cast<void**>(address));
    if (slot == replacement || !holds(address, PT_LOAD, PF_W)) return;
    const uint64_t page = address / backend::kPageSize * backend::kPageSize;
    const auto protect = [&](int rights) { return mprotect(reinterpret_cast<void*>(page), 1, rights) == 0; };
    if (isSealed(page) && !protect(PROT_READ | PROT_WRITE)) return;
    slot = replacement;
    if (isSealed(page)) protect(PROT_READ);
  }

  uint64_t base_;
  std::span<const Elf64_Phdr> segments_;
  std::map<int64_t, uint64_t> dynamic_;
};

uint64_t loadCount() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

void replaceImports(ReplacementOf replacementOf) {
  static std::mutex mutex;
  static uint64_t lastCount = 0;
  if (const uint64_t count = loadCount(); std::atomic_ref(lastCount).exchange(count) == count) return;
  // Another thread's dlopen lists a library before it has relocated it. This takes the lock that it holds until then.
  Dl_info ignored;
  dladdr(reinterpret_cast<void*>(&loadCount), &ignored);
  const std::lock_guard lock(mutex);
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* replace) {
        Image image(*info);
        if (!image.holds(reinterpret_cast<uint64_t>(&loadCount), PT_LOAD))
          image.replaceImports(*static_cast<ReplacementOf*>(replace));
        return 0;
      },
      static_cast<void*>(&replacementOf));
}

void* definitionOf(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  Dl_info info;
  const Elf64_Sym* symbol = nullptr;
  // An executable that takes a function's address has a stub for it, which jumps through the very slot that is
  // replaced.
  const bool isStub =
      found && dladdr1(found, &info, reinterpret_cast<void**>(const_cast<Elf64_Sym**>(&symbol)), RTLD_DL_SYMENT) != 0 &&
      (!symbol || symbol->st_shndx == SHN_UNDEF);
  return isStub ? dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), name) : found;
}

}  // namespace smelt::check
