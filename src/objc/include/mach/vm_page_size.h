#pragma once

#include <stddef.h>
#include <unistd.h>

typedef size_t vm_size_t;

#define vm_page_size ((vm_size_t)sysconf(_SC_PAGESIZE))
#define vm_page_mask (vm_page_size - 1)
#define vm_page_shift __builtin_ctzl(vm_page_size)
#ifndef PAGE_SIZE
#define PAGE_SIZE 4096UL
#endif
#define trunc_page(size) ((size) & ~vm_page_mask)
#define round_page(size) trunc_page((size) + vm_page_mask)
