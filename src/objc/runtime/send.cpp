// objc_msgSend and its kin, for x86-64. They jump to the method with the caller's arguments untouched, which C++ cannot
// say. Only r10 and r11 are free. The "stret" forms have a result's address first, so their arguments come one later.
#include "objc/runtime/send.hpp"

#include <cstddef>

using smelt::objc::CacheEntry;
static_assert(offsetof(CacheEntry, key) == 0 && offsetof(CacheEntry, name) == 8 &&
              offsetof(CacheEntry, implementation) == 16 && offsetof(CacheEntry, next) == 24);
static_assert(SMELT_CACHE_BUCKETS == 8192);

extern "C" [[gnu::visibility("hidden"), gnu::used]] const bool smelt_objc_hasAvx = [] {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx");
}();

asm(R"(
.pushsection .text
.intel_syntax noprefix

.macro FUNCTION name
  .globl \name
  .type \name, @function
  .p2align 5
\name:
  .cfi_startproc
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

# Saves the argument registers around a call of `lookUp`, and jumps to what that returns.
.macro LOOK_UP_AND_JUMP lookUp, savedReceiver, selector
  sub rsp, 312
  .cfi_adjust_cfa_offset 312
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movaps [rsp + 16 * \n], xmm\n
  .endr
  cmp byte ptr [rip + smelt_objc_hasAvx], 0
  je 5f
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  vextractf128 [rsp + 184 + 16 * \n], ymm\n, 1
  .endr
  vzeroupper
5:
  mov [rsp + 128], rdi
  mov [rsp + 136], rsi
  mov [rsp + 144], rdx
  mov [rsp + 152], rcx
  mov [rsp + 160], r8
  mov [rsp + 168], r9
  mov [rsp + 176], rax
  lea rdi, [rsp + \savedReceiver]
  mov rsi, \selector
  call \lookUp
  mov r11, rax
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movaps xmm\n, [rsp + 16 * \n]
  .endr
  cmp byte ptr [rip + smelt_objc_hasAvx], 0
  je 6f
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  vinsertf128 ymm\n, ymm\n, [rsp + 184 + 16 * \n], 1
  .endr
6:
  mov rdi, [rsp + 128]
  mov rsi, [rsp + 136]
  mov rdx, [rsp + 144]
  mov rcx, [rsp + 152]
  mov r8, [rsp + 160]
  mov r9, [rsp + 168]
  mov rax, [rsp + 176]
  add rsp, 312
  .cfi_adjust_cfa_offset -312
  jmp r11
.endm

.macro SEND name, receiver, savedReceiver, selector, x87Results
FUNCTION \name
  test \receiver, \receiver
  jz 3f
  mov r11, [\receiver]
  xor r11, \selector
  and r11d, 8191 * 8
  lea r10, [rip + smelt_objc_cache]
  mov r10, [r10 + r11]
  mov r11, [\receiver]
1:
  test r10, r10
  jz 4f
  cmp [r10 + 8], \selector
  jne 2f
  cmp [r10], r11
  jne 2f
  jmp [r10 + 16]
2:
  mov r10, [r10 + 24]
  jmp 1b
3:                          # nil gives zero in every register that can hold a result
  mov rax, rdi
  xor edx, edx
  xorps xmm0, xmm0
  xorps xmm1, xmm1
  .if \x87Results
  emms                      # metal-cpp sends doubles this way too, and leaves the x87 result unpopped
  .rept \x87Results
  fldz
  .endr
  .endif
  ret
4:
  LOOK_UP_AND_JUMP smelt_objc_lookUp, \savedReceiver, \selector
END \name
.endm

.macro SEND_SUPER name, lookUp
FUNCTION \name
  LOOK_UP_AND_JUMP \lookUp, 128, rsi
END \name
FUNCTION \name\()_stret
  LOOK_UP_AND_JUMP \lookUp, 136, rdx
END \name\()_stret
.endm

.hidden smelt_objc_returnZero
FUNCTION smelt_objc_returnZero
  mov rax, rdi
  xor edx, edx
  xorps xmm0, xmm0
  xorps xmm1, xmm1
  ret
END smelt_objc_returnZero

SEND objc_msgSend, rdi, 128, rsi, 0
SEND objc_msgSend_fpret, rdi, 128, rsi, 1
SEND objc_msgSend_fp2ret, rdi, 128, rsi, 2
SEND objc_msgSend_stret, rsi, 136, rdx, 0
SEND_SUPER objc_msgSendSuper, smelt_objc_lookUpInClass
SEND_SUPER objc_msgSendSuper2, smelt_objc_lookUpInSuperclass

.att_syntax
.popsection
)");
