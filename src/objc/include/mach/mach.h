// Whole pages of this process's memory, as programs take them for buffers that are not copied.
#pragma once

#include <mach/mach_time.h>
#include <mach/vm_page_size.h>

typedef int kern_return_t;
typedef unsigned int mach_port_t, vm_map_t, task_t, task_id_token_t;
typedef uintptr_t vm_address_t, vm_offset_t;

#define KERN_SUCCESS 0
#define KERN_INVALID_ADDRESS 1
#define KERN_NO_SPACE 3
#define KERN_INVALID_ARGUMENT 4
#define VM_FLAGS_ANYWHERE 1
#define mach_task_self() ((mach_port_t)1)

/// `flags` must have VM_FLAGS_ANYWHERE.
OBJC_EXPORT kern_return_t vm_allocate(vm_map_t task, vm_address_t* address, vm_size_t size, int flags);
OBJC_EXPORT kern_return_t vm_deallocate(vm_map_t task, vm_address_t address, vm_size_t size);
