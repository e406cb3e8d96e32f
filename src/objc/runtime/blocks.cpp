// The blocks runtime, by Clang's block ABI. A copied block is counted as any other object is.
#include <Block.h>
#include <sys/mman.h>

#include <mutex>

#include "objc/runtime/arc.hpp"
#include "objc/runtime/messages.hpp"
#include "objc/runtime/objects.hpp"

extern "C" objc_class heapBlockClass asm("OBJC_CLASS_$___NSMallocBlock__");

namespace smelt::objc {
namespace {

constexpr int kOnHeap = 1 << 24;
constexpr int kHasHelpers = 1 << 25;
constexpr int kIsGlobal = 1 << 28;
constexpr int kReturnsInMemory = 1 << 29;

struct Block {
  struct Descriptor {
    size_t reserved;
    size_t size;
    void (*copy)(void* destination, const void* source);
    void (*dispose)(const void* block);
  };

  Class isa;
  int flags;
  int reserved;
  void* invoke;
  const Descriptor* descriptor;
};

/// A __block variable. It moves to the heap with the first block that is copied.
struct SharedVariable {
  void* isa;
  SharedVariable* current;
  int flags;
  int size;
  void (*move)(SharedVariable* destination, SharedVariable* source);
  void (*destroy)(SharedVariable* variable);
};

/// What a helper says of a captured field.
enum Capture : uint8_t { kObject = 3, kBlock = 7, kSharedVariable = 8, kFromSharedVariable = 128 };

SharedVariable* share(SharedVariable* variable) {
  static std::recursive_mutex mutex;  // moving one may copy a block that captures another
  const std::lock_guard lock(mutex);
  if (!(variable->current->flags & kOnHeap)) {
    // Its first reference is that of the scope that declared it.
    auto* moved = static_cast<SharedVariable*>(std::memcpy(allocateCounted(variable->size), variable, variable->size));
    moved->flags |= kOnHeap;
    variable->current = moved->current = moved;
    if (variable->flags & kHasHelpers) variable->move(moved, variable);
  }
  countBefore(variable->current).retain();
  return variable->current;
}

void unshare(SharedVariable* variable) {
  if (!(variable->flags & kOnHeap) || !countBefore(variable).release()) return;
  if (variable->flags & kHasHelpers) variable->destroy(variable);
  freeCounted(variable);
}

/// Turns method(self, selector, ...) into invoke(block, self, ...). It has a page to itself.
struct [[gnu::packed]] Trampoline {
  uint8_t moveReceiver[3];
  uint8_t loadBlock[2];
  void* block;
  uint8_t jumpToInvoke[3];
};

Trampoline trampolineFor(Block* block) {
  if (block->flags & kReturnsInMemory) return {{0x48, 0x89, 0xF2}, {0x48, 0xBE}, block, {0xFF, 0x66, 0x10}};
  return {{0x48, 0x89, 0xFE}, {0x48, 0xBF}, block, {0xFF, 0x67, 0x10}};
}

std::mutex trampolinesMutex;

std::unordered_map<IMP, id>& blocksByTrampoline() {
  static auto& blocks = *new std::unordered_map<IMP, id>;
  return blocks;
}

void destroyBlock(id object) {
  const auto* block = reinterpret_cast<Block*>(object);
  if (block->flags & kHasHelpers) block->descriptor->dispose(block);
  object_dispose(object);
}

}  // namespace
}  // namespace smelt::objc

using namespace smelt::objc;

extern "C" {

void* _Block_copy(const void* source) {
  auto* block = static_cast<Block*>(const_cast<void*>(source));
  if (!block || (block->flags & kIsGlobal)) return block;
  if (block->isa == &heapBlockClass) {
    countBefore(block).retain();
    return block;
  }
  const size_t size = block->descriptor->size;
  auto* copy = static_cast<Block*>(std::memcpy(allocateCounted(size), block, size));
  copy->isa = &heapBlockClass;
  copy->flags |= kOnHeap;
  if (block->flags & kHasHelpers) block->descriptor->copy(copy, block);
  return copy;
}

void _Block_release(const void* block) {
  id object = static_cast<id>(const_cast<void*>(block));
  if (object && object->isa == &heapBlockClass && countBefore(object).release()) destroyBlock(object);
}

void _Block_object_assign(void** destination, void* source, int capture) {
  if (capture & kFromSharedVariable) {
    *destination = source;  // without ARC, a __block variable does not own its object
  } else if (capture & kSharedVariable) {
    *destination = share(static_cast<SharedVariable*>(source));
  } else {
    *destination = capture == kBlock ? _Block_copy(source) : objc_retain(static_cast<id>(source));
  }
}

void _Block_object_dispose(void* field, int capture) {
  if (capture & kFromSharedVariable) return;
  if (capture & kSharedVariable) return unshare(static_cast<SharedVariable*>(field)->current);
  capture == kBlock ? _Block_release(field) : objc_release(static_cast<id>(field));
}

IMP imp_implementationWithBlock(id block) {
  if (!block) return nullptr;
  const Trampoline code = trampolineFor(static_cast<Block*>(_Block_copy(block)));
  void* page = mmap(nullptr, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED || mprotect(std::memcpy(page, &code, sizeof code), sizeof code, PROT_READ | PROT_EXEC) != 0)
    die(fmt::format("imp_implementationWithBlock: no memory for code: {}", std::strerror(errno)));
  const std::lock_guard lock(trampolinesMutex);
  blocksByTrampoline()[reinterpret_cast<IMP>(page)] = static_cast<id>(code.block);
  return reinterpret_cast<IMP>(page);
}

id imp_getBlock(IMP implementation) {
  const std::lock_guard lock(trampolinesMutex);
  const auto found = blocksByTrampoline().find(implementation);
  return found == blocksByTrampoline().end() ? nullptr : found->second;
}

BOOL imp_removeBlock(IMP implementation) {
  std::unique_lock lock(trampolinesMutex);
  const auto removed = blocksByTrampoline().extract(implementation);
  lock.unlock();
  if (!removed) return NO;
  munmap(reinterpret_cast<void*>(implementation), sizeof(Trampoline));
  _Block_release(removed.mapped());
  return YES;
}
}
